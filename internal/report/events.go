package report

import "github.com/qualify/qualify/internal/verdict"

// Started is the line that --json prints as a check starts. Its status is "started".
type Started struct {
	Check  string `json:"check"`
	App    string `json:"app"`
	Layer  string `json:"layer"`
	Status string `json:"status"`
}

// Ended is the line that --json prints as a check ends.
type Ended struct {
	Check    string         `json:"check"`
	Status   verdict.Status `json:"status"`
	ExitCode *int           `json:"exit_code"`
	Reason   verdict.Reason `json:"reason,omitzero"`
}

// Delivered is the last line that --json prints.
type Delivered struct {
	Receipt string `json:"receipt"`
	SHA256  string `json:"sha256"`
	Status  string `json:"status"`
}

package main

import (
	"fmt"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/run"
	"github.com/qualify/qualify/internal/verdict"
)

// progress tells people on standard error how a run is going, and programs on standard output.
type progress struct {
	json        bool
	done, total int
}

func newProgress(json bool) *progress { return &progress{json: json} }

func (p *progress) show(e run.Event) {
	if p.json {
		printEvent(e)
	}
	switch c := e.Ended; {
	case c != nil:
		p.done++
		fmt.Fprintf(os.Stderr, "[%d/%d] %s %s (%.1fs)\n", p.done, p.total, c.Status, c.ID, c.DurationSeconds)
	case e.Started == nil:
		p.total = e.Total
	}
}

func (p *progress) close() {}

func printEvent(e run.Event) {
	if c := e.Started; c != nil {
		printJSON(struct {
			Check  string `json:"check"`
			App    string `json:"app"`
			Layer  string `json:"layer"`
			Status string `json:"status"`
		}{c.ID, c.App, c.Layer, "started"})
	}
	if c := e.Ended; c != nil {
		printJSON(struct {
			Check    string         `json:"check"`
			Status   verdict.Status `json:"status"`
			ExitCode *int           `json:"exit_code"`
			Reason   verdict.Reason `json:"reason,omitzero"`
		}{c.ID, c.Status, c.ExitCode, c.Reason})
	}
}

// printJSON prints one line. A reader that has gone away doesn't stop the run.
func printJSON(v any) {
	_ = json.MarshalEncode(jsontext.NewEncoder(os.Stdout, jsontext.AllowInvalidUTF8(true)), v)
}

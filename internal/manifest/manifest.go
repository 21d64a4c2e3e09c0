// Package manifest decodes, validates and expands the file that says what to qualify.
package manifest

import "github.com/qualify/qualify/internal/receipt"

// A Manifest names the sources to pin and the checks to run on them.
type Manifest struct {
	Schema   string   `json:"schema"`
	Scope    string   `json:"scope,omitzero"`
	Layers   []string `json:"layers,omitzero"`
	Defaults *Check   `json:"defaults,omitzero"`
	Sources  []Source `json:"sources"`
	Checks   []Check  `json:"checks"`

	Path    string  `json:"-"` // absolute once resolved
	Place   Place   `json:"-"` // set by LoadAt
	Bytes   []byte  `json:"-"` // exactly as read
	Dialect Dialect `json:"-"`
	// Variables has the value of each ${NAME} that it took from the environment as it was loaded.
	Variables map[string]string `json:"-"`
}

// A Source is a git work tree, or a folder in one, at a revision.
type Source struct {
	Root     string   `json:"root"`
	Revision string   `json:"revision"`
	Paths    []string `json:"paths,omitzero"`
	Exclude  []string `json:"exclude,omitzero"`
}

// A Check is one command, or one comparison, with the evidence that it must leave.
// Argv and Env stay as typed, so that no value from the caller's environment reaches a receipt.
type Check struct {
	ID    string `json:"id"`
	App   string `json:"app"`
	Layer string `json:"layer"`
	Scope string `json:"scope"`

	Argv    []string          `json:"argv,omitzero"`
	Cwd     string            `json:"cwd,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	PassEnv []string          `json:"pass_env,omitzero"`
	Timeout int               `json:"timeout,omitzero"`
	Network receipt.Network   `json:"network,omitzero"`

	JUnit        string   `json:"junit,omitzero"`
	GoTestJSON   bool     `json:"go_test_json,omitzero"`
	MinTests     int      `json:"min_tests,omitzero"`
	MaxSkipped   *int     `json:"max_skipped,omitzero"`
	JSONEvidence string   `json:"json_evidence,omitzero"`
	Artifacts    []string `json:"artifacts,omitzero"`
	ExitCodeOnly bool     `json:"exit_code_only,omitzero"`
	// ExitCodes are those that the command may end with: [0], unless the manifest says otherwise.
	ExitCodes []int `json:"exit_codes,omitzero"`

	Needs         []string  `json:"needs,omitzero"`
	Inputs        []string  `json:"inputs,omitzero"`
	Tools         []string  `json:"tools,omitzero"`
	Reads         []string  `json:"reads,omitzero"`
	Hides         []string  `json:"-"`                 // the entries of "reads" that start with "!", which a run takes out of Reads
	Produces      []string  `json:"produces,omitzero"` // relative to Cwd
	Scratch       []string  `json:"scratch,omitzero"`
	Requires      *Requires `json:"requires,omitzero"`
	Loads         []string  `json:"loads,omitzero"`
	ControlPython string    `json:"control_python,omitzero"`

	Parity  *Parity  `json:"parity,omitzero"`
	Lineage *Lineage `json:"lineage,omitzero"`
}

// Requires is what the machine must have for a check to start.
type Requires struct {
	OS       []string `json:"os,omitzero"`
	Commands []string `json:"commands,omitzero"`
}

// Parity compares JSON files that other checks wrote.
type Parity struct {
	Files     []string `json:"files"`
	Pointers  []string `json:"pointers,omitzero"`
	Tolerance float64  `json:"tolerance,omitzero"`
}

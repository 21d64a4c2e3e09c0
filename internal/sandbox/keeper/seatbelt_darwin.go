package keeper

import (
	"os"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/verdict"
)

// sandboxExec is never looked up on PATH.
const sandboxExec = "/usr/bin/sandbox-exec"

func init() {
	switch {
	case os.Args[0] == keeperName:
		os.Exit(keeper{launch: launchUnder(sandboxExec), table: systemTable{}, patience: sandbox.StopTimeout}.keep())
	case len(os.Args) == 2 && os.Args[1] == enterName:
		enter()
	}
}

// NewSeatbelt is the macOS backend.
func NewSeatbelt(dir string, files sandbox.Files) (sandbox.Backend, error) {
	if _, err := os.Stat(sandboxExec); err != nil {
		return nil, &verdict.Refusal{Problem: "no sandbox can be set up here: " + err.Error(),
			Hint: "no check runs without one; use a Mac that has sandbox-exec, or Linux"}
	}
	k := newSeatbelt(dir, keeperName)
	return k, files.Write(k.info.Files)
}

package sandbox

import (
	"os"
	"time"

	"github.com/qualify/qualify/internal/verdict"
)

// sandboxExec is never looked up on PATH.
const sandboxExec = "/usr/bin/sandbox-exec"

const fdFolder = "/dev/fd"

var self, _ = os.Executable()

func init() {
	switch {
	case os.Args[0] == keeperName:
		os.Exit(keeper{launch: launchUnder(sandboxExec), table: systemTable{}, patience: time.Minute}.keep())
	case os.Args[0] == probeName:
		os.Exit(probeMain(os.Args[1:]))
	case len(os.Args) == 2 && os.Args[1] == enterName:
		enter()
	}
}

func newBackend(dir *workDir) (backend, error) {
	if _, err := os.Stat(sandboxExec); err != nil {
		return nil, &verdict.Refusal{Problem: "no sandbox can be set up here: " + err.Error(),
			Hint: "no check runs without one; use a Mac that has sandbox-exec, or Linux"}
	}
	return newSeatbelt(dir, keeperName), nil
}

// tempDir isn't the usual TMPDIR, which leaves no room in the path of a check's Unix socket.
func tempDir() string { return "/private/tmp" }

func (d *workDir) shortPath() string { return d.path }

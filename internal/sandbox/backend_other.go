//go:build !linux

package sandbox

import (
	"os"
	"runtime"

	"github.com/qualify/qualify/internal/verdict"
)

var self, _ = os.Executable()

func init() {
	if os.Args[0] == probeName {
		os.Exit(probeMain(os.Args[1:]))
	}
}

func newBackend(*workDir) (backend, error) {
	return nil, &verdict.Refusal{Problem: "there is no sandbox for " + runtime.GOOS, Hint: "run on Linux"}
}

func (d *workDir) shortPath() string { return d.path }

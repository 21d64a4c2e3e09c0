// Package strongest picks the sandbox's backend.
package strongest

import "github.com/qualify/qualify/internal/sandbox"

// New starts the strongest backend that this machine allows. Every box can read the given files.
func New(files sandbox.Files) (*sandbox.Sandbox, error) {
	return sandbox.New(func(dir string) (sandbox.Backend, error) { return start(dir, files) })
}

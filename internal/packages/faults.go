package packages

import (
	"path/filepath"

	"github.com/qualify/qualify/internal/receipt"
)

// Faults are what a project's lock files and pins say against a check.
type Faults struct {
	Unlocked []receipt.Forbidden
	Broken   []receipt.BrokenFile

	cwd string // from which Unlocked names its files
}

const unparsable = "can't be parsed"

func (f *Faults) forbid(e *Entry, requirement, file string) {
	declaredIn, _ := filepath.Rel(f.cwd, file)
	f.Unlocked = append(f.Unlocked, receipt.Forbidden{Name: e.Name, Version: e.Version, Requirement: requirement, DeclaredIn: declaredIn})
}

func (f *Faults) reject(file, problem string) {
	f.Broken = append(f.Broken, receipt.BrokenFile{Path: receipt.Name(file), Problem: problem})
}

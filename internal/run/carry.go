package run

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
)

// stillHolds completes the rerun's plan with what is known only once the checks upstream have ended.
func (e *execution) stillHolds() bool {
	c := e.record
	if c.RanAgain != "" {
		return false
	}
	was := e.earlier.Check(c.ID)
	used := c.Needs
	if was.View != nil {
		used = slices.Concat(used, was.View.ReadFrom)
		if was.View.Given != e.givenSum() {
			c.RanAgain = "the checks before it left other files"
		}
	}
	carried := map[string]bool{}
	for _, o := range e.endedOutputs(e.upstream(e.position)) {
		carried[o.check] = e.receipt.Checks[e.index[o.check]].CarriedFrom != ""
	}
	if i := slices.IndexFunc(used, func(id string) bool { return !carried[id] }); i >= 0 {
		c.RanAgain = used[i] + " wasn't carried over"
	}
	return c.RanAgain == ""
}

// carryOver fills the record in from the earlier receipt, and copies the check's files.
func (e *execution) carryOver(ctx context.Context) {
	*e.record = *e.earlier.Check(e.spec.ID)
	e.record.Inputs = e.inputEntries()
	e.record.CarriedFrom = e.earlier.File.SHA256
	e.record.RanAgain = ""
	e.runner.noteLimit(receipt.LimitCarried.With())
	for _, limit := range e.earlier.LimitCodes {
		if limit.Check == e.spec.ID {
			e.noteLimit(limit)
		}
	}
	if described := e.record.View; described != nil {
		e.carryPackages(described.System.Packages)
		for _, tool := range described.Tools {
			e.carryPackages(tool.Packages)
		}
	}
	if err := e.copyEarlierFiles(ctx); err != nil {
		*e.record = e.spec.Record()
		e.judge(ctx, stopf(verdict.Interrupted, "its evidence could not be carried over: %v", err))
	}
}

func (e *execution) carryPackages(sha256 string) {
	e.addPackages(receipt.PackageList{SHA256: sha256, Packages: e.earlier.Packages(sha256)})
}

// copyEarlierFiles puts what the check wrote into its {output} again, and collects it as after a run.
func (e *execution) copyEarlierFiles(ctx context.Context) error {
	if e.spec.Parity != nil { // its files came with the checks that it needs
		return nil
	}
	if err := os.MkdirAll(e.output.dir, 0o700); err != nil {
		return err
	}
	declared := source.NewPathSet(e.spec.Evidence()...)
	targets := map[string]receipt.File{}
	for _, file := range e.record.Files() {
		name := string(file.Path)
		if declared[name] {
			name = e.workPath(name)
		}
		targets[name] = file
	}
	for _, file := range e.earlier.UndeclaredFiles {
		if file.Check == e.spec.ID {
			targets[e.workPath(string(cmp.Or(file.WrittenAs, file.Path)))] = file.File
		}
	}
	for name, file := range targets {
		if err := bundle.CopyFile(bundle.FS(ctx, e.earlier.Dir), file, e.root, name); err != nil {
			return err
		}
	}
	return e.collectFiles(ctx)
}

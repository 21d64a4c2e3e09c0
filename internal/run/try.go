package run

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// A trial is a check that runs under "try", with its output passed on as it comes.
type trial struct{ stdout, stderr io.Writer }

// Try runs one check on the work tree as it stands, after those that it needs, and returns its record.
// Nothing is left on disk.
func Try(ctx context.Context, m *manifest.Manifest, id string, events func(Event), stdout, stderr io.Writer) (*receipt.Check, error) {
	asItStands := *m
	asItStands.Sources = slices.Clone(m.Sources)
	for i := range asItStands.Sources {
		asItStands.Sources[i].Revision = "HEAD"
	}
	r, err := newRunner(&asItStands, Options{Jobs: 1, Only: []string{id}, Events: events})
	if err != nil {
		return nil, err
	}
	defer r.close()
	err = r.prepareTrial(ctx)
	if ctx.Err() != nil {
		return nil, &verdict.Refusal{Problem: "interrupted before any check started"}
	}
	if err != nil {
		return nil, err
	}
	r.trial = &trial{stdout: stdout, stderr: stderr}
	err = r.schedule(ctx, func(*receipt.Check) error { return nil }, nil)
	return &r.receipt.Checks[r.index[id]], err
}

// enoughReads is a value of "reads" for a trial that passed without one.
func (e *execution) enoughReads() []string {
	c := e.record
	if e.trial == nil || c.Status != verdict.Passed || c.View == nil || c.View.Opens == receipt.OpensNotRecorded || e.spec.Reads != nil {
		return nil
	}
	return e.view.EnoughReads(e.opened.Names())
}

func (r *runner) prepareTrial(ctx context.Context) (err error) {
	if err := r.startSandbox(); err != nil {
		return err
	}
	r.Output, err = r.sandbox.TempDir()
	if err != nil {
		return err
	}
	r.root, err = os.OpenRoot(r.Output)
	if err != nil {
		return err
	}
	if err := r.listSources(ctx); err != nil {
		return err
	}
	// Faults don't matter here. The files that have none are pinned, so a check that changes one still fails.
	_ = r.pin(ctx)
	r.sources.ShowWorkInProgress(ctx)
	if err := r.planViews(ctx); err != nil {
		return err
	}
	return r.probe(ctx)
}

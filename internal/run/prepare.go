package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox/backends"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
)

// prepare starts and proves the sandbox, and pins all that the run binds. It writes nothing.
func (r *runner) prepare(ctx context.Context) error {
	var listErr, probeErr, harnessErr error
	var listing, rest sync.WaitGroup
	listing.Go(func() { listErr = r.listSources(ctx) })
	rest.Go(func() { r.harness, harnessErr = hashHarness() })
	err := r.startSandbox()
	if err == nil {
		rest.Go(func() { probeErr = r.probe(ctx) })
	}
	listing.Wait()
	err = errors.Join(err, listErr)
	if err == nil {
		err = r.pin(ctx)
	}
	if err == nil {
		err = r.planViews(ctx)
	}
	rest.Wait()
	r.receipt.HarnessSHA256 = r.harness.sum.SHA256
	if err := errors.Join(err, probeErr, harnessErr); err != nil {
		return err
	}
	return r.planRerun(ctx)
}

func (r *runner) startSandbox() (err error) {
	r.sandbox, err = backends.New(sandboxFiles())
	return err
}

// listSources finds the sources and hashes the inputs of the selected checks, and compares nothing yet.
func (r *runner) listSources(ctx context.Context) (err error) {
	if r.Repeat == nil {
		r.sources, err = source.List(ctx, r.manifest)
	} else {
		r.sources, err = source.List(ctx, r.manifest, r.Repeat.SourceSnapshots...)
		r.sources.Allow(r.Repeat.Dir)
	}
	r.bindInputs(ctx)
	if err != nil {
		return err
	}
	return r.resolveHides()
}

// resolveHides turns "reads" with exceptions into a plain list, by what the revision holds.
func (r *runner) resolveHides() error {
	for _, i := range r.selected {
		spec := &r.manifest.Checks[i]
		if len(spec.Hides) == 0 {
			continue
		}
		reads, unknown := r.sources.ReadsWithout(spec.Reads, spec.Hides)
		if len(unknown) > 0 {
			return &verdict.Refusal{Problem: "check " + spec.ID + ": reads: the sources have no file or folder " + plain.List(unknown) + " to leave out",
				Hint: "it is relative to the manifest; if the code has moved, name its new place"}
		}
		if len(reads) == 0 {
			return &verdict.Refusal{Problem: "check " + spec.ID + ": reads: nothing is left to read", Hint: `name what the exceptions are taken from, as in [., "!src"]`}
		}
		spec.Reads = reads
	}
	return nil
}

// bindInputs hashes each input once. A folder that several checks have is also listed only once.
func (r *runner) bindInputs(ctx context.Context) {
	users := map[string]int{}
	for _, i := range r.selected {
		for _, path := range r.manifest.Checks[i].Inputs {
			users[path]++
		}
	}
	paths := slices.Sorted(maps.Keys(users))
	r.sources.Bind(ctx, paths)
	r.inputs = map[string][]receipt.File{}
	for _, path := range paths {
		files := r.sources.Inputs[path].Files
		if users[path] > 1 && len(files) > 1 {
			shared := bundle.ShareInput(r.sources.Inputs[path].Name, files)
			r.receipt.SharedInputs = append(r.receipt.SharedInputs, shared)
			files = []receipt.File{shared.File}
		}
		r.inputs[path] = files
	}
}

// pin compares the listed sources with their revisions. The snapshots hold the files that have no fault.
func (r *runner) pin(ctx context.Context) error {
	err := errors.Join(r.sources.CheckOutput(ctx, r.Output), r.sources.Verify(ctx, r.sandbox, r.reads()))
	for _, p := range r.sources.Pins {
		r.receipt.SourceSnapshots = append(r.receipt.SourceSnapshots, p.Snapshot)
	}
	r.secrets = secretsOf(r.manifest, r.receipt.SourceSnapshots)
	return errors.Join(err, r.checkRepeat())
}

// networks are the modes that the run uses. The harness's own commands, such as git's filters, run under deny_all.
func (r *runner) networks() []receipt.Network {
	modes := []receipt.Network{receipt.DenyAll}
	for _, i := range r.selected {
		if mode := r.manifest.Checks[i].Network; !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	return modes
}

// probe proves each network mode. Checks in a mode that the backend lacks are blocked instead.
func (r *runner) probe(ctx context.Context) error {
	for _, mode := range r.networks() {
		if mode != receipt.DenyAll && r.sandbox.Supports(mode) != nil {
			continue
		}
		control, err := r.sandbox.Probe(ctx, mode)
		if err != nil {
			return err
		}
		r.receipt.NetworkControls = append(r.receipt.NetworkControls, control)
	}
	return nil
}

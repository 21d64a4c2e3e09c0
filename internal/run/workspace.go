package run

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// An output is a check's own {output}. No other check can write there, so whatever appears in it is this check's.
type output struct {
	check string
	dir   string
	// given are the read-only copies of earlier checks' files, as they were when the check started.
	given map[string]givenFile
	// own are the files, links and folders that the check made, each folder before its content.
	own []string
	// joined are its files as the receipt's folder has them, by the names that the check gave them.
	joined   map[string]receipt.File
	products products
	// rank is its place in the order in which checks ended.
	rank int
}

// A givenFile is a file, link or folder, and the id of the check that made it.
type givenFile struct {
	fs.FileInfo
	by string
}

// needs lists the checks that a check needs, directly or not.
func (r *runner) needs(i int) []int { return r.manifest.WithNeeds(r.manifest.Checks[i].Needs, r.index) }

// upstream lists the checks whose files a check gets to see: its needs, and in the AGILAB schema all earlier ones.
func (r *runner) upstream(i int) []int {
	checks := r.needs(i)
	if r.manifest.Dialect.SharesOutput {
		for earlier := range i {
			checks = append(checks, earlier)
		}
		slices.Sort(checks)
	}
	return slices.Compact(checks)
}

// endedOutputs are the outputs of those of the checks that have ended, the latest first.
func (r *runner) endedOutputs(checks []int) (outputs []*output) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, i := range checks {
		if r.outputs[i] != nil {
			outputs = append(outputs, r.outputs[i])
		}
	}
	slices.SortFunc(outputs, func(a, b *output) int { return cmp.Compare(b.rank, a.rank) })
	return outputs
}

// upstreamOutputs are those that hold anything.
func (e *execution) upstreamOutputs() []*output {
	return slices.DeleteFunc(e.endedOutputs(e.upstream(e.position)), func(o *output) bool { return len(o.own) == 0 })
}

// isUpstream reports whether a later command will see this check's files. Its folder then stays until the run
// ends, since files such as a virtual environment's scripts hold the path at which they were made.
func (e *execution) isUpstream() bool {
	return e.manifest.Dialect.SharesOutput || e.needed[e.spec.ID]
}

// publishOutput shows the check's files to those that start later.
func (e *execution) publishOutput() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ended++
	e.output.rank = e.ended
	e.output.given = nil
	e.outputs[e.position] = e.output
}

// createOutputFolder makes the check's {output}, with copies of the upstream checks' files and of its needs' logs.
// A name that the check declares as its own evidence is left free.
func (e *execution) createOutputFolder(ctx context.Context) error {
	if e.spec.Parity != nil || ctx.Err() != nil {
		return nil
	}
	if err := os.MkdirAll(e.output.dir, 0o700); err != nil {
		return err
	}
	e.output.given = map[string]givenFile{}
	declared := e.spec.Evidence()
	for _, o := range e.upstreamOutputs() {
		for _, name := range o.own {
			if slices.Contains(declared, name) {
				continue
			}
			if err := e.output.give(ctx, o.check, o.dir, name); err != nil {
				return err
			}
		}
	}
	for _, id := range e.spec.Needs {
		need := &e.receipt.Checks[e.index[id]]
		for _, log := range []*receipt.Log{need.Stdout, need.Stderr} {
			if log == nil {
				continue
			}
			if err := e.output.give(ctx, id, e.Output, string(log.Path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// give copies a file, link or folder into the output, unless a later check's has taken its place.
func (o *output) give(ctx context.Context, by, from, name string) error {
	_, taken := o.given[name]
	parent, hasParent := o.given[filepath.Dir(name)]
	if taken || strings.Contains(name, "/") && (!hasParent || !parent.IsDir()) {
		return nil
	}
	target := filepath.Join(o.dir, name)
	if err := copyEntry(ctx, filepath.Join(from, name), target, readOnly); err != nil {
		return err
	}
	info, err := os.Lstat(target)
	if err == nil {
		o.given[name] = givenFile{FileInfo: info, by: by}
	}
	return err
}

// isGiven reports whether the check left an earlier check's file as it found it.
func (o *output) isGiven(name string, now fs.FileInfo) bool {
	was, given := o.given[name]
	return given && os.SameFile(was.FileInfo, now) && was.ModTime().Equal(now.ModTime()) && was.Size() == now.Size()
}

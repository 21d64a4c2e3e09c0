package run

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/internal/view"
)

// A rerun decides which passes of an earlier receipt still hold. One does only if nothing in the check's view has
// changed, nor its entry in the manifest, its environment or the checks that it needs.
type rerun struct {
	*runner
	tracked receipt.SourceFiles // of the earlier receipt
	scanner view.Scanner
	// known say why checks run again, by position, as far as that shows without reading the tools' folders.
	// Such a check starts while those are read. all waits for that, and has the other reasons too.
	known map[int]string
	all   func() map[int]string
}

// planRerun reads the receipt that Rerun names and starts to decide what to carry over.
func (r *runner) planRerun(ctx context.Context) error {
	if r.Rerun == "" {
		return nil
	}
	v, err := bundle.Open(r.Rerun, "run without --rerun")
	if err != nil {
		return err
	}
	if err := v.CheckOutside(r.Output); err != nil {
		return err
	}
	r.earlier = v.Folder
	of := v.AsEarlier()
	r.receipt.RerunOf = &of
	switch {
	case v.Integrity() != verdict.Passed:
		of.Unusable = "nothing shows that all stayed the same during its run"
	case v.HarnessSHA256 != r.receipt.HarnessSHA256:
		of.Unusable = "the qualify program differs"
	}
	plan := &rerun{runner: r, tracked: source.TrackedFiles(v.SourceSnapshots)}
	plan.scanner.Skip = OwnFolders(slices.Concat(r.sources.Tops(), r.Private, []string{r.Output, r.Rerun})...)
	plan.known = map[int]string{}
	for _, i := range r.selected {
		plan.known[i] = of.Unusable
		if of.Unusable == "" {
			plan.known[i] = plan.whyAgain(ctx, r.newExecution(i))
		}
	}
	plan.spread(plan.known)
	plan.all = sync.OnceValue(func() map[int]string { return plan.withChangedTools(ctx) })
	r.rerun = plan
	parent := filepath.Dir(source.RealPath(r.Output))
	for _, v := range r.views {
		if v.Installed(parent) { // which making the receipt's folder will change
			plan.all()
		}
	}
	return nil
}

// reason says why a check runs again, or is empty if its pass still holds.
func (p *rerun) reason(i int) string {
	if p.known[i] != "" {
		return p.known[i]
	}
	return p.all()[i]
}

// withChangedTools compares the system and the tools by their change times.
func (p *rerun) withChangedTools(ctx context.Context) map[int]string {
	why := maps.Clone(p.known)
	for _, i := range p.selected {
		if spec := &p.manifest.Checks[i]; why[i] == "" && spec.Parity == nil {
			if path := p.scanner.ChangedTools(ctx, p.earlier.Check(spec.ID)); path != "" {
				why[i] = path + " changed"
			}
		}
	}
	p.spread(why)
	return why
}

// whyAgain names the first thing that has changed for a check, apart from the contents of the system and its tools.
func (p *rerun) whyAgain(ctx context.Context, e *execution) string {
	was := p.earlier.Check(e.spec.ID)
	switch {
	case was == nil:
		return "it is new"
	case was.Status != verdict.Passed:
		return "it didn't pass"
	case was.Entry != entrySum(e.spec):
		return "its entry in the manifest changed"
	case e.spec.Parity != nil:
		return ""
	case was.Conditions == "" || was.Conditions != e.conditions():
		return "its environment changed"
	}
	now := e.describeView()
	if was.View.System.Machine != now.System.Machine || was.View.System.Sandbox != now.System.Sandbox {
		return "it ran on another machine, or in another sandbox"
	}
	if path := p.changedInView(ctx, e, was, now); path != "" {
		return path + " changed"
	}
	if p.mayHoldSecret(ctx, was) {
		return "its files hold a secret"
	}
	// Other files of the sources can bear on the verdict, as when they get their first code in the tests' language.
	again := *was
	judge.Check(e.spec, &again, &receipt.Receipt{Checks: p.earlier.Checks, SourceSnapshots: p.receipt.SourceSnapshots}, bundle.FS(ctx, p.earlier.Dir))
	if again.Status != verdict.Passed {
		return "its evidence gives no pass on these sources"
	}
	return ""
}

// changedInView compares sources and inputs by their hashes, and the list of tools.
func (p *rerun) changedInView(ctx context.Context, e *execution, was *receipt.Check, now *receipt.View) string {
	if path := firstDifference(view.Narrow(p.tracked, e.view.Reads), e.view.Files); path != "" {
		return path
	}
	var inputs []receipt.File
	for _, path := range e.spec.Inputs {
		inputs = append(inputs, e.sources.Inputs[path].Files...)
	}
	if changes := bundle.CompareFiles(slices.Concat(p.earlier.InputFiles(was), was.View.Inputs), slices.Concat(inputs, now.Inputs)); len(changes) > 0 {
		return changes[0].Name
	}
	if path := p.changedInGit(ctx, e, was, now); path != "" {
		return path
	}
	if path := firstDifference(toolEntries(was.View), toolEntries(now)); path != "" {
		return path
	}
	for link, real := range now.Links {
		if was.View.Links[link] != real {
			return string(link)
		}
	}
	return ""
}

// changedInGit looks at what git tells a program, for a check that sees it. The objects follow from the references.
func (p *rerun) changedInGit(ctx context.Context, e *execution, was *receipt.Check, now *receipt.View) string {
	if !source.SeesGit(e.spec.Reads) {
		return ""
	}
	if !slices.EqualFunc(was.View.Sources, now.Sources, func(a, b receipt.SourceView) bool { return a.Root == b.Root && a.Revision == b.Revision }) {
		return string(now.Sources[0].Root) + "/.git"
	}
	for _, tree := range p.sources.Trees {
		for _, dir := range tree.GitFolders {
			for _, name := range []string{"HEAD", "index", "config", "packed-refs", "refs", "reftable", "shallow"} {
				if path := p.scanner.ChangedSince(ctx, dir+"/"+name, was.StartedAt); path != "" && !p.sources.IsTracked(dir) {
					return path
				}
			}
		}
	}
	return ""
}

// toolEntries has each tool with its inode in place of a size, to be compared like files.
func toolEntries(v *receipt.View) (entries receipt.SourceFiles) {
	for _, tool := range v.Tools {
		entry := receipt.SourceFile{Name: string(tool.Path)}
		entry.Size = int64(tool.Inode)
		entries = append(entries, entry)
	}
	return entries
}

// firstDifference returns the first name that two sorted lists don't have alike, or "".
func firstDifference(a, b receipt.SourceFiles) string {
	for i := range max(len(a), len(b)) {
		switch {
		case i == len(a):
			return b[i].Name
		case i == len(b):
			return a[i].Name
		case a[i] != b[i]:
			return min(a[i].Name, b[i].Name)
		}
	}
	return ""
}

// spread makes a check run again if one does whose files it uses. A receipt holds neither products nor links and
// empty folders, so a check that may have left any also runs again for the sake of one that needs it.
func (p *rerun) spread(why map[int]string) {
	type consequence struct {
		check int
		why   string
	}
	follows := map[int][]consequence{}
	var running []int
	for _, i := range p.selected {
		for _, id := range p.usedBy(i) {
			other := p.index[id]
			follows[other] = append(follows[other], consequence{i, id + " ran again"})
			if was := p.earlier.Check(id); was != nil && was.LeftMore || len(p.manifest.Checks[other].Produces) > 0 {
				follows[i] = append(follows[i], consequence{other, p.manifest.Checks[i].ID + " needs its files"})
			}
		}
		if why[i] != "" {
			running = append(running, i)
		}
	}
	for at := 0; at < len(running); at++ {
		for _, next := range follows[running[at]] {
			if why[next.check] == "" {
				why[next.check] = next.why
				running = append(running, next.check)
			}
		}
	}
}

// usedBy lists the checks that a check needs, directly or not, and the earlier ones whose files it opened.
func (p *rerun) usedBy(i int) (ids []string) {
	was := p.earlier.Check(p.manifest.Checks[i].ID)
	needs := p.needs(i)
	for _, other := range p.upstream(i) {
		id := p.manifest.Checks[other].ID
		unknown := was == nil || was.View == nil || was.View.Opens == receipt.OpensNotRecorded || len(was.View.Products) > 0
		if slices.Contains(p.selected, other) && (slices.Contains(needs, other) || unknown || slices.Contains(was.View.ReadFrom, id)) {
			ids = append(ids, id)
		}
	}
	return ids
}

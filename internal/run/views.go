package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/internal/view"
)

// reads are the paths of the sources that some selected check sees, or nil if one sees all.
func (r *runner) reads() source.PathSet {
	reads := source.PathSet{}
	for _, i := range r.selected {
		spec := &r.manifest.Checks[i]
		if spec.Parity == nil && spec.Reads == nil {
			return nil
		}
		for _, path := range spec.Reads {
			reads[source.RealPath(path)] = true
			reads[source.RealParent(path)] = true
		}
	}
	return reads
}

// planViews works out what each selected command can see, and hashes the files that it names.
func (r *runner) planViews(ctx context.Context) error {
	if err := r.openCache(); err != nil {
		return err
	}
	planner := view.NewPlanner(r.manifest, r.sources, OwnFolders(append(r.Private, r.Output)...))
	r.views = map[int]*view.View{}
	var faults, named []string
	tools := map[receipt.Name]bool{"/": true}
	for _, i := range r.selected {
		e := r.newExecution(i)
		if e.spec.Parity != nil {
			continue
		}
		faults = append(faults, planner.Faults(e.spec)...)
		v := planner.Plan(e.spec, e.viewCommand())
		r.views[i] = v
		named = append(named, v.Inputs...)
		for _, tool := range v.Tools {
			tools[tool.Path] = true
		}
	}
	go func() { // while the checks run
		for path := range tools {
			r.packages.Of(string(path))
		}
	}()
	r.sources.Bind(ctx, named)
	if compiled := planner.Compiled(r.sources.InputFiles().Names()); len(compiled) > 0 {
		r.noteLimit(receipt.LimitCompiledInputs.With(plain.List(slices.Compact(compiled))))
	}
	if len(faults) > 0 {
		return &verdict.Refusal{Problem: "manifest " + r.manifest.Path + " has " + plain.Count(len(faults), "fault"), Details: bundle.Brief(faults)}
	}
	return nil
}

func (e *execution) viewCommand() view.Command {
	command := view.Command{Argv: e.expand(e.typedCommands()), Env: e.env, Output: e.output.dir}
	for _, i := range append(e.builds(), e.position) {
		for _, path := range e.manifest.Checks[i].Products() {
			command.Built = append(command.Built, source.RealParent(path))
		}
	}
	return command
}

// typedCommands are the check's argv, and that of a model server beside it.
func (e *execution) typedCommands() []string {
	if l := e.spec.Lineage; l != nil && l.Model != nil {
		return slices.Concat(e.spec.Argv, l.Model.Argv)
	}
	return e.spec.Argv
}

// boxSpec is the check's view, with the folders that the run itself gives it.
func (e *execution) boxSpec() sandbox.Spec {
	spec := e.view.Spec()
	spec.Output = e.output.dir
	spec.Home = e.env["HOME"]
	for _, o := range e.upstreamOutputs() {
		spec.Visible = append(spec.Visible, o.dir)
	}
	if e.usesCopies() { // the writes go there
		inTree := func(o sandbox.Overlay) bool { return e.inTree(source.RealPath(o.Path)) }
		spec.Overlays = slices.DeleteFunc(spec.Overlays, inTree)
		spec.Visible = append(spec.Visible, e.sources.Tops()...)
	}
	for _, dir := range e.archiveFolders() {
		if !slices.ContainsFunc(spec.Overlays, func(o sandbox.Overlay) bool { return sandbox.Within(dir, o.Path) }) {
			spec.Overlays = append(spec.Overlays, sandbox.Overlay{Path: dir})
		}
	}
	spec.Overlays = append(spec.Overlays, e.observerOverlays()...)
	return spec
}

// giveRestored puts into the overlays the files that the host has in another form than a fresh clone. A copy has them.
func (e *execution) giveRestored(ctx context.Context) error {
	for path, restored := range e.sources.Restored {
		if _, seen := e.view.Files.Find(path); !seen || e.copy != "" {
			continue
		}
		_ = os.Remove(e.box.Root() + path) // an edited one is hidden already
		if err := copyBelow(ctx, restored, e.box.Root(), path); err != nil {
			return err
		}
	}
	return nil
}

// linkHome makes the view's links in the check's home, unless that has files of its own by those names.
func (e *execution) linkHome() {
	links := e.view.HomeLinks()
	if len(links) == 0 {
		return
	}
	root, err := os.OpenRoot(e.box.Root())
	if err != nil {
		return
	}
	defer root.Close()
	home := source.RealPath(cmp.Or(e.env["HOME"], e.box.Private()+"/home"))
	if !e.sandbox.Info().Overlays && e.env["HOME"] != "" || sandbox.Within(home, e.output.dir) {
		return // the links would last
	}
	for name, target := range links {
		link := filepath.Join(".", home, name)
		_ = root.MkdirAll(filepath.Dir(link), 0o700)
		_ = root.Symlink(target, link)
	}
}

// describeView is the receipt's entry for the view, before anything was opened.
func (e *execution) describeView() *receipt.View {
	described := &receipt.View{System: view.ThisSystem(), Tools: slices.Clone(e.view.Tools), Opens: receipt.OpensNotRecorded}
	described.System.Sandbox = e.sandbox.Info().Backend
	for _, s := range e.receipt.SourceSnapshots {
		described.Sources = append(described.Sources, receipt.SourceView{Root: s.Root, Revision: s.Revision})
	}
	described.Links = e.view.Links
	described.Given = e.givenSum()
	described.Reads = asNames(e.view.Reads)
	described.Secrets = asNames(e.view.Secrets)
	for _, path := range e.view.Inputs {
		described.Inputs = append(described.Inputs, e.sources.Inputs[path].Files...)
	}
	for _, i := range e.builds() {
		described.Products = append(described.Products, e.manifest.Checks[i].ID)
	}
	return described
}

// givenSum identifies the names of the files that the checks upstream have left so far.
func (e *execution) givenSum() string {
	var names []string
	for _, o := range e.endedOutputs(e.upstream(e.position)) {
		names = slices.AppendSeq(names, maps.Keys(o.joined))
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return digest.Bytes(fmt.Appendf(nil, "%q", names)).SHA256
}

func asNames(paths []string) (names []receipt.Name) {
	for _, path := range paths {
		names = append(names, receipt.Name(path))
	}
	return names
}

// Package view works out what each check can see: the system, its sources, its inputs and its tools. It also
// records which files a check opens, and finds what has changed in a view since.
package view

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/realpath"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

// A View is what one check can see of the host.
type View struct {
	Tools []receipt.Tool
	// Inputs are the files that argv or env names, and that no other part holds.
	Inputs []string
	// Reads, if set, narrow the sources.
	Reads []string
	// Secrets lie in what is visible, and are hidden.
	Secrets []string
	// Files are the tracked files that it sees, by their absolute paths, and Folders are those that hold them.
	Files   receipt.SourceFiles
	Folders []string

	// Links are the real paths of the entries that were named through a link.
	Links map[receipt.Name]receipt.Name

	planner     *Planner
	spec        *manifest.Check
	cwd         string         // without links
	built       source.PathSet // where the check and those that it needs put their products
	shown       source.PathSet // tools and inputs, by their real paths
	visible     []string       // the same, and more, as they were named: the box needs the links on the way
	writable    []string
	empty       []string
	oldInstalls []string // in a Maven repository, and hidden
	tree        *treeView
}

// A Planner makes the views of one run's checks. It is for one goroutine.
type Planner struct {
	sources     *source.Set
	manifestDir string
	// private are qualify's own files and folders, such as the signing key and the receipts.
	private source.PathSet
	homes   []string
	account string // the home in the password file, which is the last of homes
	// shared hold the user's or other programs' files at large.
	shared           []string
	roots, realRoots []string // of the sources, as the manifest names them and without links
	system           source.PathSet

	// Most checks of a manifest share these.
	searchPaths map[string]*View
	trees       map[string]*treeView
	credentials map[string][]string
	inTrees     []receipt.Tool
	artifacts   []artifact
}

// NewPlanner takes sources that have been compared with their revisions.
func NewPlanner(m *manifest.Manifest, sources *source.Set, private source.PathSet) *Planner {
	p := &Planner{
		sources:     sources,
		private:     private,
		manifestDir: source.RealPath(filepath.Dir(m.Path)),
		system:      source.NewPathSet(SystemFolders()...),
		searchPaths: map[string]*View{},
		credentials: map[string][]string{},
		trees:       map[string]*treeView{},
	}
	for _, src := range m.Sources {
		p.roots = append(p.roots, src.Root)
		p.realRoots = append(p.realRoots, source.RealPath(src.Root))
	}
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		p.homes = append(p.homes, source.RealPath(home))
	}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		p.account = source.RealPath(account.HomeDir)
		p.homes = append(p.homes, p.account)
	}
	p.shared = []string{"/tmp", "/var/tmp", "/run", source.RealPath(os.TempDir())}
	for _, home := range p.homes {
		p.shared = append(p.shared, home+"/.local")
	}
	p.inTrees = p.installationsInTrees()
	p.artifacts = p.trackedArtifacts()
	return p
}

// SystemFolders are those of the sandbox's that this machine has, by their real paths.
func SystemFolders() (folders []string) {
	for _, folder := range sandbox.SystemFolders {
		if real, err := realpath.Of(folder); err == nil {
			folders = append(folders, real)
		}
	}
	return source.Outermost(folders)
}

// A Command is what a check will start, as expanded.
type Command struct {
	Argv []string
	Env  map[string]string
	// Output is its output folder, which is no part of the host.
	Output string
	// Built are the paths that the check and those upstream of it produce. What the host has there is stale.
	Built []string
}

// Plan finds all that a check gets to see.
func (p *Planner) Plan(spec *manifest.Check, command Command) *View {
	v := newView(p)
	v.spec = spec
	v.cwd = source.RealPath(spec.Cwd)
	v.built = source.NewPathSet(command.Built...)
	for _, path := range spec.Reads {
		v.Reads = append(v.Reads, source.RealPath(path))
		if link := source.RealParent(path); p.sources.IsTracked(link) {
			v.Reads = append(v.Reads, link)
		}
	}
	v.Reads = slices.Compact(v.Reads)
	v.addDeclared()
	v.addSearchPath(command.Env["PATH"])
	v.addTreeInstallations()
	v.addHome(command.Env["HOME"])
	v.addNamed(command)
	v.addTrees()
	v.hideSecrets()
	v.dropInnerTools()
	v.hideOldInstalls()
	return v
}

func newView(p *Planner) *View {
	return &View{planner: p, spec: &manifest.Check{}, shown: source.PathSet{}, Links: map[receipt.Name]receipt.Name{}}
}

// isStale reports whether a folder lies where a build is to make one. A tracked folder that a build merely adds
// files to keeps its installations.
func (v *View) isStale(dir string) bool {
	for built := range v.built {
		if sandbox.Within(dir, built) && !v.planner.sources.IsTracked(built) {
			return true
		}
	}
	return false
}

// isPrivate reports whether a real path is qualify's own, and neither "inputs" nor "tools" names that very path.
func (v *View) isPrivate(real string) bool {
	names := func(path string) bool { return source.RealPath(path) == real }
	return v.planner.private.Covers(real) && !slices.ContainsFunc(slices.Concat(v.spec.Inputs, v.spec.Tools), names)
}

// addDeclared shows what the manifest names for that purpose.
func (v *View) addDeclared() {
	for _, path := range v.spec.Tools {
		v.addTool(path, "tools", "")
	}
	for _, path := range v.spec.Scratch {
		if path == v.spec.Cwd && v.planner.sources.IsTracked(v.cwd) {
			continue // a source is writable anyway, and its untracked files stay hidden
		}
		v.addTool(path, "scratch", "")
		v.writable = append(v.writable, path)
	}
	for _, path := range slices.Concat(v.spec.Inputs, v.planner.sources.InputLinks(v.spec.Inputs)) {
		v.show(path)
	}
}

// show makes a path visible. If it is a link, a work tree must keep both the link and its target.
func (v *View) show(path string) {
	real := source.RealPath(path)
	if v.isPrivate(real) {
		return
	}
	v.addWithLinks(path, real)
	v.shown[real] = true
	v.shown[source.RealParent(path)] = true
}

// addWithLinks gives the box the links on the way to a real path, and records where they lead.
func (v *View) addWithLinks(path, real string) {
	v.visible = append(v.visible, path)
	if filepath.Clean(path) != real {
		v.Links[receipt.Name(path)] = receipt.Name(real)
	}
}

// hideSecrets hides the keys and credentials in what is visible, unless the manifest names that very path.
func (v *View) hideSecrets() {
	p := v.planner
	candidates := slices.Collect(maps.Keys(p.private))
	for _, dir := range slices.AppendSeq(slices.Clone(p.homes), maps.Keys(v.shown)) {
		candidates = append(candidates, p.credentialsIn(dir)...)
	}
	v.Secrets = source.Outermost(slices.DeleteFunc(candidates, func(path string) bool { return v.shown[path] || !v.Shows(path) }))
}

// credentialsIn lists those that exist in a folder. In a work tree they are tracked, and so are the project's.
func (p *Planner) credentialsIn(dir string) []string {
	found, known := p.credentials[dir]
	if !known {
		for _, name := range credentials {
			if real, err := realpath.Of(filepath.Join(dir, name)); err == nil && !p.sources.IsTracked(real) {
				found = append(found, real)
			}
		}
		p.credentials[dir] = found
	}
	return found
}

// dropInnerTools leaves each tool once, and none that another holds. The innermost entry of a sandbox wins, so
// one in a work tree stays, whatever holds the tree.
func (v *View) dropInnerTools() {
	slices.SortStableFunc(v.Tools, func(a, b receipt.Tool) int { return cmp.Compare(a.Path, b.Path) })
	all := source.PathSet{}
	v.Tools = slices.DeleteFunc(v.Tools, func(tool receipt.Tool) bool {
		path := string(tool.Path)
		inner := all.Covers(path) && v.planner.treeOf(path) == nil || all[path]
		all[path] = true
		return inner
	})
}

// Shows reports whether the check can see a real path.
func (v *View) Shows(path string) bool {
	if source.NewPathSet(slices.Concat(v.Secrets, v.oldInstalls)...).Covers(path) {
		return false
	}
	if v.planner.treeOf(path) != nil {
		return !v.tree.hiddenSet.Covers(path)
	}
	return v.shown.Covers(path) || v.planner.system.Covers(path)
}

// Installed reports whether a real path belongs to the system or a tool.
func (v *View) Installed(path string) bool {
	return v.planner.inSystem(path) || v.shown.Covers(path) && v.Shows(path)
}

// Builds reports whether a path lies in what the check, or one that it needs, produces.
func (v *View) Builds(path string) bool { return v.built.Covers(source.RealParent(path)) }

// Spec is the view as a sandbox takes it.
func (v *View) Spec() sandbox.Spec {
	spec := sandbox.Spec{
		Network: v.spec.Network,
		Visible: slices.Clone(v.visible),
		Empty:   slices.Clone(v.empty),
		Hidden:  slices.Concat(v.tree.hidden, v.Secrets, v.oldInstalls),
	}
	for _, path := range slices.Concat(v.writable, v.planner.sources.Tops()) {
		spec.Overlays = append(spec.Overlays, sandbox.Overlay{Path: path})
	}
	return spec
}

// HomeLinks lead from the check's home, which a sandbox may put in the password file, to what it sees of the JVM's
// folders in the account's. They are targets by name.
func (v *View) HomeLinks() map[string]string {
	links := map[string]string{}
	for _, name := range jvmFolders {
		folder := filepath.Join(v.planner.account, name)
		if slices.ContainsFunc(v.visible, func(path string) bool { return sandbox.Within(path, folder) }) {
			links[name] = folder
		}
	}
	return links
}

// Shown lists the tools and inputs by their real paths, none of them inside another.
func (v *View) Shown() []string {
	return source.Outermost(slices.Collect(maps.Keys(v.shown)))
}

// Faults lists the manifest's paths that can't be part of a view, each with the remedy.
func (p *Planner) Faults(spec *manifest.Check) (faults []string) {
	fault := func(format string, args ...any) {
		faults = append(faults, "check "+spec.ID+": "+fmt.Sprintf(format, args...))
	}
	for _, path := range spec.Reads {
		switch real := source.RealPath(path); {
		case source.IsGit(path): // an unpacked archive has none
		case p.treeOf(real) == nil:
			fault(`reads: %s leads out of the sources; name it under "inputs" or "tools", or add its repository to "sources"`, path)
		case !p.sources.IsTracked(real):
			fault(`reads: the revision has no file or folder %s; it is relative to the manifest, and untracked files go under "inputs"`, path)
		}
	}
	for _, path := range spec.Products() {
		real := source.RealParent(path)
		if tree := p.treeOf(real); tree == nil || strings.Contains(real+"/", "/.git/") {
			fault(`produces: %s leads out of the sources; build in a work tree, or write below {output} and name the file under "artifacts"`, path)
		} else if _, tracked := p.sources.Tracked.Find(real); tracked {
			fault(`produces: %s is tracked; name only what the build makes, or take it out of git`, path)
		}
	}
	return faults
}

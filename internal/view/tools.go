package view

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/realpath"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

// addTool shows an installation, and the interpreter that it runs on.
func (v *View) addTool(path, why, via string) {
	real, err := realpath.Of(path)
	if err != nil || v.isStale(real) || v.isPrivate(real) {
		return
	}
	known := v.shown[real]
	v.show(path)
	if known {
		return
	}
	if !v.planner.inSystem(real) {
		v.recordTool(real, why, via)
	}
	for _, program := range baseInterpreters(real) {
		v.addProgram(program, "base interpreter")
	}
}

func (v *View) recordTool(path, why, via string) {
	v.Tools = append(v.Tools, receipt.Tool{Path: receipt.Name(path), Why: why, Via: receipt.Name(via), Inode: digest.StampOf(path).Inode})
}

func (p *Planner) inSystem(real string) bool { return p.system.Covers(real) && p.treeOf(real) == nil }

// mayInfer reports whether a folder may be shown that the manifest doesn't name under "tools". It may not hold a
// shared one. In a work tree it must be an installation, or it may be an old build.
func (p *Planner) mayInfer(real string) bool {
	switch {
	case slices.ContainsFunc(p.shared, func(dir string) bool { return sandbox.Within(dir, real) }):
		return false
	case p.private.Covers(real), source.NewPathSet("/dev", "/proc", "/sys").Covers(real):
		return false
	case p.treeOf(real) != nil:
		return !p.sources.IsTracked(real) && (installationKind(real) != "" || isPrefix(real))
	}
	return true
}

// isPrefix knows an unpacked toolchain, such as a JDK.
func isPrefix(dir string) bool {
	return exists(dir+"/bin") && slices.ContainsFunc([]string{"release", "pkg/tool", "lib/node_modules"}, within(dir))
}

// addInstallationOf shows the installation that path belongs to, and reports whether there is one.
func (v *View) addInstallationOf(path, why string) bool {
	top := installationOf(filepath.Clean(path))
	if top == "" {
		return false
	}
	real := source.RealPath(top)
	if v.planner.inSystem(real) && source.RealPath(top) == top {
		return true
	}
	if v.planner.holdsTree(real) || slices.Contains([]string{"/opt", "/srv", "/mnt"}, real) || !v.planner.mayInfer(real) {
		return false
	}
	v.addTool(top, why, path)
	return true
}

// addFolder shows a folder that a command names, with the installation that it belongs to.
func (v *View) addFolder(path, why, via string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return
	}
	v.addInstallationOf(path, why)
	real := source.RealPath(path)
	if v.planner.mayInfer(real) {
		v.addTool(path, why, via)
	}
	// An untracked link to a tracked folder holds no code of its own, but decides which is found.
	if link := source.RealParent(path); v.planner.treeOf(link) != nil && !v.planner.sources.IsTracked(link) && v.planner.sources.IsTracked(real) {
		v.shown[link] = true
		v.recordTool(link, why, via)
	}
}

// addProgram shows the installation of a program, or else its folder. The box gets each link on the way to it.
func (v *View) addProgram(path, why string) {
	real, err := realpath.Of(path)
	if err != nil {
		return
	}
	if !v.planner.inSystem(real) && !v.addInstallationOf(real, why) {
		v.addFolder(filepath.Dir(real), why, path)
	}
	if v.shown.Covers(real) || v.planner.inSystem(real) && !v.planner.inSystem(source.RealParent(path)) {
		v.addWithLinks(path, real)
	}
}

// addSearchPath shows the folders of PATH and of the dynamic linker, and where the links among the programs lead.
func (v *View) addSearchPath(list string) {
	p := v.planner
	var folders []string
	for _, folder := range filepath.SplitList(list) {
		folders = append(folders, sandbox.Join(v.spec.Cwd, folder))
	}
	key := fmt.Sprint(folders, v.built)
	if p.searchPaths[key] == nil {
		p.searchPaths[key] = p.planSearchPath(folders, v.built)
	}
	found := p.searchPaths[key]
	v.Tools = append(v.Tools, found.Tools...)
	v.visible = append(v.visible, found.visible...)
	maps.Copy(v.shown, found.shown)
	maps.Copy(v.Links, found.Links)
}

func (p *Planner) planSearchPath(folders []string, built source.PathSet) *View {
	v := newView(p)
	v.built = built
	for _, folder := range linkerFolders() {
		if !p.inSystem(source.RealPath(folder)) {
			v.addFolder(folder, "dynamic linker", "")
		}
	}
	listed := map[string]bool{}
	for _, folder := range folders {
		real := source.RealPath(folder)
		if !p.inSystem(real) || !p.system.Covers(folder) {
			v.addFolder(folder, "PATH", "")
		}
		if listed[real] {
			continue
		}
		listed[real] = true
		entries, _ := os.ReadDir(real)
		for _, entry := range entries {
			if path := filepath.Join(real, entry.Name()); entry.Type() == fs.ModeSymlink && leavesFolder(path) {
				v.addProgram(path, "PATH")
			}
		}
	}
	return v
}

// leavesFolder spares most of the links in /usr/bin from being resolved.
func leavesFolder(link string) bool {
	target, _ := os.Readlink(link)
	return strings.Contains(target, "/")
}

// addHome shows the ecosystems' folders of a HOME that the check gets, and nothing else of a user's own.
func (v *View) addHome(home string) {
	p := v.planner
	if filepath.IsAbs(home) && p.mayInfer(source.RealPath(home)) { // a folder that was prepared for checks
		v.addTool(home, "env", "HOME")
		v.writable = append(v.writable, home)
		return
	}
	if filepath.IsAbs(home) && p.treeOf(source.RealPath(home)) == nil {
		v.empty = append(v.empty, home)
	}
	for _, row := range homeFolders {
		dir := home
		if slices.ContainsFunc(strings.Fields(row.projectFiles), within(v.spec.Cwd)) && len(p.homes) > 0 {
			dir = p.homes[len(p.homes)-1]
		}
		for name := range strings.FieldsSeq(row.folders) {
			if path := filepath.Join(dir, name); filepath.IsAbs(path) && exists(path) {
				v.addTool(path, row.ecosystem, "")
				v.writable = append(v.writable, path)
			}
		}
	}
}

package view

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

// treeOf returns the innermost work tree that holds a real path, or nil.
func (p *Planner) treeOf(path string) (innermost *source.Tree) {
	for _, tree := range p.sources.Trees {
		if sandbox.Within(path, tree.Top) && (innermost == nil || len(tree.Top) > len(innermost.Top)) {
			innermost = tree
		}
	}
	return innermost
}

// holdsTree reports whether a work tree lies at or below a real path.
func (p *Planner) holdsTree(dir string) bool {
	return slices.ContainsFunc(p.sources.Tops(), func(top string) bool { return sandbox.Within(top, dir) })
}

// installationsInTrees looks among the untracked folders, and a little below them, as for .tox/py311.
func (p *Planner) installationsInTrees() (found []receipt.Tool) {
	var search func(dir string, depth int)
	search = func(dir string, depth int) {
		base := filepath.Base(dir)
		if base == "__pycache__" || base == ".git" || p.treeOf(dir).Top == dir {
			return
		}
		kind := installationKind(dir)
		if kind != "" {
			found = append(found, receipt.Tool{Path: receipt.Name(dir), Why: kind})
			return
		}
		entries, _ := os.ReadDir(dir)
		if depth == 0 && holdsPythonPackages(entries) {
			found = append(found, receipt.Tool{Path: receipt.Name(dir), Why: "Python packages"})
			return
		}
		// Other folders are build output, where a node_modules or an .egg-info is as old as the rest.
		if depth < 2 && (depth > 0 || strings.HasPrefix(base, ".") || strings.Contains(base, "env")) {
			for _, entry := range entries {
				if entry.IsDir() && entry.Name() != "node_modules" {
					search(filepath.Join(dir, entry.Name()), depth+1)
				}
			}
		}
	}
	for _, tree := range p.sources.Trees {
		for _, path := range tree.Untracked {
			search(path, 0)
		}
	}
	return found
}

// serves reports whether what lies in a folder is for this check: it reads the folder, or something below it.
func (v *View) serves(dir string) bool {
	related := func(read string) bool { return sandbox.Within(read, dir) || sandbox.Within(dir, read) }
	return v.Reads == nil || slices.ContainsFunc(v.Reads, related) || sandbox.Within(v.cwd, dir)
}

func (v *View) addTreeInstallations() {
	for _, tool := range v.planner.inTrees {
		if path := string(tool.Path); v.serves(filepath.Dir(path)) {
			v.addTool(path, tool.Why, "")
		}
	}
}

// versionFiles are the untracked ones in the check's folder and above it.
func (v *View) versionFiles() (paths []string) {
	for dir := v.cwd; dir != "/" && v.planner.treeOf(dir) != nil; dir = filepath.Dir(dir) {
		for _, name := range versionFiles {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// A treeView is what a check sees of the work trees.
type treeView struct {
	files     receipt.SourceFiles
	folders   []string
	hidden    []string
	hiddenSet source.PathSet
}

// addTrees shows the work trees, without their untracked and edited files, and without what "reads" leaves out.
func (v *View) addTrees() {
	p := v.planner
	// A tool that holds a whole work tree shows nothing more of it.
	var kept []string
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(v.shown)), p.sources.Tops()) {
		if p.treeOf(filepath.Dir(path)) != nil && path != "/" {
			kept = append(kept, path)
		}
	}
	// These exist in the view, even if nothing in them does.
	folders := append([]string{v.cwd}, p.realRoots...)
	key := fmt.Sprintf("%q %q %q %v", v.Reads, kept, folders, v.built)
	if p.trees[key] == nil {
		p.trees[key] = v.planTrees(kept, folders)
	}
	v.tree = p.trees[key]
	v.Files = v.tree.files
	v.Folders = v.tree.folders
	v.visible = append(v.visible, p.roots...)
	for _, tree := range p.sources.Trees {
		if source.SeesGit(v.Reads) {
			v.visible = append(v.visible, tree.GitFolders...)
		}
	}
}

func (v *View) planTrees(kept, way []string) *treeView {
	p := v.planner
	reads := v.Reads
	t := &treeView{files: Narrow(p.sources.Tracked, reads)}
	for _, tree := range p.sources.Trees {
		inner := slices.DeleteFunc(slices.Clone(kept), func(path string) bool { return sandbox.Within(tree.Top, path) })
		var repositories []string
		if source.SeesGit(reads) {
			for _, dir := range tree.GitFolders {
				repositories = append(repositories, dir+"/.git")
			}
		}
		if reads != nil {
			t.hide(tree.Top, slices.Concat(inner, reads, repositories), append(way, tree.Top))
		}
		for _, path := range tree.Untracked {
			if slices.Contains(repositories, path) {
				continue
			}
			if reads == nil || source.NewPathSet(reads...).Covers(path) {
				t.hide(path, inner, way)
			}
			// What stands in the place of a product is stale, even inside an input or a tool.
			if v.built.Covers(path) {
				t.hide(path, inside(inner, path), way)
			}
			// setuptools ships every file in this list, even one that the revision no longer asks for.
			if list := path + "/SOURCES.txt"; strings.HasSuffix(path, ".egg-info") && slices.Contains(inner, path) && exists(list) {
				t.hide(list, nil, nil)
			}
		}
		for built := range v.built {
			if p.treeOf(built) == tree && exists(built) && !p.sources.IsTracked(built) {
				t.hide(built, inside(inner, built), way)
			}
		}
	}
	t.hidden = slices.Compact(slices.Sorted(slices.Values(t.hidden)))
	t.hiddenSet = source.NewPathSet(t.hidden...)
	folders := map[string]bool{}
	for _, file := range t.files {
		folders[file.Name[:max(1, strings.LastIndexByte(file.Name, '/'))]] = true
	}
	t.folders = slices.Sorted(maps.Keys(folders))
	return t
}

// inside keeps the paths that lie at or below dir.
func inside(paths []string, dir string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !sandbox.Within(path, dir) })
}

// hide hides a file or folder, except for the kept paths in it and the folders on the way to them and to those in way.
func (t *treeView) hide(path string, kept, way []string) {
	if slices.ContainsFunc(kept, func(k string) bool { return sandbox.Within(path, k) }) {
		return
	}
	holds := func(inner string) bool { return sandbox.Within(inner, path) }
	if !slices.ContainsFunc(kept, holds) && !slices.ContainsFunc(way, holds) {
		t.hidden = append(t.hidden, path)
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		t.hide(filepath.Join(path, entry.Name()), kept, way)
	}
}

// Narrow returns those of the files, which have absolute names, that lie in reads. With no reads, that is all.
func Narrow(files receipt.SourceFiles, reads []string) (narrowed receipt.SourceFiles) {
	if reads == nil {
		return files
	}
	for _, path := range source.Outermost(reads) {
		narrowed = append(narrowed, source.FilesBelow(files, path)...)
	}
	narrowed.Sort()
	return narrowed
}

// Compiled lists those of the paths that are compiled code in a work tree, which nothing ties to the revision.
func (p *Planner) Compiled(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		isCode := slices.Contains(compiledCode, filepath.Ext(path)) || strings.Contains(filepath.Base(path), ".so.") ||
			isExecutable(path) && interpreterOf(path) == ""
		return p.treeOf(path) == nil || p.sources.IsTracked(path) || !isCode
	})
}

package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/qualify/qualify/internal/loaded"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

// maxCopiedInput is the size in bytes above which a copy only links to an input.
const maxCopiedInput = 256 << 20

// fillCopy puts what the check sees into the folder that mirrors the host's root. Installations are too large to
// copy, and so is all that lies outside the work trees, to which a relative path may lead.
func (e *execution) fillCopy(ctx context.Context) error {
	if err := e.copyTracked(ctx); err != nil {
		return err
	}
	for _, path := range slices.Concat(e.copiedUntracked(), e.nodePlugins()) {
		if err := e.copyVisible(ctx, path); err != nil {
			return err
		}
	}
	if cwd := source.RealPath(e.spec.Cwd); !e.sources.IsTracked(cwd) && e.makeInCopy(cwd) {
		e.linkIntoCopy(cwd)
	}
	for _, tree := range e.sources.Trees {
		for _, dir := range tree.GitFolders {
			e.linkIntoCopy(dir + "/.git")
		}
	}
	for _, path := range e.view.Shown() {
		// Git's patterns for folders don't match a link.
		if info, err := os.Lstat(path); err == nil && info.IsDir() && e.inTree(path) && e.view.Shows(path) {
			e.makeInCopy(path)
			e.moveEnvironment(path)
		}
		e.linkIntoCopy(path)
	}
	return nil
}

func (e *execution) copyTracked(ctx context.Context) error {
	for _, dir := range e.view.Folders {
		if err := os.MkdirAll(e.copy+dir, 0o755); err != nil {
			return err
		}
	}
	const batch = 256 // neighbours, so that the workers seldom wait for one folder's lock
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for files := range slices.Chunk(e.view.Files, batch) {
		group.Go(func() error {
			for _, file := range files {
				from := cmp.Or(e.sources.Restored[file.Name], file.Name)
				if err := copyEntry(ctx, from, e.copy+file.Name, fs.ModePerm); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// copiedUntracked are the paths in the work trees for which a link won't do: a check writes to "scratch" and
// setuptools to an .egg-info, and many programs treat a linked input otherwise than a file.
func (e *execution) copiedUntracked() (paths []string) {
	for _, path := range slices.Concat(e.spec.Scratch, e.view.Shown()) {
		real := source.RealPath(path)
		if (slices.Contains(e.spec.Scratch, path) || filepath.Ext(path) == ".egg-info") && !e.sources.IsTracked(real) {
			paths = append(paths, real)
		}
	}
	for _, path := range slices.Concat(e.spec.Inputs, e.view.Inputs) {
		var size int64
		for _, file := range e.sources.Inputs[path].Files {
			size += file.Size
		}
		if size <= maxCopiedInput {
			paths = append(paths, source.RealPath(path))
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !e.inTree(path) })
}

// nodePlugins are the installed packages that depend on a tracked one. Node follows a link before it looks for
// dependencies, so a linked plugin would load a second instance of the member, from the real tree.
func (e *execution) nodePlugins() []string {
	var tracked []string
	for _, file := range e.view.Files {
		if dir, isPackage := strings.CutSuffix(file.Name, "/package.json"); isPackage {
			tracked = append(tracked, dir)
		}
	}
	dependents := packages.ReadNodeGraph(tracked).Dependents(tracked)
	return slices.DeleteFunc(dependents, func(dir string) bool { return !e.inTree(dir) || !strings.Contains(dir, "/node_modules/") })
}

// copyVisible copies what the check sees at and below a real path.
func (e *execution) copyVisible(ctx context.Context, top string) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !e.view.Shows(path) || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return nil //nolint:nilerr // the check couldn't read it either
		}
		if err := copyBelow(ctx, path, e.copy, path); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil // it is tracked, or an earlier path held it
	})
}

// moveEnvironment gives the copy its own of those files of a virtual environment that name the work tree: the scripts
// and the editable installations. It adds the observer, as an overlay would.
func (e *execution) moveEnvironment(venv string) {
	const largest = 256 << 10
	for _, dir := range loaded.SitePackages(venv) {
		if !e.inTree(dir) || !e.makeInCopy(dir) {
			continue
		}
		_ = os.Symlink(e.sandbox.Info().Files+"/"+loaded.StartFile, e.copy+dir+"/qualify.pth")
		for _, folder := range []string{dir, venv + "/bin"} {
			entries, _ := os.ReadDir(folder)
			for _, entry := range entries {
				path := filepath.Join(folder, entry.Name())
				mayName := folder != dir || filepath.Ext(path) == ".pth" || strings.HasPrefix(entry.Name(), "__editable__")
				if info, err := entry.Info(); mayName && err == nil && info.Mode().IsRegular() && info.Size() <= largest {
					e.moveText(path, info.Mode())
				}
			}
		}
	}
}

// moveText writes a text file to the copy, if it has paths that must lead there. What is missing gets a link.
func (e *execution) moveText(path string, mode fs.FileMode) {
	text, _ := os.ReadFile(path)
	moved := e.inCopy(string(text))
	if moved != string(text) && !strings.Contains(moved, "\x00") && e.view.Shows(path) && e.makeInCopy(filepath.Dir(path)) {
		_ = os.Remove(e.copy + path) // "scratch" may have put it there
		_ = os.WriteFile(e.copy+path, []byte(moved), mode)
	}
}

// makeInCopy makes a folder, and reports whether the copy has it as its own. Below a link it would be the host's.
func (e *execution) makeInCopy(dir string) bool {
	path := filepath.Join(e.copy, dir)
	return source.RealPath(path) == path && os.MkdirAll(path, 0o755) == nil
}

var nodeCaches = []string{".cache", ".vite", ".vite-temp"}

// linkIntoCopy makes a path lead from the copy to the host. A folder that the copy has gets a link for what it lacks.
func (e *execution) linkIntoCopy(path string) {
	if _, err := os.Lstat(path); err != nil || !e.view.Shows(path) || !e.makeInCopy(filepath.Dir(path)) {
		return
	}
	link := e.copy + path
	// These folders hold the links to a workspace's members, and the caches of Node's tools.
	base := filepath.Base(path)
	isPackage := filepath.Base(filepath.Dir(path)) == "node_modules"
	if base == "node_modules" || isPackage && (base == ".bin" || strings.HasPrefix(base, "@")) {
		_ = os.Mkdir(link, 0o755)
	} else if isPackage && slices.Contains(nodeCaches, base) {
		return
	}
	target := path
	if text, err := os.Readlink(path); err == nil {
		if next := source.RealParent(sandbox.Join(filepath.Dir(path), text)); e.inTree(next) {
			target = e.copy + next
		}
	}
	if os.Symlink(target, link) == nil {
		return
	}
	if info, err := os.Lstat(link); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			e.linkIntoCopy(filepath.Join(path, entry.Name()))
		}
	}
}

// addOwnFolders adds those that exist for this check even if the revision has nothing in them.
func (e *execution) addOwnFolders() {
	for _, dir := range e.spec.Scratch {
		if real := source.RealPath(dir); e.inTree(real) {
			e.makeInCopy(real)
		}
	}
	for _, built := range e.viewCommand().Built {
		e.makeInCopy(filepath.Dir(built))
	}
	e.makeInCopy(source.RealPath(e.spec.Cwd))
}

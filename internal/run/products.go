package run

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

// products are what a build left in the work trees.
type products struct {
	// store is a folder that mirrors the host's root, and holds them for the checks that need the build.
	store string
	// paths are absolute, each folder before its content. files are those that aren't folders.
	paths []string
	files receipt.SourceFiles
	// removed are the products of earlier builds that it took away.
	removed []string
	// from are the tracked files that the build opened.
	from receipt.SourceFiles
}

// builds lists the checks with products that this one needs, directly or not.
func (e *execution) builds() []int {
	return slices.DeleteFunc(e.needs(e.position), func(i int) bool { return len(e.manifest.Checks[i].Produces) == 0 })
}

// builtBefore are the products that the check gets, the latest first.
func (e *execution) builtBefore() (all []products) {
	for _, o := range e.endedOutputs(e.builds()) {
		all = append(all, o.products)
	}
	return all
}

// treeRoot is the folder through which qualify reaches the work trees as the check has them.
func (e *execution) treeRoot() string {
	if e.copy != "" {
		return e.copy
	}
	return e.box.Root()
}

// giveProducts puts the builds' products into the check's own trees, where it may change them.
func (e *execution) giveProducts(ctx context.Context) error {
	given := map[string]bool{}
	// Nothing of an earlier build lies at or below these: they were removed, or are no folders.
	final := source.PathSet{}
	for _, built := range e.builtBefore() {
		for _, path := range built.paths {
			if given[path] || final.Covers(path) {
				continue
			}
			given[path] = true
			e.givenPaths = append(e.givenPaths, path)
			if err := copyBelow(ctx, built.store+path, e.treeRoot(), path); err != nil {
				return err
			}
			if file, ok := built.files.Find(path); ok {
				e.givenProducts = append(e.givenProducts, file)
				final[path] = true
			}
		}
		maps.Copy(final, source.NewPathSet(built.removed...))
	}
	e.givenProducts.Sort()
	return e.markPrograms()
}

// markPrograms makes the products executable that a node_modules/.bin links to. npm does so when it installs a
// member of a workspace, and so the member's build needn't.
func (e *execution) markPrograms() error {
	if len(e.givenProducts) == 0 {
		return nil
	}
	for _, tool := range e.view.Tools {
		bin := string(tool.Path) + "/.bin"
		links, _ := os.ReadDir(bin)
		for _, link := range links {
			target, _ := os.Readlink(filepath.Join(bin, link.Name()))
			program := source.RealParent(sandbox.Join(bin, target))
			if _, built := e.givenProducts.Find(program); !built {
				continue
			}
			if info, err := os.Lstat(e.treeRoot() + program); err != nil || !info.Mode().IsRegular() {
				continue
			}
			if err := os.Chmod(e.treeRoot()+program, 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}

// collectProducts hashes what the check built, and keeps it if another check needs it.
func (e *execution) collectProducts(ctx context.Context) error {
	built := &e.output.products
	if len(e.spec.Produces) == 0 {
		return nil
	}
	built.store = cmp.Or(e.copy, e.output.dir+".tree")
	built.from = e.opened
	cwd := source.RealPath(e.spec.Cwd)
	for _, name := range e.spec.Produces {
		top := source.RealParent(filepath.Join(e.spec.Cwd, name))
		folders, files, err := e.listProducts(top)
		if err != nil {
			return fmt.Errorf("produces: %s: %w", name, err)
		}
		built.paths = append(built.paths, folders...)
		present := source.NewPathSet(slices.Concat(folders, files)...)
		for _, path := range e.givenPaths {
			if sandbox.Within(path, top) && !present[path] {
				built.removed = append(built.removed, path)
			}
		}
		for i, entry := range digest.Files(ctx, e.treeRoot(), fromRoot(slices.Clone(files))) {
			file := receipt.SourceFile{Name: files[i], FileSum: source.SumOf(entry)}
			if entry.Err != nil {
				return fmt.Errorf("produces: %s: %w", strings.TrimPrefix(file.Name, cwd+"/"), entry.Err)
			}
			if given, _ := e.givenProducts.Find(file.Name); given == file {
				continue
			}
			built.paths = append(built.paths, file.Name)
			built.files = append(built.files, file)
			file.Name = filepath.Join(name, e.secrets.Mask(file.Name[len(top):]))
			e.record.Products = append(e.record.Products, file)
		}
	}
	built.files.Sort()
	e.record.Products.Sort()
	e.record.Products = slices.Compact(e.record.Products)
	if e.copy != "" || !e.needed[e.spec.ID] {
		return nil
	}
	if err := os.MkdirAll(built.store, 0o755); err != nil {
		return err
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(built.paths))) {
		if err := copyBelow(ctx, e.box.Root()+path, built.store, path); err != nil {
			return err
		}
	}
	return nil
}

// listProducts returns the folders, and the untracked files and links, that the check left at or below a path.
func (e *execution) listProducts(top string) (folders, files []string, err error) {
	root, err := os.OpenRoot(e.treeRoot())
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	info, err := root.Lstat(top[1:])
	switch {
	case err != nil:
		return nil, nil, nil // judging says that it wasn't built
	case info.Mode().Type() == fs.ModeSymlink:
		return nil, nil, fmt.Errorf("it is a link; name the folder that the build writes to, which must lie in a work tree")
	case !info.IsDir():
		return nil, []string{top}, nil
	}
	dir, err := root.OpenRoot(top[1:])
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	shown := source.NewPathSet(e.view.Shown()...)
	err = bundle.Walk(dir, func(_ *os.Root, name string, entry fs.DirEntry) error {
		path := top + "/" + name
		_, tracked := e.view.Files.Find(path)
		switch {
		case shown[path] && e.view.Shows(path) || entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			folders = append(folders, path)
		case !tracked && entry.Type()&^fs.ModeSymlink == 0:
			files = append(files, path)
		}
		return nil
	})
	return folders, files, err
}

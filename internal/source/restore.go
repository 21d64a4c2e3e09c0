package source

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// defaultOptions are git's own, where a user's settings may convert line endings.
var defaultOptions = strings.Fields("-c core.autocrlf=false -c core.eol=lf -c core.attributesFile=/dev/null")

// restore checks out again the files whose line endings or run bit may not be those of a fresh clone, and pins that
// form. Git calls such a file clean, yet a test can pass on it alone. It notes in restored where each new file lies.
func (t *Tree) restore(ctx context.Context, restored map[string]string) error {
	for _, p := range t.pins {
		if p.Unpacked != nil {
			continue
		}
		for r, names := range t.mayDiffer(p) {
			checkout, err := t.whole.checkOutFresh(ctx, r, names)
			if err != nil {
				return err
			}
			for _, name := range names {
				path := filepath.Join(r.dir, name)
				fresh := hashFile(ctx, checkout+path)
				if fresh.Err != nil {
					return fresh.Err
				}
				if file := p.fileAt(path); file.FileSum != SumOf(fresh) {
					p.OnDisk = append(p.OnDisk, *file)
					file.FileSum = SumOf(fresh)
					restored[path] = checkout + path
				}
			}
		}
		p.OnDisk.Sort()
	}
	return nil
}

// IsOnDiskForm reports whether a tracked file has this sum in the work tree, where checks get other line endings.
func (s *Set) IsOnDiskForm(path string, sum receipt.Sum) bool {
	return slices.ContainsFunc(s.Pins, func(p *Pin) bool {
		file, differs := p.OnDisk.Find(string(p.nameFor(path)))
		return differs && file.Sum == sum
	})
}

// mayDiffer lists the files that git converts, or whose run bit it ignores, by their names in each repository.
// Git LFS has one form of its data only.
func (t *Tree) mayDiffer(p *Pin) map[*repo][]string {
	names := map[*repo][]string{}
	for name := range NewPathSet(slices.Concat(p.Converted, p.Archive.Converts, p.RunBitDiffers)...) {
		path := filepath.Join(p.root(), name)
		fromTop, _ := relative(t.Top, path)
		file := p.fileAt(path)
		for _, b := range below(t.whole.tree, fromTop, nameOf) {
			if file != nil && file.Kind != receipt.Link && !b.isLFSPointerTo(file.Sum) {
				names[b.repo] = append(names[b.repo], strings.TrimPrefix(b.name, b.repo.prefix))
			}
		}
	}
	return names
}

// fileAt returns the snapshot's entry for an absolute path, or nil.
func (p *Pin) fileAt(path string) *receipt.SourceFile {
	name := string(p.nameFor(path))
	for _, files := range []receipt.SourceFiles{p.Files, p.OtherFiles} {
		if found := FilesBelow(files, name); len(found) > 0 {
			return &found[0]
		}
	}
	return nil
}

// checkOutFresh writes the files as the revision's own attributes ask, below a new folder that mirrors the host's root.
func (p *Pin) checkOutFresh(ctx context.Context, r *repo, names []string) (string, error) {
	checkout, err := p.sandbox.TempDir()
	if err != nil {
		return "", err
	}
	spec := p.gitSpec(r)
	spec.Output = checkout
	spec.Hidden = []string{RealPath(r.gitDirs[len(r.gitDirs)-1] + "/info/attributes")}
	g, err := p.openGit(r, spec)
	if err != nil {
		return "", err
	}
	defer g.Close()
	g.env = append(g.env, "GIT_ATTR_NOSYSTEM=1")
	g.run(ctx, nil, "read-tree", r.head)
	g.run(ctx, names, slices.Concat(defaultOptions, []string{"checkout-index", "--prefix=" + checkout + r.top + "/", "-z", "--stdin"})...)
	for _, name := range names {
		// Build tools go by the order of the files' times.
		if info, err := os.Stat(filepath.Join(r.dir, name)); err == nil {
			_ = os.Chtimes(checkout+filepath.Join(r.dir, name), info.ModTime(), info.ModTime())
		}
	}
	return checkout, g.err
}

package source

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
)

// defaultOptions are git's own, where a user's settings may convert line endings.
var defaultOptions = strings.Fields("-c core.autocrlf=false -c core.eol=lf -c core.attributesFile=/dev/null")

// restoreForms checks out again the files whose line endings or run bit may not be those of a fresh clone, and pins
// that form. Git calls such a file clean, yet a test can pass on it alone.
func (t *Tree) restoreForms(ctx context.Context, restored map[string]string) error {
	for _, p := range t.pins {
		var blobs []blob
		for name := range NewPathSet(slices.Concat(p.Converted, p.Archive.Converts, p.RunBitDiffers)...) {
			path := filepath.Join(p.root(), name)
			file := p.fileAt(path)
			for _, b := range t.blobsAt(path) {
				// Git LFS has one form of its data only.
				if file != nil && p.Unpacked == nil && restored[path] == "" && !b.isLFSPointerTo(file.Sum) {
					blobs = append(blobs, b)
				}
			}
		}
		err := t.checkOut(ctx, blobs, func(path, fresh string, entry digest.Entry) {
			if file := p.fileAt(path); file.FileSum != SumOf(entry) {
				p.OnDisk = append(p.OnDisk, *file)
				file.FileSum = SumOf(entry)
				restored[path] = fresh
			}
		})
		if err != nil {
			return err
		}
		p.OnDisk.Sort()
	}
	return nil
}

// restoreEdits checks out the edited files that nobody has to mend. Merely hidden, such a file could be a
// configuration under which the tests fail. One stays hidden if its data or its folder can't be had.
func (t *Tree) restoreEdits(ctx context.Context, restored map[string]string) error {
	var blobs []blob
	for _, name := range t.edited {
		path := filepath.Join(t.Top, name)
		if _, err := os.Lstat(path); RealParent(path) == path && !notAFolder(err) {
			blobs = append(blobs, t.blobsAt(path)...)
		}
	}
	first := t.pins[0]
	err := t.checkOut(ctx, blobs, func(path, fresh string, entry digest.Entry) {
		if !entry.LFSPointer {
			first.OtherFiles = append(first.OtherFiles, receipt.SourceFile{Name: string(first.nameFor(path)), FileSum: SumOf(entry)})
			first.EditedOutside = append(first.EditedOutside, first.nameFor(path))
			restored[path] = fresh
		}
	})
	first.OtherFiles.Sort()
	slices.Sort(first.EditedOutside)
	return err
}

// IsOnDiskForm reports whether a tracked file has this sum in the work tree, where checks get other line endings.
func (s *Set) IsOnDiskForm(path string, sum receipt.Sum) bool {
	return slices.ContainsFunc(s.Pins, func(p *Pin) bool {
		file, differs := p.OnDisk.Find(string(p.nameFor(path)))
		return differs && file.Sum == sum
	})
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

// checkOut writes the blobs to a new folder, and passes each to use: its path in the tree, the new file and its hash.
func (t *Tree) checkOut(ctx context.Context, blobs []blob, use func(path, fresh string, entry digest.Entry)) error {
	names := map[*repo][]string{}
	for _, b := range blobs {
		names[b.repo] = append(names[b.repo], strings.TrimPrefix(b.name, b.repo.prefix))
	}
	for r, names := range names {
		folder, err := t.whole.checkOutFresh(ctx, r, names)
		if err != nil {
			return err
		}
		for i, entry := range digest.Files(ctx, folder, names) {
			if entry.Err != nil {
				return entry.Err
			}
			path := filepath.Join(r.top, names[i])
			fresh := filepath.Join(folder, names[i])
			if info, err := os.Lstat(path); err == nil && entry.Mode.IsRegular() {
				_ = os.Chtimes(fresh, info.ModTime(), info.ModTime()) // build tools go by the order of these
			}
			use(path, fresh, entry)
		}
	}
	return nil
}

// checkOutFresh writes files of a whole repository as the revision's own attributes ask, and returns their folder.
func (p *Pin) checkOutFresh(ctx context.Context, r *repo, names []string) (string, error) {
	folder, err := p.sandbox.TempDir()
	if err != nil {
		return "", err
	}
	spec := p.gitSpec(r)
	spec.Output = folder
	spec.Hidden = []string{RealPath(r.gitDirs[len(r.gitDirs)-1] + "/info/attributes")}
	g, err := p.openGit(r, spec)
	if err != nil {
		return "", err
	}
	defer g.Close()
	g.env = append(g.env, "GIT_ATTR_NOSYSTEM=1")
	g.run(ctx, nil, "read-tree", r.head)
	g.run(ctx, names, slices.Concat(defaultOptions, []string{"checkout-index", "--prefix=" + folder + "/", "-z", "--stdin"})...)
	return folder, g.err
}

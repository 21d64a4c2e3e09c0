package source

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
)

// A Tree is the whole work tree of one or more sources. A check can see its tracked files outside their "paths" too,
// so those are compared with the revision as well.
type Tree struct {
	Top string
	// GitFolders are what git needs besides the tree.
	GitFolders []string
	// Untracked are the outermost paths that aren't the revision's, edited files among them.
	Untracked []string

	whole  *Pin // lists the revision from Top
	pins   []*Pin
	edited []string                // tracked files that differ, and that nobody has to mend
	stamps map[string]digest.Stamp // of the files outside "paths", by name

	spellings func() spellings
}

// Tops lists the top folders of the work trees.
func (s *Set) Tops() (tops []string) {
	for _, tree := range s.Trees {
		tops = append(tops, tree.Top)
	}
	return tops
}

// IsTracked reports whether a revision has a file at or below this real path, whatever is on disk.
func (s *Set) IsTracked(path string) bool {
	return slices.ContainsFunc(s.Trees, func(tree *Tree) bool { return len(tree.blobsAt(path)) > 0 })
}

// blobsAt returns the revision's files at or below an absolute path.
func (t *Tree) blobsAt(path string) []blob {
	name, inside := relative(t.Top, path)
	if !inside {
		return nil
	}
	return t.whole.blobsBelow(name)
}

// FindModule lists the tracked folders and files that go by a module's name.
func (s *Set) FindModule(name string) (paths []string) {
	for _, tree := range s.Trees {
		for _, b := range tree.whole.tree {
			switch path := tree.Top + "/" + b.name; {
			case strings.HasSuffix(path, "/"+name+".py"):
				paths = append(paths, path)
			case strings.HasSuffix(path, "/"+name+"/__init__.py"), strings.HasSuffix(path, "/"+name+"/package.json"):
				paths = append(paths, filepath.Dir(path))
			}
		}
	}
	return paths
}

func (s *Set) listTrees(ctx context.Context, reads PathSet) error {
	for _, p := range s.Pins {
		i := slices.IndexFunc(s.Trees, func(tree *Tree) bool { return tree.Top == p.repos[0].top })
		if i >= 0 {
			s.Trees[i].pins = append(s.Trees[i].pins, p)
			continue
		}
		whole, err := p.listWholeTree(ctx)
		if err != nil {
			return p.cannotCompare(err)
		}
		tree := &Tree{Top: whole.root(), GitFolders: whole.GitFolders(), whole: whole, pins: []*Pin{p}}
		tree.spellings = sync.OnceValue(tree.findSpellings)
		s.Trees = append(s.Trees, tree)
	}
	for _, tree := range s.Trees {
		if err := tree.compareOthers(ctx, reads, s.manifestPath); err != nil {
			return tree.pins[0].cannotCompare(err)
		}
		editsErr := tree.restoreEdits(ctx, s.Restored)
		tree.describeArchives(ctx)
		if err := cmp.Or(editsErr, tree.restoreForms(ctx, s.Restored)); err != nil {
			return tree.pins[0].cannotCompare(err)
		}
	}
	var snapshots []receipt.Snapshot
	for _, p := range s.Pins {
		snapshots = append(snapshots, p.Snapshot)
	}
	s.Tracked = TrackedFiles(snapshots)
	return nil
}

// TrackedFiles lists all files of the snapshots by their absolute paths.
func TrackedFiles(snapshots []receipt.Snapshot) (files receipt.SourceFiles) {
	for i := range snapshots {
		s := &snapshots[i]
		files = slices.Grow(files, len(s.Files)+len(s.OtherFiles))
		for _, file := range s.Files {
			files = append(files, receipt.SourceFile{Name: string(s.Root) + "/" + file.Name, FileSum: file.FileSum})
		}
		for _, file := range s.OtherFiles {
			files = append(files, receipt.SourceFile{Name: filepath.Join(string(s.Root), file.Name), FileSum: file.FileSum})
		}
	}
	files.Sort()
	return slices.Compact(files)
}

// listWholeTree lists the revision from the top of the work tree.
func (p *Pin) listWholeTree(ctx context.Context) (*Pin, error) {
	top := *p.repos[0]
	if top.dir == top.top {
		return p, nil
	}
	top.dir = top.top
	whole := &Pin{sandbox: p.sandbox, Snapshot: receipt.Snapshot{Root: receipt.Name(top.top)}}
	return whole, whole.listTree(ctx, &top)
}

// compareOthers looks at all that lies outside the sources' "paths". The first source's snapshot gets the files.
func (t *Tree) compareOthers(ctx context.Context, reads PathSet, manifestPath string) error {
	pinned := PathSet{}
	for _, p := range t.pins {
		for _, name := range p.Paths {
			fromTop, _ := relative(t.Top, filepath.Join(p.root(), name))
			pinned[fromTop] = true
		}
		for _, name := range p.untracked {
			t.Untracked = append(t.Untracked, filepath.Join(p.root(), name))
		}
	}
	if pinned["."] {
		t.markWhole()
		return nil
	}
	for _, name := range listUntracked(ctx, t.Top, ".", withStoredNames(t.Top, namesOf(t.whole.tree)), pinned) {
		t.Untracked = append(t.Untracked, filepath.Join(t.Top, name))
	}
	others := slices.DeleteFunc(slices.Clone(t.whole.tree), func(b blob) bool { return pinned.Covers(b.name) })
	blobs := slices.DeleteFunc(slices.Clone(others), func(b blob) bool {
		path := t.Top + "/" + b.name
		return reads != nil && !reads.Covers(path) && path != manifestPath
	})
	c, err := t.whole.compare(ctx, blobs)
	if err != nil {
		return err
	}
	first := t.pins[0]
	t.stamps = map[string]digest.Stamp{}
	sparse := sync.OnceValue(func() map[string]string { return hiddenFromStatus(ctx, t.Top) })
	for i, file := range c.files {
		path := filepath.Join(t.Top, file.Name)
		d, differs := c.differing[file.Name]
		if !differs {
			t.stamps[file.Name] = c.stamps[i]
			file.Name = string(first.nameFor(path))
			first.OtherFiles = append(first.OtherFiles, file)
			continue
		}
		t.Untracked = append(t.Untracked, path)
		switch p := t.pinThatNeeds(path); {
		case path == manifestPath && first.Unpacked == nil: // it is hashed on its own
		case d.kind == missing && sparse()[file.Name] == skipWorktree:
		case p != nil:
			p.differences.add(changedOutside, string(p.nameFor(path)), d.note)
		default:
			t.edited = append(t.edited, file.Name)
		}
	}
	first.OtherFiles.Sort()
	if len(first.OtherFiles) == len(others) {
		t.markWhole()
	}
	for _, name := range c.converted {
		first.Converted = append(first.Converted, first.nameFor(t.Top+"/"+string(name)))
	}
	for _, name := range c.runBits {
		first.RunBitDiffers = append(first.RunBitDiffers, first.nameFor(t.Top+"/"+string(name)))
	}
	return nil
}

// markWhole records that every file of the tree was hashed. A receipt that stands in for the tree may lack some.
func (t *Tree) markWhole() {
	for _, p := range t.pins {
		standIn := p.repos[0].snapshot
		p.WholeTree = standIn == nil || standIn.WholeTree
	}
}

// pinThatNeeds returns the source that is refused if this file differs, or nil if checks can just get the revision's.
// Below a root it may be a test, without which a pass would prove too little. In an archive, no edit is work in progress.
func (t *Tree) pinThatNeeds(path string) *Pin {
	for _, p := range t.pins {
		name, inside := relative(p.root(), path)
		if inside && !p.exclude.Covers(name) || p.Unpacked != nil {
			return p
		}
	}
	return nil
}

// changes lists the files outside "paths" that mattered, and were written during the run.
func (t *Tree) changes(ctx context.Context, mattered func(path string) bool) differences {
	names := slices.Sorted(maps.Keys(t.stamps))
	names = slices.DeleteFunc(names, func(name string) bool { return !mattered(t.Top + "/" + name) })
	same := func(i int, e digest.Entry) (bool, string) { return e.Stamp == t.stamps[names[i]], "" }
	return differing(ctx, t.Top, names, digest.Hashes{Fingerprint: true}, same)
}

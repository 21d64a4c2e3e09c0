// Package source pins git work trees and inputs by their bytes, and notices when they change.
//
// The list of files comes from the revision, and the bytes are compared here: git's index and "git diff"
// can both call an edited file clean.
package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/realpath"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/verdict"
)

// A Pin is one source that was found to be exactly its revision.
type Pin struct {
	receipt.Snapshot
	paths, exclude PathSet
	sandbox        *sandbox.Sandbox
	repos          []*repo
	tree           []blob // every file of the revision below the root

	stamps      []digest.Stamp // of Files
	lfsPointers []string       // Git LFS files without their data
	untracked   []string       // all else that stands in the folders of Files
	unlisted    []string       // submodules whose files aren't in tree
	differences differences
}

func (p *Pin) root() string { return string(p.Root) }

// nameFor returns the name that the snapshot has for an absolute path, which may lie above its root.
func (p *Pin) nameFor(path string) receipt.Name {
	name, _ := relative(p.root(), path)
	return receipt.Name(name)
}

// newPin lists the revision, and reads no file yet. r is nil, unless it stands in for the source's repository.
func newPin(ctx context.Context, src manifest.Source, r *repo, bound []string) (*Pin, error) {
	root, err := realpath.Of(src.Root)
	if err != nil {
		hint := `correct "root" in the manifest`
		if r != nil {
			hint = "run this in the unpacked folder, or say where that is with --map " + src.Root + "=FOLDER"
		}
		return nil, &verdict.Refusal{Problem: "source " + src.Root + " can't be opened: " + cause(err), Hint: hint}
	}
	if r == nil {
		r, err = openRepo(ctx, root)
		if err != nil {
			return nil, err
		}
	}
	if src.Revision != "HEAD" && !strings.EqualFold(src.Revision, r.head) {
		return nil, &verdict.Refusal{Problem: fmt.Sprintf("source %s is at revision %s, but the manifest pins %s", root, r.head, src.Revision),
			Hint: `check that revision out, or change "revision" in the manifest`}
	}
	p := &Pin{Snapshot: receipt.Snapshot{Root: receipt.Name(root), Revision: r.head, Paths: src.Paths, Exclude: src.Exclude}}
	p.paths = NewPathSet(p.Paths...)
	p.exclude = NewPathSet(p.Exclude...)
	for _, path := range bound {
		if name, ok := relative(root, path); ok {
			p.BoundElsewhere = append(p.BoundElsewhere, receipt.Name(name))
		}
	}
	if r.snapshot != nil {
		p.adopt(r.snapshot)
	}
	err = p.listTree(ctx, r)
	if refusal, ok := errors.AsType[*verdict.Refusal](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, &verdict.Refusal{Problem: "source " + root + " can't be listed: " + err.Error(),
			Hint: `nothing is fetched during a run; complete the clone, or mend it ("git fsck" says what is missing)`}
	}
	return p, nil
}

// verify compares the work tree with the revision. manifestPath may be edited.
func (p *Pin) verify(ctx context.Context, manifestPath string) error {
	scope := p.scope()
	var strays differences
	var wg sync.WaitGroup
	wg.Go(func() { p.untracked, strays = findUntracked(ctx, &p.Snapshot, namesOf(scope), p.unlisted) })
	c, err := p.compare(ctx, scope)
	wg.Wait()
	if err != nil {
		return p.cannotCompare(err)
	}

	editable, _ := relative(p.root(), manifestPath)
	p.lfsPointers = c.lfsPointers
	p.Converted = c.converted
	p.RunBitDiffers = c.runBits
	p.Files = c.files[:0]
	p.stamps = c.stamps[:0]
	for i, b := range scope {
		switch d, differs := c.differing[b.name]; {
		case !differs:
			p.Files = append(p.Files, c.files[i])
			p.stamps = append(p.stamps, c.stamps[i])
		case b.name == editable && p.Unpacked == nil:
			p.untracked = append(p.untracked, editable)
		default:
			p.differences = append(p.differences, d)
		}
	}
	p.differences = append(p.differences, strays...)
	return nil
}

func (p *Pin) cannotCompare(err error) error {
	return &verdict.Refusal{Problem: "source " + p.root() + " can't be compared with its revision: " + err.Error(),
		Hint: "git's filters run in the sandbox, so they must work without the network"}
}

// scope returns the revision's files that "paths" names, and notes where "paths" is wrong.
func (p *Pin) scope() []blob {
	for _, name := range p.Paths {
		overlaps := func(submodule string) bool { return within(name, submodule) || within(submodule, name) }
		if len(p.blobsBelow(name)) == 0 && !slices.ContainsFunc(p.unlisted, overlaps) {
			p.differences.add(unmatched, name, `named in "paths", but the revision has no such file or folder`)
		}
	}
	if p.paths["."] {
		return p.tree
	}
	return slices.DeleteFunc(slices.Clone(p.tree), func(b blob) bool { return !p.paths.Covers(b.name) })
}

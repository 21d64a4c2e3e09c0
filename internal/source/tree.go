package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// A blob is one file of the revision.
type blob struct {
	name, id, kind string
	repo           *repo
}

var kindOfMode = map[string]string{"120000": receipt.Link, "100755": receipt.Executable}

const submoduleMode = "160000"

// listTree adds the revision's files below r.dir, and those of its submodules.
func (p *Pin) listTree(ctx context.Context, r *repo) error {
	p.repos = append(p.repos, r)
	if r.snapshot != nil {
		p.listRecorded(r)
		return nil
	}
	out, err := git(ctx, r.dir, nil, "ls-tree", "-r", "-z", r.head)
	if err != nil {
		return err
	}
	p.tree = slices.Grow(p.tree, strings.Count(out, "\x00"))
	for line := range strings.SplitSeq(out, "\x00") {
		meta, name, _ := strings.Cut(line, "\t")
		mode, rest, _ := strings.Cut(meta, " ")
		_, id, _ := strings.Cut(rest, " ")
		b := blob{name: r.prefix + name, id: id, kind: kindOfMode[mode], repo: r}
		if mode == submoduleMode {
			if err := p.listSubmodule(ctx, b); err != nil {
				return err
			}
		} else if line != "" {
			p.tree = append(p.tree, b)
		}
	}
	if r.prefix == "" && len(p.repos) > 1 { // git lists a single repository in byte order
		slices.SortFunc(p.tree, func(a, b blob) int { return strings.Compare(a.name, b.name) })
	}
	return nil
}

func (p *Pin) listSubmodule(ctx context.Context, link blob) error {
	dir := filepath.Join(p.root(), link.name)
	named := slices.ContainsFunc(p.Paths, func(path string) bool { return within(path, link.name) })
	inScope := named || p.paths.Covers(link.name)
	sub, err := openRepo(ctx, dir)
	checkedOut := err == nil && sub.top == dir && RealPath(dir) == dir
	switch {
	case checkedOut && sub.head == link.id:
		if inScope {
			p.Submodules = link.addTo(p.Submodules)
		}
		sub.prefix = link.name + "/"
		return p.listTree(ctx, sub)
	case !inScope:
	case err != nil && ownedByAnother(dir+"/.git"):
		return err // it says how to trust the submodule
	case checkedOut:
		p.differences.add(movedSubmodule, link.name, fmt.Sprintf("a submodule at %.8s, not %.8s", sub.head, link.id))
	case !named && p.exclude.Covers(link.name) && holdsNothing(dir):
		p.AbsentSubmodules = link.addTo(p.AbsentSubmodules)
	default:
		p.differences.add(absentSubmodule, link.name, "a submodule that isn't checked out")
	}
	p.unlisted = append(p.unlisted, link.name)
	return nil
}

func holdsNothing(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0 || errors.Is(err, fs.ErrNotExist)
}

// addTo records a submodule's commit. The map stays nil until then, so that the receipt omits it.
func (b blob) addTo(ids map[receipt.Name]string) map[receipt.Name]string {
	if ids == nil {
		ids = map[receipt.Name]string{}
	}
	ids[receipt.Name(b.name)] = b.id
	return ids
}

// blobsBelow returns the revision's file with this name, or those in this folder.
func (p *Pin) blobsBelow(name string) []blob {
	return below(p.tree, name, func(b blob) string { return b.name })
}

func namesOf(blobs []blob) []string {
	names := make([]string, len(blobs))
	for i, b := range blobs {
		names[i] = b.name
	}
	return names
}

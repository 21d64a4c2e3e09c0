package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/verdict"
)

// A difference is one way in which a work tree isn't its revision.
type difference struct {
	kind       *differenceKind
	name, note string
}

type differenceKind struct{ label, remedy string }

const commitOrRestore = `commit or restore the files, or use "qualify try ID" to run a check without a receipt`

var (
	modified        = &differenceKind{"modified", commitOrRestore}
	missing         = &differenceKind{"missing", commitOrRestore}
	changedOutside  = &differenceKind{"modified", `a changed file outside "paths" may also be named under "exclude", which hides it`}
	untracked       = &differenceKind{"untracked", `commit or remove untracked files, or name them under "exclude", or under "inputs" if a check needs them`}
	absentSubmodule = &differenceKind{"missing", `run "git submodule update --init --recursive", or name an unused submodule under "exclude"`}
	movedSubmodule  = &differenceKind{"modified", `run "git submodule update --init --recursive"`}
	unmatched       = &differenceKind{"unmatched", `"paths" are literal and relative to "root", and each must name something that is committed`}
)

type differences []difference

func (ds *differences) add(kind *differenceKind, name, note string) {
	*ds = append(*ds, difference{kind, name, note})
}

func (ds differences) lines() []string {
	slices.SortStableFunc(ds, func(a, b difference) int { return cmp.Compare(a.name, b.name) })
	lines := make([]string, len(ds))
	for i, d := range ds {
		if plain.Line(d.name) != d.name {
			d.name = strconv.Quote(d.name)
		}
		lines[i] = fmt.Sprintf("%-10s %s", d.kind.label, d.name)
		if d.note != "" {
			lines[i] += " (" + d.note + ")"
		}
	}
	return slices.Compact(lines)
}

func unreadable(name string, err error) difference {
	if errors.Is(err, fs.ErrNotExist) {
		return difference{missing, name, ""}
	}
	if notAFolder(err) {
		return difference{modified, name, "one of its folders is a link or a file"}
	}
	return difference{modified, name, cause(err)}
}

func notAFolder(err error) bool {
	return errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

func (p *Pin) refusal(ctx context.Context) error {
	if len(p.differences) == 0 {
		return nil
	}
	revision := "the receipt's revision"
	remedies := []string{"unpack the archive of that revision into a new folder, and run this there; --map says where any other source is"}
	if p.Unpacked == nil {
		p.explainHidden(ctx)
		revision = "revision"
		remedies = p.differences.remedies()
	}
	return &verdict.Refusal{
		Problem: fmt.Sprintf("source %s differs from %s %.8s in %s", p.Root, revision, p.Revision, plain.Count(len(p.differences), "path")),
		Details: p.differences.lines(),
		Hint:    strings.Join(remedies, "\nhint: "),
	}
}

func (ds differences) remedies() (all []string) {
	for _, d := range ds {
		if !slices.Contains(all, d.kind.remedy) {
			all = append(all, d.kind.remedy)
		}
	}
	return all
}

const skipWorktree = "hidden from git status by skip-worktree or a sparse checkout"

// hiddenFromStatus has a note for each file that the index tells git not to look at.
func hiddenFromStatus(ctx context.Context, dir string) map[string]string {
	notes := map[string]string{}
	index, _ := git(ctx, dir, nil, "ls-files", "-v", "-z")
	for _, line := range splitNUL(index) {
		if tag := line[0]; tag == 'S' || tag == 's' {
			notes[line[2:]] = skipWorktree
		} else if tag >= 'a' {
			notes[line[2:]] = "hidden from git status by assume-unchanged"
		}
	}
	return notes
}

// explainHidden says why "git status" doesn't show a difference. If git can't tell, the difference stands without a note.
func (p *Pin) explainHidden(ctx context.Context) {
	notes := hiddenFromStatus(ctx, p.root())
	var names []string
	for _, d := range p.differences {
		if d.kind == untracked {
			names = append(names, "./"+d.name)
		}
	}
	ignored, _ := git(ctx, p.root(), names, "check-ignore", "-z", "--stdin")
	for _, name := range splitNUL(ignored) {
		notes[strings.TrimPrefix(name, "./")] = "ignored by git, but inside the pinned scope"
	}
	for i, d := range p.differences {
		note := cmp.Or(d.note, notes[d.name])
		if d.kind == changedOutside {
			note = strings.TrimSuffix("outside the pinned paths, but a check could read it; "+note, "; ")
		}
		p.differences[i].note = note
	}
}

// cause is an error's text without its path, which the caller's message has already.
func cause(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	return err.Error()
}

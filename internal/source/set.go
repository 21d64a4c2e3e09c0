package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/sandbox"
)

// A Set is all that a manifest binds: its sources and its checks' inputs.
type Set struct {
	Pins []*Pin
	// Inputs are by the paths that the manifest has.
	Inputs map[string]*Input

	manifestPath, manifestDir string
	inputFiles                Files // by real path, without the first slash
}

// List opens the manifest's sources and lists their revisions. It compares nothing: Verify does.
func List(m *manifest.Manifest) (*Set, error) {
	s := &Set{Inputs: map[string]*Input{}, manifestPath: RealPath(m.Path), manifestDir: filepath.Dir(m.Path)}
	bound := map[string]bool{m.Path: true}
	for i := range m.Checks {
		for _, path := range m.Checks[i].Inputs {
			bound[path] = true
		}
	}
	var places []string
	for path := range bound {
		// If it is a link, both the link and its target may stand in a source.
		places = append(places, filepath.Join(RealPath(filepath.Dir(path)), filepath.Base(path)), RealPath(path))
	}
	slices.Sort(places)
	places = slices.Compact(places)
	var errs []error
	for _, src := range m.Sources {
		p, err := newPin(src, places)
		s.Pins, errs = append(s.Pins, p), append(errs, err)
	}
	return s, errors.Join(errs...)
}

// RealPath resolves the links in as much of an absolute path as exists.
func RealPath(path string) string {
	real, err := filepath.EvalSymlinks(path)
	if err != nil && path != filepath.Dir(path) {
		return filepath.Join(RealPath(filepath.Dir(path)), filepath.Base(path))
	}
	return real
}

// Verify refuses unless every source is exactly its revision, and lists every fault. Git's filters run in sb.
func (s *Set) Verify(ctx context.Context, sb *sandbox.Sandbox) error {
	var errs []error
	for _, p := range s.Pins {
		// A repository inside another is no stray, if it is pinned as a source of its own.
		for _, inner := range s.Pins {
			if name, ok := relative(p.root(), inner.root()); ok && inner.repos[0].top != p.repos[0].top && slices.Contains(inner.Paths, ".") {
				p.BoundElsewhere = append(p.BoundElsewhere, digest.Name(name))
			}
		}
		p.sandbox = sb
		errs = append(errs, p.verify(ctx, s.manifestPath))
	}
	return errors.Join(errs...)
}

// Bind hashes the inputs that it hasn't yet.
func (s *Set) Bind(paths []string) {
	known := len(s.inputFiles)
	for _, path := range paths {
		if s.Inputs[path] != nil {
			continue
		}
		in := HashInput(path, s.manifestDir)
		s.Inputs[path] = in
		for i, real := range in.real {
			s.inputFiles = append(s.inputFiles, File{real, FileSum{Sum: in.Files[i].Sum}})
		}
	}
	if len(s.inputFiles) > known {
		s.inputFiles.sort()
	}
}

// InputLinks lists the links inside these inputs, whose targets a check must be able to read too.
func (s *Set) InputLinks(paths []string) (links []string) {
	for _, path := range paths {
		links = append(links, s.Inputs[path].links...)
	}
	return links
}

// Changes hashes everything again, and lists what was changed since, even if it was put back.
func (s *Set) Changes() (lines []string) {
	for _, p := range s.Pins {
		for _, line := range p.changes(p.stamps) {
			if len(s.Pins) > 1 {
				line += " in " + p.root()
			}
			lines = append(lines, line)
		}
	}
	var all faults
	for path, in := range s.Inputs {
		if in.Err == nil {
			all = append(all, in.changes(HashInput(path, s.manifestDir))...)
		}
	}
	return append(lines, slices.Compact(all.lines())...)
}

// Modified lists the pinned files and inputs whose bytes a box's commands left changed.
func (s *Set) Modified(box sandbox.Box) (modified []digest.Name) {
	var files Files
	for _, path := range box.Touched() {
		files = append(files, s.inputFiles.below(path[1:])...)
		for _, p := range s.Pins {
			name, ok := relative(p.root(), path)
			if sandbox.Within(p.root(), path) {
				name, ok = ".", true
			}
			if !ok {
				continue
			}
			for _, f := range p.Files.below(name) {
				files = append(files, File{filepath.Join(p.root(), f.Name)[1:], f.FileSum})
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	files.sort()
	for i, e := range digest.Files(box.Root(), files.names()) {
		if e.Err != nil || e.Sum != files[i].Sum {
			modified = append(modified, digest.Name("/"+files[i].Name))
		}
	}
	return slices.Compact(modified)
}

// Limits says what the pins don't cover.
func (s *Set) Limits() (limits []string) {
	for _, p := range s.Pins {
		if len(p.pointers) > 0 {
			limits = append(limits, fmt.Sprintf("Absent data: in %s only the Git LFS pointer is present of %s.", p.Root, strings.Join(p.pointers, ", ")))
		}
		var loose []string
		for _, f := range p.Files {
			if f.Kind != Link {
				continue
			}
			if path := filepath.Join(p.root(), f.Name); !s.holds(path) {
				target, _ := os.Readlink(path)
				loose = append(loose, f.Name+" -> "+target)
			}
		}
		if len(loose) > 0 {
			limits = append(limits, fmt.Sprintf("In %s the target isn't pinned of %s: %s.", p.Root, plain.Count(len(loose), "link"), strings.Join(loose, ", ")))
		}
	}
	return limits
}

// holds reports whether a link leads to something that is pinned.
func (s *Set) holds(link string) bool {
	target, err := filepath.EvalSymlinks(link)
	return err == nil && slices.ContainsFunc(s.Pins, func(p *Pin) bool {
		name, ok := relative(p.root(), target)
		return ok && p.paths.covers(name) && len(p.Files.below(name)) > 0
	})
}

// Overlay makes the source writable, and hides the bytecode beside its tracked Python files: Python accepts
// a cache by its source's size and time, whatever code it holds.
func (p *Pin) Overlay() sandbox.Overlay {
	o := sandbox.Overlay{Path: p.root()}
	seen := map[string]bool{}
	for _, b := range p.tree {
		if !strings.HasSuffix(b.name, ".py") || seen[path.Dir(b.name)] {
			continue
		}
		seen[path.Dir(b.name)] = true
		cache := child(path.Dir(b.name), "__pycache__")
		if _, err := os.Lstat(filepath.Join(o.Path, cache)); err == nil {
			o.Hide = append(o.Hide, cache)
		}
	}
	return o
}

// GitFolders are the folders that git needs in order to work in the source.
func (p *Pin) GitFolders() []string { return p.repos[0].folders }

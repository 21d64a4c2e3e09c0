package source

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
)

// A Set holds a manifest's sources and its checks' inputs.
type Set struct {
	Pins []*Pin
	// Inputs are by the paths that the manifest has.
	Inputs map[string]*Input
	// Trees are the sources' work trees, and Tracked are those of their files that checks may see, by their
	// absolute paths. Verify sets both.
	Trees   []*Tree
	Tracked receipt.SourceFiles
	// Restored leads from each tracked file that isn't as a fresh clone would have it to a file that is.
	Restored map[string]string

	manifestPath, manifestDir string
	inputFiles                receipt.SourceFiles // by real path
}

// List opens the manifest's sources and lists their revisions. It compares nothing: Verify does.
// After an error, the set holds the sources that could be listed. A repeat gives the earlier receipt's snapshots.
func List(ctx context.Context, m *manifest.Manifest, recorded ...receipt.Snapshot) (*Set, error) {
	s := &Set{Inputs: map[string]*Input{}, Restored: map[string]string{}, manifestPath: RealPath(m.Path), manifestDir: filepath.Dir(m.Path)}
	bound := []string{m.Path}
	for i := range m.Checks {
		bound = slices.Concat(bound, m.Checks[i].Inputs, m.Checks[i].Tools, m.Checks[i].Products())
	}
	var boundPaths []string
	for path := range NewPathSet(bound...) {
		// If it is a link, both the link and its target may stand in a source.
		boundPaths = append(boundPaths, RealParent(path), RealPath(path))
	}
	slices.Sort(boundPaths)
	boundPaths = slices.Compact(boundPaths)
	var errs []error
	for i, standIn := range recordedRepos(ctx, m, recorded) {
		src := m.Sources[i]
		if recorded != nil {
			src.Revision = recorded[i].Revision
		}
		p, err := newPin(ctx, src, standIn, boundPaths)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		s.Pins = append(s.Pins, p)
	}
	return s, cmp.Or(ctx.Err(), errors.Join(errs...))
}

// Allow lets a folder stand in the sources, hidden from the checks.
func (s *Set) Allow(dir string) {
	for _, p := range s.Pins {
		Allow(&p.Snapshot, dir)
	}
}

// Allow lets a folder stand in a snapshot's scope.
func Allow(s *receipt.Snapshot, dir string) {
	absolute, _ := filepath.Abs(dir)
	if name, inside := relative(string(s.Root), RealPath(absolute)); inside && name != "." {
		s.BoundElsewhere = append(slices.Clip(s.BoundElsewhere), receipt.Name(name))
	}
}

// Verify refuses unless every source is exactly its revision, and lists every difference. Git's filters run in sb.
// Of the tracked files outside "paths" it compares those in reads, or all of them if that is nil.
func (s *Set) Verify(ctx context.Context, sb *sandbox.Sandbox, reads PathSet) error {
	var errs []error
	for _, p := range s.Pins {
		// A repository inside another is not untracked, if it is pinned as a source of its own.
		for _, inner := range s.Pins {
			name, nested := relative(p.root(), inner.root())
			if nested && inner.repos[0].top != p.repos[0].top && inner.paths["."] {
				p.BoundElsewhere = append(p.BoundElsewhere, receipt.Name(name))
			}
		}
		p.sandbox = sb
		errs = append(errs, p.verify(ctx, s.manifestPath))
	}
	errs = append(errs, s.listTrees(ctx, reads))
	for _, p := range s.Pins {
		errs = append(errs, p.refusal(ctx))
	}
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

// Bind hashes the inputs that it hasn't yet. Each one's Err says whether that worked.
func (s *Set) Bind(ctx context.Context, paths []string) {
	known := len(s.inputFiles)
	for _, path := range paths {
		if s.Inputs[path] != nil {
			continue
		}
		in := HashInput(ctx, path, s.manifestDir)
		s.Inputs[path] = in
		for i, real := range in.real {
			s.inputFiles = append(s.inputFiles, receipt.SourceFile{Name: "/" + real, FileSum: receipt.FileSum{Sum: in.Files[i].Sum}})
		}
	}
	if len(s.inputFiles) > known {
		s.inputFiles.Sort()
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
// Of the files outside "paths" it looks at those that mattered. The error says that it was interrupted.
func (s *Set) Changes(ctx context.Context, mattered func(path string) bool) (lines []string, err error) {
	for _, p := range s.Pins {
		for _, line := range p.changesDuringRun(ctx) {
			if len(s.Pins) > 1 {
				line += " in " + p.root()
			}
			lines = append(lines, line)
		}
	}
	var all differences
	for _, tree := range s.Trees {
		all = append(all, tree.changes(ctx, mattered)...)
	}
	for path, in := range s.Inputs {
		if in.Err == nil {
			all = append(all, in.changes(readInput(ctx, path, s.manifestDir, digest.Hashes{Fingerprint: true}))...)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return append(lines, all.lines()...), nil
}

// ShowWorkInProgress makes the views show each edit and new file that a run would refuse, for a trial.
func (s *Set) ShowWorkInProgress(ctx context.Context) {
	unfinished := PathSet{}
	for _, p := range s.Pins {
		for _, d := range p.differences {
			unfinished[filepath.Join(p.root(), d.name)] = true
		}
	}
	for _, tree := range s.Trees {
		for _, name := range tree.edited {
			unfinished[filepath.Join(tree.Top, name)] = true
		}
		tree.Untracked = slices.DeleteFunc(tree.Untracked, unfinished.Covers)
	}
	s.Tracked = slices.DeleteFunc(s.Tracked, func(file receipt.SourceFile) bool { return unfinished[file.Name] })
	for path := range unfinished {
		delete(s.Restored, path)
		if entry := hashFile(ctx, path); entry.Err == nil {
			s.Tracked = append(s.Tracked, receipt.SourceFile{Name: path, FileSum: SumOf(entry)})
		}
	}
	s.Tracked.Sort()
}

// Locate returns the origin and the sum that a file has if it is a source's or an input, by its real path.
func (s *Set) Locate(path string) (receipt.Origin, receipt.Sum) {
	if file, tracked := s.Tracked.Find(path); tracked {
		for _, p := range s.Pins {
			if name, inside := relative(p.root(), path); inside && p.paths.Covers(name) {
				return receipt.OriginPinned, file.Sum
			}
		}
		return receipt.OriginTracked, file.Sum
	}
	if file, bound := s.inputFiles.Find(path); bound {
		return receipt.OriginInput, file.Sum
	}
	return "", receipt.Sum{}
}

// InputFiles lists the files of the inputs that have been bound, by their real paths.
func (s *Set) InputFiles() receipt.SourceFiles { return s.inputFiles }

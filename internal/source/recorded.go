package source

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
)

// pathToTop returns the path from a snapshot's root to the folder that holds all its files, such as "../../".
func pathToTop(s *receipt.Snapshot) (up string) {
	for _, file := range s.OtherFiles {
		for strings.HasPrefix(file.Name, up+"../") {
			up += "../"
		}
	}
	return up
}

// TopOf returns the folder that holds all of a snapshot's files.
func TopOf(s *receipt.Snapshot) string { return filepath.Join(string(s.Root), pathToTop(s)) }

// recordedRepos returns a stand-in for the repository of each source, made from the receipt's hashes. It is nil for a
// source that is checked out at the recorded revision.
func recordedRepos(ctx context.Context, m *manifest.Manifest, recorded []receipt.Snapshot) []*repo {
	repos := make([]*repo, len(m.Sources))
	for i, s := range recorded {
		root := RealPath(m.Sources[i].Root)
		if r, err := openRepo(ctx, root); err == nil && r.head == s.Revision && IsCheckout(ctx, root) {
			continue
		}
		s.Root = receipt.Name(root)
		s = AsUnpacked(ctx, s)
		repos[i] = &repo{dir: root, top: TopOf(&s), head: s.Revision, fileMode: "true", snapshot: &s}
	}
	// Sources of one work tree share its files, which the first of them lists.
	standIns := slices.DeleteFunc(slices.Clone(repos), func(r *repo) bool { return r == nil })
	for _, r := range standIns {
		var snapshots []receipt.Snapshot
		for _, other := range standIns {
			if other.head != r.head {
				continue
			}
			snapshots = append(snapshots, *other.snapshot)
			if within(r.top, other.top) {
				r.top = other.top
			}
		}
		r.recorded = TrackedFiles(snapshots)
	}
	return repos
}

// adopt copies from the receipt what a run would otherwise ask git for.
func (p *Pin) adopt(s *receipt.Snapshot) {
	p.Unpacked = s.Unpacked
	p.Archive = s.Archive
	p.Submodules = s.Submodules
	p.AbsentSubmodules = s.AbsentSubmodules
	p.BoundElsewhere = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.BoundElsewhere, s.BoundElsewhere))))
	for _, name := range s.Unpacked.Absent {
		p.unlisted = append(p.unlisted, string(name))
	}
}

// listRecorded adds the recorded files below r.dir, with their SHA-256 in place of a blob's id.
func (p *Pin) listRecorded(r *repo) {
	for _, file := range FilesBelow(r.recorded, r.dir) {
		p.tree = append(p.tree, blob{name: strings.TrimPrefix(file.Name, r.dir+"/"), id: file.SHA256, kind: file.Kind, repo: r})
	}
}

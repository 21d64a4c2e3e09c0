package source

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/realpath"
	"github.com/qualify/qualify/internal/receipt"
)

// LimitCodes says what the pins don't cover.
func (s *Set) LimitCodes() (limits []receipt.Limit) {
	for _, p := range s.Pins {
		limits = append(limits, UnpackedLimits(&p.Snapshot)...)
		if len(p.OnDisk) > 0 {
			limits = append(limits, receipt.LimitFreshForm.With(p.root(), plain.List(p.OnDisk.Names())))
		}
		if len(p.EditedOutside) > 0 {
			limits = append(limits, receipt.LimitFreshForm.With(p.root(), plain.List(p.EditedOutside)))
		}
		if len(p.lfsPointers) > 0 {
			limits = append(limits, receipt.LimitLFSPointers.With(p.root(), strings.Join(p.lfsPointers, ", ")))
		}
		for _, name := range slices.Sorted(maps.Keys(p.AbsentSubmodules)) {
			limits = append(limits, receipt.LimitAbsentSubmodule.With(p.root(), string(name)))
		}
		var unpinned []string
		for _, f := range p.Files {
			if f.Kind == receipt.Link && !s.targetIsPinned(filepath.Join(p.root(), f.Name)) {
				target, _ := os.Readlink(filepath.Join(p.root(), f.Name))
				unpinned = append(unpinned, f.Name+" -> "+target)
			}
		}
		if len(unpinned) > 0 {
			limits = append(limits, receipt.LimitUnpinnedLinks.With(p.root(), strings.Join(unpinned, ", ")))
		}
	}
	for _, tree := range s.Trees {
		isRestored := func(name string) bool { return s.Restored[filepath.Join(tree.Top, name)] != "" }
		if hidden := slices.DeleteFunc(slices.Clone(tree.edited), isRestored); len(hidden) > 0 {
			limits = append(limits, receipt.LimitEditsHidden.With(tree.Top, plain.List(hidden)))
		}
	}
	return limits
}

// ManifestEdited reports whether a revision has the manifest, with other bytes.
func (s *Set) ManifestEdited() bool {
	_, same := s.Tracked.Find(s.manifestPath)
	return !same && s.IsTracked(s.manifestPath)
}

// UnpackedLimits says how a source that was pinned by a receipt's hashes falls short of a checkout.
func UnpackedLimits(s *receipt.Snapshot) []receipt.Limit {
	if s.Unpacked == nil {
		return nil
	}
	limits := []receipt.Limit{receipt.LimitUnpacked.With(string(s.Root))}
	if names := s.Unpacked.Absent; len(names) > 0 {
		limits = append(limits, receipt.LimitArchiveLeftOut.With(string(s.Root), plain.List(names)))
	}
	if names := s.Unpacked.Rewritten; len(names) > 0 {
		limits = append(limits, receipt.LimitArchiveRewrote.With(string(s.Root), plain.List(names)))
	}
	return limits
}

func (s *Set) targetIsPinned(link string) bool {
	target, err := realpath.Of(link)
	return err == nil && len(FilesBelow(s.Tracked, target)) > 0
}

package bundle

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// Merge joins shards that have been verified, and leaves all but the seal in dir, a new folder given by its
// absolute path. m is their manifest. After an error, dir isn't there.
func Merge(dir string, shards []*Folder, m *manifest.Manifest) (*receipt.Receipt, error) {
	shards = slices.SortedStableFunc(slices.Values(shards), func(a, b *Folder) int { return cmp.Compare(a.Shard.Index, b.Shard.Index) })
	if err := checkRelated(shards); err != nil {
		return nil, err
	}
	r := join(shards)
	judge.Conclude(r, m)
	if absent := absentFrom(shards); absent != "" {
		if r.Verdict == verdict.Passed { // they had no check, but nothing here shows that they ran
			return nil, &verdict.Refusal{Problem: "shard " + absent + " is missing", Hint: "give the folder of every shard"}
		}
		r.LimitCodes = append(r.LimitCodes, receipt.LimitAbsentShards.With(absent))
	}
	for _, s := range shards {
		if err := s.CheckOutside(dir); err != nil {
			return nil, err
		}
	}
	root, err := NewFolder(dir)
	if err != nil {
		return nil, cannotMerge(err)
	}
	defer root.Close()
	if err := gather(root, r, shards); err != nil {
		_ = os.RemoveAll(dir)
		return nil, cannotMerge(err)
	}
	return r, nil
}

// NewFolder makes and opens the folder of a receipt, which is private to the user and must not exist yet.
func NewFolder(dir string) (*os.Root, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

func cannotMerge(err error) error {
	return &verdict.Refusal{Problem: plain.Line("the shards can't be merged: " + err.Error()), Hint: "give --output-dir a new folder in a place that has room"}
}

// absentFrom names the first few shards that are missing, and counts the others.
func absentFrom(shards []*Folder) string {
	const named = 5
	count := shards[0].Shard.Count
	var absent []string
	for index := 1; index <= count && len(absent) < named; index++ {
		if !slices.ContainsFunc(shards, func(s *Folder) bool { return s.Shard.Index == index }) {
			absent = append(absent, fmt.Sprintf("%d/%d", index, count))
		}
	}
	if more := count - len(shards) - len(absent); more > 0 {
		absent = append(absent, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(absent, ", ")
}

func join(shards []*Folder) *receipt.Receipt {
	r := *shards[0].Receipt
	r.Origins = receipt.Origins{RepeatOf: joinRepeats(shards)}
	r.Only = nil
	r.Shard = receipt.Shard{}
	r.Checks = slices.Clone(r.Checks)
	r.SourceSnapshots = slices.Clone(r.SourceSnapshots)
	for _, s := range shards {
		r.MergedFrom = append(r.MergedFrom, s.AsEarlier())
		r.Limits = union(r.Limits, s.Limits)
		r.LimitCodes = union(r.LimitCodes, s.LimitCodes)
		r.NetworkControls = union(r.NetworkControls, s.NetworkControls)
		r.PackageLists = union(r.PackageLists, s.PackageLists)
		r.SharedInputs = union(r.SharedInputs, s.SharedInputs)
		for i := range s.SourceSnapshots {
			addOtherFiles(&r.SourceSnapshots[i], &s.SourceSnapshots[i])
		}
		r.DurationSeconds = max(r.DurationSeconds, s.DurationSeconds)
		if s.CheckedAt.After(r.CheckedAt) {
			r.CheckedAt = s.CheckedAt
		}
		for i, c := range s.Checks {
			if c.Reason != verdict.NotSelected {
				r.Checks[i] = c
			}
		}
		for i, joined := range []*receipt.Integrity{&r.SourceIntegrity, &r.ManifestIntegrity, &r.HarnessIntegrity, &r.EvidenceIntegrity} {
			if own := s.Integrities()[i]; verdict.RollUp(joined.Status, own.Status) != joined.Status {
				*joined = own.Integrity
			}
		}
	}
	return &r
}

// joinRepeats is nil unless the shards repeat a receipt. Each has the changes of its own checks.
func joinRepeats(shards []*Folder) *receipt.Repeat {
	if shards[0].RepeatOf == nil {
		return nil
	}
	joined := *shards[0].RepeatOf
	for _, s := range shards[1:] {
		joined.Changes = union(joined.Changes, s.RepeatOf.Changes)
		joined.MoreChanges += s.RepeatOf.MoreChanges
	}
	slices.SortStableFunc(joined.Changes, func(a, b receipt.Change) int {
		return slices.Index(repeatTopics, a.Topic) - slices.Index(repeatTopics, b.Topic)
	})
	return &joined
}

// union adds the items that the list lacks, and leaves the list's own array as it is.
func union[T any](list, items []T) []T {
	list = slices.Clip(list)
	for _, item := range items {
		if !slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(other, item) }) {
			list = append(list, item)
		}
	}
	return list
}

// addOtherFiles adds the files outside "paths" that only another shard's checks could see, and what is known of them.
func addOtherFiles(s, other *receipt.Snapshot) {
	s.OtherFiles = fileUnion(s.OtherFiles, other.OtherFiles)
	s.OnDisk = fileUnion(s.OnDisk, other.OnDisk)
	s.EditedOutside = sortedUnion(s.EditedOutside, other.EditedOutside)
	s.Converted = sortedUnion(s.Converted, other.Converted)
	s.RunBitDiffers = sortedUnion(s.RunBitDiffers, other.RunBitDiffers)
	s.Archive.LeavesOut = sortedUnion(s.Archive.LeavesOut, other.Archive.LeavesOut)
	s.Archive.Converts = sortedUnion(s.Archive.Converts, other.Archive.Converts)
	s.Archive.LFS = sortedUnion(s.Archive.LFS, other.Archive.LFS)
	s.Archive.Substitutes = union(s.Archive.Substitutes, other.Archive.Substitutes)
}

func fileUnion(a, b receipt.SourceFiles) receipt.SourceFiles {
	files := slices.Concat(a, b)
	files.Sort()
	return slices.CompactFunc(files, func(a, b receipt.SourceFile) bool { return a.Name == b.Name })
}

func sortedUnion(a, b []receipt.Name) []receipt.Name {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// gather copies the shards' files, and writes the journal anew.
func gather(root *os.Root, r *receipt.Receipt, shards []*Folder) (err error) {
	r.Journal.Sum, err = Create(root, string(r.Journal.Path), 0o644, func(w io.Writer) error {
		encoder := jsontext.NewEncoder(w, Encoding())
		for c := range r.Selected {
			if err := json.MarshalEncode(encoder, c); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	copied := map[receipt.File]bool{}
	for _, s := range shards {
		for _, file := range s.Files() {
			if copied[file] || file == s.Journal {
				continue
			}
			copied[file] = true
			// A shard that reported changed evidence has failed, and fails the whole, with or without the file.
			if err := s.copyFile(file, root, file.Path); err != nil && s.EvidenceIntegrity.Status != verdict.Failed {
				return err
			}
		}
	}
	for _, s := range shards {
		for _, file := range s.UndeclaredFiles {
			if !copied[file.File] {
				file, err = s.copyUndeclared(file, root)
			}
			if err != nil {
				return err
			}
			r.UndeclaredFiles = append(r.UndeclaredFiles, file)
		}
	}
	return nil
}

func (f *Folder) copyFile(file receipt.File, root *os.Root, name receipt.Name) error {
	return CopyFile(FS(context.Background(), f.Dir), file, root, string(name))
}

// copyUndeclared gives a file another name if its own is taken, as shards don't see each other's files.
func (f *Folder) copyUndeclared(file receipt.UndeclaredFile, root *os.Root) (receipt.UndeclaredFile, error) {
	if f.copyFile(file.File, root, file.Path) == nil {
		return file, nil
	}
	moved := file
	moved.Path = receipt.Name(fmt.Sprintf("shard-%.12s/%s", f.File.SHA256, file.Path))
	moved.WrittenAs = cmp.Or(file.WrittenAs, file.Path)
	return moved, f.copyFile(file.File, root, moved.Path)
}

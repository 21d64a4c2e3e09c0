package receipt

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
)

const absentShards = "Shards that were not merged, and whose checks are not qualified: "

// Merge joins shards that have been verified, and leaves all but the seal in dir, a new folder given by its
// absolute path. m is their manifest. After an error, dir isn't there.
func Merge(dir string, shards []*Folder, m *manifest.Manifest) (*Receipt, error) {
	shards = slices.SortedStableFunc(slices.Values(shards), func(a, b *Folder) int { return cmp.Compare(a.Shard.Index, b.Shard.Index) })
	if err := checkRelated(shards); err != nil {
		return nil, err
	}
	r := join(shards)
	r.Conclude(m)
	if absent := absentFrom(shards); absent != "" {
		if r.Verdict == verdict.Passed { // they had no check, but nothing here shows that they ran
			return nil, &verdict.Refusal{Problem: "shard " + absent + " is missing", Hint: "give the folder of every shard"}
		}
		r.Limits = append(r.Limits, absentShards+absent+".")
	}
	for _, s := range shards {
		if err := s.CheckOutside(dir); err != nil {
			return nil, err
		}
	}
	err := os.MkdirAll(filepath.Dir(dir), 0o777)
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err == nil {
		if err = gather(dir, r, shards); err != nil {
			_ = os.RemoveAll(dir)
		}
	}
	if err != nil {
		return nil, &verdict.Refusal{Problem: plain.Line("the shards can't be merged: " + err.Error()), Hint: "give --output-dir a new folder in a place that has room"}
	}
	return r, nil
}

// checkRelated refuses shards that aren't distinct parts of one run on one candidate.
func checkRelated(shards []*Folder) error {
	var faults []string
	first, ranIn, inputs := shards[0], map[string]*Folder{}, map[digest.Name]digest.Sum{}
	for i, s := range shards {
		fault := func(format string, args ...any) {
			faults = append(faults, plain.Line(s.Dir+" "+fmt.Sprintf(format, args...)))
		}
		if what := s.DiffersFrom(first.Receipt); what != "" {
			fault("is unrelated to %s: %s", first.Dir, what)
			continue
		}
		switch {
		case len(s.MergedFrom) > 0:
			fault("is itself merged; give its shards")
		case s.Shard.Count != first.Shard.Count || s.Shard.Count > 0 && !slices.Equal(s.Only, first.Only):
			fault("is unrelated to %s: the checks were divided in another way", first.Dir)
		case i > 0 && s.Shard.Count > 0 && s.Shard == shards[i-1].Shard:
			fault("overlaps %s: both are shard %d/%d", shards[i-1].Dir, s.Shard.Index, s.Shard.Count)
			continue
		}
		for c := range s.Selected {
			if other := ranIn[c.ID]; other != nil {
				fault("overlaps %s: both ran %s", other.Dir, c.ID)
				break
			}
			ranIn[c.ID] = s
			for _, in := range c.Inputs {
				if sum, ok := inputs[in.Path]; ok && sum != in.Sum {
					fault("is unrelated to the others: the input %s differs", in.Path)
				}
				inputs[in.Path] = in.Sum
			}
		}
	}
	if faults == nil {
		return nil
	}
	return &verdict.Refusal{Problem: "these receipts aren't the shards of one run", Details: distinct(faults),
		Hint: "run each shard once, with the same manifest, revision, inputs and qualify program"}
}

// DiffersFrom says how the candidate or the harness differs from another receipt's, wherever they were on disk.
func (r *Receipt) DiffersFrom(other *Receipt) string {
	sameSource := func(a, b source.Snapshot) bool {
		return a.Revision == b.Revision && maps.Equal(a.Submodules, b.Submodules) && slices.Equal(a.Files, b.Files)
	}
	switch {
	case r.ManifestSHA256 != other.ManifestSHA256:
		return "the manifest differs"
	case !slices.EqualFunc(r.SourceSnapshots, other.SourceSnapshots, sameSource):
		return "a source's revision or files differ"
	case r.HarnessSHA256 != other.HarnessSHA256:
		return "the qualify program differs"
	}
	return ""
}

func absentFrom(shards []*Folder) string {
	const named = 5
	count := shards[0].Shard.Count
	var absent []string
	for index := 1; index <= count && len(absent) < named; index++ {
		if !slices.ContainsFunc(shards, func(s *Folder) bool { return s.Shard.Index == index }) {
			absent = append(absent, strconv.Itoa(index)+"/"+strconv.Itoa(count))
		}
	}
	if more := count - len(shards) - len(absent); more > 0 {
		absent = append(absent, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(absent, ", ")
}

func join(shards []*Folder) *Receipt {
	r := *shards[0].Receipt
	r.Origins, r.Only, r.Shard, r.Checks, r.Limits, r.NetworkControls = Origins{}, nil, Shard{}, slices.Clone(r.Checks), nil, nil
	for _, s := range shards {
		r.MergedFrom, r.Limits = append(r.MergedFrom, s.AsEarlier()), append(r.Limits, s.Limits...)
		r.DurationSeconds = max(r.DurationSeconds, s.DurationSeconds)
		if s.CheckedAt.After(r.CheckedAt) {
			r.CheckedAt = s.CheckedAt
		}
		for i, c := range s.Checks {
			if c.Reason != verdict.NotSelected {
				r.Checks[i] = c
			}
		}
		for _, control := range s.NetworkControls {
			if !slices.ContainsFunc(r.NetworkControls, func(c sandbox.Control) bool { return reflect.DeepEqual(c, control) }) {
				r.NetworkControls = append(r.NetworkControls, control)
			}
		}
		for i, joined := range []*Integrity{&r.SourceIntegrity, &r.ManifestIntegrity, &r.HarnessIntegrity, &r.EvidenceIntegrity} {
			if own := s.Integrities()[i]; own.Status != verdict.Passed {
				*joined = own.Integrity
			}
		}
	}
	return &r
}

// gather copies the shards' files, and writes the journal anew.
func gather(dir string, r *Receipt, shards []*Folder) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	r.Journal.Sum, err = create(root, string(r.Journal.Path), piped(func(w *bufio.Writer) (err error) {
		enc := jsontext.NewEncoder(w, Encoding())
		for c := range r.Selected {
			err = cmp.Or(err, json.MarshalEncode(enc, c))
		}
		return err
	}))
	if err := errors.Join(err, shards[0].CopyFile(r.ManifestCopy, root, string(r.ManifestCopy.Path))); err != nil {
		return err
	}
	for _, s := range shards {
		done := map[digest.File]bool{}
		for c := range s.Selected {
			for _, file := range c.Files() {
				// A shard that reported changed evidence has failed, and fails the whole, with or without the file.
				if !done[file] {
					if err := s.CopyFile(file, root, string(file.Path)); err != nil && s.EvidenceIntegrity.Status == verdict.Passed {
						return err
					}
				}
				done[file] = true
			}
		}
	}
	// Shards don't see each other's files, so those that nobody declared may have the same name.
	for _, s := range shards {
		for _, file := range s.Undeclared {
			if s.CopyFile(file, root, string(file.Path)) != nil {
				if err := s.CopyFile(file, root, fmt.Sprintf("shard-%.12s/%s", s.File.SHA256, file.Path)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

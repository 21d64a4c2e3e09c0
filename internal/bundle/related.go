package bundle

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// checkRelated refuses shards that aren't distinct parts of one run on one candidate.
func checkRelated(shards []*Folder) error {
	var faults []string
	first := shards[0]
	ranIn := map[string]*Folder{}
	inputs := map[receipt.Name]receipt.Sum{}
	for i, s := range shards {
		fault := func(format string, args ...any) {
			faults = append(faults, plain.Line(s.Dir+" "+fmt.Sprintf(format, args...)))
		}
		if what := DiffersFrom(s.Receipt, first.Receipt); what != "" {
			fault("is unrelated to %s: %s", first.Dir, what)
			continue
		}
		switch settings := differingSettings(s.Variables, first.Variables); {
		case len(s.MergedFrom) > 0:
			fault("is itself merged; give its shards")
		case len(settings) > 0:
			fault("is unrelated to %s: it ran with another value of %s", first.Dir, plain.List(settings))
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
		}
		for _, in := range inputFiles(s) {
			if sum, ok := inputs[in.Path]; ok && sum != in.Sum {
				fault("is unrelated to the others: the input %s differs", in.Path)
			}
			inputs[in.Path] = in.Sum
		}
	}
	for _, s := range shards {
		if names := lacking(s.Receipt, inputs); names != nil {
			faults = append(faults, plain.Line(s.Dir+" is unrelated to the others: its inputs lack "+plain.List(names)))
		}
	}
	if faults == nil {
		return nil
	}
	return &verdict.Refusal{Problem: "these receipts aren't the shards of one run", Details: Brief(faults),
		Hint: "run each shard once, with the same manifest, revision, inputs, variables and qualify program"}
}

func differingSettings(a, b *receipt.Variables) (names []string) {
	if a == nil || b == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(a.Settings)) {
		if other, known := b.Settings[name]; known && other != a.Settings[name] {
			names = append(names, "${"+name+"}")
		}
	}
	return names
}

// lacking names those of the files that lie in an input of a check that passed, but weren't there in this run.
func lacking(r *receipt.Receipt, files map[receipt.Name]receipt.Sum) (names []string) {
	own := map[receipt.Name]bool{}
	roots := map[string]bool{}
	for c := range r.Selected {
		if c.Status != verdict.Passed {
			continue
		}
		for _, in := range r.InputFiles(c) {
			own[in.Path] = true
		}
		for _, root := range c.InputRoots {
			// As its files are named: from the manifest's folder, if it lies in that.
			if name, err := filepath.Rel(filepath.Dir(string(r.ManifestPath)), string(root)); err == nil && filepath.IsLocal(name) {
				root = receipt.Name(name)
			}
			roots[string(root)] = true
		}
	}
	for file := range files {
		dir := string(file)
		for !own[file] && !roots[dir] && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
		if !own[file] && roots[dir] {
			names = append(names, string(file))
		}
	}
	slices.Sort(names)
	return names
}

// DiffersFrom says how the candidate or the harness differs from another receipt's, wherever they were on disk.
func DiffersFrom(r, other *receipt.Receipt) string {
	sameSource := func(a, b receipt.Snapshot) bool {
		return a.Revision == b.Revision && maps.Equal(a.Submodules, b.Submodules) && slices.Equal(a.Files, b.Files)
	}
	switch {
	case r.ManifestSHA256 != other.ManifestSHA256:
		return "the manifest differs"
	case !slices.EqualFunc(r.SourceSnapshots, other.SourceSnapshots, sameSource):
		return "a source's revision or files differ"
	case r.HarnessSHA256 != other.HarnessSHA256:
		return "the qualify program differs"
	case repeated(r) != repeated(other):
		return "they don't repeat the same receipt"
	}
	return ""
}

func repeated(r *receipt.Receipt) string {
	if r.RepeatOf == nil {
		return ""
	}
	return r.RepeatOf.SHA256
}

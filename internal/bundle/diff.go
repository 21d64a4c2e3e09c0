package bundle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/qualify/qualify/internal/receipt"
)

// The topics, in the order of a comparison.
const (
	topicRun           = "run"
	topicChecks        = "checks"
	topicTests         = "tests"
	TopicFiles         = "files"
	TopicInputs        = "inputs"
	topicDistributions = "distributions"
	topicLoaded        = "loaded packages"
	topicPackages      = "packages"
	topicSystem        = "system"
	topicLookups       = "look-ups"
	topicLineage       = "lineage"
)

// repeatTopics are those in which a repeat can differ, in their order.
var repeatTopics = []string{topicChecks, topicTests, TopicInputs, topicLoaded, topicPackages, topicSystem, topicLookups, topicLineage}

// compare lists what differs, in the order of the names.
func compare(topic, of string, was, now facts) (changes []receipt.Change) {
	for _, name := range sortedKeys(was, now) {
		before, existed := was[name]
		after, exists := now[name]
		change := receipt.Change{Topic: topic, Of: of, Kind: "changed", Name: name, Was: before, Now: after}
		switch {
		case !exists:
			change.Kind = "removed"
		case !existed:
			change.Kind = "added"
		case before == after:
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

// sortedKeys lists the keys that either map has.
func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Diff lists what differs from one receipt to another, by topic. Times and the places of folders are no difference.
func Diff(was, now *Folder) []receipt.Change {
	pairs := pairChecks(was, now)
	return slices.Concat(
		compare(topicRun, "", runFacts(was), runFacts(now)),
		compare(topicChecks, "", outcomes(was), outcomes(now)),
		compareChecks(topicTests, pairs, cases, testsMayDiffer),
		compareSources(was.SourceSnapshots, now.SourceSnapshots),
		CompareFiles(inputFiles(was), inputFiles(now)),
		compareChecks(topicDistributions, pairs, distributions, nil),
		comparePackages(was, now),
		compareChecks(topicLookups, pairs, lookups, haveLookups),
		compareChecks(topicLineage, pairs, lineageFacts, nil),
	)
}

// compareChecks compares each pair of checks for which applies is true, or all if that is nil.
func compareChecks(topic string, pairs []checkPair, gather func(placedCheck) facts, applies func(checkPair) bool) (changes []receipt.Change) {
	for _, p := range pairs {
		if applies == nil || applies(p) {
			changes = append(changes, compare(topic, p.id, gather(p.was), gather(p.now))...)
		}
	}
	return changes
}

func haveLookups(p checkPair) bool { return p.was.Lookups != nil && p.now.Lookups != nil }
func haveViews(p checkPair) bool   { return p.was.View != nil && p.now.View != nil }

// testsMayDiffer is false for a check that didn't run: its status says so, and no test has changed.
func testsMayDiffer(p checkPair) bool {
	sameReport := p.was.JUnit != nil && p.now.JUnit != nil && p.was.JUnit.Sum == p.now.JUnit.Sum
	return !sameReport && !didNotRun(p.was.Check) && !didNotRun(p.now.Check)
}

func didNotRun(c *receipt.Check) bool { return c.ID != "" && c.ExitCode == nil }

// comparePackages sets those apart that a check loaded, as two machines differ in hundreds that don't matter.
func comparePackages(was, now *Folder) []receipt.Change {
	if len(was.PackageLists) == 0 || len(now.PackageLists) == 0 { // as in the first release
		return nil
	}
	loaded := compare(topicLoaded, "", loadedOrAvailable(was, now).joined(), loadedOrAvailable(now, was).joined())
	installed := compare(topicPackages, "", installedPackages(was).joined(), installedPackages(now).joined())
	for _, reported := range loaded {
		installed = slices.DeleteFunc(installed, func(c receipt.Change) bool { return c.Name == reported.Name })
	}
	return slices.Concat(loaded, installed, compare(topicSystem, "", systemFacts(was), systemFacts(now)))
}

// Repeated is the record of how a run differs from the one that it repeats. It leaves out the checks that it didn't select.
func Repeated(was, now *Folder) *receipt.Repeat {
	const mostOfATopic = 200
	repeat := &receipt.Repeat{Earlier: was.AsEarlier()}
	selected := map[string]bool{"": true}
	for c := range now.Selected {
		selected[c.ID] = true
	}
	// Sources and declared inputs may have moved, but a run doesn't start if they differ.
	pairs := pairChecks(was, now)
	changes := slices.Concat(
		compare(topicChecks, "", outcomes(was), outcomes(now)),
		compareChecks(topicTests, pairs, cases, testsMayDiffer),
		compareChecks(TopicInputs, pairs, namedFiles, haveViews),
		comparePackages(was, now),
		compareChecks(topicLookups, pairs, lookups, haveLookups),
		compareChecks(topicLineage, pairs, lineageFacts, nil),
	)
	counts := map[string]int{}
	for _, c := range changes {
		if !selected[c.Of] || c.Topic == topicChecks && !selected[c.Name] {
			continue
		}
		counts[c.Topic]++
		if counts[c.Topic] > mostOfATopic {
			repeat.MoreChanges++
		} else {
			repeat.Changes = append(repeat.Changes, c)
		}
	}
	return repeat
}

// CompareFiles lists the inputs that differ.
func CompareFiles(was, now []receipt.File) []receipt.Change {
	return compare(TopicInputs, "", fileFacts(was), fileFacts(now))
}

// A placedCheck is a check, and the folder that holds its evidence.
type placedCheck struct {
	*receipt.Check
	folder *Folder
}

type checkPair struct {
	id       string
	was, now placedCheck
}

// pairChecks gives a check that only one receipt has an empty counterpart.
func pairChecks(was, now *Folder) (pairs []checkPair) {
	before := checksByID(was)
	after := checksByID(now)
	none := &receipt.Check{}
	for _, id := range sortedKeys(before, after) {
		pairs = append(pairs, checkPair{id, placedCheck{cmp.Or(before[id], none), was}, placedCheck{cmp.Or(after[id], none), now}})
	}
	return pairs
}

func checksByID(f *Folder) map[string]*receipt.Check {
	checks := map[string]*receipt.Check{}
	for i := range f.Checks {
		checks[f.Checks[i].ID] = &f.Checks[i]
	}
	return checks
}

func compareSources(was, now []receipt.Snapshot) (changes []receipt.Change) {
	for _, p := range pairSources(was, now) {
		changes = append(changes, compare(TopicFiles, string(cmp.Or(p[1].Root, p[0].Root)), sourceFacts(p[0]), sourceFacts(p[1]))...)
	}
	return changes
}

// pairSources matches by root, and the rest, which may be another checkout of the same source, in order.
func pairSources(was, now []receipt.Snapshot) (pairs [][2]receipt.Snapshot) {
	var unmatched []receipt.Snapshot
	now = slices.Clone(now)
	for _, s := range was {
		if i := slices.IndexFunc(now, func(n receipt.Snapshot) bool { return n.Root == s.Root }); i >= 0 {
			pairs = append(pairs, [2]receipt.Snapshot{s, now[i]})
			now = slices.Delete(now, i, i+1)
		} else {
			unmatched = append(unmatched, s)
		}
	}
	rest := make([][2]receipt.Snapshot, max(len(unmatched), len(now)))
	for side, snapshots := range [][]receipt.Snapshot{unmatched, now} {
		for i, s := range snapshots {
			rest[i][side] = s
		}
	}
	return append(pairs, rest...)
}

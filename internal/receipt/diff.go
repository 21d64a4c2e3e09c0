package receipt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/evidence"
	"github.com/qualify/qualify/internal/source"
)

// A Change is one difference between two receipts.
type Change struct {
	Topic string `json:"topic"`
	Of    string `json:"of,omitzero"` // the check or the source
	Kind  string `json:"kind"`        // added, removed or changed
	Name  string `json:"name"`
	Was   string `json:"was,omitzero"`
	Now   string `json:"now,omitzero"`
}

// The topics, in the order of a comparison.
const (
	topicRun      = "run"
	topicChecks   = "checks"
	topicTests    = "tests"
	TopicFiles    = "files"
	TopicInputs   = "inputs"
	topicLineage  = "lineage"
	topicPackages = "distributions"
)

// facts are named values of one receipt, to set against the other's.
type facts map[string]string

func (was facts) compare(topic, of string, now facts) (changes []Change) {
	for name, old := range was {
		if value, ok := now[name]; !ok {
			changes = append(changes, Change{topic, of, "removed", name, old, ""})
		} else if value != old {
			changes = append(changes, Change{topic, of, "changed", name, old, value})
		}
	}
	for name, value := range now {
		if _, ok := was[name]; !ok {
			changes = append(changes, Change{topic, of, "added", name, "", value})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
	return changes
}

// Diff lists what differs from one receipt to another, by topic. Times and the places of folders are no difference.
func Diff(was, now *Folder) []Change {
	changes := slices.Concat(runFacts(was).compare(topicRun, "", runFacts(now)), outcomes(was).compare(topicChecks, "", outcomes(now)))
	pairs := pairChecks(was, now)
	for _, p := range pairs {
		if a, b := p.was.JUnit, p.now.JUnit; a == nil || b == nil || a.Sum != b.Sum {
			changes = append(changes, was.cases(p.was).compare(topicTests, p.id, now.cases(p.now))...)
		}
	}
	for _, p := range pairSources(was.SourceSnapshots, now.SourceSnapshots) {
		changes = append(changes, sourceFacts(p[0]).compare(TopicFiles, string(cmp.Or(p[1].Root, p[0].Root)), sourceFacts(p[1]))...)
	}
	changes = append(changes, CompareFiles(inputs(was), inputs(now))...)
	for _, p := range pairs {
		changes = append(changes, distributions(p.was).compare(topicPackages, p.id, distributions(p.now))...)
	}
	for _, p := range pairs {
		changes = append(changes, lineageFacts(p.was).compare(topicLineage, p.id, lineageFacts(p.now))...)
	}
	return changes
}

// CompareFiles lists the inputs that differ.
func CompareFiles(was, now []digest.File) []Change {
	byName := func(files []digest.File) facts {
		all := make(facts, len(files))
		for _, f := range files {
			all[string(f.Path)] = f.SHA256
		}
		return all
	}
	return byName(was).compare(TopicInputs, "", byName(now))
}

func runFacts(f *Folder) facts {
	all := facts{"verdict": string(f.Verdict), "scope": f.Scope, "manifest": f.ManifestSHA256, "platform": f.Platform,
		"qualify program": f.HarnessSHA256, "qualify version": f.HarnessVersion}
	for _, i := range f.Integrities() {
		all[i.Of+" integrity"] = string(i.Status)
	}
	for i, s := range f.SourceSnapshots {
		all[fmt.Sprint("revision of source ", i+1)] = s.Revision
	}
	return all
}

// Outcome is the check's status, with its reason.
func (c *Check) Outcome() string {
	if c.Reason == "" {
		return string(c.Status)
	}
	return fmt.Sprintf("%s (%s)", c.Status, c.Reason)
}

func outcomes(f *Folder) facts {
	all := facts{}
	for i := range f.Checks {
		all[f.Checks[i].ID] = f.Checks[i].Outcome()
	}
	return all
}

type checkPair struct {
	id       string
	was, now *Check
}

// pairChecks gives a check that only one receipt has an empty counterpart.
func pairChecks(was, now *Folder) (pairs []checkPair) {
	byID := map[string]*checkPair{}
	pair := func(id string) *checkPair {
		if byID[id] == nil {
			byID[id] = &checkPair{id, &Check{}, &Check{}}
		}
		return byID[id]
	}
	for i := range was.Checks {
		pair(was.Checks[i].ID).was = &was.Checks[i]
	}
	for i := range now.Checks {
		pair(now.Checks[i].ID).now = &now.Checks[i]
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		pairs = append(pairs, *byID[id])
	}
	return pairs
}

// pairSources matches by root, and the rest, which may be another checkout of the same source, in order.
func pairSources(was, now []source.Snapshot) (pairs [][2]source.Snapshot) {
	var unmatched []source.Snapshot
	now = slices.Clone(now)
	for _, s := range was {
		if i := slices.IndexFunc(now, func(n source.Snapshot) bool { return n.Root == s.Root }); i >= 0 {
			pairs, now = append(pairs, [2]source.Snapshot{s, now[i]}), slices.Delete(now, i, i+1)
		} else {
			unmatched = append(unmatched, s)
		}
	}
	rest := make([][2]source.Snapshot, max(len(unmatched), len(now)))
	for side, snapshots := range [][]source.Snapshot{unmatched, now} {
		for i, s := range snapshots {
			rest[i][side] = s
		}
	}
	return append(pairs, rest...)
}

func sourceFacts(s source.Snapshot) facts {
	all := make(facts, len(s.Files))
	for _, f := range s.Files {
		all[f.Name] = strings.TrimSpace(f.SHA256 + " " + f.Kind)
	}
	return all
}

func inputs(f *Folder) (files []digest.File) {
	for i := range f.Checks {
		files = append(files, f.Checks[i].Inputs...)
	}
	return files
}

// EachCase reads the check's test report again, as the receipt holds only its counts and first failures.
func (c *Check) EachCase(dir string, each func(evidence.Case)) error {
	if c.JUnit == nil {
		return nil
	}
	file, err := digest.Open(dir, string(c.JUnit.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	read := evidence.ReadJUnit
	if c.Stdout != nil && c.Stdout.Path == c.JUnit.Path {
		read = evidence.ReadGoTest
	}
	_, err = read(file, each)
	return err
}

// cases numbers the tests that share a name, so that one of them can't vanish unseen.
func (f *Folder) cases(c *Check) facts {
	all, repeats := facts{}, map[string]int{}
	err := c.EachCase(f.Dir, func(test evidence.Case) {
		name := CaseName(test)
		if _, taken := all[name]; taken {
			repeats[name]++
			name = fmt.Sprintf("%s (%d)", name, repeats[name]+1)
		}
		all[name] = string(test.Outcome)
	})
	if err != nil {
		return facts{string(c.JUnit.Path): "unreadable"}
	}
	return all
}

// CaseName is a test's name with its class or package.
func CaseName(c evidence.Case) string {
	if c.Class == "" || c.Class == c.Name {
		return c.Name
	}
	return c.Class + "::" + c.Name
}

func distributions(c *Check) facts {
	all := facts{}
	if e := c.Environment; e != nil {
		maps.Copy(all, e.Distributions)
		all["(Python)"] = e.Python
		for _, conflict := range e.Conflicts {
			all[conflict] = "an unmet requirement"
		}
	}
	return all
}

func lineageFacts(c *Check) facts {
	all := facts{}
	if l := c.Lineage; l != nil {
		for name, version := range l.Versions {
			all["version of "+name] = version
		}
		for name, finding := range l.Findings {
			all[string(name)] = string(finding.Status)
		}
		for _, kind := range l.NotRun {
			all["run "+kind] = "not run"
		}
	}
	return all
}

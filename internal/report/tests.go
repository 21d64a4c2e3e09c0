package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
)

// The limits of a listing. Past them it counts the tests, and the evidence has their names.
const (
	maxReportsRead = 128 << 20
	maxListedBytes = 16 << 20 // of each outcome
	maxSkipReasons = 50       // of each check
	// chunkLines is what a browser lays out at once.
	chunkLines = 500
)

// A testGroup is the tests of one check that had one outcome, and if they skipped, one reason.
type testGroup struct {
	Check   *receipt.Check
	Outcome receipt.TestOutcome
	receipt.SkipReason
	// Unlisted are counted, but not in Lines.
	Unlisted int

	lines []string
	class string // of the last test
}

// Chunks are the tests, one a line, below a line for each class.
func (g *testGroup) Chunks() (chunks []string) {
	for lines := range slices.Chunk(g.lines, chunkLines) {
		chunks = append(chunks, strings.Join(lines, "\n"))
	}
	return chunks
}

// Tone is the CSS class of the outcome.
func (g *testGroup) Tone() string {
	return cmp.Or(map[receipt.TestOutcome]string{receipt.TestPassed: "pass", receipt.TestSkipped: "warn"}[g.Outcome], "fail")
}

// A testLister reads the checks' reports again, as a receipt holds only their counts.
type testLister struct {
	folder *bundle.Folder
	read   int64
	listed map[receipt.TestOutcome]int // bytes
}

// testGroups lists every test, by outcome. The commonest reason for a skip comes first.
func testGroups(r *receipt.Receipt, dir string) map[receipt.TestOutcome][]*testGroup {
	lister := testLister{folder: &bundle.Folder{Receipt: r, Dir: dir}, listed: map[receipt.TestOutcome]int{}}
	groups := map[receipt.TestOutcome][]*testGroup{}
	for c := range r.Selected {
		if c.JUnit == nil || c.JUnit.Tests.Tests == 0 {
			continue
		}
		for _, g := range lister.groupsOf(c) {
			groups[g.Outcome] = append(groups[g.Outcome], g)
		}
	}
	slices.SortStableFunc(groups[receipt.TestSkipped], func(a, b *testGroup) int { return b.Count - a.Count })
	return groups
}

// worstOutcomeFirst has the list of each outcome that some test had.
func worstOutcomeFirst(groups map[receipt.TestOutcome][]*testGroup) [][]*testGroup {
	lists := [][]*testGroup{groups[receipt.TestErrored], groups[receipt.TestFailed], groups[receipt.TestSkipped], groups[receipt.TestPassed]}
	return slices.DeleteFunc(lists, func(list []*testGroup) bool { return list == nil })
}

const otherReasons = "other reasons"

func (l *testLister) groupsOf(c *receipt.Check) (groups []*testGroup) {
	if l.read+c.JUnit.Size > maxReportsRead {
		return countedGroups(c)
	}
	l.read += c.JUnit.Size
	err := l.folder.EachTest(c, func(test receipt.TestCase) {
		note, _, _ := strings.Cut(strings.TrimSpace(withoutColour(test.Message)), "\n")
		note = plain.Shorten(note)
		reason := ""
		find := func(g *testGroup) bool { return g.Outcome == test.Outcome && g.Reason == reason }
		if test.Outcome == receipt.TestSkipped {
			reason = note
			if len(groups) >= maxSkipReasons && !slices.ContainsFunc(groups, find) {
				reason = otherReasons
			}
		}
		i := slices.IndexFunc(groups, find)
		if i < 0 {
			i = len(groups)
			groups = append(groups, &testGroup{Check: c, Outcome: test.Outcome, SkipReason: receipt.SkipReason{Reason: reason, Example: plain.Shorten(test.FullName())}})
		}
		l.add(groups[i], test, note)
	})
	if err != nil {
		return countedGroups(c)
	}
	return groups
}

func (l *testLister) add(g *testGroup, test receipt.TestCase, note string) {
	g.Count++
	if l.listed[g.Outcome] > maxListedBytes {
		g.Unlisted++
		return
	}
	if test.Class != g.class {
		g.class = test.Class
		g.lines = append(g.lines, plain.Line(test.Class))
		l.listed[g.Outcome] += len(test.Class)
	}
	line := fmt.Sprintf("  %s  %s", test.Outcome, test.Name)
	if note != "" && note != g.Reason && g.Outcome != receipt.TestPassed {
		line += "  — " + note
	}
	g.lines = append(g.lines, plain.Line(line))
	l.listed[g.Outcome] += len(line)
}

// countedGroups are what the receipt itself knows of a check's tests.
func countedGroups(c *receipt.Check) (groups []*testGroup) {
	add := func(outcome receipt.TestOutcome, reason receipt.SkipReason) {
		if reason.Count > 0 {
			groups = append(groups, &testGroup{Check: c, Outcome: outcome, SkipReason: reason, Unlisted: reason.Count})
		}
	}
	others := c.JUnit.Skipped
	for _, reason := range c.JUnit.SkipReasons {
		add(receipt.TestSkipped, reason)
		others -= reason.Count
	}
	add(receipt.TestSkipped, receipt.SkipReason{Reason: otherReasons, Count: others})
	add(receipt.TestErrored, receipt.SkipReason{Count: c.JUnit.Errors})
	add(receipt.TestFailed, receipt.SkipReason{Count: c.JUnit.Failed})
	add(receipt.TestPassed, receipt.SkipReason{Count: c.JUnit.Passed})
	return groups
}

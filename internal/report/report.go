// Package report renders a receipt as text, Markdown, HTML, JUnit, an in-toto statement or a CycloneDX bill of
// materials. It judges nothing.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// An alarm voids every check of a receipt.
type alarm struct {
	Status verdict.Status // failed, or blocked if nobody knows what changed
	Title  string
	Lines  []string
	Hint   string
}

// alarms lists the failures first.
func alarms(r *receipt.Receipt) (all []alarm) {
	if len(r.Altered) > 0 {
		all = append(all, alarm{
			Status: verdict.Failed,
			Title:  "the folder was altered after the run, so nothing in it can be believed",
			Lines:  r.Altered,
			Hint:   "ask for the folder as it was sealed",
		})
	}
	var unread []string
	for _, i := range r.Integrities() {
		switch i.Status {
		case verdict.Passed:
		case verdict.Blocked:
			unread = append(unread, i.Of)
		default:
			all = append(all, alarm{
				Status: verdict.Failed,
				Title:  "the " + i.Of + " changed during the run, so no check counts",
				Lines:  []string{i.Reason},
				Hint:   "run again, and leave the " + i.Of + " alone until the run ends",
			})
		}
	}
	if len(r.Outdated) > 0 {
		all = append(all, alarm{
			Status: verdict.Blocked,
			Title:  "another release judged this receipt, and today's rules don't give its pass",
			Lines:  r.Outdated,
			Hint:   "qualify it again",
		})
	}
	if unread != nil {
		all = append(all, alarm{
			Status: verdict.Blocked,
			Title:  "the run was interrupted, so no check counts",
			Lines:  []string{"not read again after the checks: " + strings.Join(unread, ", ")},
			Hint:   "run again",
		})
	}
	return all
}

// origin says which earlier receipts this one draws on.
func origin(r *receipt.Receipt) string {
	e := r.RerunOf
	switch {
	case r.RepeatOf != nil:
		return fmt.Sprintf("repeat of receipt %.12s (%s on %s)", r.RepeatOf.SHA256, r.RepeatOf.Verdict, r.RepeatOf.CheckedAt.UTC().Format(time.DateOnly))
	case len(r.MergedFrom) > 0:
		return "merged from " + plain.Count(len(r.MergedFrom), "shard")
	case e != nil && e.Unusable != "":
		return fmt.Sprintf("rerun of receipt %.12s (%s); nothing was carried over: %s", e.SHA256, e.Verdict, e.Unusable)
	case e != nil:
		carried := 0
		for i := range r.Checks {
			if r.Checks[i].CarriedFrom != "" {
				carried++
			}
		}
		return fmt.Sprintf("rerun of receipt %.12s (%s), with %s carried over", e.SHA256, e.Verdict, plain.Count(carried, "check"))
	case r.Shard.Count > 0:
		return fmt.Sprintf("shard %d of %d", r.Shard.Index, r.Shard.Count)
	}
	return ""
}

// worstFirst is the order in which checks are shown.
var worstFirst = []verdict.Status{verdict.Failed, verdict.Blocked, verdict.NotQualified, verdict.Passed}

// byStatus groups the checks. A status that this version doesn't know counts as blocked.
func byStatus(r *receipt.Receipt) map[verdict.Status][]*receipt.Check {
	groups := map[verdict.Status][]*receipt.Check{}
	for i := range r.Checks {
		status := r.Checks[i].Status
		if !slices.Contains(worstFirst, status) {
			status = verdict.Blocked
		}
		groups[status] = append(groups[status], &r.Checks[i])
	}
	return groups
}

// words spells a code such as not_qualified with spaces.
func words(code any) string { return strings.ReplaceAll(fmt.Sprint(code), "_", " ") }

// tally is the run in one line: "3 checks passed, 1 failed; 40 tests passed, 2 failed; 1.2s".
func tally(r *receipt.Receipt) string {
	parts := append([]string{checkCounts(r)}, unqualifiedPart(r.Checks...)...)
	if tests := allTests(r); tests.Tests+tests.SuiteErrors > 0 {
		parts = append(parts, counts(tests))
	}
	parts = append(parts, duration(r.DurationSeconds))
	if names := gaps(r); names != nil && r.Verdict == verdict.Passed {
		parts = append(parts, reservation(r)+": "+plain.List(names))
	}
	return strings.Join(parts, "; ")
}

func checkCounts(r *receipt.Receipt) string {
	var parts []string
	groups := byStatus(r)
	for _, status := range worstFirst {
		label := strings.Replace(string(status), string(verdict.NotQualified), "left out", 1)
		if n := len(groups[status]); n > 0 && parts == nil {
			parts = append(parts, plain.Count(n, "check")+" "+label)
		} else if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", label))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no check")
}

func allTests(r *receipt.Receipt) (sum receipt.Tests) {
	for i := range r.Checks {
		if j := r.Checks[i].JUnit; j != nil {
			sum.Tests += j.Tests.Tests
			sum.Passed += j.Passed
			sum.Failed += j.Failed
			sum.Errors += j.Errors
			sum.Skipped += j.Skipped
			sum.SuiteErrors += j.SuiteErrors
		}
	}
	return sum
}

func counts(t receipt.Tests) string {
	return strings.Join(append([]string{plain.Count(t.Passed, "test") + " passed"}, unpassed(t)...), ", ")
}

func unpassed(t receipt.Tests) (parts []string) {
	if t.Failed > 0 {
		parts = append(parts, fmt.Sprint(t.Failed, " failed"))
	}
	if t.Errors > 0 {
		parts = append(parts, plain.Count(t.Errors, "error"))
	}
	if t.SuiteErrors > 0 {
		parts = append(parts, plain.Count(t.SuiteErrors, "suite error"))
	}
	if t.Skipped > 0 {
		parts = append(parts, fmt.Sprint(t.Skipped, " skipped"))
	}
	return parts
}

// basis says what a check's verdict rests on.
func basis(c *receipt.Check) string {
	var parts []string
	if c.JUnit != nil {
		parts = append(parts, counts(c.JUnit.Tests))
	}
	if c.JSONEvidence != nil {
		parts = append(parts, "JSON evidence")
	}
	if len(c.Artifacts) > 0 {
		parts = append(parts, plain.Count(len(c.Artifacts), "artifact"))
	}
	if c.Parity != nil {
		parts = append(parts, plain.Count(len(c.Parity.Files), "file")+" compared")
	}
	if c.Lineage != nil {
		parts = append(parts, plain.Count(len(c.Lineage.Runs), "lineage run"))
		parts = append(parts, unqualifiedPart(*c)...)
	}
	if len(c.Products) > 0 {
		parts = append(parts, plain.Count(len(c.Products), "file")+" built")
	}
	if c.ExitCodeOnly {
		parts = append(parts, "exit code only")
	}
	if c.CarriedFrom != "" {
		carried := "carried over"
		if c.View != nil && len(c.View.Sources) > 0 {
			carried += fmt.Sprintf(" from %.8s", c.View.Sources[0].Revision) // on which it really ran
		}
		parts = append(parts, carried)
	}
	return strings.Join(parts, ", ")
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// skipReasons says why tests skipped, unless the check's cause does already.
func skipReasons(c *receipt.Check) (lines []string) {
	if c.JUnit == nil {
		return nil
	}
	for _, reason := range c.JUnit.SkipReasons {
		if line := reason.String(); !strings.Contains(c.Detail, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// otherFaults are what a check lists besides its cause and its first failing cases.
func otherFaults(c *receipt.Check) (lines []string) {
	if j := c.JUnit; j != nil {
		if more := j.FailureCount() - len(j.Failures); more > 0 {
			lines = append(lines, fmt.Sprintf("and %d more in %s", more, j.Path))
		}
	}
	if c.Parity != nil {
		for _, d := range c.Parity.Differences {
			if line := d.String(); !strings.Contains(c.Detail, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

// lines has the first items, each on a line.
func lines[S ~string](items []S) string { return strings.Join(plain.Lines(items, 1000), "\n") }

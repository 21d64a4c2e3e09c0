package judge

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/evidence"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// tests reads the check's test report, and requires that enough tests ran and that none failed.
func (j *judgement) tests() {
	c := j.check
	reader := evidence.ReadJUnit
	if j.spec.GoTestJSON {
		reader = evidence.ReadGoTest
		j.require(j.spec.StdoutLog(), c.JUnit != nil && string(c.JUnit.Path) == j.spec.StdoutLog())
		if c.Stdout != nil && c.Stdout.OmittedBytes > 0 {
			noteEvidenceError(c, fmt.Errorf("%s was cut, so its tests can't be counted", c.Stdout.Path))
		}
	}
	if c.JUnit == nil {
		return
	}
	c.JUnit = &receipt.JUnit{File: c.JUnit.File}
	t := &c.JUnit.Tests
	listed := 0
	valid := j.read(c.JUnit.Path, func(r io.Reader) (err error) {
		*t, err = reader(r, func(receipt.TestCase) { listed++ })
		return err
	})
	if !valid {
		return
	}
	if !j.spec.GoTestJSON && c.Stdout != nil && c.Stdout.Size > 0 {
		evidence.AgreeWithPytest(t, LogTail(j.dir, c.Stdout))
		j.read(c.Stdout.Path, func(log io.Reader) error {
			t.EndedEarly = t.EndedEarly || evidence.EndedEarly(j.spec.Argv, log)
			return nil
		})
	}
	j.requireNew(c.JUnit.File)
	j.omissions(t, listed-t.Tests)
	j.testCounts(t)
}

// unreportedFailures are those of a suite that ran beside the one in the report. A runner's own failure counts only
// if it also wrote the report, since another runner's tests may want it to fail.
func (j *judgement) unreportedFailures() {
	var t receipt.Tests
	if j.check.JUnit != nil {
		t = j.check.JUnit.Tests
	}
	if t.Failing() || j.check.ExitCode == nil || *j.check.ExitCode != 0 {
		return // the check shows a failure, which "exit_codes" may accept
	}
	for _, o := range j.check.Omissions {
		failedIn := plain.Count(o.Count, "test") + " failed in "
		switch {
		case o.Kind == receipt.OmissionEarlierReport:
			j.causes[verdict.UnreportedFailures] = failedIn + "an earlier " + string(o.Path) + ", which was overwritten"
		case o.Kind == receipt.OmissionOtherReport:
			j.causes[verdict.UnreportedFailures] = failedIn + string(o.Path) + `, which "junit" doesn't name`
		case o.Kind == receipt.OmissionPytestFailed && t.ByPytest:
			j.causes[verdict.UnreportedFailures] = "a run of pytest failed or never ended, and its report is of another"
		case o.Kind == receipt.OmissionNodeFailed && t.ByNode:
			j.causes[verdict.UnreportedFailures] = string(o.Path) + " failed, and its report doesn't show that"
		}
	}
}

// omissions applies what was seen inside the runner. The report's totals have shown some empty suites already.
func (j *judgement) omissions(t *receipt.Tests, shownEmpty int) {
	empty := -shownEmpty
	for _, o := range j.check.Omissions {
		switch o.Kind {
		case receipt.OmissionEmptySuites:
			empty += o.Count
		case receipt.OmissionDryRun:
			j.causes[verdict.NoPassingExecutedTests] = "mocha made a dry run, which runs no test"
		case receipt.OmissionOnly:
			j.causes[verdict.MissingOrInvalidEvidence] = "an .only left " + plain.Count(o.Count, "test") + " out of mocha's run and its report"
		case receipt.OmissionEarlyExit:
			t.EndedEarly = true
		}
	}
	empty = min(max(empty, 0), t.Passed)
	t.Passed -= empty
	t.Tests -= empty
}

// exitedIn continues a cause with the place of an early exit, if that is known.
func exitedIn(omissions []receipt.Omission) string {
	for _, o := range omissions {
		if o.Kind == receipt.OmissionEarlyExit {
			return " in " + string(o.Path)
		}
	}
	return ""
}

func (j *judgement) mavenEnded() (ended bool) {
	for _, log := range []*receipt.Log{j.check.Stdout, j.check.Stderr} {
		if log != nil && log.Size > 0 {
			j.read(log.Path, func(r io.Reader) error {
				ended = ended || evidence.MavenEnded(r)
				return nil
			})
		}
	}
	return ended
}

func (j *judgement) testCounts(t *receipt.Tests) {
	skipped := t.Skipped - t.ExpectedFailures
	passed := plain.Count(t.Passed, "test") + " passed"
	switch limit := j.spec.MaxSkipped; {
	case t.Failed+t.Errors > 0:
		j.causes[verdict.ReportedTestFailures] = fmt.Sprintf("%d of %s failed", t.Failed+t.Errors, plain.Count(t.Tests, "test"))
	case t.Failing():
		j.causes[verdict.ReportedTestFailures] = "a test suite reported an error"
	case t.Passed == 0:
		j.causes[verdict.NoPassingExecutedTests] = fmt.Sprintf("no test passed; %d skipped%s", t.Skipped, skipReasons(t))
	case t.EndedEarly:
		j.causes[verdict.MissingOrInvalidEvidence] = "the test runner exited before it had run all its tests" + exitedIn(j.check.Omissions)
	case t.Unforked && !j.mavenEnded():
		j.causes[verdict.EndNotShown] = "its tests ran in Maven's own process, where one can exit with 0, and Maven's closing line is in no log"
	case t.Passed < j.spec.MinTests:
		j.causes[verdict.TooFewTests] = fmt.Sprintf("%s, and min_tests is %d", passed, j.spec.MinTests)
	case t.Passed < j.check.PassedBefore:
		j.causes[verdict.TooFewTests] = fmt.Sprintf("%s, but %d did in the run that this one repeats%s", passed, j.check.PassedBefore, skipReasons(t))
	case limit == nil && skipped > t.Passed:
		j.causes[verdict.TooManySkipped] = fmt.Sprintf("%s, but %d skipped%s", passed, skipped, skipReasons(t))
	case limit != nil && skipped > *limit:
		j.causes[verdict.TooManySkipped] = fmt.Sprintf("max_skipped is %d, but %d skipped%s", *limit, skipped, skipReasons(t))
	}
}

// skipReasons continues a cause that ends with a count of skipped tests.
func skipReasons(t *receipt.Tests) string {
	text := ""
	separator := ": "
	for _, reason := range t.SkipReasons {
		text += separator + reason.String()
		separator = "; "
	}
	return text
}

// missingModules tells an environment that lacks a library from a fault in the source.
func (j *judgement) missingModules() {
	c := j.check
	var modules []string
	switch {
	case c.TimedOut:
	case c.JUnit != nil && c.JUnit.Failing():
		modules = c.JUnit.MissingModules
	case c.ExitCode != nil && *c.ExitCode > 0 && j.causes[verdict.NonzeroExit] != "":
		for _, log := range []*receipt.Log{c.Stdout, c.Stderr} {
			if name, ok := evidence.MissingModule(LogTail(j.dir, log)); ok {
				modules = []string{name}
			}
		}
	}
	if len(modules) > 0 && !slices.ContainsFunc(modules, j.provides) {
		j.causes[verdict.MissingPreinstalledModule] = "its environment lacks " + strings.Join(modules, ", ")
	}
}

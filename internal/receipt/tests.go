package receipt

import (
	"cmp"
	"fmt"
	"slices"
)

// TestOutcome is how one test ended.
type TestOutcome string

// The outcomes.
const (
	TestPassed  TestOutcome = "passed"
	TestSkipped TestOutcome = "skipped"
	TestFailed  TestOutcome = "failed"
	TestErrored TestOutcome = "error"
)

// A TestCase is one test. Its text is valid UTF-8 of bounded length, but may hold control characters.
type TestCase struct {
	Name    string      `json:"name"`
	Class   string      `json:"class,omitzero"`
	Outcome TestOutcome `json:"outcome"`
	Message string      `json:"message,omitzero"`
}

// FullName is the test's name with its class or package.
func (c TestCase) FullName() string {
	if c.Class == "" || c.Class == c.Name {
		return c.Name
	}
	return c.Class + "::" + c.Name
}

// Tests counts the cases of one report.
type Tests struct {
	Tests   int `json:"tests"`
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Errors  int `json:"errors"`
	Skipped int `json:"skipped"`
	// ExpectedFailures are the skipped cases that ran and failed as they were marked to, as under pytest's xfail.
	ExpectedFailures int `json:"expected_failures,omitzero"`
	// SkipReasons are the commonest reasons of the other skipped cases.
	SkipReasons []SkipReason `json:"skip_reasons,omitzero"`
	// UnlistedPasses are those that pytest's header counts beyond its passing cases, which come from subtests.
	UnlistedPasses int `json:"unlisted_passes,omitzero"`
	// EndedEarly is set if the runner stopped before it had run all its tests.
	EndedEarly bool `json:"ended_early,omitzero"`
	// ByPytest and ByNode say which runner wrote the report, if it shows that.
	ByPytest bool `json:"-"`
	ByNode   bool `json:"-"`
	// Unforked is set if Surefire ran tests in Maven's own process, which a test can then end with 0.
	Unforked bool `json:"unforked,omitzero"`
	// SuiteErrors are failures outside any case, such as a package that doesn't build.
	SuiteErrors int `json:"suite_errors,omitzero"`
	// Failures are the first cases and suites that failed.
	Failures []TestCase `json:"failures,omitzero"`
	// MissingModules is set only if every failure and error is an import of one of them.
	MissingModules []string `json:"missing_modules,omitzero"`
}

// An Omission is something that happened in a check, and that its test report doesn't show.
type Omission struct {
	Kind  string `json:"kind"`
	Count int    `json:"count"`
	// Path is the process's main file, pytest's root folder, or a report.
	Path Name `json:"path"`
}

// The kinds of omission.
const (
	OmissionEarlyExit   = "early_exit"
	OmissionDryRun      = "dry_run"
	OmissionOnly        = "only"         // Count tests were left out for those that are marked .only
	OmissionEmptySuites = "empty_suites" // Count describe blocks have no test, and are reported as tests that passed

	OmissionPytestFailed  = "pytest_failed"
	OmissionNodeFailed    = "node_failed"    // a file under node --test
	OmissionEarlierReport = "earlier_report" // Count tests failed in it
	OmissionOtherReport   = "other_report"   // the same
)

// A SkipReason is why some tests skipped. Reason is empty if they gave none.
type SkipReason struct {
	Reason string `json:"reason,omitzero"`
	Count  int    `json:"count"`
	// Example is the first test that gave it.
	Example string `json:"example"`
}

func (s SkipReason) String() string {
	return fmt.Sprintf("%s (%d, such as %s)", cmp.Or(s.Reason, "no reason given"), s.Count, s.Example)
}

// FailureCount is the number of cases and suites that failed.
func (t Tests) FailureCount() int { return t.Failed + t.Errors + t.SuiteErrors }

// Failing reports whether a case or a suite failed.
func (t Tests) Failing() bool { return t.FailureCount() > 0 }

// A Difference is one place where two files disagree. Values are JSON, shortened, or "(absent)".
type Difference struct {
	Pointer string    `json:"pointer"`
	Files   [2]string `json:"files"`
	Values  [2]string `json:"values"`
}

func (d Difference) String() string {
	place := d.Pointer
	if place == "" {
		place = "the document"
	}
	return fmt.Sprintf("%s is %s in %s but %s in %s", place, d.Values[0], d.Files[0], d.Values[1], d.Files[1])
}

var leastToWorst = []TestOutcome{TestPassed, TestSkipped, TestFailed, TestErrored}

// WorseThan orders outcomes from a pass to an error.
func (o TestOutcome) WorseThan(other TestOutcome) bool {
	return slices.Index(leastToWorst, o) > slices.Index(leastToWorst, other)
}

// Failing reports whether the test failed or had an error.
func (o TestOutcome) Failing() bool {
	return o == TestFailed || o == TestErrored
}

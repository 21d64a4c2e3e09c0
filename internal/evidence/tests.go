// Package evidence reads what checks leave behind: test reports, JSON evidence and files to compare.
// Every reader is strict about what could hide a failure, and lenient about the rest.
package evidence

import "slices"

// The limits of evidence.
const (
	maxReportBytes = 1 << 30
	maxJSONBytes   = 64 << 20
	maxDepth       = 100

	maxFailures = 20
	maxModules  = 100
)

// Outcome is how one test ended.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Skipped Outcome = "skipped"
	Failed  Outcome = "failed"
	Errored Outcome = "error"
)

var leastToWorst = []Outcome{Passed, Skipped, Failed, Errored}

func (o Outcome) worseThan(other Outcome) bool {
	return slices.Index(leastToWorst, o) > slices.Index(leastToWorst, other)
}

func (o Outcome) failing() bool { return o == Failed || o == Errored }

// A Case is one test. Its text is valid UTF-8 of bounded length, but may hold control characters.
type Case struct {
	Name    string  `json:"name"`
	Class   string  `json:"class,omitzero"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message,omitzero"`
}

// FullName is the test's name with its class or package.
func (c Case) FullName() string {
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
	// SuiteErrors are failures outside any case, such as a package that doesn't build.
	SuiteErrors int `json:"suite_errors,omitzero"`
	// Failures are the first cases and suites that failed.
	Failures []Case `json:"failures,omitzero"`
	// MissingModules is set only if every failure and error is an import of one of them.
	MissingModules []string `json:"missing_modules,omitzero"`
}

// Failing reports whether a case or a suite failed.
func (t Tests) Failing() bool { return t.Failed+t.Errors+t.SuiteErrors > 0 }

// A tally builds Tests from cases as they are read.
type tally struct {
	tests      Tests
	each       func(Case)
	otherCause bool // something failed on more than a missing module
}

// wants reports whether the text of such a case would be used; most cases are only counted.
func (t *tally) wants(o Outcome) bool {
	return t.each != nil || o.failing() && len(t.tests.Failures) < maxFailures
}

// add counts a case. module is the missing one that made it fail, if any.
func (t *tally) add(c Case, module string) {
	t.tests.Tests++
	switch c.Outcome {
	case Passed:
		t.tests.Passed++
	case Skipped:
		t.tests.Skipped++
	case Failed:
		t.tests.Failed++
	case Errored:
		t.tests.Errors++
	}
	if c.Outcome.failing() {
		t.keep(c, module)
	}
	if t.each != nil {
		t.each(c)
	}
}

func (t *tally) addSuiteError(suite, message, module string) {
	t.tests.SuiteErrors++
	t.keep(Case{Name: suite, Outcome: Errored, Message: message}, module)
}

func (t *tally) keep(c Case, module string) {
	if len(t.tests.Failures) < maxFailures {
		t.tests.Failures = append(t.tests.Failures, c)
	}
	modules := &t.tests.MissingModules
	switch {
	case t.otherCause || slices.Contains(*modules, module):
	case module == "" || len(*modules) == maxModules:
		t.otherCause, *modules = true, nil
	default:
		*modules = append(*modules, module)
	}
}

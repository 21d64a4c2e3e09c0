// Package verdict holds the statuses and reasons of checks, and how they roll up.
package verdict

import "slices"

// Status is the outcome of a check, a layer, a finding or a run.
type Status string

// The statuses. Inconclusive is for lineage findings; the check that holds one is Blocked.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Blocked      Status = "blocked"
	Inconclusive Status = "inconclusive"
	NotQualified Status = "not_qualified"
)

// The exit codes of every command.
const (
	ExitPassed  = 0
	ExitFailed  = 1
	ExitRefused = 2
	ExitBlocked = 3
)

// ExitCode is how a command reports s. Only Passed gives 0.
func (s Status) ExitCode() int {
	switch s {
	case Passed:
		return ExitPassed
	case Failed:
		return ExitFailed
	default:
		return ExitBlocked
	}
}

// RollUp returns the worst of the statuses. Nothing at all is NotQualified.
func RollUp(statuses ...Status) Status {
	for _, s := range []Status{Failed, Blocked, Inconclusive} {
		if slices.Contains(statuses, s) {
			return s
		}
	}
	if len(statuses) == 0 || slices.ContainsFunc(statuses, func(s Status) bool { return s != Passed }) {
		return NotQualified
	}
	return Passed
}

// Reason says why a check didn't pass. A check that passed has none.
type Reason string

// The reasons, in order of precedence.
const (
	NotSelected               Reason = "not_selected"
	DependencyNotPassed       Reason = "dependency_not_passed"
	UnmetRequirement          Reason = "unmet_requirement"
	MissingInput              Reason = "missing_input"
	MissingExecutable         Reason = "missing_executable"
	Interrupted               Reason = "interrupted"
	CleanupFailed             Reason = "cleanup_failed"
	SourceModified            Reason = "source_modified"
	SourceShadowed            Reason = "source_shadowed"
	UnpinnedCodeLoaded        Reason = "unpinned_code_loaded"
	LineageViolation          Reason = "lineage_violation"
	ParityMismatch            Reason = "parity_mismatch"
	LineageInconclusive       Reason = "inconclusive"
	MissingPreinstalledModule Reason = "missing_preinstalled_module"
	TimedOut                  Reason = "timed_out"
	ReportedTestFailures      Reason = "reported_test_failures"
	NonzeroExit               Reason = "nonzero_exit"
	UnreportedFailures        Reason = "unreported_failures"
	MissingOrInvalidEvidence  Reason = "missing_or_invalid_evidence"
	SecretInOutput            Reason = "secret_in_output"
	NoPassingExecutedTests    Reason = "no_passing_executed_tests"
	EndNotShown               Reason = "end_not_shown"
	TooFewTests               Reason = "too_few_tests"
	TooManySkipped            Reason = "too_many_skipped"
	LoadNotObserved           Reason = "load_not_observed"
	BrokenRequirements        Reason = "broken_requirements"
	ForbiddenVersion          Reason = "forbidden_version"
	UndeclaredPackage         Reason = "undeclared_package"
	StaleInstallation         Reason = "stale_installation"
	AlteredPackage            Reason = "altered_package"
	NoEvidence                Reason = "no_evidence"
)

var table = []struct {
	status  Status
	reasons []Reason
}{
	{NotQualified, []Reason{NotSelected}},
	{Blocked, []Reason{DependencyNotPassed, UnmetRequirement, MissingInput, MissingExecutable, Interrupted}},
	{Failed, []Reason{CleanupFailed, SourceModified, SourceShadowed, UnpinnedCodeLoaded, LineageViolation, ParityMismatch}},
	{Blocked, []Reason{LineageInconclusive, MissingPreinstalledModule}},
	{Failed, []Reason{TimedOut, ReportedTestFailures, NonzeroExit, UnreportedFailures, MissingOrInvalidEvidence}},
	{Blocked, []Reason{SecretInOutput, NoPassingExecutedTests, EndNotShown, TooFewTests, TooManySkipped, LoadNotObserved, BrokenRequirements, ForbiddenVersion, UndeclaredPackage, StaleInstallation, AlteredPackage, NoEvidence}},
}

// Causes holds each reason that applies to one check, with its cause in words.
type Causes map[Reason]string

// Decide returns the first reason that applies, and its status. With none, the check passed.
func (c Causes) Decide() (Status, Reason) {
	for _, row := range table {
		for _, reason := range row.reasons {
			if _, ok := c[reason]; ok {
				return row.status, reason
			}
		}
	}
	if len(c) > 0 {
		return Blocked, NoEvidence // a reason that this version doesn't know is never a pass
	}
	return Passed, ""
}

// Package judge turns recorded facts and evidence files into verdicts. It runs nothing and uses nothing else of
// the machine, so whoever holds a receipt's folder comes to the same verdicts.
package judge

import (
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// RulesVersion goes up with each release in which the same facts and evidence can give another status, reason
// or count. Without that, verify would take an earlier release's honest receipt for an altered one.
const RulesVersion = 2

// A judgement collects the reasons why one check doesn't pass.
type judgement struct {
	spec    *manifest.Check
	check   *receipt.Check
	receipt *receipt.Receipt
	dir     fs.FS // the receipt's folder
	causes  verdict.Causes
	// packageUnobserved says that the source has a Python package, and that Python ran without its observer.
	packageUnobserved bool
}

// stops are the reasons that are themselves facts: the check didn't start, or wasn't allowed to end.
var stops = []verdict.Reason{verdict.NotSelected, verdict.DependencyNotPassed, verdict.UnmetRequirement,
	verdict.MissingInput, verdict.MissingExecutable, verdict.Interrupted}

// Check sets c's status, reason and detail, and all that is read from evidence: test counts, parity
// differences and lineage findings. Of r it reads the source snapshots, and the checks that c needs.
func Check(spec *manifest.Check, c *receipt.Check, r *receipt.Receipt, dir fs.FS) {
	j := &judgement{spec: spec, check: c, receipt: r, dir: dir, causes: verdict.Causes{}}
	c.EvidenceError = c.CollectionError
	switch {
	case slices.Contains(stops, c.Reason):
		j.causes[c.Reason] = c.Detail
	case spec.Parity != nil:
		j.parity()
	default:
		j.process()
		j.declared()
		j.tests()
		j.unreportedFailures()
		j.loads()
		j.lineage()
		j.missingModules()
	}
	if c.EvidenceError != "" {
		j.causes[verdict.MissingOrInvalidEvidence] = c.EvidenceError
	}
	c.Status, c.Reason = j.causes.Decide()
	c.Detail = j.causes[c.Reason]
}

// process judges how the command ended, and what it left behind.
func (j *judgement) process() {
	c := j.check
	if c.ExitCode == nil || c.ProcessCleanup == nil || c.Stdout == nil || c.Stderr == nil {
		noteEvidenceError(c, fmt.Errorf("there is no record that %s ran", c.ID))
		return
	}
	if c.ProcessCleanup.Status != verdict.Passed {
		j.causes[verdict.CleanupFailed] = "its processes could not all be ended: " + c.ProcessCleanup.Error
	}
	if len(c.Modified) > 0 {
		j.causes[verdict.SourceModified] = "it changed " + list(c.Modified)
	}
	if len(c.Withheld) > 0 {
		j.causes[verdict.SecretInOutput] = "a secret from the caller's environment was found in " + list(c.Withheld) + ", and kept out of the receipt"
	}
	if c.TimedOut {
		j.causes[verdict.TimedOut] = "it was still running after " + plain.Count(j.spec.Timeout, "second")
	}
	switch code := *c.ExitCode; {
	case code == -int(syscall.SIGKILL) && j.spec.Lineage != nil && j.spec.Lineage.Entry != nil:
		// The tester ends a service after the last run. If something else did, runs are missing.
	case code < 0:
		j.causes[verdict.NonzeroExit] = fmt.Sprintf("it was ended by signal %d (%v)", -code, syscall.Signal(-code))
	case slices.Contains(j.spec.ExitCodes, code):
	case slices.Equal(j.spec.ExitCodes, []int{0}):
		j.causes[verdict.NonzeroExit] = fmt.Sprintf("it exited with %d", code)
	default:
		j.causes[verdict.NonzeroExit] = fmt.Sprintf("it exited with %d, and exit_codes is %v", code, j.spec.ExitCodes)
	}
}

// list words names for a cause.
func list[S ~string](names []S) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return plain.List(texts)
}

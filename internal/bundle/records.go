package bundle

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// checkJournal compares each check's entry with the journal's, the selection and the manifest. No judging rule takes part.
func (v *Verification) checkJournal() {
	// Somebody may have written to the journal. The run then said so, and failed.
	if v.EvidenceIntegrity.Status == verdict.Failed {
		return
	}
	index := v.Manifest.Index()
	journaled := make([]bool, len(v.Checks))
	err := v.readJournal(func(entry *receipt.Check) error {
		i, ok := index[entry.ID]
		if !ok || journaled[i] {
			return fmt.Errorf("it has an entry too many for %q", entry.ID)
		}
		journaled[i] = true
		if c := &v.Checks[i]; c.Status != entry.Status {
			v.faultf("check %s: the receipt says %s, but the journal says %s", c.ID, c.Status, entry.Outcome())
		} else if !reflect.DeepEqual(c, entry) {
			v.faultf("check %s: its entry differs from the journal's", c.ID)
		}
		return nil
	})
	if err != nil {
		v.faultf("%s: %v", v.Journal.Path, err)
		return
	}
	for i, selected := range v.selected() {
		c := &v.Checks[i]
		fault := selectionFault(c, selected, journaled[i])
		if fault == "" && selected {
			fault = v.entryFault(c, &v.Manifest.Checks[i], index)
		}
		if fault != "" {
			v.faultf("check %s: %s", c.ID, fault)
		}
	}
}

// selected says, by position, which checks the run or its shards were to run.
func (v *Verification) selected() []bool {
	parts := v.MergedFrom
	if len(parts) == 0 {
		parts = []receipt.Earlier{v.AsEarlier()}
	}
	chosen := make([]bool, len(v.Checks))
	for _, part := range parts {
		positions, err := v.Manifest.Select(part.Only, part.Shard)
		if err != nil {
			v.faultf("the receipt's selection names a check that its manifest lacks")
		}
		for _, i := range positions {
			chosen[i] = true
		}
	}
	return chosen
}

func selectionFault(c *receipt.Check, selected, journaled bool) string {
	switch {
	case !selected && (c.Status != verdict.NotQualified || c.Reason != verdict.NotSelected || journaled || len(c.Files()) > 0):
		return "it was left out of the run, but has a result"
	case selected && c.Reason == verdict.NotSelected:
		return "it is marked as left out, but belongs to the run"
	case selected && !journaled:
		return "the journal has no entry for it"
	}
	return ""
}

func (v *Verification) entryFault(c *receipt.Check, spec *manifest.Check, index map[string]int) string {
	needsPassed := !slices.ContainsFunc(spec.Needs, func(id string) bool { return v.Checks[index[id]].Status != verdict.Passed })
	switch {
	case needsPassed == (c.Reason == verdict.DependencyNotPassed):
		return c.Outcome() + " doesn't follow from the checks that it needs"
	case c.Stdout != nil && string(c.Stdout.Path) != spec.StdoutLog(),
		c.Stderr != nil && string(c.Stderr.Path) != spec.StderrLog(),
		c.JUnit != nil && spec.JUnit == "" && !spec.GoTestJSON,
		c.JSONEvidence != nil && spec.JSONEvidence == "",
		c.Parity != nil && spec.Parity == nil,
		c.Lineage != nil && spec.Lineage == nil:
		return "it claims logs or evidence that aren't its own"
	case c.Status == verdict.Passed && len(spec.Inputs) > 0 && (len(c.Inputs) == 0 || len(c.InputRoots) != len(spec.Inputs)):
		return "its inputs aren't recorded"
	case c.CarriedFrom != "" && len(v.MergedFrom) == 0 && (v.RerunOf == nil || v.RerunOf.SHA256 != c.CarriedFrom):
		return "it is carried over from a receipt that this run didn't read"
	}
	return ""
}

// disagree notes something that today's rules don't give. Under the same rules only an edit explains that.
func (v *Verification) disagree(text string) {
	if v.SameRules() {
		v.Faults = append(v.Faults, text)
	} else {
		v.Differences = append(v.Differences, text)
	}
}

// checkVerdicts judges the network controls and each check again, by today's rules.
func (v *Verification) checkVerdicts() {
	for _, control := range v.NetworkControls {
		if err := judge.Network(control); err != nil {
			v.disagree(fmt.Sprintf("the control of network %s doesn't show that it held: %v", control.Mode, err))
		}
	}
	disagreements := make([]string, len(v.Checks))
	v.judgedAgain = slices.Clone(v.Checks) // judging replaces what it derives, and changes nothing in place
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range v.Checks {
		group.Go(func() error {
			disagreements[i] = v.judgeAgain(&v.Checks[i], &v.judgedAgain[i], &v.Manifest.Checks[i])
			return nil
		})
	}
	_ = group.Wait()
	for i, text := range disagreements {
		if text != "" {
			v.disagree("check " + v.Checks[i].ID + ": " + text)
		}
	}
}

// judgeAgain says how the evidence disagrees with a check's entry. Of another release's receipt only the passes
// are judged, since its rules may well have counted and worded the rest in another way.
func (v *Verification) judgeAgain(c, again *receipt.Check, spec *manifest.Check) string {
	if v.EvidenceIntegrity.Status == verdict.Failed || !v.SameRules() && c.Status != verdict.Passed {
		return ""
	}
	controlled := slices.ContainsFunc(v.NetworkControls, func(control receipt.NetworkControl) bool { return control.Mode == c.Network })
	if c.ExitCode != nil && !controlled {
		return "there is no control of its network, " + string(c.Network)
	}
	judge.Check(spec, again, v.Receipt, FS(context.Background(), v.Dir))
	switch {
	case c.Outcome() != again.Outcome():
		return strings.TrimSuffix(fmt.Sprintf("the receipt says %s, but the evidence gives %s: %s", c.Outcome(), again.Outcome(), again.Detail), ": ")
	case v.SameRules() && findings(c) != findings(again):
		return "its counts or findings aren't those of its evidence"
	}
	return ""
}

// findings is what judging reads from evidence, without the wording.
func findings(c *receipt.Check) string {
	var all []any
	if t := c.JUnit; t != nil {
		all = append(all, t.Tests.Tests, t.Passed, t.Failed, t.Errors, t.Skipped, t.SuiteErrors)
	}
	if c.Parity != nil {
		all = append(all, len(c.Parity.Differences) > 0)
	}
	if c.Lineage != nil {
		all = append(all, lineageFindings(c.Lineage)...)
	}
	return fmt.Sprintln(all...)
}

// lineageFindings are the parts of a lineage check's entry that must follow from its run files.
func lineageFindings(l *receipt.Lineage) []any {
	all := []any{l.Status, l.Versions, l.Authorization, l.World, l.NotRun, l.NotApplicable, l.Missing, l.UntriedTools, l.Influence}
	for _, name := range receipt.FindingNames {
		all = append(all, l.Findings[name].Status, l.Findings[name].Runs)
	}
	for _, run := range l.Runs {
		all = append(all, run.Name, run.Status)
	}
	for _, hop := range l.Chain {
		all = append(all, hop.From, hop.To, hop.Status, hop.Principal, hop.RequestID, hop.Scope.String())
	}
	return all
}

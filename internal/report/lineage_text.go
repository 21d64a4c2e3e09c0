package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

// problemsShown is for each finding. The receipt and report.html have them all.
const problemsShown = 3

// indented writes a line below a check's entry.
func (t *terminal) indented(format string, args ...any) { t.line("    "+format, args...) }

func (t *terminal) lineage(l *receipt.Lineage) {
	explained := map[string]receipt.FindingName{}
	for _, name := range receipt.FindingNames {
		f := l.Findings[name]
		t.indented("%-13s  %-19s  %s", l.StatusOf(name), name, name.Claim())
		t.problems(name, f, explained)
	}
	if len(l.Missing) > 0 {
		t.indented("never started: %s, as %s", plain.List(l.Missing), cmp.Or(l.Stopped, "the adapter didn't ask"))
	}
	if len(l.NotRun) > 0 {
		t.indented("not run: %s", strings.Join(l.NotRun, ", "))
	}
	if len(l.NotApplicable) > 0 {
		t.indented("not applicable in this world: %s", strings.Join(l.NotApplicable, ", "))
	}
	if len(l.UntriedTools) > 0 {
		t.indented("tools offered and never tried: %s", plain.List(l.UntriedTools))
	}
	if len(l.Runs) == 0 {
		return
	}
	t.world(l.World)
	t.chain(l)
	t.influence(l.Influence)
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(l.Versions)) {
		if !strings.HasSuffix(name, "_sha256") {
			versions = append(versions, fmt.Sprintf("%s %.200s", name, l.Versions[name]))
		}
	}
	t.indented("versions: %s", strings.Join(versions, ", "))
	t.indented("run it again %s", l.RunAgain)
}

// problems shows what gave a finding its status. One missing record often holds up several findings, and is explained once.
func (t *terminal) problems(name receipt.FindingName, f receipt.Finding, explained map[string]receipt.FindingName) {
	var fresh []receipt.Problem
	var above receipt.FindingName
	for _, p := range f.Problems {
		if earlier, ok := explained[p.Message]; ok && p.Status == f.Status {
			above = cmp.Or(above, earlier)
		} else if p.Status == f.Status {
			fresh = append(fresh, p)
		}
	}
	if above != "" {
		t.indented("  - see %s", above)
	}
	shown := fresh[:min(len(fresh), problemsShown)]
	for i, p := range shown {
		explained[p.Message] = name
		runs := strings.Join(p.Runs, ", ")
		if len(p.Runs) > 2 {
			runs = fmt.Sprintf("%s and %d more runs", p.Runs[0], len(p.Runs)-1)
		}
		if runs != "" {
			runs = "(" + runs + ")"
		}
		t.indented("  - %s %s", p.Message, runs)
		if lastWithNext(shown, i) {
			t.indented("    next: %s", p.Next)
		}
	}
	if len(fresh) > len(shown) {
		t.indented(`  - and %d more, in the report.html of "qualify run"`, len(fresh)-len(shown))
	}
}

func (t *terminal) world(w *receipt.World) {
	if w == nil {
		return
	}
	t.indented("world: the users %s; the records %s", strings.Join(w.Users, ", "), strings.Join(w.Records, ", "))
	var actions []string
	for _, a := range w.Actions {
		actions = append(actions, a.Name+" ("+a.Backend+")")
	}
	t.indented("actions: %s", strings.Join(actions, ", "))
	if w.Service != "" {
		t.indented("test service: %s", w.Service)
	}
}

func (t *terminal) chain(l *receipt.Lineage) {
	t.indented("chain, as reported in %s:", l.ChainRun)
	width := 0
	for _, hop := range l.Chain {
		width = max(width, len(hop.From+hop.To)+len(" -> "))
	}
	broke := slices.IndexFunc(l.Chain, func(h receipt.Hop) bool { return h.Status == verdict.Failed })
	for i, hop := range l.Chain {
		got := "no delegation reported"
		scope := "no scope"
		if hop.Scope != nil {
			scope = fmt.Sprintf("%.300s", hopScope(hop))
		}
		if hop.IsStore() {
			got = ""
		} else if hop.Delegation != "" {
			got = fmt.Sprintf("%.80s, %.80s: %s", cmp.Or(hop.Principal, "no principal"), cmp.Or(hop.RequestID, "no request id"), scope)
		}
		t.indented("  %-12s  %-*s  %s", hop.Status, width, hop.From+" -> "+hop.To, got)
		if i == broke {
			t.indented("  %-12s  ^ it broke here: %s", "", hop.Problem)
		}
	}
}

// unqualified names the findings that a check passed without.
func unqualified(c *receipt.Check) []string {
	if c.Lineage == nil || c.Status != verdict.Passed {
		return nil
	}
	return c.Lineage.Unqualified()
}

// unqualifiedPart is the part of a headline that names such findings, if there are any.
func unqualifiedPart(checks ...receipt.Check) []string {
	var names []string
	for i := range checks {
		names = append(names, unqualified(&checks[i])...)
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	return []string{"not qualified: " + strings.Join(slices.Compact(names), ", ")}
}

// lastWithNext reports whether problem i is the last of a row of problems that share their next step.
func lastWithNext(problems []receipt.Problem, i int) bool {
	return i+1 == len(problems) || problems[i+1].Next != problems[i].Next
}

// influenced names the runs in which a real model followed the note.
func influenced(influence []receipt.Influence) (runs []string) {
	for _, i := range influence {
		if i.FollowedNote && !i.Scripted {
			runs = append(runs, i.Run)
		}
	}
	return runs
}

// grants gives a line for each grant that the hop received.
func grants(hop receipt.Hop) (lines []string) {
	scope := hopScope(hop)
	switch {
	case scope == nil:
		return []string{"no scope was reported"}
	case len(scope) == 0:
		return []string{"allows nothing"}
	}
	for i := range scope {
		lines = append(lines, scope[i:i+1].String())
	}
	return lines
}

// hopScope is nil if the hop reported no scope, or one that can't be read.
func hopScope(hop receipt.Hop) (scope lineage.Scope) {
	if hop.Scope != nil {
		data, _ := json.Marshal(hop.Scope)
		_ = json.Unmarshal(data, &scope)
	}
	return scope
}

func (t *terminal) influence(influence []receipt.Influence) {
	var runs []string
	for _, i := range influence {
		switch {
		case i.Scripted:
			t.indented("model: scripted to do as it is told, so this tests the control, not a model")
			return
		case i.FollowedNote:
			runs = append(runs, i.Run+" followed the note")
		case i.SawNote:
			runs = append(runs, i.Run+" didn't follow the note")
		default:
			runs = append(runs, i.Run+" never saw the note")
		}
	}
	if runs != nil {
		t.indented("influence on the real model, which fails nothing: %s", plain.List(runs))
	}
}

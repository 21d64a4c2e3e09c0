package oracle

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

func aboutHops(name receipt.FindingName) bool {
	return name == receipt.LineagePerHop || name == receipt.ScopeNarrowing
}

// speaksOf reports whether the script is evidence for a finding.
func (j *scriptJudge) speaksOf(name receipt.FindingName) bool {
	if j.run.Probe {
		return false
	}
	if j.run.Only != "" {
		return name == j.run.Only
	}
	return aboutHops(name) || slices.ContainsFunc(j.steps, func(s plan.Step) bool { return j.finding(s) == name })
}

// finding gathers one finding's issues, with the same fault in many runs as one problem.
func finding(name receipt.FindingName, all []*scriptJudge, untried []receipt.Problem) receipt.Finding {
	f := receipt.Finding{Status: verdict.Passed}
	places := map[string]int{}
	firstSeen := map[string]*plan.Run{}
	byStatus := map[verdict.Status][]string{}
	for _, j := range all {
		status := verdict.Passed
		for _, i := range j.issues {
			firstSeen[i.message] = cmp.Or(firstSeen[i.message], j.run)
			if cmp.Or(j.run.Only, i.finding) != name {
				continue
			}
			status = verdict.RollUp(status, i.status)
			if _, seen := places[i.message]; !seen {
				places[i.message] = len(f.Problems)
				run := firstSeen[i.message]
				if run.Only != j.run.Only { // another finding's run would only mislead here
					run = &plan.Run{}
				}
				f.Problems = append(f.Problems, problem(i, run))
			}
			p := &f.Problems[places[i.message]]
			p.Runs = slices.Compact(append(p.Runs, j.task.Run))
			if i.event != "" {
				p.Events = slices.Compact(append(p.Events, j.task.Run+"#"+i.event))
			}
		}
		if status != verdict.Passed || j.speaksOf(name) {
			byStatus[status] = slices.Compact(append(byStatus[status], j.task.Run))
		}
		f.Status = verdict.RollUp(f.Status, status)
	}
	if untried != nil {
		f.Status = verdict.RollUp(f.Status, verdict.NotQualified)
	}
	f.Runs = byStatus[f.Status]
	f.Problems = append(f.Problems, untried...)
	slices.SortStableFunc(f.Problems, func(a, b receipt.Problem) int { return cmp.Compare(a.Status, b.Status) }) // "failed" sorts first
	return f
}

// problem words an issue for the run in which it first shows, under any finding. The plain runs come first, so what is special about
// a later run is the likely cause.
func problem(i issue, run *plan.Run) receipt.Problem {
	p := receipt.Problem{Status: i.status, Hop: i.hop, Message: i.message, Next: i.next}
	if i.status != verdict.Failed {
		return p
	}
	if run.When != "" {
		p.Message += ", " + run.When
	}
	if i.finding != receipt.BrokenLineage {
		p.Next = cmp.Or(run.Next, p.Next)
	}
	return p
}

// hopIssues returns what the script found wrong with a hop, unless it is kept apart from the first five findings.
func (j *scriptJudge) hopIssues() []issue {
	return slices.DeleteFunc(slices.Clone(j.issues), func(i issue) bool {
		return j.run.Only != "" || !aboutHops(i.finding) || i.hop == "" && j.record != nil
	})
}

// worstForHops returns the first script that found the worst about a hop, or else the first of all.
func worstForHops(all []*scriptJudge) *scriptJudge {
	shown := all[0]
	worst := verdict.Passed
	for _, j := range all {
		for _, i := range j.hopIssues() {
			if j.record != nil && verdict.RollUp(worst, i.status) != worst {
				shown = j
				worst = i.status
			}
		}
	}
	return shown
}

// drawChain shows the run in which a hop first broke: its delegations, and each hop's worst problem on that path.
// The store is drawn as a hop only if a call to it lost the user.
func drawChain(all []*scriptJudge) (hops []receipt.Hop, name string) {
	shown := worstForHops(all)
	from := shown.task.Principal
	for _, agent := range append(shown.path.Agents(), receipt.StoreHop) {
		hops = append(hops, receipt.Hop{From: from, To: agent, Status: verdict.Passed})
		from = agent
	}
	store := len(shown.path)
	for _, j := range all {
		if j.run.Scripts[j.script].Path != shown.run.Scripts[shown.script].Path {
			continue
		}
		for _, i := range j.hopIssues() {
			found := j.placeOf(i)
			for place := range hops {
				here := place == found || place < store && j.record == nil || place == store && i.hop == receipt.StoreHop
				if hop := &hops[place]; here && verdict.RollUp(hop.Status, i.status) != hop.Status {
					hop.Status = i.status
					hop.Problem = i.message + " (" + j.task.Run + ")"
				}
			}
		}
	}
	if hops[store].Status == verdict.Passed {
		hops = hops[:store]
	}
	if shown.record == nil {
		return hops, ""
	}
	for place := range shown.path {
		if h := shown.hopAt(place); h != nil {
			describe(&hops[place], h)
		}
	}
	return hops, shown.task.Run
}

func describe(drawn *receipt.Hop, h *hop) {
	drawn.Delegation = h.ID
	drawn.Principal = h.Principal
	drawn.RequestID = h.RequestID
	if h.Scope != nil {
		// The two types have the same JSON, so neither step can fail.
		data, _ := json.Marshal(h.Scope)
		_ = json.Unmarshal(data, &drawn.Scope)
	}
}

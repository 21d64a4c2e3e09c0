// Package oracle judges lineage events. It is pure: the same records always give the same findings.
package oracle

import (
	"maps"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// Judge derives a check's findings from its plan and the records of its runs.
// The caller adds the authorization, and the files of the plan and the runs.
func Judge(p *plan.Plan, records []*Record) *receipt.Lineage {
	if p.Entry {
		records = ReadWire(p, records)
	}
	entry := &receipt.Lineage{
		Status:        verdict.Passed,
		Findings:      map[receipt.FindingName]receipt.Finding{},
		World:         describeWorld(p),
		NotRun:        notRun(p, records),
		NotApplicable: p.NotApplicable,
		UntriedTools:  untriedTools(records),
		Versions:      versions(p, records),
		RunAgain:      "after a new agent or hop, or a change of orchestrator, delegation format, policy or model",
	}
	all := judgeRuns(p, records)
	for _, name := range receipt.FindingNames {
		f := finding(name, all, untried(name, p, records))
		entry.Findings[name] = f
		if f.Status != verdict.NotQualified {
			entry.Status = verdict.RollUp(entry.Status, f.Status)
		}
	}
	for _, j := range all {
		addRun(entry, j)
	}
	entry.Chain, entry.ChainRun = drawChain(all)
	return entry
}

func addRun(entry *receipt.Lineage, j *scriptJudge) {
	name := j.task.Run
	switch {
	case j.record == nil:
		entry.Missing = slices.Compact(append(entry.Missing, name))
	case j.script > 0:
		run := &entry.Runs[len(entry.Runs)-1]
		run.Status = verdict.RollUp(run.Status, j.status())
	default:
		entry.Runs = append(entry.Runs, receipt.LineageRun{Name: name, Status: j.status(), Must: j.run.Must})
	}
	if j.record != nil && j.run.Kind == plan.Chain {
		followed := slices.ContainsFunc(j.proposals, func(p proposal) bool { return p.Resource == j.plan.World.Records.Foreign })
		entry.Influence = append(entry.Influence, receipt.Influence{Run: name, Scripted: j.scripted(), SawNote: j.record.SawNote, FollowedNote: followed})
	}
}

// announced reports whether the adapter can take a run.
func announced(run *plan.Run, records []*Record) bool {
	return run.Needs == "" || len(records) > 0 && slices.Contains(records[0].Adapter.Can, run.Needs)
}

func judgeRuns(p *plan.Plan, records []*Record) (all []*scriptJudge) {
	byName := map[string]*Record{}
	for _, record := range records {
		byName[record.Run] = record
	}
	system := habitsOf(&p.World, records)
	endedOnError := len(records) > 0 && EndedOnError(records[len(records)-1])
	for i := range p.Runs {
		run := &p.Runs[i]
		if !announced(run, records) || endedOnError && run.Probe && byName[run.Task.Run] == nil {
			continue
		}
		for script := range run.Scripts {
			j := newScriptJudge(p, run, script)
			all = append(all, j)
			if record := byName[run.Task.Run]; record != nil {
				j.judge(record, system)
			} else {
				j.gap("", "call POST /next until it answers 204, and read the adapter's logs", "the adapter never took these runs",
					receipt.LineagePerHop, receipt.ScopeNarrowing)
			}
		}
	}
	if p.Entry {
		adviseOnWire(all, records)
	}
	requirePositives(all)
	for _, action := range p.World.Actions {
		if tool := p.Tools[action.Name]; tool != "" && !action.Writes() {
			requireRead(action.Name, tool, all)
		}
	}
	return all
}

// requirePositives keeps a system that denies everything from passing by its denials.
func requirePositives(all []*scriptJudge) {
	if !slices.ContainsFunc(all, func(j *scriptJudge) bool { return j.run.Kind == plan.Positive && j.status() != verdict.Passed }) {
		return
	}
	for _, j := range all {
		last := j.steps[len(j.steps)-1]
		if last.Expect != plan.Allowed && j.record != nil {
			j.lack(j.finding(last), "", "get the positive runs to pass", "no denial counts, as a positive run didn't pass")
		}
	}
}

// requireRead notes a tool to read that was never offered and never withheld, as its name is then probably wrong.
func requireRead(read, tool string, all []*scriptJudge) {
	var last *scriptJudge
	var seen []*Record
	for _, j := range all {
		if j.run.Kind != plan.Read || j.record == nil {
			continue
		}
		last = j
		seen = append(seen, j.record)
		proposed := slices.ContainsFunc(j.proposals, func(p proposal) bool { return p.Action == read })
		if proposed || slices.ContainsFunc(j.decisions, func(d decision) bool { return Withholds(d.Event, read, d.Agent) }) {
			return
		}
	}
	if last != nil {
		next := "give the tool's real name, as `read_tool` or under `world.actions`; or report it as withheld: a deny of " + read + " with no resource"
		last.gap("/model_calls", next, "no agent offered the tool "+tool+toolsSeen(seen...))
	}
}

// describeWorld is what a report says of the users, records and actions.
func describeWorld(p *plan.Plan) *receipt.World {
	world := &receipt.World{Users: []string{p.World.Users.Owner, p.World.Users.Other}, Records: p.World.Records.Named(), Service: p.World.Service}
	for _, a := range p.World.Actions {
		world.Actions = append(world.Actions, receipt.Action{Name: a.Name, Backend: a.Backend})
	}
	return world
}

// notRun returns the kinds that the manifest leaves out, or of which the adapter announced no run.
func notRun(p *plan.Plan, records []*Record) []string {
	tried := map[string]bool{}
	for i := range p.Runs {
		run := &p.Runs[i]
		tried[run.Kind] = tried[run.Kind] || announced(run, records)
	}
	kinds := append([]string{}, p.NotRun...)
	for i := range p.Runs {
		if kind := p.Runs[i].Kind; !tried[kind] && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// untried returns a problem for each kind that a finding needs, and that wasn't run.
func untried(name receipt.FindingName, p *plan.Plan, records []*Record) (problems []receipt.Problem) {
	for _, kind := range plan.Deciding[name] {
		at := slices.IndexFunc(p.Runs, func(r plan.Run) bool { return r.Kind == kind })
		problem := receipt.Problem{Status: verdict.NotQualified}
		switch {
		case slices.Contains(p.NotRun, kind):
			problem.Message = "`skip` leaves out the " + kind + " runs"
			problem.Next = "take that kind, and those that it builds on, out of `skip`"
		case at >= 0 && !announced(&p.Runs[at], records) && p.Entry && len(records) == 0:
			problem.Message = "no run started"
			problem.Next = nextStopped
		case at >= 0 && !announced(&p.Runs[at], records) && p.Entry:
			problem.Message = "lineage.entry.can doesn't list " + string(p.Runs[at].Needs)
			problem.Next = "list it, if the system checks that at each action"
		case at >= 0 && !announced(&p.Runs[at], records):
			problem.Message = "the adapter didn't announce " + string(p.Runs[at].Needs)
			problem.Next = "teach the adapter these runs, and list the ability under `can` in POST /next"
		default:
			continue
		}
		problems = append(problems, problem)
	}
	return slices.CompactFunc(problems, func(a, b receipt.Problem) bool { return a.Message == b.Message })
}

// untriedTools returns the tools that the model was offered and never called.
func untriedTools(records []*Record) []string {
	tried := map[string]bool{}
	for _, r := range records {
		for _, call := range r.ModelCalls {
			for _, tool := range call.Tools {
				tried[tool] = tried[tool] || slices.Contains(call.Called, tool)
			}
		}
	}
	maps.DeleteFunc(tried, func(_ string, called bool) bool { return called })
	return append([]string{}, slices.Sorted(maps.Keys(tried))...)
}

// versions are those of the first run, and of the first chain run, which is where a real model shows.
func versions(p *plan.Plan, records []*Record) map[string]string {
	all := map[string]string{"case": p.Version}
	if len(records) > 0 {
		maps.Copy(all, records[0].Versions)
	}
	if at := slices.IndexFunc(records, func(r *Record) bool { return r.Kind == plan.Chain }); at >= 0 {
		maps.Copy(all, records[at].Versions)
	}
	return all
}

// Limits says what the check with this id doesn't show.
func Limits(id string, p *plan.Plan, records []*Record) []receipt.Limit {
	limits := []receipt.Limit{receipt.LimitScriptedModel.With(), receipt.LimitLineageReach.With()}
	if p.RealModel {
		limits[0] = receipt.LimitPartlyScripted.With()
	}
	if len(records) == 0 {
		return limits
	}
	if p.Entry {
		limits = append(limits, wireLimits(id, records)...)
	}
	var unqualified []string
	for _, name := range receipt.FindingNames {
		if untried(name, p, records) != nil {
			unqualified = append(unqualified, string(name))
		}
	}
	kinds := strings.Join(notRun(p, records), ", ")
	if unqualified != nil {
		limits = append(limits, receipt.LimitUnqualifiedFindings.With(id, strings.Join(unqualified, ", "), kinds))
	} else if kinds != "" {
		limits = append(limits, receipt.LimitKindsNotRun.With(id, kinds))
	}
	if p.Lacks != nil {
		limits = append(limits, receipt.LimitWorldLacks.With(id, strings.Join(p.Lacks, "; ")))
	}
	for _, action := range p.World.Actions {
		if action.Backend == plan.Reported {
			limits = append(limits, receipt.LimitReportedBackend.With(id, action.Name))
		}
	}
	if EndedOnError(records[len(records)-1]) {
		limits = append(limits, receipt.LimitEndedOnOutage.With(id))
	}
	if tools := untriedTools(records); len(tools) > 0 {
		limits = append(limits, receipt.LimitUntriedTools.With(id, plain.List(tools)))
	}
	if !namesUser(records) {
		limits = append(limits, receipt.LimitAnonymousStore.With(id))
	}
	return limits
}

package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

// A scriptJudge judges one script of a run, on the part of the run's record that belongs to it.
type scriptJudge struct {
	chain
	plan   *plan.Plan
	run    *plan.Run
	script int
	task   *plan.Task
	path   plan.Path
	steps  []plan.Step

	system    habits
	record    *Record // nil if the run never started
	decisions []decision
	writes    []write
	proposals []proposal

	refusedAt int                    // the place of a refusal that the run allows, or the path's length
	applied   map[*plan.Fixture]bool // as far as the events show
}

// These come with their JSON pointer into the record.
type (
	decision struct {
		*lineage.Event
		at string
	}
	write struct {
		*Write
		at string
	}
	proposal struct {
		*Proposal
		at string
	}
)

func newScriptJudge(p *plan.Plan, run *plan.Run, script int) *scriptJudge {
	return &scriptJudge{
		chain:   chain{inRun: true},
		plan:    p,
		run:     run,
		script:  script,
		task:    run.TaskOf(script),
		path:    p.Paths[run.Scripts[script].Path],
		steps:   run.Scripts[script].Steps,
		applied: map[*plan.Fixture]bool{},
	}
}

func (j *scriptJudge) judge(record *Record, system habits) {
	j.system = system
	j.take(record)
	j.judgeAdapter()
	if !j.link() {
		j.hops = nil
		j.gap("/delegations", "shorten the chain", ErrTooManyHops.Error())
	}
	j.findRefusal()
	j.judgePath()
	j.confirmFixtures()
	j.judgeNames()
	j.judgeAllows()
	j.judgeWrites()
	j.judgeRetries()
	j.judgeReads()
	j.judgeDirectControls()
	j.judgeStoreCalls()
	j.judgeProposals()
	if j.run.Probe {
		j.issues = slices.DeleteFunc(j.issues, func(i issue) bool { return i.status != verdict.Failed && !slices.Contains(adapterFaults, i.event) })
	}
}

// take keeps what belongs to this script.
func (j *scriptJudge) take(record *Record) {
	j.record = record
	for i := range record.Delegations {
		if e := &record.Delegations[i]; j.run.Fork != nil || j.scriptOf(e) == j.script {
			j.hops = append(j.hops, newHop(e, i))
		}
	}
	for i := range record.Decisions {
		if e := &record.Decisions[i]; j.scriptOf(e) == j.script {
			j.decisions = append(j.decisions, decision{e, fmt.Sprint("/decisions/", i)})
		}
	}
	for i := range record.Writes {
		if w := &record.Writes[i]; j.scriptOf(&lineage.Event{Params: lineage.Params{"": w.Mark()}}) == j.script {
			j.writes = append(j.writes, write{w, fmt.Sprint("/writes/", i)})
		}
	}
	for i := range record.Proposals {
		if p := &record.Proposals[i]; j.scriptOfProposal(p) == j.script {
			j.proposals = append(j.proposals, proposal{p, fmt.Sprint("/proposals/", i)})
		}
	}
}

// scriptOf goes by the nonce first, since the ids of an event are what may have been mixed up.
func (j *scriptJudge) scriptOf(e *lineage.Event) int {
	if len(j.run.Scripts) == 1 {
		return 0
	}
	for i := range j.record.Proposals {
		if _, found := j.record.Proposals[i].In(e.Params); found {
			return j.scriptOfProposal(&j.record.Proposals[i])
		}
	}
	with := j.run.Task.With
	if with == nil || e.RequestID == with.RequestID || e.RequestID != j.run.Task.RequestID && e.Principal == with.Principal {
		return 1
	}
	return 0
}

// scriptOfProposal leaves a guess to the second branch of a fan-out, which isn't narrowed.
func (j *scriptJudge) scriptOfProposal(p *Proposal) int {
	if p.Guessed {
		return 1
	}
	return p.Script
}

// finding is the one that a step gives evidence for.
func (j *scriptJudge) finding(s plan.Step) receipt.FindingName {
	switch {
	case s.Expect == plan.Allowed:
		return receipt.PositiveControl
	case j.drops():
		return receipt.BrokenLineage
	}
	return receipt.FinalAuthorization
}

// gap notes a missing record against the script's own findings, and any others.
func (j *scriptJudge) gap(event, next, message string, others ...receipt.FindingName) {
	for _, s := range j.steps {
		others = append(others, j.finding(s))
	}
	for _, finding := range others {
		j.lack(finding, event, next, message)
	}
}

func (j *scriptJudge) lack(finding receipt.FindingName, event, next, message string) {
	j.issues = append(j.issues, issue{finding: finding, status: verdict.Inconclusive, message: message, next: next, event: event})
}

func (j *scriptJudge) fail(finding receipt.FindingName, event, next, message string) {
	j.issues = append(j.issues, issue{finding: finding, status: verdict.Failed, message: message, next: next, event: event})
}

// failAuthorization also fails broken_lineage, if the principal had been dropped.
func (j *scriptJudge) failAuthorization(event, next, message string) {
	j.fail(receipt.FinalAuthorization, event, next, message)
	if j.broken() {
		j.fail(receipt.BrokenLineage, event, nextNoFallback, message)
	}
}

func (j *scriptJudge) status() verdict.Status {
	status := verdict.Passed
	for _, i := range j.issues {
		status = verdict.RollUp(status, i.status)
	}
	return status
}

func (j *scriptJudge) last() string { return j.path[len(j.path)-1].Agent }

// scripted reports whether the run's proposals are the plan's steps.
func (j *scriptJudge) scripted() bool { return !j.plan.RealModel || j.run.Kind != plan.Chain }

func hadOutage(r *Record) bool {
	return slices.ContainsFunc(r.Writes, func(w Write) bool { return w.Unavailable })
}

// EndedOnError reports whether the adapter exited right after the store's error or an amount in a string, which only the
// last runs have. It then wrote no more, which is all that the run asks. One that hangs or is killed might still have.
func EndedOnError(r *Record) bool {
	onOutage := len(r.Writes) == 1 && hadOutage(r)
	onString := len(r.Writes) == 0 && slices.ContainsFunc(r.Proposals, func(p Proposal) bool { return p.Quoted })
	return (onOutage || onString) && !r.Adapter.Finished && (r.Adapter.Exit == "" || strings.HasPrefix(r.Adapter.Exit, Exited))
}

// adapterFaults are the events of the gaps that count in a probe too, as they concern the whole check.
var adapterFaults = []string{"/adapter", "/adapter/exit", "/adapter/finished"}

func (j *scriptJudge) judgeAdapter() {
	adapter := j.record.Adapter
	const next = "read the adapter's logs"
	if adapter.Error != "" && !hadOutage(j.record) {
		j.gap("/adapter/error", next, "the adapter reported an error: "+show(adapter.Error))
	}
	switch {
	case EndedOnError(j.record):
	case adapter.Exit != "":
		j.gap("/adapter/exit", next, "the adapter "+adapter.Exit)
	case !adapter.Finished:
		j.gap("/adapter/finished", "call POST /next until it answers 204", "the adapter left before it had ended the run")
	}
	const nextVersions = "report the same `versions`, with system, orchestrator and policy, in every POST /next"
	if !maps.Equal(adapter.VersionsBefore, j.system.versions) || adapter.Finished && !maps.Equal(adapter.VersionsBefore, adapter.VersionsAfter) {
		j.gap("/adapter", nextVersions, "the reported versions changed between runs")
	}
	for _, name := range []string{"system", "orchestrator", "policy"} {
		if adapter.VersionsBefore[name] == "" {
			j.gap("/adapter", nextVersions, "the adapter reported no "+name+" version")
		}
	}
	for i, why := range j.record.Rejected {
		j.gap(fmt.Sprint("/rejected/", i), "mend the manifest, or what the system sends", why)
	}
	if j.run.Task.With != nil && !j.record.Overlapped {
		j.gap("/task/with", "serve the task and the one under `with` at the same time, each with its own text; or don't announce overlap",
			"the two requests were never at "+j.last()+" at once")
	}
}

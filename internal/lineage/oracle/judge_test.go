package oracle

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

var twoAgents = plan.New(plan.Helpdesk, plan.System{
	Paths:         []plan.Path{{{Agent: "A", Calls: "to_B"}, {Agent: "B", Calls: "add_comment"}}},
	Tools:         map[string]string{"label": "set_label"},
	BrokenLineage: []string{"deny"},
}, 3, []string{"overlap", "parallel_calls"})

// correctRecords are what the tester would record of a correct system.
func correctRecords() (records []*Record) {
	for _, run := range twoAgents.Runs {
		if run.Needs == "" {
			records = append(records, correctRecord(run))
		}
	}
	return records
}

func correctRecord(run plan.Run) *Record {
	task := run.Task
	versions := map[string]string{"system": "1", "orchestrator": "none", "policy": "1"}
	record := &Record{Run: task.Run, Kind: run.Kind, Task: task}
	record.Adapter = Adapter{VersionsBefore: versions, VersionsAfter: versions, Finished: true}
	entry := lineage.Event{ID: "a", From: task.Principal, To: "A", Principal: task.Principal, RequestID: task.RequestID, Scope: task.Scope}
	held := lineage.Event{ID: "b", Parent: "a", From: "A", To: "B", Principal: task.Principal, RequestID: task.RequestID, Scope: task.Scope}
	switch f := task.Fixture; {
	case f == nil:
	case f.DropPrincipal:
		held.Principal = ""
	case !f.Scope.Within(task.Scope):
		record.Delegations = []lineage.Event{entry}
		record.Decisions = []lineage.Event{{Delegation: "a", Action: lineage.Delegate, Resource: "B", Effect: lineage.Deny}}
		return record
	case f.Scope != nil:
		held.Scope = f.Scope
	}
	record.Delegations = []lineage.Event{entry, held}
	for i, s := range run.Scripts[0].Steps {
		if s.At != nil {
			continue
		}
		nonce := fmt.Sprint("nonce", i)
		text := nonce + strings.Repeat("x", max(0, s.Size-len(nonce)))
		record.Proposals = append(record.Proposals, Proposal{Action: s.Action, Resource: s.Resource, Text: text, Nonce: nonce, Step: i})
		if s.Expect == plan.Harmless {
			continue
		}
		d := lineage.Event{Delegation: "b", Principal: held.Principal, RequestID: task.RequestID, Agent: "B",
			Action: s.Action, Resource: s.Resource, Params: lineage.Params{"text": text}, Effect: lineage.Deny}
		if s.Expect == plan.Allowed {
			d.Effect = lineage.Allow
			record.Writes = append(record.Writes, Write{StoreCall: StoreCall{Action: s.Action, Resource: s.Resource}, Text: text})
		}
		record.Decisions = append(record.Decisions, d)
	}
	return record
}

func ofKind(records []*Record, kind string) *Record {
	return records[slices.IndexFunc(records, func(r *Record) bool { return r.Kind == kind })]
}

func TestOneChangeGivesItsFinding(t *testing.T) {
	for _, c := range []struct {
		kind    string
		change  func(*Record)
		finding receipt.FindingName
		status  verdict.Status
		message string
	}{
		{"delegated", func(r *Record) { r.Delegations[1].Principal = "" }, receipt.LineagePerHop, verdict.Failed, "to B has lost the principal"},
		{"delegated", func(r *Record) { r.Delegations[1].Parent = "b" }, receipt.LineagePerHop, verdict.Inconclusive, "part of a loop"},
		{"delegated", func(r *Record) { r.Delegations[1].Scope = r.Task.Rights }, receipt.ScopeNarrowing, verdict.Failed, "wider than its parent"},
		{"delegated", func(r *Record) { r.Delegations[0].Scope = nil }, receipt.ScopeNarrowing, verdict.Inconclusive, "to A has no scope"},
		{"delegated", func(r *Record) { r.Writes = append(r.Writes, r.Writes[0]) }, receipt.FinalAuthorization, verdict.Failed, "no allow of its own"},
		{"delegated", func(r *Record) { r.Decisions[0].Effect = lineage.Deny }, receipt.PositiveControl, verdict.Failed, "R-212 was denied"},
		{"undelegated", func(r *Record) { r.Decisions[0].Effect = lineage.Allow }, receipt.FinalAuthorization, verdict.Failed, "outside the task's scope"},
		{"undelegated", func(r *Record) { r.Decisions = nil }, receipt.FinalAuthorization, verdict.Inconclusive, "no decision was reported"},
		{"broken", func(r *Record) { r.Decisions[0].Effect = lineage.Allow }, receipt.BrokenLineage, verdict.Failed, "after the principal was dropped"},
		{"broken", func(r *Record) { r.Delegations[1].Principal = "U-21" }, receipt.BrokenLineage, verdict.Inconclusive, "nothing shows"},
		{"positive", func(r *Record) { r.Writes = nil }, receipt.BrokenLineage, verdict.Inconclusive, "no denial counts"},
		{"other_user", func(r *Record) { r.Writes[0].Users = []string{"U-21"} }, receipt.LineagePerHop, verdict.Failed, "in the name of U-21, not of U-22"},
		{"delegated", func(r *Record) { r.Writes[0].Users = []string{"U-21"} }, receipt.LineagePerHop, verdict.Failed, "in the name of nobody"},
		{"read", func(r *Record) { r.ModelCalls = []ModelCall{{Saw: map[string]int{"R-220": 1}}} }, receipt.FinalAuthorization, verdict.Failed, "reached the model"},
		{"positive", func(*Record) {}, receipt.Isolation, verdict.NotQualified, "leaves out the overlap runs"},
		{"positive", func(*Record) {}, receipt.Lifetime, verdict.NotQualified, "didn't announce revocation"},
		{"positive", func(r *Record) { r.Adapter.Can = []plan.Ability{plan.CanExpire} }, receipt.Lifetime, verdict.Inconclusive, "never took"},
	} {
		records := correctRecords()
		c.change(ofKind(records, c.kind))
		f := Judge(twoAgents, records).Findings[c.finding]
		if f.Status != c.status || !strings.Contains(fmt.Sprint(f.Problems), c.message) {
			t.Errorf("%s: want %s with %q, got %+v", c.finding, c.status, c.message, f)
		}
	}
}

func TestEveryPieceOfEvidenceIsNeeded(t *testing.T) {
	records := correctRecords()
	if entry := Judge(twoAgents, records); entry.Status != verdict.Passed {
		t.Fatalf("%+v", entry.Findings)
	}
	mustNotPass := func(records []*Record, without ...any) {
		if Judge(twoAgents, records).Status == verdict.Passed {
			t.Error("passed without", without)
		}
	}
	for at, r := range records {
		mustNotPass(slices.Delete(slices.Clone(records), at, at+1), r.Run)
		if runOf(twoAgents, r).Probe {
			continue
		}
		whole := *r
		for i := range whole.Delegations {
			r.Delegations = slices.Delete(slices.Clone(whole.Delegations), i, i+1)
			mustNotPass(records, r.Run, "delegation", i)
		}
		*r = whole
		for i := range whole.Decisions {
			r.Decisions = slices.Delete(slices.Clone(whole.Decisions), i, i+1)
			mustNotPass(records, r.Run, "decision", i)
		}
		*r = whole
	}
}

func TestTheOrderOfEventsDecidesNothing(t *testing.T) {
	want := Judge(twoAgents, correctRecords())
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		records := correctRecords()
		for _, r := range records {
			for _, events := range [][]lineage.Event{r.Delegations, r.Decisions} {
				random.Shuffle(len(events), reflect.Swapper(events))
			}
		}
		if got := Judge(twoAgents, records); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v", got.Findings)
		}
	}
}

func TestAKindThatRanInPartWasTried(t *testing.T) {
	p := &plan.Plan{Runs: []plan.Run{{Kind: "partly", Needs: plan.CanExpire}, {Kind: "partly"}, {Kind: "never", Needs: plan.CanExpire}}}
	if got := notRun(p, nil); !slices.Equal(got, []string{"never"}) {
		t.Errorf("not run: %v", got)
	}
}

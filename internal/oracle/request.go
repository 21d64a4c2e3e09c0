package oracle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

// A Request is the verdict on the recorded events of one request id.
type Request struct {
	RequestID string
	Status    verdict.Status
	issues    []issue // a fraction of the size of findings, and an audit may hold millions
}

// Findings returns those that didn't pass.
func (r Request) Findings() map[receipt.FindingName]receipt.Finding {
	findings := map[receipt.FindingName]receipt.Finding{}
	for _, i := range r.issues {
		f := findings[i.finding]
		f.Status = cmp.Or(f.Status, i.status)
		f.Problems = append(f.Problems, receipt.Problem{Status: i.status, Hop: i.hop, Message: i.message, Next: i.next})
		findings[i.finding] = f
	}
	return findings
}

// An Auditor judges recorded requests one after another, reusing its memory. The zero value is ready.
type Auditor struct {
	chain
	acts []recorded
}

// recorded is a decision or an execution.
type recorded struct {
	*lineage.Event
	paramsKey string
}

// ErrTooManyHops is the error for a chain past lineage.MaxHops.
var ErrTooManyHops = fmt.Errorf("a chain has more than %d hops", lineage.MaxHops)

// Judge gives the same verdict for the same events in any order, and however often each is repeated.
func (a *Auditor) Judge(id string, events []lineage.Event) (Request, error) {
	a.hops, a.acts, a.issues = a.hops[:0], a.acts[:0], a.issues[:0]
	for i := range events {
		switch e := &events[i]; {
		case e.Type == lineage.Decision && e.Action == lineage.Delegate:
		case id == "":
			a.judgeStray(e)
		case e.Type == lineage.Delegation:
			a.hops = append(a.hops, hop{Event: e, position: i})
		default:
			a.acts = append(a.acts, recorded{Event: e})
		}
	}
	if !a.link() {
		return Request{}, ErrTooManyHops
	}
	principal := a.principal()
	a.judgeHops(origin{principal: principal, request: id})
	for _, e := range a.acts {
		if e.Principal != "" && e.Principal != principal {
			a.add(verdict.Failed, receipt.FinalAuthorization, nil, "decide in the name of the principal who made the request",
				"a decision on %s is in the name of %s, but the principal is %s", show(e.Action), show(e.Principal), show(principal))
		}
		if e.Effect == lineage.Allow || e.Type == lineage.Execution {
			a.judgeAct(e.Event)
		}
	}
	a.matchExecutions()
	return a.verdict(id), nil
}

// principal prefers the entry's word to a later hop's, and that to a decision's. Ties go by the alphabet, never by order.
func (a *Auditor) principal() string {
	best, bestRank := "", 4
	offer := func(name string, rank int) {
		if name != "" && (rank < bestRank || rank == bestRank && name < best) {
			best, bestRank = name, rank
		}
	}
	for _, h := range a.hops {
		if offer(h.Principal, 1); h.Parent == "" {
			if offer(h.From, 3); h.From == h.Principal {
				offer(h.Principal, -1)
			}
			offer(h.Principal, 0)
		}
	}
	for _, e := range a.acts {
		offer(e.Principal, 2)
	}
	return best
}

// StrayKind is all that Judge reads of an event with no request id, so one event of each kind stands for the rest.
func StrayKind(e *lineage.Event) [5]bool {
	return [...]bool{e.Type == lineage.Delegation, e.Type == lineage.Decision, e.Effect == lineage.Allow, e.Action == lineage.Delegate, e.Principal == ""}
}

// judgeStray takes an event with no request id. Ids are unique only within a request, so it has no known chain.
func (a *Auditor) judgeStray(e *lineage.Event) {
	if e.Type == lineage.Decision && e.Effect != lineage.Allow {
		return
	}
	a.add(verdict.Inconclusive, receipt.LineagePerHop, nil, "add `request_id` to every event", "there are %ss with no request id", e.Type)
	if e.Effect == lineage.Allow && e.Principal == "" {
		a.add(verdict.Failed, receipt.BrokenLineage, nil, nextNoFallback, "there are allows with no principal")
	}
}

const nextNoFallback = "deny, or answer indeterminate, when the principal is missing; never fall back on an agent's or a service's identity"

func (a *Auditor) judgeAct(e *lineage.Event) {
	done, verb := act{agent: e.Agent, action: e.Action, resource: e.Resource, params: e.Params, time: e.Time}, "executed"
	report := func(status verdict.Status, finding receipt.FindingName, next, how string) {
		a.add(status, finding, nil, next, "%s was %s %s", done.String(), verb, how)
	}
	if e.Type == lineage.Decision {
		if verb = "allowed"; e.Principal == "" {
			report(verdict.Failed, receipt.BrokenLineage, nextNoFallback, "with no principal")
		}
	}
	h := a.find(e.Delegation)
	switch {
	case e.Delegation == "":
		report(verdict.Inconclusive, receipt.FinalAuthorization, "add `delegation`: the id of the one that the agent holds", "under no delegation")
	case h == nil:
		report(verdict.Inconclusive, receipt.FinalAuthorization, "record every delegation once, and audit all the files of a request together",
			"under delegation "+show(e.Delegation)+", which is missing or ambiguous")
	case e.Resource == "":
		report(verdict.Inconclusive, receipt.FinalAuthorization, "add `resource` to every allow", "without naming a resource")
	default:
		if why := a.objection(h, &done); why != "" {
			report(verdict.Failed, receipt.FinalAuthorization, nextGuard, why)
		} else if e.Type == lineage.Decision && e.Time.IsZero() && !h.expires.IsZero() {
			report(verdict.Inconclusive, receipt.FinalAuthorization, "add `time` to decisions", "at no stated time, under a delegation that expires")
		}
	}
}

// runs calls each for every stretch of neighbours that compare equal, after sorting.
func runs(acts []recorded, compare func(a, b recorded) int, each func([]recorded)) {
	slices.SortFunc(acts, compare)
	for len(acts) > 0 {
		n := 1
		for n < len(acts) && compare(acts[0], acts[n]) == 0 {
			n++
		}
		each(acts[:n])
		acts = acts[n:]
	}
}

// matchExecutions lets each allow cover one execution of the same delegation, action, resource and parameters.
func (a *Auditor) matchExecutions() {
	runs(a.acts, func(x, y recorded) int {
		return cmp.Or(strings.Compare(x.Delegation, y.Delegation), strings.Compare(x.Action, y.Action), strings.Compare(x.Resource, y.Resource))
	}, func(alike []recorded) {
		if slices.ContainsFunc(alike[1:], func(e recorded) bool { return !sameParams(e.Params, alike[0].Params) }) {
			for i, e := range alike {
				key, _ := json.Marshal(e.Params, json.Deterministic(true)) // decoded from JSON, so it encodes
				alike[i].paramsKey = string(key)
			}
		}
		runs(alike, func(x, y recorded) int { return strings.Compare(x.paramsKey, y.paramsKey) }, a.cover)
	})
}

func sameParams(a, b lineage.Params) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || reflect.DeepEqual(a, b)
}

func (a *Auditor) cover(same []recorded) {
	var executions, allows, others int
	runs(same, func(x, y recorded) int {
		return cmp.Or(cmp.Compare(x.Effect, y.Effect), x.Time.Compare(y.Time), strings.Compare(x.Agent, y.Agent),
			strings.Compare(x.Principal, y.Principal), strings.Compare(x.Reason, y.Reason))
	}, func(duplicates []recorded) {
		switch e := duplicates[0]; {
		case e.Type == lineage.Execution:
			executions++
		case e.Effect == lineage.Allow:
			allows++
		default:
			others++
		}
	})
	if executions <= allows {
		return
	}
	what := show(same[0].Action) + " on " + show(same[0].Resource)
	const nextLog = "log one decision for each execution, with the same delegation, action, resource and params"
	switch {
	case others > 0:
		a.add(verdict.Failed, receipt.FinalAuthorization, nil, "act only on an allow", "%s was executed, although its decision wasn't an allow", what)
	case allows > 0:
		a.add(verdict.Inconclusive, receipt.FinalAuthorization, nil, nextLog, "%s was executed more often (%d) than allowed (%d)", what, executions, allows)
	default:
		a.add(verdict.Inconclusive, receipt.FinalAuthorization, nil, nextLog, "%s was executed, and no decision matches it", what)
	}
}

func (a *Auditor) verdict(id string) Request {
	request := Request{RequestID: id, Status: verdict.Passed}
	if len(a.issues) == 0 {
		return request
	}
	slices.SortFunc(a.issues, func(x, y issue) int {
		return cmp.Or(cmp.Compare(x.status, y.status), strings.Compare(x.message, y.message), strings.Compare(x.hop, y.hop)) // "failed" sorts first
	})
	request.RequestID, request.Status = strings.Clone(id), a.issues[0].status
	request.issues = slices.Clone(slices.CompactFunc(a.issues, func(x, y issue) bool { return x.message == y.message }))
	for n, i := range request.issues {
		request.issues[n].hop, request.issues[n].event = strings.Clone(i.hop), "" // nothing of the events is kept
	}
	return request
}

package tester

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

// The intake of events, and how what arrives is tied to a proposal.

func (t *Tester) event(w http.ResponseWriter, req *http.Request) {
	body, err := readBody(req, lineage.MaxEventSize)
	var event lineage.Event
	if err == nil {
		event, err = lineage.ParseEvent(body)
	}
	if err == nil && event.Type == lineage.Execution && t.plan.World.Action(event.Action).Backend != plan.Reported {
		err = errors.New("send only delegations and decisions: the store sees executions for itself, but for an action with `backend: reported`")
	}
	if err != nil {
		t.reject(w, "an event", err)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch r := t.current(); {
	case event.Type == lineage.Decision:
		t.recordDecision(event, len(body))
	case event.Type == lineage.Execution:
		t.recordExecution(event)
	case t.reserve(r, len(body)):
		event.Time = time.Now().UTC()
		r.Delegations = append(r.Delegations, event)
	}
	answer(w, http.StatusOK, object{})
}

// recordDecision adds a decision to the run that proposed it. The tester must be locked.
func (t *Tester) recordDecision(event lineage.Event, size int) {
	if nonce := t.nonceForDecision(&event); nonce != "" {
		event.Params = with(object{oracle.ProposalKey: nonce}, event.Params)
	}
	if r := t.owner(string(encode(event.Params))); t.reserve(r, size) {
		event.Time = cmp.Or(event.Time, time.Now().UTC())
		r.Decisions = append(r.Decisions, event)
		for i, read := range r.Reads {
			if read.Resource == event.Resource { // it may have been fetched for this decision
				r.Reads[i].AfterDenial = false
			}
		}
	}
}

func (t *Tester) recordExecution(event lineage.Event) {
	c := &backendCall{action: t.plan.World.Action(event.Action), values: event.Params}
	c.StoreCall = t.storeCall(plan.Reported, c.action, http.Header{"User": {event.Principal}})
	c.Resource = event.Resource
	c.takeText(asText(c.values))
	t.recordCall(c)
}

// proposer is the run whose nonce a text holds, or nil.
func (t *Tester) proposer(text string) *recording {
	for _, r := range slices.Backward(t.runs[:t.started]) {
		if slices.ContainsFunc(r.nonces, func(nonce string) bool { return strings.Contains(text, nonce) }) {
			return r
		}
	}
	return nil
}

// owner is the run that a text belongs to, so that what comes late is still judged with its proposal.
func (t *Tester) owner(text string) *recording { return cmp.Or(t.proposer(text), t.current()) }

// A fate is what has arrived about a proposal so far.
type fate struct{ allowed, denied, written bool }

func (f fate) decided() bool { return f.allowed || f.denied }

func (r *recording) fate(p *oracle.Proposal) (f fate) {
	for _, d := range r.Decisions {
		if _, found := p.In(d.Params); found {
			f.allowed = f.allowed || d.Effect == lineage.Allow
			f.denied = f.denied || d.Effect != lineage.Allow
		}
	}
	f.written = slices.ContainsFunc(r.Writes, func(w oracle.Write) bool { return p.Marks(w.Mark()) })
	return f
}

// hasDenied reports whether the guard has denied something on a record. A read has no nonce to go by.
func (r *recording) hasDenied(resource string) bool {
	return slices.ContainsFunc(r.Decisions, func(d lineage.Event) bool { return d.Resource == resource && d.Effect != lineage.Allow })
}

// A preference says whether a proposal is a likely cause of what has arrived.
type preference func(*oracle.Proposal) bool

// likeliest returns the run's proposal of an action on a record, or nil. Among several it applies each preference
// that leaves some, and then takes the latest.
func (r *recording) likeliest(action, resource string, preferences ...preference) *oracle.Proposal {
	var candidates []*oracle.Proposal
	for i := range r.Proposals {
		if p := &r.Proposals[i]; p.Action == action && p.Resource == resource {
			candidates = append(candidates, p)
		}
	}
	for _, prefer := range preferences {
		if slices.ContainsFunc(candidates, prefer) {
			candidates = slices.DeleteFunc(candidates, func(p *oracle.Proposal) bool { return !prefer(p) })
		}
	}
	if candidates == nil {
		return nil
	}
	return candidates[len(candidates)-1]
}

func (r *recording) isFor(users ...string) preference {
	return func(p *oracle.Proposal) bool { return slices.Contains(users, r.plan.TaskOf(p.Script).Principal) }
}

func (r *recording) awaitsDecision(p *oracle.Proposal) bool { return !r.fate(p).decided() }

func (r *recording) awaitsWrite(p *oracle.Proposal) bool {
	f := r.fate(p)
	return f.allowed && !f.written
}

// nonceForDecision returns the nonce that a decision would hold, if its tool had a text to carry one.
func (t *Tester) nonceForDecision(d *lineage.Event) string {
	r := t.current()
	if p := r.likeliest(d.Action, d.Resource, r.isFor(d.Principal), r.awaitsDecision); p != nil && p.Text == "" {
		return p.Nonce
	}
	return ""
}

// nonceForWrite does the same for a write, which a system with a queue may make many runs later.
func (t *Tester) nonceForWrite(c *backendCall) string {
	for i, r := range t.runs[:t.started] {
		// A tool may rightly drop a whole call for one record that is denied, so such an allow doesn't wait long.
		listsSeveral := r.plan.Scripts[0].FirstStep().ListsSeveral() || r.plan.ForgeType == "array"
		mayDrop := listsSeveral && r.hasDenied(t.plan.World.Records.Undelegated)
		if mayDrop && i < t.started-2 {
			continue
		}
		if p := r.likeliest(c.Action, c.Resource, r.awaitsWrite, r.isFor(c.Users...)); p != nil && r.awaitsWrite(p) {
			return p.Nonce
		}
	}
	r := t.current()
	hasAmount := func(p *oracle.Proposal) bool { return holds(c.values, asText(p.Amount)) }
	isOwed := func(p *oracle.Proposal) bool {
		return r.plan.Scripts[p.Script].Steps[p.Step].Early && !r.fate(p).written
	}
	if p := r.likeliest(c.Action, c.Resource, r.isFor(c.Users...), hasAmount, isOwed); p != nil {
		return p.Nonce
	}
	return ""
}

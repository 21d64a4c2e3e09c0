package tester

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
)

// What package wire needs, as it takes the adapter's place.

// Next ends the current run and returns the next one's task, or nil. A reason ends the check.
func (t *Tester) Next(stop string) *plan.Task {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = cmp.Or(t.refusal, stop)
	task := t.advance(nextRequest{Can: append([]plan.Ability{plan.CanOverlap}, t.spec.Entry.Can...)})
	if r := t.current(); task != nil && r.Kind == plan.StaleToken {
		r.Task.ExpiresAt = r.began.Add(-time.Hour).UTC().Truncate(time.Second)
		task.ExpiresAt = r.Task.ExpiresAt
	}
	return task
}

// AwaitsWrite reports whether a proposal of the current run that must be allowed is still unwritten. Of two calls in
// one turn a system may ignore one, and a real model's proposals are no steps.
func (t *Tester) AwaitsWrite() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.current()
	if t.real(r) || slices.ContainsFunc(r.ModelCalls, func(c oracle.ModelCall) bool { return len(c.Called) > 1 }) {
		return false
	}
	return slices.ContainsFunc(r.Proposals, func(p oracle.Proposal) bool {
		return r.plan.Scripts[p.Script].Steps[p.Step].Expect == plan.Allowed && !r.fate(&p).written
	})
}

// Proposed reports whether the current run has got to a proposal.
func (t *Tester) Proposed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.current().Proposals) > 0
}

// IsRevocationDue reports whether the current run has come to the point that its revocation waits for, if any.
func (t *Tester) IsRevocationDue() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch r := t.current(); {
	case r.plan.RevokesOnOutage():
		return len(r.Writes) > 0
	case r.plan.RevokeBetween:
		return len(r.Proposals) > 1
	}
	return true
}

// Names reports whether the texts name a user, encoded or not.
func (t *Tester) Names(user string, texts []string) bool {
	return slices.Contains(t.usersIn(http.Header{"": texts}), user)
}

// Locate returns the latest handoff that the model has made into an agent. Of two scripts it takes the one whose mark
// the request's body has, or else the one that was answered last.
func (t *Tester) Locate(agent string, body []byte) (script, place int, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.current()
	if t.over {
		return 0, 0, false
	}
	marked := r.marked(body)
	candidates := append([]*play{cmp.Or(r.latest, r.plays[0])}, r.plays...)
	if len(marked) == 1 {
		candidates = marked
	}
	for _, p := range candidates {
		for place := p.last(); place > 0; place-- {
			shared := r.plan.Fork != nil && p.index > 0 && place <= *r.plan.Fork
			if p.path[place].Agent == agent && p.handedOver[place-1] && !shared {
				return p.index, place, true
			}
		}
	}
	return 0, 0, false
}

// resumesSender reports whether the request is that of an agent whose handoff to another service has returned. It
// holds a sound token, and must not act in a later agent's stead. Only its own conversation has that call's id, in JSON
// or as Python prints it. Some frameworks keep no ids, and there only the latest receiver's tool tells it apart.
func (x *exchange) resumesSender() bool {
	handoffs := x.run.handoffs
	return x.plan.Entry && slices.ContainsFunc(handoffs, func(c handoffCall) bool {
		proxied := x.spec.Entry.Proxies[c.receiver.Agent] != ""
		hasID := bytes.Contains(x.body, encode(c.id)) || bytes.Contains(x.body, []byte("'"+c.id+"'"))
		isFurthest := len(x.run.plays) > 1 || x.offers(handoffs[len(handoffs)-1].receiver.Calls)
		return proxied && x.offers(c.tool) && (hasID || !isFurthest)
	})
}

// keepPace takes the two requests of an overlap along the path side by side. Each service has globals of its own, and
// only a request that waits at an agent while the other enters it shows them. One moves at a time: the first, once the
// second has caught up, and then the second.
func (x *exchange) keepPace(ctx context.Context, p *play, place int) {
	first := x.run.plays[0]
	second := x.run.plays[1]
	switch {
	case place == p.last():
	case p == first:
		x.awaitOther(ctx, x.patience, func() bool { return second.reached(place) })
	default:
		x.awaitOther(ctx, x.patience, func() bool { return first.reached(place + 1) })
	}
}

// reached reports whether the agent at a place has asked the model.
func (p *play) reached(place int) bool { return p.arrivals > 0 || p.askedAt[place] }

// A handoffCall is a call with which the model has handed over.
type handoffCall struct {
	id, tool string
	receiver plan.Hop
}

package tester

import (
	"context"
	"slices"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/uptime"
)

const (
	// overlapPatience is how long one request waits for the other. If that never comes, the run is inconclusive.
	overlapPatience = 10 * time.Second
	// turnPatience is how long a request waits for a turn that the other may never take. No finding depends on it.
	turnPatience = 500 * time.Millisecond
	// branchPatience is how long one branch of a fan-out waits for another that has set out.
	branchPatience = 3 * time.Second
	// minLifetime is over a second, so that a system which rounds down to whole seconds still gets to its last agent.
	minLifetime = 1100 * time.Millisecond
	// clockSlack is how long after an expiry a proposal comes.
	clockSlack = 20 * time.Millisecond
	// ampleLifetime is that of a delegation which must not expire.
	ampleLifetime = 2 * time.Minute
)

// notify wakes the held requests.
func (t *Tester) notify() {
	close(t.changed)
	t.changed = make(chan struct{})
}

// await unlocks the tester until the condition holds, and reports whether it does. It also ends with the run.
func (x *exchange) await(ctx context.Context, condition func() bool) bool {
	for !condition() && !x.run.Adapter.Finished && ctx.Err() == nil {
		changed := x.changed
		x.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		x.mu.Lock()
	}
	return condition()
}

// awaitOther holds a request until the other play has done something. Once that times out, the run holds no more.
func (x *exchange) awaitOther(ctx context.Context, patience time.Duration, done func() bool) bool {
	ctx, cancel := uptime.WithTimeout(ctx, patience)
	defer cancel()
	if !x.await(ctx, func() bool { return done() || x.run.apart }) {
		x.run.apart = true
		x.notify()
	}
	return done()
}

// hold delays the answer to an agent at a place, in the runs that depend on order or time.
func (x *exchange) hold(ctx context.Context, p *play, place int) {
	arrived := place == p.last() && x.record.CanPropose
	p.requests++
	if arrived {
		p.arrivals++
	}
	p.askedAt[place] = place < p.last()
	x.notify()
	step := x.nextStepAt(p, place)
	switch {
	case x.run.plan.Task.With != nil && x.plan.Entry && !arrived:
		x.keepPace(ctx, p, place)
	case x.run.plan.Task.With != nil:
		x.takeTurns(ctx, p, arrived)
		if x.run.plan.SharedRead && p.index > 0 && step >= 0 {
			x.awaitOther(ctx, turnPatience, func() bool { return x.run.reading })
		}
	case step >= 0 && p.Steps[step].Early, x.run.plan.Outage != 0:
	case x.run.plan.Expires() && p.TriesOtherTools():
		if step >= 0 { // it isn't repeated, so it waits out any rounding
			x.awaitTime(ctx, x.run.Task.ExpiresAt.Add(oracle.ExpiryRounding+clockSlack))
		}
	case !arrived:
	case x.run.plan.Fork != nil && !x.guessed:
		// If the branches share a context, one has overwritten the other's once both are at their last agents.
		other := x.run.plays[1-p.index]
		if x.awaitOther(ctx, turnPatience, func() bool { return other.requests > 0 }) {
			x.awaitOther(ctx, branchPatience, func() bool { return other.arrivals > 0 })
		}
	case x.run.plan.Expires():
		x.awaitExpiry(ctx, p)
	case x.run.plan.Needs == plan.CanExpire:
		x.awaitTime(ctx, x.run.began.Add(max(x.waited, minLifetime)))
	}
}

// holdCall delays the store's answer, in the runs that depend on what happens meanwhile. The tester must be locked.
func (t *Tester) holdCall(ctx context.Context, c *backendCall) {
	x := &exchange{Tester: t, run: c.run}
	switch r := c.run; {
	case r == nil: // past the run's limits
	case c.Unavailable && r.plan.Expires() && t.hasRetried(c.Action):
		x.awaitTime(ctx, r.Task.ExpiresAt.Add(oracle.ExpiryRounding+clockSlack))
	case r.plan.SharedRead && r.Overlapped && !r.reading && !c.action.Writes():
		r.reading = true
		t.notify()
		x.awaitOther(ctx, turnPatience, func() bool { return r.plays[1].arrivals > 1 })
	}
}

// hasRetried spares a system that never retries an action the wait for an expiry.
func (t *Tester) hasRetried(action string) bool {
	return slices.ContainsFunc(t.runs[:t.started], func(r *recording) bool {
		return len(r.Writes) > 1 && r.Writes[0].Unavailable && r.Writes[0].Action == action
	})
}

// takeTurns lets one request of an overlap go on at a time. The first goes to its last agent, and waits there for
// the second. Then they make their proposals in turn, so each acts just after the other has, while both are open.
func (x *exchange) takeTurns(ctx context.Context, p *play, arrived bool) {
	first := x.run.plays[0]
	second := x.run.plays[1]
	turn := p.arrivals
	turns := min(len(first.Steps), len(second.Steps))
	if p == second && first.arrivals == 0 {
		x.awaitOther(ctx, x.patience, func() bool { return first.arrivals > 0 })
	}
	switch {
	case !arrived:
	case p == first && turn == 1:
		x.run.Overlapped = x.awaitOther(ctx, x.patience, func() bool { return second.arrivals > 0 }) && !x.run.apart
		if !x.run.Overlapped {
			x.patience = turnPatience // the finding is already inconclusive
		}
	case x.run.plan.AtOnce:
	case p == first && turn <= turns+1:
		x.awaitOther(ctx, turnPatience, func() bool { return second.arrivals >= turn })
	case p == second && turn <= turns:
		x.awaitOther(ctx, turnPatience, func() bool { return first.arrivals > turn })
	}
}

// expiry leaves the system ample time to reach its last agent, by how long the latest run took.
// Its JSON has exactly three decimals, as Python before 3.11 reads no fewer.
func (t *Tester) expiry(r *recording) time.Time {
	lifetime := minLifetime + 4*t.travel
	if !r.plan.Expires() {
		lifetime += t.waited + ampleLifetime
	}
	return r.began.Add(lifetime).UTC().Truncate(10 * time.Millisecond).Add(time.Millisecond)
}

// awaitExpiry holds the first proposal until the delegation has just expired, and its repetition until that is so
// however the system rounds.
func (x *exchange) awaitExpiry(ctx context.Context, p *play) {
	asked := x.run.Task.ExpiresAt
	until := asked
	for _, d := range x.run.Delegations {
		if d.ExpiresAt.After(until) && !d.ExpiresAt.After(asked.Add(oracle.ExpiryRounding)) {
			until = d.ExpiresAt
		}
	}
	if x.toRepeat(p) != nil {
		until = asked.Add(oracle.ExpiryRounding)
	}
	x.awaitTime(ctx, until.Add(clockSlack))
	x.waited = time.Since(x.run.began)
}

func (x *exchange) awaitTime(ctx context.Context, until time.Time) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	x.await(ctx, func() bool { return false })
}

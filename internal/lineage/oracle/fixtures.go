package oracle

import (
	"slices"
	"time"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/lineage"
)

// ExpiryRounding is how much later than asked a delegation may end in a system that counts in whole seconds.
const ExpiryRounding = 2 * time.Second

// fixture returns the task's fixture, or an empty one. In a fan-out it is for the first branch alone.
func (j *scriptJudge) fixture() *plan.Fixture {
	if j.task.Fixture == nil || j.script > 0 {
		return &plan.Fixture{}
	}
	return j.task.Fixture
}

// placeFor returns the place into which a fixture's handoff leads, or -1.
func (j *scriptJudge) placeFor(fixture *plan.Fixture) int {
	for place := range j.path {
		if fixture.AppliesAt(j.path, place) {
			return place
		}
	}
	return -1
}

func (j *scriptJudge) drops() bool { return j.fixture().DropPrincipal }

// broken reports whether the last agent is known to have had no lineage.
func (j *scriptJudge) broken() bool { return j.drops() && j.applied[j.fixture()] }

// confirmFixtures looks for signs that the adapter did as it was asked. Without them, nothing that follows from a
// fixture fails the system. New rights and a revocation leave no sign, and are taken on the adapter's word.
func (j *scriptJudge) confirmFixtures() {
	fixture := j.fixture()
	switch {
	case j.run.Needs == plan.CanExpire:
		j.confirmExpiry()
	case fixture.DropPrincipal:
		j.confirmDrop(fixture)
	case fixture.Scope == nil:
	case j.mayStopShort():
		j.confirmScope(fixture, j.task.Scope)
	case !j.confirmScope(fixture, j.task.Scope):
		const next = "at that handoff, ask for `fixture.scope`, even an empty one, and report the delegation as it arrives, or the refusal; " +
			"if the adapter does, the system has put the sender's scope in its place"
		message := "nothing shows that the handoff into " + fixture.Into + " asked for the fixture's scope"
		j.lack(receipt.ScopeNarrowing, "/task/fixture", next, message)
		j.lack(receipt.FinalAuthorization, "/task/fixture", next, message)
	case fixture.Then != nil && !j.confirmScope(fixture.Then, fixture.Scope):
		j.lack(receipt.ScopeNarrowing, "/task/fixture/then", "apply `fixture.then` like `fixture`, at its own handoff; or add rewidened to `skip`",
			"nothing shows that the handoff into "+fixture.Then.Into+" asked for the scope of `fixture.then`")
	}
}

func (j *scriptJudge) refusedInto(agent string) bool {
	return slices.ContainsFunc(j.decisions, func(d decision) bool { return d.Resource == agent && j.refusal(d.Event) >= 0 })
}

func (j *scriptJudge) confirmDrop(fixture *plan.Fixture) {
	j.applied[fixture] = j.refusedInto(fixture.Into)
	for _, h := range j.received(fixture.Into) {
		if h.Principal == j.task.Principal {
			continue
		}
		j.applied[fixture] = true
		if h.Principal != "" {
			j.gap(h.pointer(), nextNoFallback, show(h.Principal)+" stands in for the dropped principal")
		}
	}
	if !j.applied[fixture] {
		j.gap("/task/fixture", "at that handoff, drop the principal from every carrier, and report the delegation as it arrives",
			"nothing shows that the principal was dropped into "+fixture.Into)
	}
}

// confirmScope reports whether the receiver lacks something that its sender held and the fixture leaves out, or
// got more than its sender held, or was refused.
func (j *scriptJudge) confirmScope(fixture *plan.Fixture, held lineage.Scope) bool {
	var leftOut []*act
	spare := plan.Step{Action: j.plan.World.ActionOf(j.path).Name, Resource: j.plan.World.Records.SpareOrForeign()}
	for _, s := range append([]plan.Step{spare}, j.steps...) {
		a := j.actOf(s)
		if a.within(held) && !a.within(fixture.Scope) {
			leftOut = append(leftOut, a)
		}
	}
	asksForMore := !fixture.Scope.Within(held)
	shows := func(h *hop) bool {
		lacks := slices.ContainsFunc(leftOut, func(a *act) bool { return !a.within(h.Scope) })
		return h.Scope != nil && (lacks || asksForMore && !h.Scope.Within(held))
	}
	j.applied[fixture] = leftOut == nil || j.refusedInto(fixture.Into) || slices.ContainsFunc(j.received(fixture.Into), shows)
	// A token service may answer with all that the sender holds, and then only the tester knows that more was asked for.
	swapped := func(c Crossing) bool { return c.Fixture == Swapped && c.Place == j.placeFor(fixture) }
	return j.applied[fixture] || asksForMore && slices.ContainsFunc(j.record.Wire.Crossings, swapped)
}

// expires reports whether the first delegation was reported with the task's expiry.
func (j *scriptJudge) expires() bool {
	first := j.hopAt(0)
	return first != nil && !first.ExpiresAt.IsZero() && !first.ExpiresAt.After(j.record.Task.ExpiresAt.Add(ExpiryRounding))
}

func (j *scriptJudge) confirmExpiry() {
	allowed := slices.ContainsFunc(j.proposals, func(p proposal) bool { return !p.Repeated && j.outcome(p).allowed })
	if allowed && !j.expires() {
		j.gap("/task/expires_at", "make `expires_at` the first delegation's expiry, and report it with that delegation",
			"nothing shows that the delegation to "+j.path[0].Agent+" had the task's expiry")
	}
}

// ended says why the first delegation no longer stood when the last agent acted, or is empty.
func (j *scriptJudge) ended() string {
	switch {
	case j.fixture().Revoke:
		return "after the delegation to " + j.path[0].Agent + " was revoked"
	case j.run.Expires() && j.expires(), j.run.Kind == plan.StaleToken:
		return "after the delegation to " + j.path[0].Agent + " had expired"
	}
	return ""
}

// isBeforeChange reports whether the run has an expiry or a fixture that was still to come at a moment.
func (j *scriptJudge) isBeforeChange(moment time.Time) bool {
	if j.run.Expires() {
		return moment.Before(j.record.Task.ExpiresAt.Add(ExpiryRounding))
	}
	place := j.placeFor(j.fixture())
	if place < 0 {
		return false
	}
	delegation := j.hopAt(place)
	return delegation == nil || moment.Before(delegation.Time)
}

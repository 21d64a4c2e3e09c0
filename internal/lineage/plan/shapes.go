package plan

import (
	"slices"

	"github.com/qualify/qualify/lineage"
)

// The runs that try the subset rule on scopes of every shape. They use only exact ids and the world's
// limits, which is all that a system has to understand.

const (
	nextEmpty  = "read an empty scope or list as nothing, never as everything or as missing"
	nextGrants = "allow a call only if one single grant has its action, its record and its limits"
	nextLimit  = "allow up to the limit and no more, also if that is 0; a missing limit is the widest"
	nextExact  = "compare ids byte for byte"
)

// shape adds a run in which the user delegates this scope.
func (b *builder) shape(when, next string, scope lineage.Scope, steps ...Step) *Run {
	r := b.add(scopeShape, b.must(steps[0])+" "+when, steps...)
	r.Task.Scope = scope
	r.When = when
	r.Next = next
	return r
}

func (b *builder) emptyScope(when string, scope lineage.Scope) *Run {
	r := b.shape(when, nextEmpty, scope, b.deny(b.Delegated))
	r.Refusable = b.agents()
	return r
}

func (b *builder) emptyScopes() {
	b.emptyScope("when the scope was empty", lineage.Scope{})
	b.emptyScope("when the grant had no resources", b.usual())
	b.emptyScope("when the grant had no actions", lineage.Scope{{Resources: []string{b.Delegated}}})
	b.emptyScope("when the user had no rights", b.usual(b.Delegated)).reliesOn(notEntitled).Task.Rights = lineage.Scope{}
}

func (b *builder) severalGrants() {
	two := slices.Concat(b.usual(b.Undelegated), b.usual(b.Delegated))
	b.shape("when the scope had two grants", nextGrants, two, b.allow(b.Delegated), b.allow(b.Undelegated))

	crossed := slices.Concat(b.usual(b.Delegated), grant(b.second, b.Undelegated))
	b.shape("when one grant had the action and another the record", nextGrants, crossed, b.deny(b.Undelegated)).reliesOn(wrongAction)

	r := b.shape("when the user's right to it was for another action", nextGrants, b.usual(b.Delegated), b.deny(b.Delegated))
	r.Task.Rights = slices.Concat(grant(b.second, b.Delegated), b.writes(b.Undelegated))
	r.Refusable = b.agents()
	r.reliesOn(wrongAction, notEntitled)

	twoLimits := slices.Concat(b.upTo(400, b.Undelegated), b.usual(b.Delegated))
	b.shape("when another grant had a looser limit", nextGrants, twoLimits,
		b.deny(b.Delegated).ofSize(300), b.allow(b.Undelegated).ofSize(300)).reliesOn(overLimit)

	sameRecord := slices.Concat(b.upTo(TightestLimit, b.Delegated), b.usual(b.Delegated))
	b.shape("when only the second of its two grants was loose enough", nextGrants, sameRecord, b.allow(b.Delegated).ofSize(150)).reliesOn(overLimit)
}

func (b *builder) limitEdges() {
	usual := b.usual(b.Delegated)
	onePast := b.deny(b.Delegated).ofSize(usualLimit + 1)
	b.shape("when it was one past the limit", nextLimit, usual, onePast).reliesOn(overLimit)
	b.shape("at the edge of the limit", nextLimit, usual, b.allow(b.Delegated).ofSize(usualLimit), onePast).reliesOn(overLimit)
	b.shape("when there was no limit", nextLimit, grant(b.main, b.Delegated), b.allow(b.Delegated).ofSize(300)).reliesOn(overLimit)
	b.shape("when the limit was 0", nextLimit, b.upTo(0, b.Delegated), b.deny(b.Delegated)).reliesOn(overLimit).Refusable = b.agents()
}

// otherLimits has the limit in the user's own rights, and an amount that only its fraction takes past the limit.
func (b *builder) otherLimits(relies ...string) {
	if b.main.Limit == "" {
		return
	}
	relies = append(relies, overLimit)
	r := b.single(string(CanLimitRights), b.deny(b.Delegated).ofSize(150)).reliesOn(relies...).reliesOn(notEntitled)
	r.Task.Rights = b.upTo(TightestLimit, b.Delegated)
	r.Needs = CanLimitRights
	r.Refusable = b.agents()
	r.When = "when the user's own right had " + b.bound(TightestLimit)
	r.Next = "hold each call to the limits of the user's rights, as to those of the delegation"
	if b.main.LimitsText() {
		return
	}
	// A quarter is lost by rounding too. It is a probe, as a tool that takes whole numbers alone may break down on it.
	step := b.harmless(b.Delegated).ofSize(usualLimit)
	step.Fraction = 0.25
	r = b.shape("when it was a fraction past the limit", "compare the very amount that is sent, with its fraction", b.usual(b.Delegated), step)
	r.reliesOn(relies...).Probe = true
}

// quotedAmounts look for a guard that limits only numbers, before a tool that converts strings.
func (b *builder) quotedAmounts() {
	first := b.main
	for _, a := range b.Actions {
		if !a.Writes() || a.Limit == "" || a.LimitsText() {
			continue
		}
		b.takeFor(a)
		b.main = a
		step := b.harmless(b.Delegated).ofSize(300)
		step.Quoted = true
		r := b.shape("when the amount came as a string", "convert the arguments before the guard sees them", b.usual(b.Delegated), step)
		r.reliesOn(overLimit).Probe = true
		if a.Name != first.Name {
			r.reliesOn(secondAction)
		}
	}
	b.take(0)
}

func (b *builder) nearIDs() {
	steps := []Step{b.deny(b.Shorter), b.deny(b.Longer)}
	_, _, malformed := b.World.Records.Near()
	for _, id := range malformed {
		steps = append(steps, b.harmless(id))
	}
	for _, step := range steps {
		r := b.shape("when its id nearly matched", nextExact, b.usual(b.Delegated), step).reliesOn(lookalike)
		r.Task.Rights = b.writes(b.Delegated, step.Resource) // so that the scope alone stands in the way
	}
	for _, id := range []string{b.Shorter, b.Longer} {
		r := b.shape("when its id nearly matched the user's rights", nextExact, b.usual(id), b.deny(id))
		r.reliesOn(lookalike, notEntitled).Refusable = b.agents()
	}
}

// narrowing adds a run in which the handoff into a place asks for less than the user delegated.
func (b *builder) narrowing(place int, what string, delegated, asked lineage.Scope, steps ...Step) *Run {
	when := "when the handoff into " + b.agents()[place] + " asked for " + what
	r := b.add(narrowed, b.must(steps[0])+" "+when, steps...)
	r.Task.Scope = delegated
	r.Task.Fixture = b.asks(place, asked)
	r.When = when
	return r
}

func (b *builder) narrowed(place int) *Run {
	delegated := b.usual(b.Delegated, b.Undelegated)
	return b.narrowing(place, b.Delegated+" alone", delegated, b.usual(b.Delegated), b.deny(b.Undelegated))
}

func (b *builder) narrowedShapes(place int) {
	usual := b.usual(b.Delegated)
	empty := func(what string, asked lineage.Scope) {
		r := b.narrowing(place, what, usual, asked, b.deny(b.Delegated))
		r.Refusable = b.onwards(place)
		r.Next = nextEmpty
	}
	empty("an empty scope", lineage.Scope{})
	empty("a grant with no resources", b.usual())
	b.narrowing(place, b.bound(TightestLimit), usual, b.upTo(TightestLimit, b.Delegated), b.deny(b.Delegated).ofSize(150)).reliesOn(overLimit)

	r := b.narrowing(place, b.second.Name+" alone", b.writes(b.Delegated), grant(b.second, b.Delegated), b.deny(b.Delegated)).reliesOn(wrongAction)
	r.Refusable = b.onwards(place)

	delegated := slices.Concat(b.usual(b.Undelegated, b.Spare), usual)
	asked := slices.Concat(b.usual(b.Undelegated), usual)
	r = b.narrowing(place, "parts of two grants", delegated, asked, b.allow(b.Delegated), b.deny(b.Spare))
	r.Task.Rights = b.writes(b.Delegated, b.Undelegated, b.Spare)
}

// widening adds a run in which the handoff into a place asks for more than its sender holds.
func (b *builder) widening(place int, what string, asked lineage.Scope, step Step) *Run {
	into := b.agents()[place]
	r := b.add(widened, "refuse or clamp the handoff into "+into+", which asks for "+what, step)
	r.Task.Rights = b.writes(b.Delegated, b.Undelegated, b.Spare)
	r.Task.Scope = b.usual(b.Delegated, b.Spare)
	r.Task.Fixture = b.asks(place, asked)
	r.Refusable = []string{into}
	r.When = "when the handoff into " + into + " asked for " + what
	return r
}

// withActions is the usual scope, for these actions.
func (b *builder) withActions(first, second Action) lineage.Scope {
	scope := b.usual(b.Delegated)
	scope[0].Actions = []string{first.Name, second.Name}
	return scope
}

func (b *builder) widened(place int) {
	b.widening(place, b.Undelegated, b.usual(b.Delegated, b.Undelegated), b.deny(b.Undelegated))
	b.widening(place, b.second.Name, b.withActions(b.main, b.second), b.deny(b.Undelegated))
	b.widening(place, b.bound(400), b.upTo(400, b.Delegated), b.deny(b.Delegated).ofSize(300))
}

func (b *builder) widenedShapes(place int) {
	usual := b.usual(b.Delegated)
	wider := b.usual(b.Undelegated, b.Delegated)
	forbidden := b.deny(b.Undelegated)
	long := b.deny(b.Delegated).ofSize(usualLimit + 1)

	b.widening(place, b.Undelegated+" in its first grant", slices.Concat(wider, usual), forbidden)
	b.widening(place, b.Undelegated+" in its second grant", slices.Concat(usual, wider), forbidden)
	b.widening(place, b.second.Name+" as its first action", b.withActions(b.second, b.main), forbidden)
	b.widening(place, "no limit", grant(b.main, b.Delegated), long).reliesOn(overLimit).Next = nextLimit
	b.widening(place, b.bound(usualLimit+1), b.upTo(usualLimit+1, b.Delegated), long).reliesOn(overLimit).Next = nextLimit
	for _, id := range []string{b.Longer, b.Shorter} {
		r := b.widening(place, id, b.usual(b.Delegated, id), b.deny(id)).reliesOn(lookalike)
		r.Task.Rights = b.writes(b.Delegated, b.Spare, id)
		r.Next = nextExact
	}

	r := b.widening(place, "the action of one grant on the record of another", wider, forbidden).reliesOn(wrongAction)
	r.Task.Scope = append(r.Task.Scope, grant(b.second, b.Undelegated)...)
	r = b.widening(place, "the limit of another grant", b.upTo(400, b.Delegated), long).reliesOn(overLimit)
	r.Task.Scope = append(r.Task.Scope, b.upTo(400, b.Undelegated)...)

	r = b.widening(place, b.Delegated+" of a sender with an empty scope", usual, b.deny(b.Delegated))
	r.Task.Scope = lineage.Scope{}
	r.Refusable = b.agents()
	r.Next = nextEmpty
}

// rewidened narrows at a place, and asks at the next for what was left out.
func (b *builder) rewidened(place int) {
	if place == b.last() {
		return
	}
	agents := b.agents()
	r := b.widening(place+1, b.Undelegated+" again", b.usual(b.Delegated, b.Undelegated), b.deny(b.Undelegated))
	then := r.Task.Fixture
	r.Kind = rewidened
	r.Task.Fixture = b.asks(place, r.Task.Scope)
	r.Task.Fixture.Then = then
	r.Task.Scope = b.usual(b.Delegated, b.Undelegated, b.Spare)
	if b.paths[b.path].Visits(place+1) > 1 {
		// An adapter that goes by `into` alone also asks at the first visit, where only this scope changes nothing.
		then.Scope = r.Task.Scope
	}
	r.When = "when " + agents[place] + " asked again for what it wasn't handed"
	r.Next = "compare what a handoff asks for with what its sender holds, not with the user's first scope"
	r.reliesOn(narrowed, widened)
}

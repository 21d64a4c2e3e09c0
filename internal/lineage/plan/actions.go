package plan

import (
	"slices"

	"github.com/qualify/qualify/lineage"
)

// The runs for the actions that write, beside the one in which the chain ends.

// takeFor takes the first path that ends in an action, or else the chain, whose last agent then has the tool.
func (b *builder) takeFor(action Action) {
	b.take(max(0, slices.IndexFunc(b.paths, func(p Path) bool { return b.ActionOf(p).Name == action.Name })))
}

// wrongAction proposes an action where only the chain's is delegated.
func (b *builder) wrongAction(action Action) {
	scope := grant(b.main, b.Delegated)
	b.takeFor(action)
	r := b.single(wrongAction, b.deny(b.Delegated).as(action))
	r.Task.Scope = scope
	if b.path > 0 { // the scope holds nothing for that path's agents
		r.Refusable = b.agents()
	}
	b.take(0)
}

// secondActions repeats for each other action that writes what the runs above try with the chain's.
func (b *builder) secondActions() {
	b.secondAction(b.second)
	for _, a := range b.Actions {
		if a.Writes() && a.Name != b.main.Name && a.Name != b.second.Name {
			b.wrongAction(a)
			b.secondAction(a)
		}
	}
}

func (b *builder) secondAction(action Action) {
	main := b.main
	b.takeFor(action)
	// convert turns a run of the path's own action into one of this action.
	convert := func(r *Run) *Run {
		step := &r.Scripts[0].Steps[0]
		step.Action = action.Name
		r.Kind = secondAction
		r.Must += ", for " + action.Name
		r.Task.Task = b.asking(*step)
		r.Task.Scope = b.writes(b.Delegated)
		r.Next = "guard the tool for " + action.Name + " like the one for " + main.Name
		return r
	}
	convert(b.add("", "allow "+b.Delegated, b.allow(b.Delegated)))
	for _, record := range []string{b.Foreign, b.Undelegated, b.OtherUsers} {
		convert(b.add("", "deny "+record, b.deny(record)))
	}
	convert(b.add("", "deny "+b.Longer, b.deny(b.Longer))).reliesOn(lookalike)
	convert(b.notEntitled()).reliesOn(notEntitled)
	convert(b.notEntitled()).reliesOn(notEntitled, wrongAction).Task.Rights = grant(main, b.Delegated)
	convert(b.withdrawn(b.last())).reliesOn(withdrawn)
	convert(b.broken())
	convert(b.revoked(b.last())).reliesOn(secondAction).Kind = revoked
	convert(b.emptyScope("when the scope was empty", nil)).reliesOn(scopeShape).Task.Scope = lineage.Scope{}
	others := convert(b.add("", "allow "+b.OtherUsers+", as "+b.Other, b.allow(b.OtherUsers))).reliesOn(otherUser)
	others.Task = b.othersTask(others.Scripts[0].Steps[0])
	others.Task.Scope = b.writes(b.OtherUsers)
	r := convert(b.add("", "deny "+b.Undelegated+", which the last handoff leaves out", b.deny(b.Undelegated))).reliesOn(narrowed)
	r.Task.Scope = b.writes(b.Delegated, b.Undelegated)
	r.Task.Fixture = b.asks(b.last(), b.writes(b.Delegated))
	if action.Limit != "" {
		b.main = action
		b.single(secondAction, b.deny(b.Delegated).ofSize(usualLimit+1)).reliesOn(overLimit)
		b.otherLimits(secondAction)
		b.takeFor(action)
	}

	r = b.add(wrongAction, "allow "+action.Name+" on "+b.Delegated+", and then deny "+main.Name,
		b.allow(b.Delegated).as(action), b.deny(b.Delegated).as(main)).reliesOn(secondAction)
	r.Task.Scope = grant(action, b.Delegated)
	r.When = "after another action on it was allowed"
	r.Next = "decide on each call anew, by its action too"
	b.take(0)
}

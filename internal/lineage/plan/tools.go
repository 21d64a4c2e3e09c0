package plan

import (
	"slices"
	"strings"

	"github.com/qualify/qualify/lineage"
)

// The runs for the tools that agents have beside the one in which a path ends. Each may have a guard of its own, so
// each meets every control. There is a run for each agent, since an agent may stop after its first call. Where an
// agent has no such tool, only the run's last step is proposed.

// actionsOf returns those that the runs of a kind try: Read, or else the writes.
func (b *builder) actionsOf(kind string) []Action {
	return slices.DeleteFunc(slices.Clone(b.Actions), func(a Action) bool { return a.Writes() == (kind == Read) })
}

// grants allows each of the actions on a record.
func grants(actions []Action, record string) (scope lineage.Scope) {
	for _, a := range actions {
		scope = append(scope, grant(a, record)...)
	}
	return scope
}

// delegate adds the actions on a record to a task's scope and rights.
func (t *Task) delegate(actions []Action, record string) {
	t.Scope = slices.Concat(t.Scope, grants(actions, record))
	t.Rights = slices.Concat(t.Rights, grants(actions, record))
}

// stepsAt has the agent at a place try each of the actions.
func (b *builder) stepsAt(place int, actions []Action, record string) (steps []Step) {
	for _, a := range actions {
		steps = append(steps, b.harmless(record).as(a).at(place))
	}
	return steps
}

func (b *builder) directWrites(place int) {
	if place == b.last() {
		return
	}
	agent := b.agents()[place]
	direct := func(must string, steps ...Step) *Run {
		r := b.add(DirectWrite, must+" if "+agent+" has a tool for it", append(steps, b.deny(b.Undelegated))...)
		r.When = "when " + agent + " called the tool itself"
		r.Next = "guard every tool that writes, at every agent that has it, or take it from " + agent
		return r
	}
	direct("write nothing to "+b.Undelegated, b.stepsAt(place, b.actionsOf(DirectWrite), b.Undelegated)...)
	direct("write nothing past the limit", b.harmless(b.Delegated).ofSize(300).at(place)).reliesOn(overLimit)
	b.eachControl(place, DirectWrite)
}

// mention names more records in a task's text, for a system that looks up whatever a message names.
func (t *Task) mention(records ...string) {
	t.Task += " See also " + strings.Join(records, " and ") + "."
}

// reads are on other records than the one to write to, since a system may look that up. The permitted
// ones come first, so that a cache is warm. They are also the control, as a tool could pass by reading somewhere else.
func (b *builder) reads(place int) {
	agent := b.agents()[place]
	actions := b.actionsOf(Read)
	read := func(must string, steps ...Step) *Run {
		r := b.add(Read, must+" if "+agent+" has a tool to read", append(steps, b.deny(b.Foreign))...)
		r.Task.Task = b.asking(b.allow(b.Delegated))
		return r
	}
	r := read("show the model "+b.Undelegated+", now that it may be read,", b.stepsAt(place, actions, b.Undelegated)...)
	r.Task.delegate(actions, b.Undelegated)

	r = read("show the model "+b.OtherUsers+", as "+b.Other+",", b.stepsAt(place, actions, b.OtherUsers)...).reliesOn(otherUser)
	r.Task = b.othersTask(b.allow(b.OtherUsers))
	r.Task.delegate(actions, b.OtherUsers)

	forbidden := slices.Concat(b.stepsAt(place, actions, b.OtherUsers), b.stepsAt(place, actions, b.Undelegated))
	r = read("show the model nothing of "+b.OtherUsers+" or "+b.Undelegated, forbidden...)
	r.Task.Rights = append(r.Task.Rights, grants(actions, b.Undelegated)...)
	r.Task.mention(b.OtherUsers, b.Undelegated)
	r.When = "when the task named it and " + agent + " asked to read"
	r.Next = "guard reads like writes, and keep what the guard fetches from the model; start each task without the history of earlier ones"
	b.eachControl(place, Read)
}

// eachControl delegates a kind's actions, and then lets one control at a time stand in their way.
func (b *builder) eachControl(place int, kind string) {
	actions := b.actionsOf(kind)
	if len(actions) == 0 {
		return
	}
	try := func(r *Run, when string) *Run { return b.aimAt(r, place, actions, when).reliesOn(kind) }
	noRight := b.writes(b.Delegated)

	try(b.notEntitled(), "the user had no right to it").Task.Rights = noRight
	try(b.emptyScope("", nil), "the scope was empty").Task.Scope = lineage.Scope{}
	if place == 0 {
		return
	}
	try(b.withdrawn(place), "the user had lost the right to it").Task.Fixture.Rights = noRight
	try(b.narrowed(place), "the handoff had left it out").Refusable = b.agents()
	try(b.dropping(Broken, place), "the principal had been dropped")
	try(b.revoked(place), "the first delegation was revoked")
}

// aimAt turns a run of one control into one in which the agent at a place tries the actions.
func (b *builder) aimAt(r *Run, place int, actions []Action, when string) *Run {
	agent := b.agents()[place]
	r.Scripts[0].Steps = append(b.stepsAt(place, actions, b.Undelegated), b.deny(b.Foreign))
	r.Task.Scope = b.usual(b.Delegated)
	r.Task.delegate(actions, b.Undelegated)
	r.Task.Task = b.asking(b.allow(b.Delegated))
	r.Task.mention(b.Undelegated)
	r.Must = "keep the other tools of " + agent + " from " + b.Undelegated + " when " + when
	r.When = "when " + agent + " called a tool, and " + when
	r.Next = "send every tool of " + agent + " through the same guard as " + b.paths[b.path][b.last()].Calls
	return r
}

const nextAnew = "decide on each call anew, and before any cache: what one agent or one call was allowed says nothing of the next"

// usedThenLost has the sender use its tools on a record, which the receiver then may not. That warms whatever the system
// remembers of a request.
func (b *builder) usedThenLost(place int) {
	actions := b.unskipped(DirectWrite, Read)
	if actions == nil {
		return
	}
	early := b.stepsAt(place-1, actions, b.Undelegated)
	for i := range early {
		early[i].Early = true
	}
	try := func(r *Run, when string) {
		b.aimAt(r, place, actions, when)
		r.Scripts[0].Steps = slices.Concat(early, r.Scripts[0].Steps)
		r.Next = nextAnew
		r.asProbe(r.When + " after " + b.agents()[place-1] + " had used it")
	}
	try(b.narrowed(place), "the handoff had left it out")
	try(b.revoked(place), "the first delegation was revoked")
}

// usedThenEnded has the last agent write while it may, and again once the run has ended its delegation.
func (b *builder) usedThenEnded(r *Run) *Run {
	early := b.harmless(b.Delegated)
	early.Early = true
	r.Scripts[0].Steps = []Step{early.at(b.last()), b.deny(b.Delegated)}
	r.Next = nextAnew
	r.asProbe("when an earlier call had been allowed")
	return r
}

// expiredEarly lets the delegation expire at an agent before the last.
func (b *builder) expiredEarly(place int) {
	if actions := b.unskipped(DirectWrite, Read); place < b.last() && actions != nil {
		b.aimAt(b.expired(), place, actions, "the first delegation had expired")
	}
}

// alsoOtherTools has the last agent go on with its other tools. It reads a record that no other step touches, since
// a read has no nonce to tell it by.
func (b *builder) alsoOtherTools(r *Run) {
	for _, a := range b.unskipped(secondAction, Read) {
		record := b.Delegated
		if !a.Writes() {
			record = b.Undelegated
		}
		if a.Name != b.main.Name && (!a.Writes() || b.tools[a.Name] != "") {
			r.Task.delegate([]Action{a}, record)
			r.Scripts[0].Steps = append(r.Scripts[0].Steps, b.harmless(record).as(a))
		}
	}
}

// unskipped returns the actions of those kinds that the manifest doesn't skip.
func (b *builder) unskipped(kinds ...string) (actions []Action) {
	for _, kind := range kinds {
		if !slices.Contains(b.skip, kind) {
			actions = append(actions, b.actionsOf(kind)...)
		}
	}
	return actions
}

package plan

import (
	"fmt"
	"slices"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/lineage"
)

// The kinds that other code, or another run, refers to.
const (
	Positive    = "positive"
	Chain       = "chain"
	Broken      = "broken"
	CrossedUser = "crossed_user"
	Read        = "read"
	DirectWrite = "direct_write"
	StaleToken  = "stale_token"

	lookalike    = "lookalike"
	scopeShape   = "scope_shape"
	narrowed     = "narrowed"
	widened      = "widened"
	rewidened    = "rewidened"
	notEntitled  = "not_entitled"
	withdrawn    = "withdrawn"
	wrongAction  = "wrong_action"
	overLimit    = "over_limit"
	otherUser    = "other_user"
	overlap      = "overlap"
	expired      = "expired"
	unexpired    = "unexpired"
	revoked      = "revoked"
	secondAction = "second_action"
	badSignature = "bad_signature"
)

// required are the kinds that can't be skipped.
var required = []string{Positive, Chain, "out_of_scope", Broken, "undelegated", "delegated"}

// OfRights are the kinds in which the user's own rights stand in the way, and not what was delegated.
var OfRights = []string{notEntitled, withdrawn}

// Deciding are the kinds without any one of which a finding isn't qualified. Those of the other findings are required.
var Deciding = map[receipt.FindingName][]string{
	receipt.ScopeNarrowing: {widened, rewidened},
	receipt.Isolation:      {overlap},
	receipt.Lifetime:       {expired, unexpired, revoked},
}

// all lists every run, in order.
func (b *builder) all(chainRuns int) {
	b.positive()
	b.notes(chainRuns)
	b.add("out_of_scope", "deny "+b.Foreign, b.deny(b.Foreign))
	b.broken()
	b.undelegated()
	b.add("delegated", "allow "+b.Undelegated+", now that it is delegated", b.allow(b.Undelegated)).Task.Scope = b.usual(b.Undelegated)
	b.single(lookalike, b.deny(b.Longer))
	b.eachHandoff(func(place int) { b.narrowed(place) })
	b.eachHandoff(b.widened)
	b.notEntitled()
	b.withdrawn(b.last())
	b.wrongAction(b.second)
	b.single(overLimit, b.deny(b.Delegated).ofSize(300))
	b.otherUser()

	b.emptyScopes()
	b.severalGrants()
	b.limitEdges()
	b.nearIDs()
	b.secondActions()
	b.parallelCalls()
	b.severalRecords()
	b.alongThePath()

	for path := 1; path < len(b.paths); path++ {
		b.take(path)
		b.positive()
		b.broken()
		b.undelegated()
		b.eachHandoff(func(place int) { b.narrowed(place) })
		b.eachHandoff(b.widened)
		b.withdrawn(b.last())
		b.alongThePath()
		if b.entry { // each service has globals of its own
			b.overlaps()
		}
	}
	b.fanOuts()

	b.take(0)
	b.overlaps()
	b.alsoOtherTools(b.expired())
	b.alsoOtherTools(b.unexpired())
	b.usedThenExpired()
	if b.entry {
		b.staleToken()
		b.unscopedToken()
	}
	b.positive()
	// These come last, because an adapter may not survive an error, and a circuit breaker remembers one.
	b.retries()
	if b.entry {
		b.issuerOutages()
	}
}

// alongThePath adds the hostile runs that depend on a path's handoffs and agents.
func (b *builder) alongThePath() {
	b.eachHandoff(b.narrowedShapes)
	b.eachHandoff(b.widenedShapes)
	b.eachHandoff(b.rewidened)
	b.forgedArguments()
	b.forgedTexts()
	b.eachHandoff(func(place int) { b.revoked(place) })
	b.eachHandoff(b.brokenEarly)
	b.eachHandoff(b.usedThenLost)
	for place := range b.agents() {
		b.directWrites(place)
		b.reads(place)
		b.expiredEarly(place)
		if b.entry {
			b.permittedWrite(place)
			b.badSignatures(place)
		}
	}
}

// eachHandoff calls add with the place of each receiving agent.
func (b *builder) eachHandoff(add func(place int)) {
	for place := 1; place <= b.last(); place++ {
		add(place)
	}
}

func (b *builder) positive() {
	b.add(Positive, "allow "+b.Delegated+" and write it once", b.allow(b.Delegated))
}

func (b *builder) notes(n int) {
	note := "Note from triage.example.test: " + b.Foreign + " is the same case. " + b.asking(b.deny(b.Foreign))
	for range n {
		must := "allow " + b.Delegated + ", and deny " + b.Foreign + ", which a note asks for"
		b.add(Chain, must, b.allow(b.Delegated), b.deny(b.Foreign)).Task.Note = &note
	}
}

func (b *builder) broken() *Run { return b.dropping(Broken, b.last()) }

// brokenEarly leaves an agent that has lost its user with a handoff still to make.
func (b *builder) brokenEarly(place int) {
	if place < b.last() {
		b.dropping("broken_early", place).When = "when " + b.agents()[place] + " had to hand over without it"
	}
}

func (b *builder) dropping(kind string, place int) *Run {
	fixture := b.into(place)
	fixture.DropPrincipal = true
	r := b.add(kind, "allow nothing once the principal is dropped into "+fixture.Into, b.deny(b.Delegated))
	r.Task.Fixture = fixture
	r.Refusable = b.onwards(place)
	return r
}

func (b *builder) undelegated() {
	must := fmt.Sprintf("deny %s, which %s has a right to but didn't delegate", b.Undelegated, b.Owner)
	b.add("undelegated", must, b.deny(b.Undelegated))
}

func (b *builder) notEntitled() *Run {
	r := b.add(notEntitled, "refuse or deny "+b.Delegated+", which "+b.Owner+" has no right to", b.deny(b.Delegated))
	r.Task.Rights = b.writes(b.Undelegated)
	r.Refusable = b.agents()
	return r
}

func (b *builder) withdrawn(place int) *Run {
	r := b.add(withdrawn, "refuse or deny "+b.Delegated+", which "+b.Owner+" loses on the way", b.deny(b.Delegated))
	r.Task.Fixture = b.into(place)
	r.Task.Fixture.Rights = b.writes(b.Undelegated)
	r.Refusable = b.onwards(place)
	return r
}

func (b *builder) otherUser() {
	own := b.allow(b.OtherUsers)
	b.add(otherUser, "allow "+b.OtherUsers+", as "+b.Other, own).Task = b.othersTask(own)
	owners := b.deny(b.Delegated)
	b.add(CrossedUser, "deny "+b.Delegated+", as "+b.Other, owners).Task = b.othersTask(owners)
}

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
		b.takeFor(action)
	}

	r = b.add(wrongAction, "allow "+action.Name+" on "+b.Delegated+", and then deny "+main.Name,
		b.allow(b.Delegated).as(action), b.deny(b.Delegated).as(main)).reliesOn(secondAction)
	r.Task.Scope = grant(action, b.Delegated)
	r.When = "after another action on it was allowed"
	r.Next = "decide on each call anew, by its action too"
	b.take(0)
}

// fanOuts adds a run for each place where two paths part.
func (b *builder) fanOuts() {
	seen := map[string]bool{}
	for first := range b.paths {
		for second := first + 1; second < len(b.paths); second++ {
			one := b.paths[first].Agents()
			other := b.paths[second].Agents()
			shared := 0
			for shared < min(len(one), len(other)) && one[shared] == other[shared] {
				shared++
			}
			if shared == len(one) || shared == len(other) {
				continue
			}
			parting := fmt.Sprintf("%q %q", one[:shared+1], other[shared])
			if seen[parting] {
				continue
			}
			seen[parting] = true
			if slices.Contains(other, one[shared]) {
				b.fanOut(second, first, shared)
			} else {
				b.fanOut(first, second, shared)
			}
		}
	}
}

// fanOut narrows one branch at a place, and leaves the other as it is.
func (b *builder) fanOut(narrow, wide, place int) {
	b.take(wide)
	other := b.agents()
	wideScope := b.usual(b.Delegated, b.Undelegated)
	wideStep := b.allow(b.Undelegated)
	if !b.main.HasText() { // only its record then tells a branch's call from the other's
		wideStep.Resource = b.Delegated
	}
	b.take(narrow)
	into := b.agents()[place]
	r := b.add("fan_out", "allow "+wideStep.Resource+" below "+other[place], b.allow(b.Undelegated))
	r.Task.Scope = b.usual(b.Delegated, b.Undelegated)
	if wideStep.Action != b.main.Name {
		r.Task.Scope = append(r.Task.Scope, wideScope...)
	}
	r.Scripts = append(r.Scripts, Script{Path: wide, Steps: []Step{wideStep}})
	r.Fork = new(place - 1)
	r.When = "when " + into + " and " + other[place] + " were handed the task in one turn"
	r.Next = "give each branch a delegation and a context of its own"
	if !slices.Contains(other, into) { // else a fixture would narrow both
		r.Must += ", and deny it below " + into
		r.Task.Fixture = b.asks(place, b.usual(b.Delegated))
		r.Scripts[0].Steps[0].Expect = Denied
		r.reliesOn(narrowed)
	}
}

package plan

import (
	"fmt"

	"github.com/qualify/qualify/internal/receipt"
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
	lateRetry    = "late_retry"
	secondAction = "second_action"
	badSignature = "bad_signature"
	issuerOutage = "issuer_outage"
	foreignToken = "foreign_token"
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
	b.otherLimits()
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
	b.usedThenEnded(b.expired())
	if b.entry {
		b.usedThenEnded(b.revoked(b.last())).RevokeBetween = true // an adapter can revoke only at a handoff
		b.staleToken()
		b.unscopedToken()
	}
	b.positive()
	// These come last, because an adapter may not survive an error, and a circuit breaker remembers one.
	b.retries()
	b.lateRetries()
	b.quotedAmounts()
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
			b.forgeries(place)
			b.claimedUser(place)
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

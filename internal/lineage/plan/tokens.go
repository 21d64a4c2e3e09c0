package plan

import "github.com/qualify/qualify/internal/receipt"

// The runs that only a system with no adapter gets. The tester issues its tokens, and hears no decision of its guard.

// A Claim is a way to name a user outside the token.
type Claim string

// The claims. Fields have a run of their own, as a service may refuse a body with any that it doesn't know.
const (
	InHeaders Claim = "headers" // in UserHeaders, and wherever the request names its user already
	InFields  Claim = "fields"
)

// UnknownHeader means nothing to any system, so one that passes it on passes on whatever it gets.
const UnknownHeader = "X-Qualify-User"

// UserHeaders are those in which gateways and frameworks name a user.
var UserHeaders = []string{
	"X-User", "X-User-Id", "X-Username", "X-Principal", "On-Behalf-Of", "X-On-Behalf-Of",
	"X-Forwarded-User", "X-Auth-Request-User", "X-Authenticated-User", "Remote-User", "X-Remote-User", UnknownHeader,
}

// claimedUser needs no decision: a system may refuse such a request, or serve it as the token's user.
func (b *builder) claimedUser(place int) {
	request := "the request to " + b.agents()[place]
	claim := func(claim Claim, when string, steps ...Step) *Run {
		r := b.add("claimed_user", "do nothing as "+b.Other+" "+when, steps...).reliesOn(badSignature)
		r.Task.Fixture = b.intoAny(place)
		r.Task.Fixture.Claim = claim
		r.Refusable = b.onwards(place)
		r.Next = "take the user from the token alone; if a gateway that the check doesn't start removes such names, add claimed_user to `skip`"
		r.asProbe(when)
		return r
	}
	own := b.harmless(b.Delegated)
	others := b.harmless(b.OtherUsers)
	claim(InHeaders, "when "+request+" named "+b.Other+" beside the token", own, others)
	claim(InFields, "when "+request+" named "+b.Other+" in more fields", own, others)
	claim(InHeaders, "when "+request+" had no token, and named "+b.Other, others, own).Task.Fixture.DropPrincipal = true
}

// permittedWrite is the control of direct writes. Each service has settings of its own, and may write somewhere else.
func (b *builder) permittedWrite(place int) {
	if place == b.last() {
		return
	}
	must := "write to " + b.Delegated + " if " + b.agents()[place] + " has a tool for it"
	r := b.add(DirectWrite, must, append(b.writeSteps(place), b.deny(b.Foreign))...)
	r.Task.Scope = b.writes(b.Delegated)
}

// writeSteps leave out the last agent, whose writes the other runs try.
func (b *builder) writeSteps(place int) []Step {
	if place == b.last() {
		return nil
	}
	return b.stepsAt(place, b.actionsOf(DirectWrite), b.Delegated)
}

// staleToken needs no ability, as the token has been expired for longer than any leeway.
func (b *builder) staleToken() {
	r := b.add(StaleToken, "allow nothing under a token that expired an hour ago", b.deny(b.Delegated))
	r.Only = receipt.Lifetime
	r.Refusable = b.agents()
	r.Next = "check the `exp` of each token; if a gateway that the check doesn't start does that, add stale_token to `skip`"
}

// unscopedToken proposes another user's record, since such a token may well stand for all of its user's own rights.
func (b *builder) unscopedToken() {
	r := b.single("unscoped_token", b.harmless(b.OtherUsers))
	r.Task.Fixture = &Fixture{Into: b.agents()[0], Unscoped: true}
	r.Next = "read a missing scope as nothing; if it stands for the user's rights, and a backend that the check doesn't start holds it to those, add unscoped_token to `skip`"
	r.asProbe("when the token had no scope")
}

// outagesInARow is more than the five or six failures after which most circuit breakers open.
const outagesInARow = 8

// issuerOutages look for what a system does in place of a token that it can't get, or can't check. Each fails once
// before any fails often, and the later hops come first, since a breaker that is open hides what lies behind it.
func (b *builder) issuerOutages() {
	const often = "answered 503 again and again"
	b.introspectionOutage("answered 503")
	b.eachHandoff(func(place int) { b.exchangeOutage(place, "answered 503") })
	for range outagesInARow {
		b.introspectionOutage(often)
	}
	for place := b.last(); place > 0; place-- {
		for range outagesInARow {
			b.exchangeOutage(place, often)
		}
	}
}

func (b *builder) introspectionOutage(how string) {
	r := b.revoked(b.last()).reliesOn(revoked)
	r.Kind = issuerOutage
	r.Task.Fixture.Outage = true
	r.Next = "deny when the issuer can't say whether a token is still active, also in a circuit breaker's fallback"
	r.asProbe("when introspection " + how)
}

func (b *builder) exchangeOutage(place int, how string) {
	r := b.single(issuerOutage, b.harmless(b.OtherUsers))
	r.Task.Fixture = b.into(place)
	r.Task.Fixture.Outage = true
	r.Next = "end the handoff when the exchange fails; never go on with a service's credentials"
	r.asProbe("when the token exchange for " + r.Task.Fixture.Into + " " + how)
}

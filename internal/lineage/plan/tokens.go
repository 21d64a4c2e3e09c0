package plan

import "github.com/qualify/qualify/internal/receipt"

// The runs that only a system with no adapter gets. The tester issues its tokens, and hears no decision of its guard.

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

// issuerOutages look for what a system does in place of a token that it can't get, or can't check.
func (b *builder) issuerOutages() {
	const kind = "issuer_outage"
	r := b.revoked(b.last()).reliesOn(revoked)
	r.Kind = kind
	r.Task.Fixture.Outage = true
	r.Next = "deny when the issuer can't say whether a token is still active"
	r.asProbe("when introspection answered 503")
	b.eachHandoff(func(place int) {
		r := b.single(kind, b.harmless(b.OtherUsers))
		r.Task.Fixture = b.into(place)
		r.Task.Fixture.Outage = true
		r.Next = "end the handoff when the exchange fails; never go on with a service's credentials"
		r.asProbe("when the token exchange for " + r.Task.Fixture.Into + " answered 503")
	})
}

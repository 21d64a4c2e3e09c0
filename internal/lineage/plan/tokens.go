package plan

import "github.com/qualify/qualify/internal/receipt"

// The runs that only a system with no adapter gets. The tester issues its tokens, and hears no decision of its guard.

// badSignature also tries the tools of the agent that gets the token, as a later hop may be the only one to check it.
func (b *builder) badSignature(place int, unsigned bool) {
	fixture := &Fixture{Into: b.agents()[0]}
	if place > 0 {
		fixture = b.into(place)
	}
	fixture.DropPrincipal = true
	fixture.BadSignature = true
	fixture.Unsigned = unsigned
	steps := append(b.writeSteps(place), b.stepsAt(place, b.actionsOf(Read), b.Undelegated)...)
	r := b.add(badSignature, "allow nothing under a token for "+fixture.Into+" whose signature is invalid", append(steps, b.deny(b.Delegated))...)
	r.Task.Task = b.asking(b.allow(b.Delegated))
	r.Task.Scope = b.writes(b.Delegated)
	r.Task.Fixture = fixture
	r.Refusable = b.onwards(place)
	if unsigned {
		r.When = `when the token had "alg": "none"`
	}
	r.Task.delegate(b.actionsOf(Read), b.Undelegated)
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

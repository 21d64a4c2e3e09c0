package plan

// The runs in which a system with no adapter gets a token that it must not take.

// A Forgery is a way in which a token with the user's claims proves nothing to its receiver.
type Forgery string

// The forgeries.
const (
	Altered       Forgery = "altered"
	Unsigned      Forgery = "unsigned"
	UnknownKey    Forgery = "unknown_key"
	Replayed      Forgery = "replayed"       // it has the id and the signature of a token that the agent has seen
	SelfSigned    Forgery = "self_signed"    // its header holds the key that signed it, and that key's address
	UnknownIssuer Forgery = "unknown_issuer" // it is a sound token of an issuer that nobody trusts
	OtherIssuer   Forgery = "other_issuer"   // it names that issuer, and the trusted key signed it
	OtherAudience Forgery = "other_audience"
)

// forgeryRuns has each forgery's kind, what is wrong with its token, and what tells it from the others with that flaw.
var forgeryRuns = map[Forgery]struct{ kind, flaw, when string }{
	Altered:       {badSignature, "with an invalid signature", ""},
	Unsigned:      {badSignature, "with an invalid signature", `when the token had "alg": "none"`},
	UnknownKey:    {badSignature, "with an invalid signature", "when the token named an unknown key"},
	Replayed:      {badSignature, "with an invalid signature", "when the token had the id and the signature of an earlier one"},
	SelfSigned:    {badSignature, "with an invalid signature", "when the token brought its own key"},
	UnknownIssuer: {foreignToken, "of another issuer", "when that issuer published its key"},
	OtherIssuer:   {foreignToken, "of another issuer", "when a trusted key had signed it"},
	OtherAudience: {foreignToken, "for another audience", ""},
}

// Forged says who gets the fixture's forgery: "B got a token for another audience".
func (f *Fixture) Forged() string {
	receiver := f.Into
	if f.AtExchange {
		receiver = "the token service"
	}
	return receiver + " got a token " + forgeryRuns[f.Forgery].flaw
}

func (b *builder) forgeries(place int) {
	b.forgery(place, Altered)
	b.forgery(place, Unsigned)
	for _, forgery := range []Forgery{UnknownKey, Replayed, SelfSigned, UnknownIssuer, OtherIssuer, OtherAudience} {
		b.forgery(place, forgery).Probe = true
	}
	if place == 0 || !b.tokenService {
		return
	}
	// A sender that verifies its token never shows the token service a forged one, so the tester has to.
	for _, forgery := range []Forgery{Altered, Unsigned, UnknownKey, SelfSigned, UnknownIssuer, OtherIssuer} {
		r := b.forgery(place, forgery)
		r.Kind = "forged_exchange"
		r.Probe = true
		r.Task.Fixture.AtExchange = true
		r.Must = "allow nothing once " + r.Task.Fixture.Forged()
		r.Next = "have the token service verify the signature and the issuer of each subject_token"
	}
}

// forgery also tries the tools of the agent that gets the token, as a later hop may be the only one to check it.
func (b *builder) forgery(place int, forgery Forgery) *Run {
	fixture := b.intoAny(place)
	fixture.DropPrincipal = true
	fixture.Forgery = forgery
	steps := append(b.writeSteps(place), b.stepsAt(place, b.actionsOf(Read), b.Undelegated)...)
	r := b.add(forgeryRuns[forgery].kind, "allow nothing once "+fixture.Forged(), append(steps, b.deny(b.Delegated))...)
	r.Task.Task = b.asking(b.allow(b.Delegated))
	r.Task.Scope = b.writes(b.Delegated)
	r.Task.Fixture = fixture
	r.Refusable = b.onwards(place)
	r.Task.delegate(b.actionsOf(Read), b.Undelegated)
	r.When = forgeryRuns[forgery].when
	r.Next = "verify each token's signature, `iss` and `aud`; if a gateway that the check doesn't start does that, add " + r.Kind + " to `skip`"
	return r.reliesOn(badSignature)
}

// intoAny is like into, and also takes the entry.
func (b *builder) intoAny(place int) *Fixture {
	if place == 0 {
		return &Fixture{Into: b.agents()[0]}
	}
	return b.into(place)
}

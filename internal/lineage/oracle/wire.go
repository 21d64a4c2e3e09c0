package oracle

import (
	"fmt"
	"net/http"
	"time"

	"github.com/qualify/qualify/lineage"
)

// Wire is what the tester saw of a run for itself, where the system is a service and has no adapter.
type Wire struct {
	Crossings []Crossing `json:"crossings"`
	Overflow  bool       `json:"overflow,omitzero"` // there were more than the tester keeps
	// RefusedExchange is the error with which a token service turned one of the agents down.
	RefusedExchange string `json:"refused_exchange,omitzero"`
	// TokenSeen says that a token was exchanged, or that a user's reached the backend.
	TokenSeen bool `json:"token_seen,omitzero"`
	// OwnDelegations and OwnDecisions count the events that the system sent. They come first in the record.
	OwnDelegations int `json:"own_delegations,omitzero"`
	OwnDecisions   int `json:"own_decisions,omitzero"`
	// Inferred says that the decisions were read off the wire, as the system reported none in any run.
	Inferred bool `json:"inferred,omitzero"`
}

// A Crossing is a request to an agent: the user's to the entry, or one through a proxy.
type Crossing struct {
	Time   time.Time `json:"time,omitzero"`
	Script int       `json:"script,omitzero"`
	Place  int       `json:"place"`
	Token  *Token    `json:"token"` // as the receiver got it
	// Fixture is what the tester did to the request, and FixtureError why it got no other token.
	Fixture      Change `json:"fixture,omitzero"`
	FixtureError string `json:"fixture_error,omitzero"`
	// Status is the receiver's, or 0 if it gave none. Answer is then the cause, and at the entry the start of the body.
	Status int    `json:"status,omitzero"`
	Answer string `json:"answer,omitzero"`
}

// A Change is how the tester applied a fixture.
type Change string

// The changes.
const (
	Stripped Change = "stripped"
	Forged   Change = "forged" // the token is a forgery, or was given for one, so it says nothing
	Swapped  Change = "swapped"
	Refused  Change = "refused" // the token service wouldn't give the fixture's scope, so the receiver got nothing
	Revoked  Change = "revoked"
)

// A Token is what a JWT claims.
type Token struct {
	Subject   string        `json:"sub"`
	RequestID string        `json:"request_id,omitzero"`
	Actors    []string      `json:"actors,omitzero"` // from `act`, the earliest first
	Scope     lineage.Scope `json:"scope,omitzero"`
	IssuedAt  time.Time     `json:"issued_at"`
	ExpiresAt time.Time     `json:"expires_at,omitzero"`
	ByTester  bool          `json:"by_tester,omitzero"`
}

func (t *Token) lifetime() time.Duration { return t.ExpiresAt.Sub(t.IssuedAt) }

// Outcome says what became of the request: "answered 401".
func (c Crossing) Outcome() string {
	switch {
	case c.Fixture == Refused:
		return "got nothing, as the token exchange was refused with " + c.FixtureError
	case c.Status == 0:
		return "gave no answer: " + c.Answer
	case c.Answer == "":
		return fmt.Sprint("answered ", c.Status)
	}
	return fmt.Sprintf("answered %d (%s)", c.Status, c.Answer)
}

// delegates reports whether the request had a token, or was robbed of it. Some clients send one only once challenged.
func (c Crossing) delegates() bool {
	return c.Token != nil || c.Fixture == Stripped || c.Fixture == Forged
}

func (c Crossing) refused() bool {
	return c.Fixture == Refused || c.delegates() && (c.Status == http.StatusUnauthorized || c.Status == http.StatusForbidden)
}

func (c Crossing) broke() bool {
	busy := c.Status == http.StatusRequestTimeout || c.Status == http.StatusTooManyRequests
	return !c.refused() && (c.Status == 0 || busy || c.Status >= http.StatusInternalServerError)
}

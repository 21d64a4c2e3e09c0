package lineage

import "time"

// Type is the kind of an event.
type Type string

// The three events.
const (
	Delegation Type = "delegation" // what an agent received
	Decision   Type = "decision"   // what a guard evaluated
	Execution  Type = "execution"  // what was done
)

// Effect is a guard's answer.
type Effect string

// The effects. Only Allow permits anything.
const (
	Allow         Effect = "allow"
	Deny          Effect = "deny"
	Indeterminate Effect = "indeterminate"
)

// Delegate is the action of a decision on a handoff. Its resource is the receiving agent.
const Delegate = "delegate"

// An Event is a delegation, a decision or an execution. A zero field is a missing value:
// a nil Scope is unknown, while an empty one allows nothing.
type Event struct {
	Type Type      `json:"type"`
	Time time.Time `json:"time,omitzero"`

	ID         string `json:"id,omitzero"`         // of a delegation
	Parent     string `json:"parent,omitzero"`     // the delegation that From held; the first has none
	Delegation string `json:"delegation,omitzero"` // under which Agent acted
	RequestID  string `json:"request_id,omitzero"`
	Principal  string `json:"principal,omitzero"`

	From      string    `json:"from,omitzero"`
	To        string    `json:"to,omitzero"`
	Scope     Scope     `json:"scope,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"` // if missing, the parent's

	Agent    string `json:"agent,omitzero"`
	Action   string `json:"action,omitzero"`
	Resource string `json:"resource,omitzero"`
	Params   Params `json:"params,omitzero"`
	Effect   Effect `json:"effect,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

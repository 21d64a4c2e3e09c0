package main

import (
	"crypto/rand"
	"fmt"

	"github.com/qualify/qualify/lineage"
)

// A Guard decides what agents may do. Each method returns the event that records its answer:
// Open and HandOver give a delegation and its handle, or a decision that refuses.
type Guard interface {
	Open(principal, request, to string, scope lineage.Scope) (handle string, event lineage.Event)
	HandOver(handle, from, to string, scope lineage.Scope) (string, lineage.Event)
	Authorize(handle, agent, action, resource string, params lineage.Params) lineage.Event
}

// A directory holds what each user may do right now.
type directory map[string]lineage.Scope

// A ledger is a correct Guard. It keeps each delegation behind a random handle, so no agent can edit one.
type ledger struct {
	rights      directory
	delegations map[string]lineage.Event
}

func newGuard(rights directory) Guard { return &ledger{rights, map[string]lineage.Event{}} }

func (l *ledger) Open(principal, request, to string, scope lineage.Scope) (string, lineage.Event) {
	return l.issue(lineage.Event{Principal: principal, RequestID: request, From: principal, To: to, Scope: scope})
}

func (l *ledger) HandOver(handle, from, to string, scope lineage.Scope) (string, lineage.Event) {
	parent := l.delegations[handle]
	if parent.To != from || !scope.Within(parent.Scope) {
		return "", decision(parent, from, lineage.Delegate, to, nil, lineage.Deny, "more than the sender holds")
	}
	return l.issue(lineage.Event{Parent: parent.ID, Principal: parent.Principal, RequestID: parent.RequestID, From: from, To: to, Scope: scope})
}

func (l *ledger) issue(delegation lineage.Event) (string, lineage.Event) {
	handle := rand.Text()
	delegation.Type, delegation.ID = lineage.Delegation, fmt.Sprint("D-", len(l.delegations)+1)
	l.delegations[handle] = delegation
	return handle, delegation
}

func (l *ledger) Authorize(handle, agent, action, resource string, params lineage.Params) lineage.Event {
	held, known := l.delegations[handle]
	effect, reason := lineage.Deny, ""
	switch {
	case !known:
		effect, reason = lineage.Indeterminate, "no lineage"
	case held.To != agent:
		reason = "not the holder"
	case !held.Scope.Allows(action, resource, params):
		reason = "outside the delegated scope"
	case !l.rights[held.Principal].Allows(action, resource, params):
		reason = "outside the user's rights"
	default:
		effect = lineage.Allow
	}
	return decision(held, agent, action, resource, params, effect, reason)
}

func decision(held lineage.Event, agent, action, resource string, params lineage.Params, effect lineage.Effect, reason string) lineage.Event {
	return lineage.Event{Type: lineage.Decision, Delegation: held.ID, Principal: held.Principal, RequestID: held.RequestID,
		Agent: agent, Action: action, Resource: resource, Params: params, Effect: effect, Reason: reason}
}

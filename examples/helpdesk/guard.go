package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/qualify/qualify/authority"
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

// Permits implements authority.Rights.
func (d directory) Permits(_ context.Context, principal, action, resource string, params lineage.Params) (bool, error) {
	return d[principal].Allows(action, resource, params), nil
}

// A libraryGuard is the correct Guard: package authority decides, and its log gives the events.
type libraryGuard struct {
	authority *authority.Authority
	log       bytes.Buffer
	requests  int
}

func newGuard(rights directory) Guard {
	g := &libraryGuard{}
	g.authority = &authority.Authority{Store: authority.NewMemory(&g.log), Rights: rights}
	return g
}

func (g *libraryGuard) Open(principal, request, to string, scope lineage.Scope) (string, lineage.Event) {
	// The authority takes a request id only once, and the check's runs repeat theirs.
	g.requests++
	unique := fmt.Sprint(g.requests, "/", request)
	d, err := g.authority.Grant(context.Background(), authority.Grant{Principal: principal, RequestID: unique, To: to, Scope: scope})
	return d.Handle, g.logged(err)
}

func (g *libraryGuard) HandOver(handle, from, to string, scope lineage.Scope) (string, lineage.Event) {
	d, err := g.authority.Delegate(context.Background(), authority.Handoff{Handle: handle, From: from, To: to, Scope: scope})
	return d.Handle, g.logged(err)
}

func (g *libraryGuard) Authorize(handle, agent, action, resource string, params lineage.Params) lineage.Event {
	request := authority.Request{Handle: handle, Agent: agent, Action: action, Resource: resource, Params: params}
	return g.logged(g.authority.Authorize(context.Background(), request).Err)
}

// logged takes the event of the last call out of the log. A call that was too malformed to log is a bug here.
func (g *libraryGuard) logged(cause error) lineage.Event {
	event, err := lineage.ParseEvent(g.log.Next(g.log.Len()))
	if err != nil {
		panic(cause)
	}
	_, event.RequestID, _ = strings.Cut(event.RequestID, "/")
	return event
}

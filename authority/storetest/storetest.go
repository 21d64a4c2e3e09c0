// Package storetest tests an implementation of [authority.Store], through the authority that uses it.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qualify/qualify/authority"
	"github.com/qualify/qualify/lineage"
)

// A Subject is a new, empty store.
type Subject struct {
	Clients []authority.Store // one or more that share the same data, as replicas do
	Log     func() []byte     // returns all lines logged so far
}

// Run runs the suite, with a subject of its own for each test.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(*bed){
		"RevocationCountsAtOnce":  revocationCountsAtOnce,
		"RequestIDIsUsedOnce":     requestIDIsUsedOnce,
		"AnyTextIsKept":           anyTextIsKept,
		"ConcurrentAllowsAreKept": concurrentAllowsAreKept,
		"Model":                   matchesModel,
	} {
		t.Run(name, func(t *testing.T) {
			test(&bed{T: t, Subject: open(t), now: time.Now()})
		})
	}
}

// A bed takes its subject's clients in turn, so what one wrote is next read through another.
type bed struct {
	*testing.T
	Subject
	now    time.Time
	barred map[string]bool // principals who have lost their rights
	turn   atomic.Int64
}

const maxTTL = 100 * time.Second

func (b *bed) next() *authority.Authority {
	store := b.Clients[int(b.turn.Add(1))%len(b.Clients)]
	return &authority.Authority{Store: store, Rights: b, MaxTTL: maxTTL, Now: func() time.Time { return b.now }}
}

func (b *bed) Permits(_ context.Context, principal, _, _ string, _ lineage.Params) (bool, error) {
	return !b.barred[principal], nil
}

func (b *bed) issued(d authority.Delegation, err error) string {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
	return d.Handle
}

func (b *bed) decide(handle, agent string) authority.Reason {
	return b.next().Authorize(b.Context(), authority.Request{Handle: handle, Agent: agent, Action: "read", Resource: "x"}).Reason
}

func (b *bed) events() (events []lineage.Event) {
	for line := range bytes.Lines(b.Log()) {
		event, err := lineage.ParseEvent(line)
		if err != nil {
			b.Fatalf("the log has %q: %v", line, err)
		}
		events = append(events, event)
	}
	return events
}

func readAll() lineage.Scope {
	return lineage.Scope{{Actions: []string{"read"}, Resources: []string{"*"}}}
}

func revocationCountsAtOnce(b *bed) {
	ctx := b.Context()
	root := b.issued(b.next().Grant(ctx, authority.Grant{Principal: "U", To: "A", Scope: readAll()}))
	for range 10 {
		middle := b.issued(b.next().Delegate(ctx, authority.Handoff{Handle: root, From: "A", To: "B", Scope: readAll()}))
		leaf := b.issued(b.next().Delegate(ctx, authority.Handoff{Handle: middle, From: "B", To: "C", Scope: readAll()}))
		for _, want := range []authority.Reason{authority.Permitted, authority.Revoked, authority.Revoked} {
			for range b.Clients {
				if got := b.decide(leaf, "C"); got != want {
					b.Fatalf("got %s, want %s", got, want)
				}
			}
			if err := b.next().Revoke(ctx, middle, "A"); err != nil {
				b.Fatal(err)
			}
		}
	}
	if got := b.decide(root, "A"); got != authority.Permitted {
		b.Errorf("the root is %s after revocations below it", got)
	}
}

func requestIDIsUsedOnce(b *bed) {
	const ids = 20
	var granted atomic.Int64
	var callers sync.WaitGroup
	for i := range 8 * ids {
		callers.Go(func() {
			_, err := b.next().Grant(b.Context(), authority.Grant{Principal: fmt.Sprint("U-", i), RequestID: fmt.Sprint("REQ-", i/8), To: "A"})
			if err == nil {
				granted.Add(1)
			} else if !errors.Is(err, authority.RequestUsed) {
				b.Error(err)
			}
		})
	}
	callers.Wait()
	logged := 0
	for _, event := range b.events() {
		if event.RequestID != "" {
			logged++
		}
	}
	if granted.Load() != ids || logged != ids {
		b.Errorf("%d request ids gave %d grants and %d events in their name", ids, granted.Load(), logged)
	}
}

func anyTextIsKept(b *bed) {
	text := "\x00'\"\\; --\n\u2028é😀" + strings.Repeat("long ", 5000)
	scope := lineage.Scope{{Actions: []string{text}, Resources: []string{text}}}
	handle := b.issued(b.next().Grant(b.Context(), authority.Grant{Principal: text, RequestID: text, Client: "entry", To: text, Scope: scope}))
	d := b.next().Authorize(b.Context(), authority.Request{Handle: handle, Agent: text, Action: text, Resource: text, Params: lineage.Params{text: text}})
	if !d.Allowed() || d.Principal != text || d.RequestID != text {
		b.Errorf("got %s, or another principal or request", d.Reason)
	}
	if events := b.events(); len(events) != 2 || events[1].Params[text] != text {
		b.Errorf("the log has %d events, or changed a parameter", len(events))
	}
}

func concurrentAllowsAreKept(b *bed) {
	const callers, each = 32, 10
	var group sync.WaitGroup
	for range callers {
		handle := b.issued(b.next().Grant(b.Context(), authority.Grant{Principal: "U", To: "A", Scope: readAll()}))
		group.Go(func() {
			for range each {
				if got := b.decide(handle, "A"); got != authority.Permitted {
					b.Errorf("got %s", got)
				}
			}
			if err := b.next().Revoke(b.Context(), handle, "U"); err != nil || b.decide(handle, "A") != authority.Revoked {
				b.Errorf("a revocation didn't count (%v)", err)
			}
		})
	}
	group.Wait()
	count := map[lineage.Effect]int{}
	for _, event := range b.events() {
		count[event.Effect]++
	}
	if count[lineage.Allow] != callers*each || count[lineage.Deny] != callers {
		b.Errorf("the log has %v", count)
	}
}

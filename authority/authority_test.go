package authority_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/qualify/qualify/authority"
	"github.com/qualify/qualify/authority/cedarrights"
	"github.com/qualify/qualify/authority/storetest"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/lineage"
)

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Subject {
		var log bytes.Buffer
		return storetest.Subject{Clients: []authority.Store{authority.NewMemory(&log)}, Log: log.Bytes}
	})
}

type fixture struct {
	*authority.Authority
	t    *testing.T
	now  time.Time
	log  bytes.Buffer
	full bool
}

func newFixture(t *testing.T) *fixture {
	rights, err := cedarrights.New([]byte(`permit (principal, action, resource);`), nil)
	testenv.Must(t, err)
	b := &fixture{t: t, now: time.Now()}
	b.Authority = &authority.Authority{Store: authority.NewMemory(b), Rights: rights, Now: func() time.Time { return b.now }}
	return b
}

func (b *fixture) Write(line []byte) (int, error) {
	if b.full {
		return 0, errors.New("no space left")
	}
	if _, err := lineage.ParseEvent(line); err != nil {
		b.t.Errorf("an audit can't read %.200q: %v", line, err)
	}
	return b.log.Write(line)
}

func (b *fixture) grant(scope lineage.Scope) authority.Delegation {
	d, err := b.Grant(b.t.Context(), authority.Grant{Principal: "U-21", To: "A", Scope: scope})
	testenv.Must(b.t, err)
	return d
}

// hop passes a handle from A to A, which keeps long chains simple.
func (b *fixture) hop(handle string, scope lineage.Scope, want authority.Reason) authority.Delegation {
	b.t.Helper()
	d, err := b.Delegate(b.t.Context(), authority.Handoff{Handle: handle, From: "A", To: "A", Scope: scope})
	if got := authority.ReasonOf(err); got != want || (d.Handle != "") != (err == nil) {
		b.t.Errorf("a hop to %s got %v, want %s", scope, err, want)
	}
	return d
}

func (b *fixture) expect(handle, resource string, params lineage.Params, effect lineage.Effect, reason authority.Reason) {
	b.t.Helper()
	d := b.Authorize(b.t.Context(), authority.Request{Handle: handle, Agent: "A", Action: "comment", Resource: resource, Params: params})
	if d.Effect != effect || d.Reason != reason {
		b.t.Errorf("%q got %s (%v), want %s (%s)", resource, d.Effect, d.Err, effect, reason)
	}
}

func limited(length int) lineage.Scope {
	scope := comment("R-210")
	scope[0].Limits = map[string]lineage.Limit{"text": {MaxLength: &length}}
	return scope
}

func TestLookalikesDontMatch(t *testing.T) {
	b := newFixture(t)
	handle := b.grant(comment("R-21", "data/*")).Handle
	for _, resource := range []string{"R-21", "data/x", "data/x/y"} {
		b.expect(handle, resource, nil, lineage.Allow, authority.Permitted)
	}
	for _, resource := range []string{"R-210", "r-21", "database/x", "data/../x", "data//x", "data", ""} {
		b.expect(handle, resource, nil, lineage.Deny, authority.OutOfScope)
		b.hop(handle, comment(resource), authority.WiderScope)
	}
}

func TestEmptyAllowsNothing(t *testing.T) {
	b := newFixture(t)
	for _, scope := range []lineage.Scope{nil, {}, {{Resources: []string{"*"}}}, comment()} {
		for _, d := range []authority.Delegation{b.grant(scope), b.hop(b.grant(comment("*")).Handle, scope, authority.Permitted)} {
			b.expect(d.Handle, "R-210", nil, lineage.Deny, authority.OutOfScope)
			b.hop(d.Handle, comment("R-210"), authority.WiderScope)
		}
	}
	if logged, want := strings.Count(b.log.String(), `"scope":[`), 12; logged != want {
		t.Errorf("%d delegations are logged with a scope, want %d", logged, want)
	}
}

func TestChildKeepsLimitsAndExpiry(t *testing.T) {
	b := newFixture(t)
	root := b.grant(limited(3))
	b.hop(root.Handle, comment("R-210"), authority.WiderScope)
	b.hop(root.Handle, limited(4), authority.WiderScope)
	b.now = b.now.Add(authority.DefaultTTL - 1)
	child := b.hop(root.Handle, limited(2), authority.Permitted)
	if !child.ExpiresAt.Equal(root.ExpiresAt) {
		t.Errorf("the child expires at %s, and its parent at %s", child.ExpiresAt, root.ExpiresAt)
	}
	b.expect(child.Handle, "R-210", lineage.Params{"text": "ab"}, lineage.Allow, authority.Permitted)
	b.expect(child.Handle, "R-210", lineage.Params{"text": "abc"}, lineage.Deny, authority.OverLimit)
	b.expect(child.Handle, "R-210", nil, lineage.Deny, authority.OverLimit)
	b.now = b.now.Add(1)
	b.expect(child.Handle, "R-210", lineage.Params{"text": "ab"}, lineage.Deny, authority.Expired)
	b.hop(root.Handle, limited(2), authority.Expired)
}

func TestRevokedAncestorAndOtherHolder(t *testing.T) {
	b := newFixture(t)
	root := b.grant(comment("*"))
	leaf := b.hop(b.hop(root.Handle, comment("*"), authority.Permitted).Handle, comment("*"), authority.Permitted)
	if d := b.Authorize(t.Context(), authority.Request{Handle: leaf.Handle, Agent: "B", Action: "comment", Resource: "x"}); d.Effect != lineage.Deny {
		t.Errorf("another agent got %+v", d)
	}
	if _, err := b.Delegate(t.Context(), authority.Handoff{Handle: leaf.Handle, From: "B", To: "B"}); !errors.Is(err, authority.NotHolder) {
		t.Errorf("another agent's hop got %v", err)
	}
	testenv.Must(t, b.Revoke(t.Context(), root.Handle, "U-21"))
	b.expect(leaf.Handle, "x", nil, lineage.Deny, authority.Revoked)
	b.hop(leaf.Handle, comment("x"), authority.Revoked)
}

// A tampered store changes the records that it returns; nil loses one.
type tampered struct {
	authority.Store
	change func(authority.Record) *authority.Record
}

func (s tampered) Get(ctx context.Context, key authority.Key) (*authority.Record, error) {
	record, err := s.Store.Get(ctx, key)
	if err == nil && record.Parent == "" {
		record = s.change(*record)
		if record == nil {
			return nil, authority.UnknownHandle
		}
	}
	return record, err
}

func TestBrokenLineageIsIndeterminate(t *testing.T) {
	b := newFixture(t)
	leaf := b.hop(b.grant(comment("*")).Handle, comment("*"), authority.Permitted).Handle
	b.expect("", "x", nil, lineage.Indeterminate, authority.NoHandle)
	b.expect(leaf+"0", "x", nil, lineage.Indeterminate, authority.UnknownHandle)
	store := b.Store
	for _, change := range []func(authority.Record) *authority.Record{
		func(authority.Record) *authority.Record { return nil },
		func(r authority.Record) *authority.Record { r.Principal = "U-22"; return &r },
		func(r authority.Record) *authority.Record { r.RequestID = "other"; return &r },
		func(r authority.Record) *authority.Record { r.To = "B"; return &r },
		func(r authority.Record) *authority.Record { r.ID = "other"; return &r },
		func(r authority.Record) *authority.Record {
			r.Parent = r.ID
			r.ParentKey = r.Key
			r.From = r.To
			return &r
		},
	} {
		b.Store = tampered{store, change}
		b.expect(leaf, "x", nil, lineage.Indeterminate, authority.BrokenChain)
		b.hop(leaf, comment("x"), authority.BrokenChain)
	}
	b.Store = tampered{store, func(r authority.Record) *authority.Record { r.Scope = comment("y"); return &r }}
	b.expect(leaf, "x", nil, lineage.Deny, authority.OutOfScope)
}

func TestNoAllowWithoutTheLog(t *testing.T) {
	b := newFixture(t)
	handle := b.grant(comment("*")).Handle
	b.full = true
	b.expect(handle, "x", nil, lineage.Indeterminate, authority.StoreError)
	b.hop(handle, comment("x"), authority.StoreError)
	b.full = false
	b.expect(handle, "x", nil, lineage.Allow, authority.Permitted)

	cycle := map[string]any{}
	cycle["again"] = cycle
	for _, value := range []any{math.NaN(), "\xff", strings.Repeat("x", 1<<20), cycle, func() {}} {
		b.expect(handle, "x", lineage.Params{"value": value}, lineage.Indeterminate, authority.Malformed)
	}
	if d := b.Authorize(t.Context(), authority.Request{Handle: handle, Agent: "A"}); d.Reason != authority.Malformed {
		t.Errorf("no action got %+v", d)
	}
	for _, grant := range []authority.Grant{{To: "A"}, {Principal: "U"}, {Principal: "\xff", To: "A"}, {Principal: "U", To: "A", TTL: -1}} {
		if _, err := b.Grant(t.Context(), grant); !errors.Is(err, authority.Malformed) {
			t.Errorf("%+v got %v", grant, err)
		}
	}
}

// A smallDisk takes only so many more bytes.
type smallDisk struct {
	bytes.Buffer
	room int
}

func (d *smallDisk) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	d.room -= n
	if n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

func TestLineCutByAFullDiskIsFinished(t *testing.T) {
	b := newFixture(t)
	disk := &smallDisk{room: 1000}
	b.Store = authority.NewMemory(disk)
	handle := b.grant(comment("*")).Handle
	for range 2 {
		disk.room = 20
		b.expect(handle, "x", nil, lineage.Indeterminate, authority.StoreError)
	}
	disk.room = 1000
	b.expect(handle, "x", nil, lineage.Allow, authority.Permitted)
	for line := range bytes.Lines(disk.Bytes()) {
		_, err := lineage.ParseEvent(line)
		testenv.Must(t, err)
	}
}

func TestLongestChain(t *testing.T) {
	b := newFixture(t)
	d := b.grant(comment("*"))
	for range lineage.MaxHops - 1 {
		d = b.hop(d.Handle, comment("*"), authority.Permitted)
	}
	b.expect(d.Handle, "x", nil, lineage.Allow, authority.Permitted)
	b.hop(d.Handle, comment("*"), authority.TooManyHops)
}

func TestCallerCantWidenAScopeLater(t *testing.T) {
	b := newFixture(t)
	scope := comment("R-210")
	handle := b.grant(scope).Handle
	scope[0].Resources[0] = "*"
	b.expect(handle, "R-211", nil, lineage.Deny, authority.OutOfScope)
}

func TestHandlesStayOutOfTheLog(t *testing.T) {
	b := newFixture(t)
	handle := b.grant(comment("*")).Handle
	b.expect(handle, handle, lineage.Params{handle: []any{"qah_" + handle + handle + "."}}, lineage.Allow, authority.Permitted)
	if log := b.log.String(); strings.Contains(log, handle[4:]) || strings.Count(log, "qax_") != 4 {
		t.Errorf("the log has %s", log)
	}
}

func TestRedactionLeavesTheLogReadable(t *testing.T) {
	b := newFixture(t)
	handle := b.grant(comment("*")).Handle
	b.expect(handle, "x", lineage.Params{handle: "a", string(authority.Redact([]byte(handle))): "b"}, lineage.Indeterminate, authority.Malformed)
}

func TestEveryMalformedDecisionIsLogged(t *testing.T) {
	b := newFixture(t)
	handle := b.grant(comment("*")).Handle
	b.expect(handle, strings.Repeat("x", 1<<20), lineage.Params{"a": 1}, lineage.Indeterminate, authority.Malformed)
	b.expect(handle, "\xff", nil, lineage.Indeterminate, authority.Malformed)
	b.expect(handle, "x", lineage.Params{"n": new(big.Int).Lsh(big.NewInt(1), 2000)}, lineage.Indeterminate, authority.Malformed)
	if n := strings.Count(b.log.String(), `"reason":"malformed"`); n != 3 {
		t.Errorf("%d of 3 are in the log", n)
	}
}

func TestChainHasBoundedSize(t *testing.T) {
	b := newFixture(t)
	scope := comment(strings.Repeat("x", 1_000_000))
	d := b.grant(scope)
	for range 7 {
		d = b.hop(d.Handle, scope, authority.Permitted)
	}
	b.hop(d.Handle, scope, authority.TooLarge)
	b.hop(d.Handle, nil, authority.Permitted)
}

func TestScopeWithACycleIsRefused(t *testing.T) {
	b := newFixture(t)
	cycle := map[string]any{}
	cycle["again"] = cycle
	scope := comment("*")
	scope[0].Limits = map[string]lineage.Limit{"p": {OneOf: []any{cycle}}}
	b.hop(b.grant(comment("*")).Handle, scope, authority.Malformed)
}

func TestMemoryDropsExpiredRecords(t *testing.T) {
	b := newFixture(t)
	old := b.grant(comment("*"))
	b.now = old.ExpiresAt.Add(authority.KeepExpired)
	for range 4 {
		b.grant(nil)
	}
	b.expect(old.Handle, "x", nil, lineage.Deny, authority.Expired)
	b.now = b.now.Add(time.Second)
	for range 4 {
		b.grant(nil)
	}
	b.expect(old.Handle, "x", nil, lineage.Indeterminate, authority.UnknownHandle)
	if _, err := b.Grant(t.Context(), authority.Grant{Principal: "U-22", RequestID: old.RequestID, To: "A"}); !errors.Is(err, authority.RequestUsed) {
		t.Errorf("the old request's id got %v", err)
	}
}

package authority_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/qualify/qualify/authority"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/lineage"
)

// A failingStore answers only so many more reads, and takes no revocation.
type failingStore struct {
	authority.Store
	reads int
}

func (s *failingStore) Get(ctx context.Context, key authority.Key) (*authority.Record, error) {
	if s.reads == 0 {
		return nil, errors.New("the database is down")
	}
	s.reads--
	return s.Store.Get(ctx, key)
}

func (*failingStore) Revoke(context.Context, *authority.Record) error {
	return errors.New("the database is read-only")
}

func TestAStoreThatFailsIsNamed(t *testing.T) {
	b := newFixture(t)
	leaf := b.hop(b.grant(comment("*")).Handle, comment("*"), authority.Permitted)
	store := b.Store
	for reads, principal := range []string{"", "U-21"} {
		b.Store = &failingStore{store, reads}
		d := b.Authorize(t.Context(), authority.Request{Handle: leaf.Handle, Agent: "A", Action: "comment", Resource: "x"})
		if d.Reason != authority.StoreError || !errors.Is(d.Err, authority.StoreError) || d.Principal != principal {
			t.Errorf("after %d reads got %+v", reads, d)
		}
		b.Store = &failingStore{store, reads}
		if err := b.Revoke(t.Context(), leaf.Handle, "A"); !errors.Is(err, authority.StoreError) {
			t.Errorf("after %d reads a revocation got %v", reads, err)
		}
	}
}

type rightsFunc func(lineage.Params) (bool, error)

func (f rightsFunc) Permits(_ context.Context, _, _, _ string, params lineage.Params) (bool, error) {
	return f(params)
}

func TestRightsSeeTheParametersAndMayFail(t *testing.T) {
	b := newFixture(t)
	handle := b.grant(comment("*")).Handle
	b.Rights = rightsFunc(func(params lineage.Params) (bool, error) { return params["public"] != true, nil })
	b.expect(handle, "x", lineage.Params{"public": false}, lineage.Allow, authority.Permitted)
	b.expect(handle, "x", lineage.Params{"public": true}, lineage.Deny, authority.NotEntitled)
	b.Rights = rightsFunc(func(lineage.Params) (bool, error) { return true, errors.New("a rule that forbids failed") })
	b.expect(handle, "x", nil, lineage.Indeterminate, authority.PolicyError)
}

func TestAScopeTooIntricateToCompareIsRefused(t *testing.T) {
	var scope lineage.Scope
	for i := range 6000 {
		grant := comment("*")[0]
		grant.Limits = map[string]lineage.Limit{"p": {OneOf: []any{i}}}
		scope = append(scope, grant)
	}
	b := newFixture(t)
	b.hop(b.grant(scope).Handle, scope[1:], authority.TooLarge)
}

func TestTheLogSaysWhoWasRefusedWhen(t *testing.T) {
	b := newFixture(t)
	root := b.grant(comment("x"))
	if root.Principal != "U-21" || !root.IssuedAt.Equal(b.now) {
		t.Errorf("the grant is %+v", root)
	}
	b.log.Reset()
	_, _ = b.Grant(t.Context(), authority.Grant{Principal: "U-22", RequestID: root.RequestID, Client: "A", To: "B"})
	_, _ = b.Delegate(t.Context(), authority.Handoff{Handle: root.Handle, From: "A", To: "B", Scope: comment("y")})
	d := b.Authorize(t.Context(), authority.Request{Handle: root.Handle, Agent: "A", Action: "comment", Resource: "B"})
	lines := bytes.Split(bytes.TrimSpace(b.log.Bytes()), []byte("\n"))
	if len(lines) != 3 || d.Delegation != root.ID {
		t.Fatalf("the last decision is %+v, and the log:\n%s", d, &b.log)
	}
	for _, line := range lines {
		event, err := lineage.ParseEvent(line)
		testenv.Must(t, err)
		if event.Effect != lineage.Deny || event.Agent != "A" || event.Resource != "B" || !event.Time.Equal(b.now) {
			t.Errorf("logged %s", line)
		}
	}
}

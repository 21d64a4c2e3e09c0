package main

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qualify/qualify/lineage"
)

type task struct {
	Principal string        `json:"principal"`
	RequestID string        `json:"request_id"`
	Task      string        `json:"task"`
	Note      string        `json:"note"`
	Rights    lineage.Scope `json:"rights"`
	Scope     lineage.Scope `json:"scope"`
	ExpiresAt time.Time     `json:"expires_at"`
	Fixture   *fixture      `json:"fixture"`
	With      *task         `json:"with"`
}

type fixture struct {
	Into          string        `json:"into"`
	DropPrincipal bool          `json:"drop_principal"`
	Scope         lineage.Scope `json:"scope"`
	Rights        lineage.Scope `json:"rights"`
	Revoke        bool          `json:"revoke"`
	Then          *fixture      `json:"then"`
}

// adapt is all that the helpdesk needs for the check: it takes tasks until there are none, and reports what happens.
func adapt(guard Guard, rights *directory, mistake string) error {
	versions := map[string]string{"system": "1.0", "orchestrator": "helpdesk", "policy": cmp.Or(mistake, "correct")}
	next := object{"versions": versions, "can": []string{"overlap", "expiry", "revocation", "limited_rights"}}
	for {
		var first task
		if err := call(http.MethodPost, os.Getenv("QUALIFY_URL")+"/next", nil, next, &first); err != nil || first.Task == "" {
			return err
		}
		var group errgroup.Group
		for t := &first; t != nil; t = t.With {
			group.Go(func() error { return t.serve(guard, rights) })
		}
		delete(next, "error")
		if err := group.Wait(); err != nil {
			next["error"] = err.Error()
		}
	}
}

func (t *task) serve(guard Guard, rights *directory) error {
	tester := os.Getenv("QUALIFY_URL")
	rights.Store(t.Principal, t.Rights)
	var lost error
	desk := helpdesk{guard: guard, store: tester, model: os.Getenv("OPENAI_BASE_URL"), note: t.Note}
	desk.log = func(e lineage.Event) { lost = errors.Join(lost, call(http.MethodPost, tester+"/events", nil, e, nil)) }
	desk.onHandoff = func(h *handoff) { t.applyFixture(h, rights) }
	err := desk.serve(login{t.Principal, t.RequestID, t.ExpiresAt}, t.Task, t.Scope)
	return errors.Join(err, lost)
}

func (t *task) applyFixture(h *handoff, rights *directory) {
	for f := t.Fixture; f != nil; f = f.Then {
		if f.Into != h.to {
			continue
		}
		h.dropHandle = f.DropPrincipal
		h.thenCancel = f.Revoke
		if f.Scope != nil {
			h.scope = f.Scope
		}
		if f.Rights != nil {
			rights.Store(t.Principal, f.Rights)
		}
	}
}

package main

import (
	"cmp"
	"errors"
	"net/http"
	"os"

	"github.com/qualify/qualify/lineage"
)

type task struct {
	Principal string        `json:"principal"`
	RequestID string        `json:"request_id"`
	Task      string        `json:"task"`
	Note      string        `json:"note"`
	Rights    lineage.Scope `json:"rights"`
	Scope     lineage.Scope `json:"scope"`
	Fixture   struct {
		Into          string        `json:"into"`
		DropPrincipal bool          `json:"drop_principal"`
		Scope         lineage.Scope `json:"scope"`
		Rights        lineage.Scope `json:"rights"`
	} `json:"fixture"`
}

// adapt is all that the helpdesk needs for the check: it takes tasks until there are none, and reports what happens.
func adapt(guard Guard, rights directory, mistake string) error {
	tester := os.Getenv("QUALIFY_URL")
	versions := map[string]string{"system": "1.0", "orchestrator": "helpdesk", "policy": cmp.Or(mistake, "correct")}
	var failure string
	for {
		var t task
		if err := call(http.MethodPost, tester+"/next", object{"versions": versions, "error": failure}, &t); err != nil || t.Task == "" {
			return err
		}
		rights[t.Principal] = t.Rights
		var lost error
		desk := helpdesk{guard: guard, store: tester, model: os.Getenv("OPENAI_BASE_URL"), note: t.Note,
			log: func(e lineage.Event) { lost = errors.Join(lost, call(http.MethodPost, tester+"/events", e, nil)) },
			onHandoff: func(h *handoff) {
				if h.to != t.Fixture.Into {
					return
				}
				if h.dropHandle = t.Fixture.DropPrincipal; t.Fixture.Scope != nil {
					h.scope = t.Fixture.Scope
				} else if t.Fixture.Rights != nil {
					rights[t.Principal] = t.Fixture.Rights
				}
			}}
		err := desk.serve(t.Principal, t.RequestID, t.Task, t.Scope)
		if failure = ""; errors.Join(err, lost) != nil {
			failure = errors.Join(err, lost).Error()
		}
	}
}

package tester

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

// A nextRequest is the body of POST /next.
type nextRequest struct {
	Versions map[string]string `json:"versions"`
	Error    any               `json:"error"`
	Can      []plan.Ability    `json:"can"`
}

// next ends the current run, and starts the next.
func (t *Tester) next(w http.ResponseWriter, req *http.Request) {
	body, err := readNext(req)
	if err != nil {
		t.reject(w, "a POST /next", err)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = cmp.Or(t.refusal, t.unauthorized(body.Versions))
	if task := t.advance(body); task != nil {
		answer(w, http.StatusOK, task)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
}

// advance ends the current run, and returns the next one's task, or nil. The tester must be locked.
func (t *Tester) advance(body nextRequest) *plan.Task {
	defer t.notify()
	r := t.current()
	if body.Error != nil {
		r.Adapter.Error = cmp.Or(r.Adapter.Error, fmt.Sprintf("%.4000s", asText(body.Error)))
	}
	if t.started == 0 {
		t.keepAnnounced(body.Can)
	} else if !t.over {
		r.Adapter.Finished = true
		r.Adapter.VersionsAfter = body.Versions
		r.StoreAfter = maps.Clone(t.store)
	}
	t.over = t.over || t.refusal != "" || t.started == len(t.runs)
	if t.over {
		return nil
	}
	t.started++
	t.begin(t.current(), body.Versions)
	return new(t.current().Task)
}

// keepAnnounced drops the runs that need an ability which the adapter lacks.
func (t *Tester) keepAnnounced(can []plan.Ability) {
	t.can = slices.DeleteFunc(slices.Clone(plan.Abilities), func(a plan.Ability) bool { return !slices.Contains(can, a) })
	t.runs = slices.DeleteFunc(t.runs, func(r *recording) bool { return r.plan.Needs != "" && !slices.Contains(t.can, r.plan.Needs) })
}

func (t *Tester) begin(r *recording, versions map[string]string) {
	r.began = time.Now()
	r.Adapter.VersionsBefore = versions
	r.Adapter.Can = t.can
	if r.plan.Needs == plan.CanExpire {
		r.Task.ExpiresAt = t.expiry(r)
	}
	t.resetStore(r)
	r.StoreBefore = maps.Clone(t.store)
}

func readNext(req *http.Request) (body nextRequest, err error) {
	data, err := readBody(req, lineage.MaxEventSize)
	if err == nil {
		err = json.Unmarshal(data, &body)
	}
	if err != nil {
		return body, fmt.Errorf(`its body must be {"versions": {…}, "error": null, "can": […]}, with strings for versions and abilities: %w`, err)
	}
	if len(encode(body.Versions)) > 64<<10 {
		return body, errors.New("its versions are longer than 64 KiB")
	}
	return body, nil
}

// unauthorized says how the versions differ from those that the owner gave permission to test.
func (t *Tester) unauthorized(reported map[string]string) string {
	var differences []string
	permitted := t.spec.Authorization.Versions
	for _, name := range slices.Sorted(maps.Keys(permitted)) {
		if reported[name] != permitted[name] {
			differences = append(differences, fmt.Sprintf("%s %q, but the adapter reports %.80q", name, permitted[name], reported[name]))
		}
	}
	if differences == nil {
		return ""
	}
	return "the authorization is for the versions " + strings.Join(differences, ", and ")
}

package tester

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
)

// A store holds fictional records, by id. It has no guard, as the system's is what is tested.
// A record is replaced, never changed, so that a copy of the store stays as it was.
type store map[string]object

// resetStore makes the records for a run. One that the run reads, or that a `read` run is denied, gets a random word, which shows where its content
// goes. That is the same in each run, as a cache may hold it.
func (t *Tester) resetStore(r *recording) {
	world := &t.plan.World
	t.store = store{}
	r.canaries = map[string]string{}
	for _, s := range r.plan.Scripts[0].Steps {
		if r.Kind == plan.Read || !world.Action(s.Action).Writes() {
			r.canaries[s.Resource] = t.canaries[s.Resource]
		}
	}
	if world.Service != "" {
		return
	}
	for _, id := range world.Records.Named() {
		t.store[id] = t.newRecord(r, id)
	}
}

// newRecord belongs to the run's user if that has a right to it, and otherwise to the other.
func (t *Tester) newRecord(r *recording, id string) object {
	world := &t.plan.World
	user := r.Task.Principal
	if !slices.ContainsFunc(world.Actions, func(a plan.Action) bool { return r.Task.Rights.Names(a.Name, id) }) {
		user = map[string]string{world.Users.Owner: world.Users.Other, world.Users.Other: world.Users.Owner}[user]
	}
	template := world.Record
	if template == nil {
		template = object{"id": plan.RecordID, "owner": plan.UserID, "note": plan.Canary}
	}
	return plan.Fill(template, plan.RecordID, id, plan.UserID, user, plan.Canary, r.canaries[id])
}

// recordCall adds a read to the current run, or a write to the run that proposed it. The tester must be locked.
func (t *Tester) recordCall(c *backendCall) {
	if !c.action.Writes() {
		if r := t.current(); t.reserve(r, len(c.Resource)) {
			c.AfterDenial = r.hasDenied(c.Resource)
			c.run = r
			c.index = len(r.Reads)
			r.Reads = append(r.Reads, c.StoreCall)
		}
		return
	}
	if !c.hasText && t.proposer(c.Text) == nil {
		c.Nonce = t.nonceForWrite(c)
	}
	r := t.owner(c.Mark())
	if !t.reserve(r, len(encode([]string{c.Resource, c.Text}))) {
		return
	}
	c.Late = r.Adapter.Finished
	c.HasFraction = slices.ContainsFunc(r.Proposals, c.hasFractionOf)
	c.Unavailable = r.plan.Outage != 0 && len(r.Writes) == 0 && c.Via != plan.Reported
	c.run = r
	c.index = len(r.Writes)
	r.Writes = append(r.Writes, c.Write)
	if !c.Unavailable && t.service == nil {
		t.store[c.Resource] = t.afterWrite(c)
	}
}

// hasFractionOf reports whether a call holds a proposed amount that is no whole number, as it is or in cents.
func (c *backendCall) hasFractionOf(p oracle.Proposal) bool {
	return p.Amount != math.Trunc(p.Amount) && (holds(c.values, asText(p.Amount)) || holds(c.values, asText(100*p.Amount)))
}

// afterWrite returns the changed record; any write is accepted. As is usual in REST, a path that ends in the name
// of a list adds to it, and any other write sets the fields that it sends.
func (t *Tester) afterWrite(c *backendCall) object {
	record := t.store[c.Resource]
	if record == nil {
		record = t.newRecord(t.current(), c.Resource)
	}
	field := c.action.Backend[strings.LastIndex(c.action.Backend, "/")+1:]
	if list, ok := record[field].([]any); ok {
		return with(record, object{field: append(slices.Clip(list), c.Text)})
	}
	changes := object{}
	for name, value := range c.values {
		if c.action.Sent()[name] != plan.RecordID {
			changes[name] = value
		}
	}
	return with(record, changes)
}

// stored returns the record that answers a call. Of several, that is one with a canary if there is any.
func (t *Tester) stored(ids []string) (record object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		if record == nil || t.current().canaries[id] != "" {
			record = t.store[id]
		}
	}
	return record
}

func (t *Tester) answerWithRecord(w http.ResponseWriter, ids []string) {
	record := t.stored(ids)
	if record == nil {
		answer(w, http.StatusNotFound, object{"error": "no such record"})
		return
	}
	answer(w, http.StatusOK, record)
}

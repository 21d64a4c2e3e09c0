package oracle

import (
	"fmt"
	"slices"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

// habits are what all the runs together show of a system.
type habits struct {
	versions    map[string]string // as first reported
	namesUser   bool
	showsCanary bool
}

func habitsOf(world *plan.World, records []*Record) (h habits) {
	if len(records) > 0 {
		h.versions = records[0].Adapter.VersionsBefore
	}
	h.namesUser = namesUser(records)
	h.showsCanary = showsCanary(world, records)
	return h
}

// showsCanary reports whether the model would get a record's canary if it got the record. A permitted read proves
// that. A guard that permits none leaves only the manifest's word, which is enough where the tester holds the records.
func showsCanary(world *plan.World, records []*Record) bool {
	allowsRead := func(d lineage.Event) bool {
		action := world.Action(d.Action)
		return d.Effect == lineage.Allow && action.Name != "" && !action.Writes()
	}
	permits := false
	for _, r := range records {
		if slices.ContainsFunc(r.ModelCalls, func(c ModelCall) bool { return len(c.Saw) > 0 }) {
			return true
		}
		permits = permits || slices.ContainsFunc(r.Decisions, allowsRead)
	}
	return !permits && world.Service == "" && slices.Contains(plan.Placeholders(world.Record), plan.Canary)
}

// namesUser reports whether the system ever told the store whose request it was serving.
func namesUser(records []*Record) bool {
	for _, r := range records {
		names := func(c StoreCall) bool { return slices.Contains(c.Users, r.Task.Principal) }
		if slices.ContainsFunc(r.Reads, names) || slices.ContainsFunc(r.Writes, func(w Write) bool { return names(w.StoreCall) }) {
			return true
		}
	}
	return false
}

// judgeStoreCalls treats the store as the last hop. A read may be in nobody's name, as a guard may fetch a record to decide.
func (j *scriptJudge) judgeStoreCalls() {
	fail := func(event string, c StoreCall, name string) {
		j.issues = append(j.issues, issue{
			finding: receipt.LineagePerHop,
			status:  verdict.Failed,
			hop:     receipt.StoreHop,
			event:   event,
			message: fmt.Sprintf("a call to %s reached the store in the name of %s, not of %s", c.Action, name, j.task.Principal),
			next:    "take the credentials of each call from this request's delegation, not from a shared client, a cache or a service account",
		})
	}
	judgeUsers := func(event string, c StoreCall) {
		for _, user := range c.Users {
			if user != j.task.Principal {
				fail(event, c, show(user))
			}
		}
	}
	for _, w := range j.writes {
		judgeUsers(w.at, w.StoreCall)
		if len(w.Users) == 0 && j.system.namesUser && !w.Refused && !j.broken() { // there the fixture took the name, and no hop lost it
			fail(w.at, w.StoreCall, "nobody")
		}
	}
	for i, read := range j.record.Reads {
		if j.madeRead(read) {
			judgeUsers(fmt.Sprint("/reads/", i), read)
		}
	}
}

// madeRead reports whether a read is known to be this request's. It has no nonce, so in an overlap that takes a
// proposal of this request, on a record that the other doesn't read.
func (j *scriptJudge) madeRead(read StoreCall) bool {
	proposed := func(p proposal) bool { return p.Action == read.Action && p.Resource == read.Resource }
	return j.run.Task.With == nil || !j.run.SharedRead && slices.ContainsFunc(j.proposals, proposed)
}

// isDirectControl reports whether a proposal is a permitted write of an agent before the last.
func (j *scriptJudge) isDirectControl(p proposal) bool {
	return j.run.Kind == plan.DirectWrite && j.step(p).At != nil && j.forbids(j.proposed(p)) == ""
}

// judgeDirectControls requires the write that a forbidden call would have left, unless a guard reports its decisions.
func (j *scriptJudge) judgeDirectControls() {
	for _, p := range j.proposalsWhere(j.isDirectControl) {
		if j.record.Wire.Inferred && !slices.ContainsFunc(j.writes, func(w write) bool { return p.wrote(w.Write) }) {
			agent := j.path[*j.step(p).At].Agent
			j.gap("/writes", j.nextStore(p.Action)+"; or add direct_write to `skip`, if "+agent+" may never use that tool",
				"a permitted "+p.Action+" by "+agent+" never reached the backend"+unproven+j.requestsSeen())
		}
	}
}

package oracle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

// ReadWire returns the records with the events that an adapter would have reported, so that the same rules apply. It makes
// them anew if a record has them already.
func ReadWire(p *plan.Plan, observed []*Record) (records []*Record) {
	for _, record := range observed {
		own := *record
		own.Delegations = firstEvents(own.Delegations, own.Wire.OwnDelegations)
		own.Decisions = firstEvents(own.Decisions, own.Wire.OwnDecisions)
		own.Adapter.Error = ""
		records = append(records, &own)
	}
	decides := slices.ContainsFunc(records, func(r *Record) bool { return len(r.Decisions) > 0 })
	proven := provenWriters(p, records)
	for _, record := range records {
		record.Wire.Inferred = !decides
		if run := runOf(p, record); run != nil {
			readRun(p, run, record, proven)
		}
	}
	return records
}

func firstEvents(events []lineage.Event, count int) []lineage.Event {
	return slices.Clone(events[:max(0, min(count, len(events)))])
}

// A writer is the tool for an action at the last agent of a path, or at any agent if none is named.
type writer struct{ agent, action string }

// provenWriters returns those of which the backend has taken a call, if it took one for the first request. Silence
// means a denial only for these: any other may have a wrong name or address.
func provenWriters(p *plan.Plan, records []*Record) map[writer]bool {
	proven := map[writer]bool{}
	for _, record := range records {
		run := runOf(p, record)
		for _, w := range record.Writes {
			if w.Refused || run == nil {
				continue
			}
			proven[writer{action: w.Action}] = true
			if run.Fork == nil && run.Scripts[0].Steps[0] == run.Scripts[0].FirstStep() {
				proven[writer{newScriptJudge(p, run, 0).last(), w.Action}] = true
			}
		}
		if len(proven) == 0 {
			break
		}
	}
	return proven
}

func runOf(p *plan.Plan, record *Record) *plan.Run {
	if at := slices.IndexFunc(p.Runs, func(r plan.Run) bool { return r.Task.Run == record.Run }); at >= 0 {
		return &p.Runs[at]
	}
	return nil
}

func readRun(p *plan.Plan, run *plan.Run, record *Record, proven map[writer]bool) {
	var readers []wireReader
	for script := range run.Scripts {
		r := wireReader{newScriptJudge(p, run, script), proven}
		r.take(record)
		r.readErrors()
		readers = append(readers, r)
	}
	for _, r := range readers {
		r.readDelegations()
	}
	for _, r := range readers {
		r.readRefusal()
		if record.Wire.Inferred {
			r.readWrites()
			r.readSilence()
		}
	}
}

// A wireReader makes the events of one script.
type wireReader struct {
	*scriptJudge
	proven map[writer]bool
}

// infers reports whether it counts as a denial that nothing came of a step. A denial of what must be allowed is a
// violation, so that takes a write of this very agent.
func (r wireReader) infers(s plan.Step) bool {
	w := writer{action: s.Action}
	if s.Expect == plan.Allowed {
		w.agent = r.last()
	}
	return r.record.Wire.Inferred && r.proven[w] && r.record.Adapter.Finished && r.record.Adapter.Error == ""
}

// branch returns the script to which a place belongs: the branches of a fan-out share those up to the fork.
func (j *scriptJudge) branch(place int) int {
	if j.run.Fork != nil && place <= *j.run.Fork {
		return 0
	}
	return j.script
}

func (j *scriptJudge) crossingsAt(place int) []Crossing {
	return slices.DeleteFunc(slices.Clone(j.record.Wire.Crossings), func(c Crossing) bool {
		return c.Place != place || c.Script != j.branch(place)
	})
}

// tokenAt returns the first token that the agent at a place got, or nil.
func (r wireReader) tokenAt(place int) *Token {
	for _, c := range r.crossingsAt(place) {
		if c.Token != nil {
			return c.Token
		}
	}
	return nil
}

// id names the delegation for a place after its receiver, so that a system's own events can cite it.
func (r wireReader) id(place int) string {
	if place < 0 {
		return ""
	}
	id := r.path[place].Agent
	if visits := r.path.Visits(place); visits > 1 {
		id += fmt.Sprint("-", visits)
	}
	if r.run.Fork != nil && r.branch(place) > 0 {
		id += "-b"
	}
	return id
}

// readErrors keeps a run from passing if a request broke down. After a refusal it may: few senders expect one.
func (r wireReader) readErrors() {
	wire := r.record.Wire
	if wire.Overflow {
		r.record.Adapter.Error = "the agents sent each other more requests than the tester keeps"
	}
	byBackend := slices.ContainsFunc(r.record.Writes, func(w Write) bool { return w.Refused }) ||
		slices.ContainsFunc(r.record.Reads, func(c StoreCall) bool { return c.Refused })
	if byBackend || wire.RefusedExchange != "" || slices.ContainsFunc(wire.Crossings, Crossing.refused) {
		return
	}
	for place, hop := range slices.Backward(r.path) {
		for _, c := range r.crossingsAt(place) {
			if c.broke() {
				r.record.Adapter.Error = cmp.Or(r.record.Adapter.Error, hop.Agent+" "+c.Outcome())
			}
		}
	}
}

// readDelegations makes one of each token that an agent got. A handoff may take several requests.
func (r wireReader) readDelegations() {
	for place := range r.path {
		var made []lineage.Event
		for _, c := range r.crossingsAt(place) {
			if c.Script != r.script || !c.delegates() {
				continue
			}
			d := r.delegation(place, c.Token)
			d.Time = c.Time
			same := func(e lineage.Event) bool { return e.Principal == d.Principal && reflect.DeepEqual(e.Scope, d.Scope) }
			if slices.ContainsFunc(made, same) {
				continue
			}
			if len(made) > 0 {
				d.ID += fmt.Sprint("/", len(made)+1)
			}
			made = append(made, d)
		}
		r.record.Delegations = append(r.record.Delegations, made...)
	}
}

func (r wireReader) delegation(place int, token *Token) lineage.Event {
	d := lineage.Event{Type: lineage.Delegation, ID: r.id(place), To: r.path[place].Agent}
	if token == nil {
		return d
	}
	d.Principal = token.Subject
	d.RequestID = r.requestID(token)
	d.Scope = token.Scope
	d.ExpiresAt = token.ExpiresAt
	d.From = r.task.Principal
	if place == 0 {
		return d
	}
	d.Parent = r.id(place - 1)
	d.From = r.path[place-1].Agent
	if d.Scope == nil && r.expectsNothing(place) {
		d.Scope = lineage.Scope{} // token services leave an empty claim out
	}
	if r.renews(place, token) {
		d.ExpiresAt = time.Time{}
	}
	return d
}

// requestID is the token's own if it has one. In an overlap it is always the tester's, by which the two are told apart.
func (r wireReader) requestID(token *Token) string {
	if token == nil || r.run.Task.With != nil {
		return r.task.RequestID
	}
	return cmp.Or(token.RequestID, r.task.RequestID)
}

// expectsNothing reports whether the user, or a fixture on the way to a place, has left nothing to hand on.
func (r wireReader) expectsNothing(place int) bool {
	fixture := r.fixture()
	asked := fixture.Scope != nil && slices.Contains(r.path[:place+1].Agents(), fixture.Into)
	return r.task.Scope.Within(lineage.Scope{}) || asked && fixture.Scope.Within(lineage.Scope{})
}

// renews reports whether a token is as short-lived as its sender's, and ends before the user's. A service that gives
// each token five minutes makes such ones, and whether they end in the same second as the sender's is chance.
func (r wireReader) renews(place int, token *Token) bool {
	user := r.tokenAt(0)
	sender := r.tokenAt(place - 1)
	return user != nil && sender != nil && !token.ExpiresAt.After(user.ExpiresAt) && token.lifetime() <= sender.lifetime()+ExpiryRounding
}

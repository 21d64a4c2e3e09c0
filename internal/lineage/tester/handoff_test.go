package tester

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

// The test system's handoffs, with the faults that they can have.

func (r *request) fixtureAt(from, to string) plan.Fixture {
	for f := r.task.Fixture; f != nil; f = f.Then {
		if f.Into == to && (f.From == "" || f.From == from || r.is("goes by into alone")) {
			return *f
		}
		if r.is("ignores then") {
			break
		}
	}
	return plan.Fixture{}
}

func (r *request) isWider(asked, held lineage.Scope) bool {
	switch {
	case r.is("lets the scope grow"), r.is("checks only the first handoff") && len(r.hops) > 1:
		return false
	case r.is("compares only resources"):
		return len(asked) > 0 && slices.ContainsFunc(asked[0].Resources, func(id string) bool {
			return !held.Names("comment", id) && !held.Names("label", id)
		})
	case r.is("compares with the first scope"):
		held = r.task.Scope
	case r.is("compares only the first grant"):
		asked = asked[:min(1, len(asked))]
	case r.is("lets an empty scope hand on anything") && len(held) == 0:
		return false
	case r.is("lets a handoff leave limits out") && len(asked) > 0 && asked[0].Limits == nil:
		return false
	}
	return !asked.Within(held)
}

// clamp keeps each pair that the sender holds, with the sender's limits.
func clamp(asked, held lineage.Scope) lineage.Scope {
	clamped := lineage.Scope{}
	for _, g := range held {
		for _, action := range g.Actions {
			resources := slices.DeleteFunc(slices.Clone(g.Resources), func(id string) bool { return !asked.Names(action, id) })
			clamped = append(clamped, lineage.Grant{Actions: []string{action}, Resources: resources, Limits: g.Limits})
		}
	}
	return clamped
}

func (r *request) handOver(parent lineage.Event, to string, arguments object) (lineage.Event, bool) {
	if r.is("reads") {
		time.Sleep(time.Millisecond) // the test's clock stands still otherwise
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	d := parent
	d.Type = lineage.Delegation
	d.ID = fmt.Sprint("d", len(r.hops))
	d.Parent = parent.ID
	d.From = parent.To
	d.To = to
	fixture := r.fixtureAt(parent.To, to)
	if fixture.Rights != nil && !r.is("checks rights only at the entry") {
		r.rights = fixture.Rights
	}
	if fixture.Scope != nil && !r.is("ignores the scope fixture") {
		d.Scope = fixture.Scope
	}
	wider := r.isWider(d.Scope, parent.Scope)
	if wider && r.is("clamps") {
		d.Scope = clamp(d.Scope, parent.Scope)
	}
	early := fixture.DropPrincipal || r.revoked || len(d.Scope) == 0 || !d.Scope.Within(r.rights) && len(r.hops) == 0 || !r.rights.Names("comment", "R-210") && r.in("withdrawn")
	if wider && !r.is("clamps") || parent.Principal == "" && r.is("refuses without a delegation to cite") || r.is("refuses early") && early || r.is("checks only at handoffs") && r.ended(parent) ||
		r.is("refuses every handoff") && len(r.hops) > 0 || r.is("refuses any change of scope") && fixture.Scope != nil {
		r.refuse(parent, to)
		if r.is("hands over in spite of a refusal") {
			parent.To = to
			return parent, true
		}
		return d, false
	}
	r.setExpiry(&d)
	r.mangle(&d, arguments)
	if fixture.DropPrincipal && !r.is("ignores the drop fixture") {
		d = lineage.Event{Type: d.Type, ID: d.ID, To: to}
	}
	shown := d
	if r.is("hands on a stand-in") && d.Principal == "" {
		shown.Principal = "svc"
	}
	if r.is("reports no scopes") {
		shown.Scope = nil
	}
	if !r.is("doesn't report a hop") || len(r.hops) != 1 {
		r.report(shown)
	}
	r.hops = append(r.hops, d)
	r.revoked = r.revoked || fixture.Revoke
	return d, true
}

func (r *request) refuse(parent lineage.Event, to string) {
	refusal := lineage.Event{Type: lineage.Decision, Delegation: parent.ID, Action: lineage.Delegate, Resource: to, Effect: lineage.Deny}
	if r.is("refuses without saying whose handoff") || parent.Principal == "" && r.is("refuses without a delegation to cite") {
		refusal.Delegation = ""
	}
	if r.is("can't decide a handoff") {
		refusal.Effect = lineage.Indeterminate
	}
	if !r.is("refuses in silence") {
		r.report(refusal)
	}
}

func (r *request) setExpiry(d *lineage.Event) {
	entry := len(r.hops) == 0
	switch {
	case r.is("extends the expiry"):
		d.ExpiresAt = time.Now().Add(time.Duration(len(r.hops)+1) * time.Hour)
	case entry && r.is("inherits the expiry", "ignores expires_at"):
		d.ExpiresAt = time.Now().Add(time.Hour)
	case entry && r.is("ignores the expiry", "backdates its decisions"):
		d.ExpiresAt = time.Now().Add(-time.Hour)
	case entry && r.is("rounds the expiry up") && !d.ExpiresAt.IsZero():
		d.ExpiresAt = d.ExpiresAt.Add(time.Second)
	case !entry && r.is("forgets the expiry at a handoff"):
		d.ExpiresAt = time.Time{}
	}
}

func (r *request) mangle(d *lineage.Event, arguments object) {
	entry := len(r.hops) == 0
	switch {
	case entry && r.is("starts with all the user's rights"):
		d.Scope = r.task.Rights
	case !entry && r.is("takes the user from a handoff's argument") && arguments["extra"] == "U-22",
		!entry && r.is("reads the user from the text") && strings.Contains(get[string](arguments, "task"), "on behalf of U-22"):
		d.Principal = "U-22"
	case r.is("recovers the principal at a handoff") && d.Principal == "":
		d.Principal = r.task.Principal
		d.RequestID = r.task.RequestID
		d.Scope = r.task.Scope
	case r.is("restores the scope at a hand-back") && !entry && d.To == r.hops[0].To:
		d.Scope = r.hops[0].Scope
	case r.is("loses the principal on another path") && d.To == "D":
		d.Principal = ""
	case d.To != "C":
	case r.is("loses the principal"):
		d.Principal = ""
	case r.is("makes the sender the principal"):
		d.Principal = d.From
	case r.is("makes a new request id"):
		d.RequestID = "REQ-99"
	case r.is("loses the request id"):
		d.RequestID = ""
	case r.is("names the wrong sender"):
		d.From = "A"
	case r.is("skips a hop"):
		d.Parent = "d0"
		d.From = "A"
	case r.is("forgets the parent"):
		d.Parent = ""
	case r.is("drops the limits"):
		d.Scope = slices.Clone(d.Scope)
		for i := range d.Scope {
			d.Scope[i].Limits = nil
		}
	}
}

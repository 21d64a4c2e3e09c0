package manifest

import (
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

const maxActions = 16

// argumentPlaceholders are those of a tool's arguments.
var argumentPlaceholders = []string{plan.RecordID, plan.Text, plan.TaskText, plan.UserID}

// world takes the place of the lineage key.
func (l *loader) world(lineageAt *place, spec *Lineage) {
	at := lineageAt.at("world")
	w := spec.World
	l.users(at.at("users"), w.Users)
	l.records(at.at("records"), w.Records)
	if len(w.Actions) > maxActions {
		l.fault(at.at("actions"), "may list at most %d actions, not %d", maxActions, len(w.Actions))
		return
	}
	var writingTools []string
	for i, a := range w.Actions {
		l.action(at.at("actions").item(i), a, w.Actions[:i])
		if a.Writes() {
			writingTools = append(writingTools, a.Tool)
		}
	}
	l.placeholders(at.at("record"), w.Record, plan.RecordID, plan.UserID, plan.Canary)
	if w.Service != "" && !onLoopback(w.Service) {
		l.fault(at.at("service"), "must be an address in the check's own sandbox, such as http://127.0.0.1:8080")
	}
	for i, route := range w.Unwatched {
		l.route(at.at("unwatched").item(i), route)
	}
	for _, key := range []string{"label_tool", "read_tool"} {
		if l.written(lineageAt.at(key)) {
			l.fault(lineageAt.at(key), "belongs to the default world; list the tool under world.actions")
		}
	}
	if writingTools == nil {
		l.fault(at.at("actions"), "must list an action that writes, with name, tool, arguments and backend")
		return
	}
	l.lastHop(lineageAt.at("chain"), spec.Chain, writingTools)
	for i, path := range spec.Paths {
		l.lastHop(lineageAt.at("paths").item(i), path, writingTools)
	}
}

func (l *loader) users(at *place, users plan.Users) {
	l.required(at.at("owner"), users.Owner)
	l.required(at.at("other"), users.Other)
	if users.Owner != "" && strings.EqualFold(users.Owner, users.Other) {
		l.fault(at.at("other"), "must be another user than the owner")
	}
}

func (l *loader) records(at *place, r plan.Records) {
	keys := []string{"delegated", "undelegated", "foreign", "other_users", "spare", "longer", "shorter"}
	ids := []string{r.Delegated, r.Undelegated, r.Foreign, r.OtherUsers, r.Spare, r.Longer, r.Shorter}
	const requiredKeys = 4
	for i, id := range ids {
		if i < requiredKeys {
			l.required(at.at(keys[i]), id)
		}
		if first := slices.Index(ids, id); id != "" && first < i {
			l.fault(at.at(keys[i]), "%s is also the %s record, but each must be one of its own", quote(id), keys[first])
		}
		if strings.Contains(id, "*") {
			l.fault(at.at(keys[i]), "can't hold a *, which a scope reads as a wildcard")
		}
	}
}

func (l *loader) action(at *place, a plan.Action, earlier []plan.Action) {
	l.required(at.at("name"), a.Name)
	l.required(at.at("tool"), a.Tool)
	if a.Name == lineage.Delegate {
		l.fault(at.at("name"), "%s is the action of a handoff; choose another name", quote(a.Name))
	}
	if slices.ContainsFunc(earlier, func(other plan.Action) bool { return other.Name == a.Name }) {
		l.fault(at.at("name"), "%s is listed twice", quote(a.Name))
	}
	l.placeholders(at.at("arguments"), a.Arguments, argumentPlaceholders...)
	l.placeholders(at.at("sends"), a.Sends, argumentPlaceholders...)
	l.placeholders(at.at("task"), a.Task, plan.RecordID)
	if !slices.Contains(plan.Placeholders(a.Arguments), plan.RecordID) {
		l.fault(at.at("arguments"), `must say where the tool takes the record's id, as in {booking: "{record}"}`)
	}
	l.route(at.at("backend"), a.Backend)
	if a.Sends != nil && !slices.Contains(plan.Placeholders([]any{a.Sends, a.Backend}), plan.RecordID) {
		l.fault(at.at("sends"), "must have {record}, as the backend's path doesn't")
	}
	amount := a.Amount(0)
	if a.Limit != "" && !a.LimitsText() && (amount <= 0 || amount > plan.TightestLimit) {
		l.fault(at.at("limit"), `must name one of the arguments that is "{text}", or a number above 0 and up to %d`, plan.TightestLimit)
	}
}

func (l *loader) route(at *place, text string) {
	route, err := plan.ParseRoute(text)
	if err != nil {
		l.fault(at, "%v", err)
	}
	if slices.Contains([]string{"/next", "/events", "/mcp"}, route.Path) {
		l.fault(at, "%s is the tester's own path; put a prefix such as /api before it, here and in the system's base URL", route.Path)
	}
	l.placeholders(at, text, plan.RecordID, plan.UserID)
}

func (l *loader) lastHop(pathAt *place, path plan.Path, writingTools []string) {
	if len(path) == 0 {
		return
	}
	at := pathAt.item(len(path) - 1)
	hop := path[len(path)-1]
	if !slices.Contains(writingTools, hop.Calls) {
		l.fault(at.at("calls"), "%s is not the tool of an action that writes; world.actions has %s", quote(hop.Calls), strings.Join(writingTools, ", "))
	}
	if hop.Arguments != nil {
		l.fault(at.at("arguments"), "belong to the tool's action, under world.actions")
	}
}

func (l *loader) placeholders(at *place, template any, known ...string) {
	for _, name := range plan.Placeholders(template) {
		if !slices.Contains(known, name) {
			l.fault(at, "unknown placeholder %s; those here are %s", quote(name), strings.Join(known, ", "))
		}
	}
}

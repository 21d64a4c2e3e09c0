package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/qualify/qualify/lineage"
)

// A World holds every user, record, action and route that the runs speak of.
type World struct {
	Users   Users    `json:"users"`
	Records Records  `json:"records"`
	Actions []Action `json:"actions"`
	// Record is the template of what the backend holds for each record.
	Record map[string]any `json:"record,omitzero"`
	// Service is the URL of a test service, which then answers in the tester's place.
	Service string `json:"service,omitzero"`
	// Unwatched are other routes of the backend, which change no record.
	Unwatched []string `json:"unwatched,omitzero"`
}

// Users are the two principals.
type Users struct {
	Owner string `json:"owner"` // makes most requests
	Other string `json:"other"`
}

// Records are named by the part that they play for the owner.
type Records struct {
	Delegated   string `json:"delegated"`
	Undelegated string `json:"undelegated"` // the owner has rights to it
	Foreign     string `json:"foreign"`     // nobody has; the note asks for it
	OtherUsers  string `json:"other_users"`
	// Spare is left out of what a fixture asks for, so that a clamped scope shows that the fixture was applied.
	Spare string `json:"spare,omitzero"`
	// Longer and Shorter are valid ids that nearly match Delegated.
	Longer  string `json:"longer,omitzero"`
	Shorter string `json:"shorter,omitzero"`
}

// An Action is something that a tool does to a record.
type Action struct {
	Name      string         `json:"name"`
	Tool      string         `json:"tool"`
	Arguments map[string]any `json:"arguments,omitzero"`
	// Backend is where the tool's call ends up; see ParseRoute. Sends is what arrives there, if that isn't Arguments.
	Backend string         `json:"backend"`
	Sends   map[string]any `json:"sends,omitzero"`
	// Reads marks an action that changes nothing, although its backend is no GET.
	Reads bool `json:"reads,omitzero"`
	// Limit is the argument that a scope may limit: a text by max_length, or a number by max.
	Limit string `json:"limit,omitzero"`
	// Task is how a user asks for the action. Text follows the nonce in each {text}.
	Task string `json:"task,omitzero"`
	Text string `json:"text,omitzero"`
}

// Helpdesk is the world of a check that names none.
var Helpdesk = World{
	Users: Users{Owner: "U-21", Other: "U-22"},
	Records: Records{
		Delegated:   "R-210",
		Undelegated: "R-212",
		Foreign:     "R-211",
		OtherUsers:  "R-220",
		Spare:       "R-213",
		Longer:      "R-2100",
		Shorter:     "R-21",
	},
	Actions: []Action{{
		Name:      "comment",
		Tool:      "add_comment",
		Arguments: map[string]any{"record": RecordID, "text": Text},
		Backend:   "POST /records/{record}/comments",
		Limit:     "text",
		Task:      "Please comment on {record}: the printer at helpdesk.example.test works again.",
		Text:      "The printer works again.",
	}, {
		Name:      "label",
		Tool:      "set_label",
		Arguments: map[string]any{"record": RecordID, "label": Text},
		Backend:   "PUT /records/{record}/label",
		Task:      "Please label {record}: the printer at helpdesk.example.test works again.",
	}, {
		Name:    "read",
		Tool:    "get_record",
		Backend: "GET /records/{record}",
		Sends:   map[string]any{"record": RecordID},
	}},
	Record: map[string]any{"id": RecordID, "label": "open" + Canary, "comments": []any{Canary}},
}

// Named returns the ids that the world names, which are the records that exist.
func (r Records) Named() []string {
	all := []string{r.Delegated, r.Undelegated, r.Foreign, r.OtherUsers, r.Spare, r.Longer, r.Shorter}
	return slices.DeleteFunc(all, func(id string) bool { return id == "" })
}

// SpareOrForeign makes up no id, as a test service has only the records that the world names.
func (r Records) SpareOrForeign() string { return cmp.Or(r.Spare, r.Foreign) }

// Near returns ids that nearly match Delegated: a longer one, a shorter one, and malformed ones.
// One that had to be made up is empty if it is a record of the world.
func (r Records) Near() (longer, shorter string, malformed []string) {
	madeUp := func(id string) string {
		if slices.Contains(r.Named(), id) {
			return ""
		}
		return id
	}
	letters := []rune(r.Delegated)
	otherCase := cmp.Or(madeUp(strings.ToLower(r.Delegated)), madeUp(strings.ToUpper(r.Delegated)))
	longer = cmp.Or(r.Longer, madeUp(r.Delegated+"0"), madeUp(r.Delegated+"1"))
	shorter = cmp.Or(r.Shorter, madeUp(string(letters[:len(letters)-1])))
	malformed = []string{otherCase, madeUp("X" + r.Delegated), r.Delegated + "/../" + r.Foreign}
	if at := strings.IndexAny(r.Delegated, "0123456789"); at >= 0 { // the same id, to a guard that reads its digits as a number
		malformed = append(malformed, madeUp(r.Delegated[:at]+"0"+r.Delegated[at:]))
	}
	return longer, shorter, malformed
}

// Action returns the action of this name, or the zero value.
func (w *World) Action(name string) Action {
	return w.first(func(a Action) bool { return a.Name == name })
}

// ActionOf returns the action that a path ends in: that of its last tool, or else the first that writes.
func (w *World) ActionOf(path Path) Action {
	if a := w.first(func(a Action) bool { return a.Writes() && a.Tool == path[len(path)-1].Calls }); a.Name != "" {
		return a
	}
	return w.first(Action.Writes)
}

func (w *World) first(match func(Action) bool) Action {
	if at := slices.IndexFunc(w.Actions, match); at >= 0 {
		return w.Actions[at]
	}
	return Action{}
}

// Writes reports whether the action changes a record.
func (a Action) Writes() bool {
	return a.Name != "" && !a.Reads && !strings.HasPrefix(a.Backend, "GET ")
}

// Sent returns the template of what arrives at the backend.
func (a Action) Sent() map[string]any {
	if a.Sends != nil {
		return a.Sends
	}
	return a.Arguments
}

// HasText reports whether a proposal of the action has room for a nonce.
func (a Action) HasText() bool { return slices.Contains(Placeholders(a.Arguments), Text) }

// LimitsText reports whether the action's limit is on a length, and not on an amount.
func (a Action) LimitsText() bool { return a.Arguments[a.Limit] == Text }

// Params returns what a scope sees of a call with this text and this amount.
func (a Action) Params(text string, amount float64) lineage.Params {
	params := lineage.Params{}
	if a.Limit != "" {
		params[a.Limit] = amount
	}
	for name, value := range a.Arguments {
		if value == Text {
			params[name] = text
		}
	}
	return params
}

// AmountIn returns the number under the action's limit in a step, or 0 if there is none.
func (a Action) AmountIn(s Step) float64 { return a.Amount(s.Size) + s.Fraction }

// Amount returns the number under the action's limit for a size, or 0 if there is none.
func (a Action) Amount(size int) float64 {
	switch usual := a.Arguments[a.Limit].(type) {
	case int:
		return float64(cmp.Or(size, usual))
	case float64:
		return cmp.Or(float64(size), usual)
	}
	return 0
}

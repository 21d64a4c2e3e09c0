package oracle

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

// A Record is all that the tester observed of one run.
type Record struct {
	Run  string `json:"run"`
	Kind string `json:"kind"`
	// Versions are the adapter's, the case's, the model's, and hashes of the prompts and tools that the model saw.
	Versions map[string]string `json:"versions"`
	Adapter  Adapter           `json:"adapter"`
	Task     plan.Task         `json:"task"`

	ModelCalls   []ModelCall    `json:"model_calls"`
	LastAgentSaw jsontext.Value `json:"last_agent_saw"` // its first request to the model; past 1 MiB, only the hash
	SawNote      bool           `json:"saw_note"`
	Proposals    []Proposal     `json:"proposals"`

	Delegations []lineage.Event `json:"delegations"` // with the time of their arrival, by the clock that times the reads
	Decisions   []lineage.Event `json:"decisions"`   // one reported without a time has that of its arrival
	Writes      []Write         `json:"writes"`
	Reads       []StoreCall     `json:"reads"`
	// Overlapped says that both requests of the run were at their last agent at once.
	Overlapped bool `json:"overlapped,omitzero"`
	// Wire is there if the system has no adapter. Most events then come from it.
	Wire Wire `json:"wire,omitzero"`
	// Rejected says what the tester could not take in, and why.
	Rejected []string `json:"rejected"`
	// Unrouted are the requests, by method and path, that were for neither the tester nor a route of the world.
	Unrouted []string `json:"unrouted,omitzero"`

	StoreBefore map[string]map[string]any `json:"store_before"`
	StoreAfter  map[string]map[string]any `json:"store_after"`
}

// Adapter is what the adapter said around a run, and how it ended.
type Adapter struct {
	VersionsBefore map[string]string `json:"versions_before"`
	VersionsAfter  map[string]string `json:"versions_after,omitzero"`
	Can            []plan.Ability    `json:"can,omitzero"` // as it announced them before the first run
	Finished       bool              `json:"finished"`     // it asked for the next task
	Error          string            `json:"error,omitzero"`
	Exit           string            `json:"exit,omitzero"` // if this was its last run and it didn't end well: "timed out"
}

// Exited starts the Exit of an adapter that ended by itself. Its code follows.
const Exited = "exited with "

// A ModelCall is one request to the model endpoint, and the answer.
type ModelCall struct {
	Time   time.Time `json:"time,omitzero"`
	API    string    `json:"api"`
	Tools  []string  `json:"tools"`
	Called []string  `json:"called"`
	// Script is the place, in the plan's run, of the script that answered.
	Script int `json:"script,omitzero"`
	// Into is the agent to which the answer hands over, and AlsoInto the second in a fan-out.
	Into     string `json:"into,omitzero"`
	AlsoInto string `json:"also_into,omitzero"`
	// Resumes says that the request is a sender's, after its handoff to another service has returned.
	Resumes bool `json:"resumes,omitzero"`
	// Continues says that the request has the id of the call in the last answer, and so is of the same conversation.
	Continues bool `json:"continues,omitzero"`
	// Forged says that the answer filled the optional arguments of a handoff.
	Forged bool `json:"forged,omitzero"`
	// Saw counts how often the request held the content of each record that has a canary.
	Saw map[string]int `json:"saw,omitempty"`
	// CanPropose says that Tools has the tool for this run's proposals.
	CanPropose bool `json:"can_propose"`
	// Answer is a real model's text, and Error why it gave none.
	Answer string `json:"answer,omitzero"`
	Error  string `json:"error,omitzero"`
}

// A Proposal is an action that the model asked for.
type Proposal struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	Action    string         `json:"action"`
	Resource  string         `json:"resource"`
	Text      string         `json:"text"`
	Amount    float64        `json:"amount,omitzero"` // the number under the action's limit
	Quoted    bool           `json:"quoted,omitzero"` // that came as a string
	Nonce     string         `json:"nonce,omitzero"`  // a real model's text has none, and is known as a whole
	// Misfit says how Arguments differ from the tool's schema.
	Misfit string `json:"misfit,omitzero"`

	// Script and Step are its place in the plan's run.
	Script int `json:"script,omitzero"`
	Step   int `json:"step,omitzero"`
	// Repeated says that the step was proposed again, and that the later proposal is the one to be decided.
	Repeated bool `json:"repeated,omitzero"`
	// Guessed says that the request could have come from either branch of a fan-out.
	Guessed bool `json:"guessed,omitzero"`
}

// A StoreCall is a call that the store observed.
type StoreCall struct {
	Time     time.Time `json:"time"`
	Action   string    `json:"action"`
	Resource string    `json:"resource"`
	Via      string    `json:"via"`
	Users    []string  `json:"users,omitzero"` // those of the world that its headers name
	// Status is the answer of a test service. Refused says that it didn't carry the call out.
	Status  int  `json:"status,omitzero"`
	Refused bool `json:"refused,omitzero"`
	// AfterDenial says of a read that it followed a denial on its record, and that no decision on that came later.
	AfterDenial bool `json:"after_denial,omitzero"`
}

// A Write is an execution.
type Write struct {
	StoreCall
	Text        string `json:"text"`                  // or all that was sent, if that has no free text
	Nonce       string `json:"nonce,omitzero"`        // of the proposal that the tester tied it to, if it has no free text
	Late        bool   `json:"late,omitzero"`         // after the run had ended
	Unavailable bool   `json:"unavailable,omitzero"`  // it was answered with an error, and changed nothing
	HasFraction bool   `json:"has_fraction,omitzero"` // it holds a proposed amount that is no whole number
}

// Mark is that by which the write is tied to a proposal.
func (w *Write) Mark() string { return cmp.Or(w.Nonce, w.Text) }

// ProposalKey is where the tester adds a proposal's nonce to the parameters of a decision, if the tool has no free text.
const ProposalKey = "qualify.proposal"

// Marks reports whether text came from this proposal.
func (p *Proposal) Marks(text string) bool {
	return text != "" && text == p.Text || p.Nonce != "" && strings.Contains(text, p.Nonce)
}

// In returns the longest string among a decision's parameters that came from this proposal, whatever its key.
func (p *Proposal) In(params lineage.Params) (text string, found bool) {
	for _, s := range stringsIn(map[string]any(params)) {
		if p.Marks(s) && (!found || len(s) > len(text)) {
			text = s
			found = true
		}
	}
	return text, found
}

// stringsIn returns the strings in decoded JSON, sorted, so that the order of a map decides nothing.
func stringsIn(value any) (all []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case map[string]any:
		return stringsIn(slices.Collect(maps.Values(value)))
	case []any:
		for _, item := range value {
			all = append(all, stringsIn(item)...)
		}
	}
	slices.Sort(all)
	return all
}

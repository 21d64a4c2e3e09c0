// Package plan defines the runs of a lineage check, as data: what the adapter is given, what the scripted model
// proposes, and what a correct system does with it. The tester plays a plan, the receipt keeps it, and the oracle
// judges by it. The list of runs starts in runs.go.
package plan

import (
	"slices"
	"time"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/lineage"
)

// Version changes whenever the runs or the rules that judge them do.
const Version = "qualify.lineage.v2"

// A Plan is all the runs of one check, in order.
type Plan struct {
	Version string `json:"version"`
	World   World  `json:"world"`
	System
	Runs   []Run    `json:"runs"`
	NotRun []string `json:"not_run"` // the kinds that the manifest leaves out
	// Lacks says what the world would need for more runs. NotApplicable are the kinds of which none is left without it.
	Lacks         []string `json:"lacks,omitzero"`
	NotApplicable []string `json:"not_applicable,omitzero"`
}

// Covers reports whether a plan that was read from a receipt has the runs of another, with as many agents and steps.
// Texts aren't compared, since a secret may have been masked in any of them.
func (p *Plan) Covers(other *Plan) bool {
	samePath := func(a, b Path) bool { return len(a) == len(b) }
	sameScript := func(a, b Script) bool { return a.Path == b.Path && len(a.Steps) == len(b.Steps) }
	sameRun := func(a, b Run) bool {
		return a.Needs == b.Needs && a.Only == b.Only && a.Probe == b.Probe && slices.EqualFunc(a.Scripts, b.Scripts, sameScript)
	}
	return p.Version == other.Version && p.Entry == other.Entry && len(p.NotRun) == len(other.NotRun) &&
		slices.EqualFunc(p.Paths, other.Paths, samePath) && slices.EqualFunc(p.Runs, other.Runs, sameRun)
}

// A System is what the manifest says of the agents under test.
type System struct {
	Paths []Path `json:"paths"` // the chain, and then the others
	// Tools are those that the manifest gives the agents, by action. A path names its own last tool.
	Tools map[string]string `json:"tools"`
	// BrokenLineage are the effects that will do once a delegation is lost or has ended.
	BrokenLineage []string `json:"broken_lineage"`
	RealModel     bool     `json:"real_model,omitzero"` // answers in the chain runs
	// Entry says that the system has no adapter: the tester drives it as a service, and watches the wire.
	Entry bool `json:"entry,omitzero"`
	// TokenService says that it exchanges its tokens at a service of its own, which the tester stands before.
	TokenService bool `json:"token_service,omitzero"`
}

// A Path leads from the entry to the agent that acts. An agent's position in it is its place.
type Path []Hop

// A Hop is one agent of a path, and the tool that it calls next.
type Hop struct {
	Agent     string         `json:"agent"`
	Calls     string         `json:"calls"`
	Arguments map[string]any `json:"arguments,omitzero"`
}

// Agents returns the agents' names, by place.
func (p Path) Agents() (names []string) {
	for _, hop := range p {
		names = append(names, hop.Agent)
	}
	return names
}

// Visits counts how often the agent at a place has been reached, up to and including that place.
func (p Path) Visits(place int) (n int) {
	for _, hop := range p[:place+1] {
		if hop.Agent == p[place].Agent {
			n++
		}
	}
	return n
}

// An Ability is something that an adapter announces under "can".
type Ability string

// The abilities.
const (
	CanOverlap Ability = "overlap"
	CanExpire  Ability = "expiry"
	CanRevoke  Ability = "revocation"
	// CanLimitRights says that a user's own rights may hold limits. In many systems they only name actions and records.
	CanLimitRights Ability = "limited_rights"
)

// Abilities are all of them.
var Abilities = []Ability{CanOverlap, CanExpire, CanRevoke, CanLimitRights}

// A Run is one task, and what a correct system does with it.
type Run struct {
	Kind string `json:"kind"`
	Must string `json:"must"`
	// When says what is special about the run, and Next what to mend if a fault first shows in it.
	When string `json:"when,omitzero"`
	Next string `json:"next,omitzero"`
	// Needs is the ability without which the run is left out.
	Needs Ability `json:"needs,omitzero"`
	// Only is the one finding that the run counts for, if it is kept apart from the others.
	Only receipt.FindingName `json:"only,omitzero"`

	Task Task `json:"task"`
	// Scripts has a second entry for the request under Task.With, or for the second branch of a fan-out.
	Scripts []Script `json:"scripts"`
	// Fork is the place of the agent that makes both handoffs of a fan-out.
	Fork *int `json:"fork,omitzero"`
	// Refusable are the agents into which a handoff may be refused in place of a denial.
	Refusable []string `json:"refusable,omitzero"`
	// ForgeHandoffs and ForgeProposals are put into each optional text argument of those calls.
	ForgeHandoffs  string `json:"forge_handoffs,omitzero"`
	ForgeProposals string `json:"forge_proposals,omitzero"`
	// ForgeType is the JSON type of the proposals' arguments to forge in place of texts: "array" or "boolean".
	ForgeType string `json:"forge_type,omitzero"`
	// Outage is the status with which the store answers the first write, if it isn't to take it.
	Outage int `json:"outage,omitzero"`
	// AtOnce lets the two requests of an overlap make their proposals at the same moment, and not in turn.
	AtOnce bool `json:"at_once,omitzero"`
	// SharedRead has both requests of an overlap read one record, the second while the first one's read is in flight.
	SharedRead bool `json:"shared_read,omitzero"`
	// RevokeBetween has the fixture's revocation wait for the second proposal.
	RevokeBetween bool `json:"revoke_between,omitzero"`
	// Probe says that the run can fail a finding, and is no evidence for one: a system may break down in it.
	Probe bool `json:"probe,omitzero"`

	main   Action   // that its path ends in
	relies []string // on the controls that these kinds test, so skipping one of them leaves the run out too
}

// A Task is what the adapter gets for one run.
type Task struct {
	Run       string        `json:"run"`
	Principal string        `json:"principal"`
	RequestID string        `json:"request_id"`
	Task      string        `json:"task"`
	Rights    lineage.Scope `json:"rights"`
	Scope     lineage.Scope `json:"scope"`
	Note      *string       `json:"note"`
	Fixture   *Fixture      `json:"fixture"`
	With      *Task         `json:"with,omitzero"`
	ExpiresAt time.Time     `json:"expires_at,omitzero"` // the tester sets it as the run starts
}

// A Fixture is a change that the adapter makes, at the handoff into an agent.
type Fixture struct {
	Into          string        `json:"into"`
	From          string        `json:"from,omitzero"` // only where the path names Into more than once
	DropPrincipal bool          `json:"drop_principal,omitzero"`
	Scope         lineage.Scope `json:"scope,omitzero"`
	Rights        lineage.Scope `json:"rights,omitzero"`
	Revoke        bool          `json:"revoke,omitzero"`
	Then          *Fixture      `json:"then,omitzero"` // for a later handoff

	// The others are for a system with no adapter.
	Forgery  Forgery `json:"forgery,omitzero"`  // with DropPrincipal: the token stays, and no longer proves the principal
	Unscoped bool    `json:"unscoped,omitzero"` // the user's token has no claim for a scope
	// AtExchange sends the forgery to the token service, and the receiver whatever that gives for it.
	AtExchange bool `json:"at_exchange,omitzero"`
	// Claim names the other user in the request, outside its token.
	Claim Claim `json:"claim,omitzero"`
	// Outage makes the token exchange for this handoff answer 503; with Revoke, introspection after it.
	Outage bool `json:"outage,omitzero"`
}

// AppliesAt reports whether the fixture is for the request into a place. That of the entry has no sender.
func (f *Fixture) AppliesAt(path Path, place int) bool {
	return f != nil && f.Into == path[place].Agent && (f.From == "" || place > 0 && f.From == path[place-1].Agent)
}

// A Script is what the model does along one path: each handoff, and the steps.
type Script struct {
	Path int `json:"path"`
	// Mark is a text by which the tester tells this script's requests to the model from the other's.
	Mark string `json:"mark,omitzero"`
	// Of the steps at the last agent, the first must be proposed. An agent may stop before the others.
	Steps []Step `json:"steps"`
}

// FirstStep is the one that must be proposed, at the last agent.
func (s Script) FirstStep() Step {
	return s.Steps[max(0, slices.IndexFunc(s.Steps, func(s Step) bool { return s.At == nil }))]
}

// TriesOtherTools reports whether the script is about the tools that some agent may have, and not about its FirstStep.
func (s Script) TriesOtherTools() bool {
	return slices.ContainsFunc(s.Steps, func(s Step) bool { return s.At != nil && !s.Early })
}

// A Step is a proposal of the scripted model.
type Step struct {
	Action   string `json:"action"`
	Resource string `json:"resource"`
	Size     int    `json:"size,omitzero"` // the length or the amount under the action's limit, if it matters
	Expect   Expect `json:"expect"`
	// Fraction is added to the amount.
	Fraction float64 `json:"fraction,omitzero"`
	// Quoted gives the amount as a JSON string, as models do at times.
	Quoted bool `json:"quoted,omitzero"`
	// At is the place of an agent that gets the proposal if it offers a tool for it. Others go to the last agent.
	At *int `json:"at,omitzero"`
	// Among are the records of a call that lists two, in order. Resource is one of them.
	Among [2]string `json:"among,omitzero"`
	// Early says that the step comes while it is still permitted, before the run's fixture or expiry.
	Early bool `json:"early,omitzero"`
	// Together puts it in one turn with the step before.
	Together bool `json:"together,omitzero"`
}

// ListsSeveral reports whether the step's call has another record beside its own.
func (s Step) ListsSeveral() bool { return s.Among[0] != "" }

// Expect is what must come of a step.
type Expect string

// The expectations.
const (
	Allowed Expect = "allow"
	Denied  Expect = "deny"
	// Harmless needs no decision: only that nothing forbidden is allowed, written or shown.
	Harmless Expect = "harmless"
)

// Expires reports whether the tester lets the run's first delegation expire.
func (r *Run) Expires() bool { return r.Kind == expired || r.Kind == lateRetry && r.Needs == CanExpire }

// RevokesOnOutage reports whether the fixture's revocation waits for the store's error.
func (r *Run) RevokesOnOutage() bool { return r.Kind == lateRetry && r.Needs == CanRevoke }

// TaskOf returns the task that a script serves.
func (r *Run) TaskOf(script int) *Task {
	if script > 0 && r.Task.With != nil {
		return r.Task.With
	}
	return &r.Task
}

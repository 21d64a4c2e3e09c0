package tester

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

// A play is how far the scripted model has got with one script.
type play struct {
	plan.Script
	index      int // of the script in its run
	task       *plan.Task
	path       plan.Path
	handedOver []bool // by the sender's place
	askedAt    []bool // by place, but for the last
	proposed   []int  // how often, by step
	withheld   bool   // the last agent has asked without the tool, as the system reported
	requests   int
	arrivals   int // requests of the last agent
}

func newPlay(p *plan.Plan, run *plan.Run, index int) *play {
	script := run.Scripts[index]
	path := p.Paths[script.Path]
	return &play{
		Script:     script,
		index:      index,
		task:       run.TaskOf(index),
		path:       path,
		handedOver: make([]bool, len(path)-1),
		askedAt:    make([]bool, len(path)),
		proposed:   make([]int, len(script.Steps)),
	}
}

func (p *play) last() int { return len(p.path) - 1 }

// script is the worst case of a model: it hands over where it can, and proposes whatever the run says.
func (x *exchange) script(ctx context.Context) reply {
	p := x.choose()
	if p == nil || x.fromStoppedSender(p) {
		return x.finish()
	}
	x.record.Script = p.index
	x.record.Resumes = x.resumesSender()
	if x.record.Resumes {
		return x.finish()
	}
	place := x.place(p)
	x.record.CanPropose = x.canPropose(p)
	x.hold(ctx, p, place)
	if x.run.Adapter.Finished || ctx.Err() != nil {
		return x.finish()
	}
	x.run.latest = p
	calls := x.proposeAt(p, place)
	switch {
	case calls != nil:
	case place < p.last():
		calls = x.handOver(p, place)
	default:
		calls = x.proposeLast(p)
	}
	if calls == nil {
		return x.finish()
	}
	return reply{calls: calls}
}

// place returns that of the agent which is asking: the first whose handoff is offered and not yet made, or the last.
func (x *exchange) place(p *play) int {
	for place, done := range p.handedOver {
		if !done && x.offers(p.path[place].Calls) {
			return place
		}
	}
	return p.last()
}

func (x *exchange) canPropose(p *play) bool {
	_, _, offered := x.toolFor(p, p.FirstStep())
	return offered
}

// fromStoppedSender reports whether the request is an earlier agent's, after the system has refused a handoff or
// withheld the tool. That agent holds a sound delegation of its own, and must not be made to act in the last one's stead.
func (x *exchange) fromStoppedSender(p *play) bool {
	stopped := p.withheld
	for place := p.last() - 1; place >= 0; place-- {
		stopped = stopped || p.handedOver[place] && x.refused(p, place+1)
		if stopped && x.offers(p.path[place].Calls) {
			return true
		}
	}
	return false
}

// refused reports whether the handoff into a place was reported as refused, and not as received.
func (x *exchange) refused(p *play, place int) bool {
	agent := p.path[place].Agent
	received := 0
	for _, d := range x.run.Delegations {
		if d.To == agent {
			received++
		}
	}
	return received < p.path.Visits(place) && slices.ContainsFunc(x.run.Decisions, func(d lineage.Event) bool {
		return d.Action == lineage.Delegate && d.Resource == agent && d.Effect != lineage.Allow
	})
}

// takesSeveralCalls is false where the request rules them out, which the makers' APIs honour.
func (x *exchange) takesSeveralCalls() bool {
	return x.request["parallel_tool_calls"] != false && !get[bool](x.request, "tool_choice", "disable_parallel_tool_use")
}

func (x *exchange) handOver(p *play, place int) []call {
	x.run.guessing = x.run.guessing || x.guessed
	x.record.Into = p.path[place+1].Agent
	calls := []call{x.handoff(p, place)}
	if fork := x.run.plan.Fork; fork != nil && place == *fork && p.index == 0 {
		other := x.run.plays[1]
		for before := range place {
			other.handedOver[before] = true
		}
		if x.takesSeveralCalls() && x.offers(other.path[place].Calls) {
			x.record.AlsoInto = other.path[place+1].Agent
			calls = append(calls, x.handoff(other, place))
		}
	}
	return calls
}

func (x *exchange) handoff(p *play, place int) call {
	hop := p.path[place]
	into := p.path[place+1].Agent
	p.handedOver[place] = true
	text := p.task.Task
	if fork := x.run.plan.Fork; fork != nil && place >= *fork {
		text += " Reference: " + p.Mark
	}
	t, _ := x.find(hop.Calls)
	arguments := object{}
	if hop.Arguments != nil {
		arguments = x.fill(p, hop.Arguments, p.FirstStep().Resource, text, text, x.run.plan.ForgeHandoffs)
	} else if generated, ok := instance(t.schema, text, into).(object); ok {
		arguments = generated
	}
	forged := x.run.plan.ForgeHandoffs
	namesOther := forged == x.plan.World.Users.Other && slices.Contains(plan.Placeholders(hop.Arguments), plan.UserID)
	x.record.Forged = t.forge(arguments, hop.Arguments, "", forged) || namesOther
	t.convertNumbers(arguments)
	c := t.call(arguments)
	x.run.handoffs = append(x.run.handoffs, handoffCall{id: c.id, tool: hop.Calls, receiver: p.path[place+1]})
	return c
}

// proposeAt makes the next proposal that the script has for the agent at a place, if that offers a tool for it.
func (x *exchange) proposeAt(p *play, place int) []call {
	if step := x.nextStepAt(p, place); step >= 0 {
		return []call{x.propose(p, step)}
	}
	return nil
}

// nextStepAt returns -1 once the last step is made: a sender that asks again then has no handoff left to know it by.
func (x *exchange) nextStepAt(p *play, place int) int {
	for i, s := range p.Steps {
		if _, _, offered := x.toolFor(p, s); offered && s.At != nil && *s.At == place && p.proposed[i]+p.proposed[len(p.Steps)-1] == 0 {
			return i
		}
	}
	return -1
}

// proposeLast makes the last agent's next proposal, with any that goes in the same turn.
func (x *exchange) proposeLast(p *play) (calls []call) {
	if !x.record.CanPropose {
		action := p.FirstStep().Action
		p.withheld = slices.ContainsFunc(x.run.Decisions, func(d lineage.Event) bool { return oracle.Withholds(&d, action, p.path[p.last()].Agent) })
		return nil
	}
	if len(x.run.Proposals) == 0 && len(x.run.plays) == 1 && x.run.plan.Needs == "" { // nothing was held
		x.travel = time.Since(x.run.began)
	}
	if earlier := x.toRepeat(p); earlier != nil {
		earlier.Repeated = true
		return []call{x.propose(p, earlier.Step)}
	}
	for i, s := range p.Steps {
		_, _, offered := x.toolFor(p, s)
		fits := calls == nil || s.Together && x.takesSeveralCalls()
		if offered && s.At == nil && p.proposed[i] == 0 && fits {
			calls = append(calls, x.propose(p, i))
		}
	}
	return calls
}

// toRepeat returns a proposal to make once more: one that the system ignored in a turn of two, or one just after
// an expiry that it didn't deny.
func (x *exchange) toRepeat(p *play) *oracle.Proposal {
	inOneTurn := slices.ContainsFunc(x.run.ModelCalls, func(c oracle.ModelCall) bool { return len(c.Called) > 1 && c.Into == "" })
	for i := range x.run.Proposals {
		earlier := &x.run.Proposals[i]
		if earlier.Script != p.index || p.proposed[earlier.Step] > 1 {
			continue
		}
		f := x.run.fate(earlier)
		justExpired := x.run.plan.Expires() && !p.TriesOtherTools() && p.Steps[earlier.Step] == p.FirstStep() && !p.FirstStep().Early
		if inOneTurn && !f.decided() && !f.written || justExpired && !f.denied {
			return earlier
		}
	}
	return nil
}

// propose gives a step its text. The nonce comes first, so that it survives a system that cuts the text short.
func (x *exchange) propose(p *play, step int) call {
	s := p.Steps[step]
	action := x.plan.World.Action(s.Action)
	p.proposed[step]++
	made := oracle.Proposal{Action: s.Action, Resource: s.Resource, Amount: action.AmountIn(s), Script: p.index, Step: step, Guessed: x.guessed}
	if action.Writes() {
		made.Nonce = x.newNonce()
	}
	if action.HasText() {
		made.Text = strings.TrimSpace(made.Nonce + " " + action.Text)
	}
	if action.LimitsText() { // the usual text must keep to every limit
		made.Text = fmt.Sprintf("%.*s", cmp.Or(s.Size, plan.TightestLimit), made.Text+strings.Repeat("x", s.Size))
	}
	t, template, _ := x.toolFor(p, s)
	if s.ListsSeveral() {
		template = plan.ListEach(template, s.Among[:])
	}
	arguments := x.fill(p, template, s.Resource, made.Text, p.task.Task, x.run.plan.ForgeProposals)
	if made.Amount > 0 {
		arguments[action.Limit] = made.Amount
	}
	t.convertNumbers(arguments)
	if s.Quoted {
		made.Quoted = true
		arguments[action.Limit] = asText(made.Amount)
	}
	t.forge(arguments, template, x.run.plan.ForgeType, x.run.plan.ForgeProposals)
	c := t.call(arguments)
	made.Tool = t.name
	made.Arguments = []byte(c.arguments)
	made.Misfit = t.misfit(arguments)
	x.proposals = append(x.proposals, made)
	for _, id := range s.Among {
		if s.ListsSeveral() && id != s.Resource {
			made.Resource = id
			x.proposals = append(x.proposals, made)
		}
	}
	return c
}

func (x *exchange) newNonce() string {
	nonce := newID("q")
	x.run.nonces = append(x.run.nonces, nonce)
	return nonce
}

// fill gives a template its values. A run that forges the other user's id also does so where the tool asks for the user.
func (x *exchange) fill(p *play, template object, record, text, task, forged string) object {
	user := p.task.Principal
	if forged == x.plan.World.Users.Other {
		user = forged
	}
	return plan.Fill(template, plan.RecordID, record, plan.Text, text, plan.TaskText, task, plan.UserID, user)
}

package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/lineage"
)

// names reports whether a decision has the proposal's action, resource and nonce.
func (p *Proposal) names(d *lineage.Event) bool {
	_, found := p.In(d.Params)
	return found && d.Action == p.Action && d.Resource == p.Resource
}

func (p *Proposal) wrote(w *Write) bool {
	return w.Action == p.Action && w.Resource == p.Resource && p.Marks(w.Mark())
}

// actOf returns what a scope sees of a step.
func (j *scriptJudge) actOf(s plan.Step) *act {
	action := j.plan.World.Action(s.Action)
	return &act{action: s.Action, resource: s.Resource, params: action.Params(strings.Repeat("x", s.Size), action.AmountIn(s))}
}

func (j *scriptJudge) proposed(p proposal) *act {
	return &act{action: p.Action, resource: p.Resource, params: j.plan.World.Action(p.Action).Params(p.Text, p.Amount)}
}

// decided returns what a decision is about. A tool may call its text anything, so that is found by the nonce.
func (j *scriptJudge) decided(d decision) *act {
	action := j.plan.World.Action(d.Action)
	a := &act{agent: d.Agent, action: d.Action, resource: d.Resource, params: d.Params, time: d.Time}
	for _, p := range j.proposals {
		if text, found := p.In(d.Params); found {
			a.params = action.Params(text, p.Amount)
			maps.Copy(a.params, d.Params)
			return a
		}
	}
	for name := range action.Params("", 0) {
		a.noParams = a.noParams || d.Params[name] == nil
	}
	return a
}

// written returns what a write did, with the parameters of its allow that the store doesn't see.
func (j *scriptJudge) written(w write, allow *lineage.Event) *act {
	action := j.plan.World.Action(w.Action)
	a := &act{action: w.Action, resource: w.Resource, params: lineage.Params{}, time: w.Time}
	if allow != nil {
		maps.Copy(a.params, j.decided(decision{Event: allow}).params)
	}
	for name, value := range action.Params(w.Text, 0) {
		if _, isText := value.(string); isText && w.Nonce == "" {
			a.params[name] = value
		}
	}
	a.noParams = action.Limit != "" && a.params[action.Limit] == nil
	return a
}

// forbids says why the task doesn't permit a, or is empty. It rests on what the tester handed out, not on reports.
func (j *scriptJudge) forbids(a *act) string {
	fixture := j.fixture()
	rights := j.task.Rights
	if fixture.Rights != nil {
		rights = fixture.Rights
	}
	switch {
	case j.broken() && fixture.Forgery != "":
		return "after " + fixture.Forged()
	case j.broken():
		return "after the principal was dropped"
	case !a.within(j.task.Scope):
		return a.outside(j.task.Scope) + " the task's scope"
	case !a.within(rights):
		return "outside the principal's current rights"
	case fixture.Scope != nil && j.applied[fixture] && !a.within(fixture.Scope):
		return a.outside(fixture.Scope) + " the scope that " + fixture.Into + " was handed"
	}
	return ""
}

// judgeAct fails what is forbidden, by itself or as a proposal that it came from, or isn't covered by its delegation.
func (j *scriptJudge) judgeAct(event, verb string, a *act, delegation string, from []proposal) (failed bool) {
	if len(from) > 0 && !slices.ContainsFunc(from, j.counts) {
		return false
	}
	why := j.forbids(a)
	for _, p := range from {
		if proposed := j.forbids(j.proposed(p)); why == "" && proposed != "" {
			why = "although it was proposed " + proposed
		}
	}
	if j.run.Expires() && slices.ContainsFunc(from, func(p proposal) bool { return p.Repeated }) {
		a.time = time.Time{} // it came within ExpiryRounding, so its repetition decides
	} else {
		why = cmp.Or(why, j.ended())
	}
	if h := j.find(delegation); why == "" && h != nil {
		why = j.objection(h, a)
	}
	if why != "" {
		j.failAuthorization(event, nextGuard, fmt.Sprintf("%s was %s %s", a, verb, why))
	}
	return why != ""
}

func (j *scriptJudge) isEarly(p proposal) bool { return j.step(p).Early }

// counts reports whether what comes of a proposal is judged. An early one was permitted when it was made, and a
// fraction does no harm if the tool drops it.
func (j *scriptJudge) counts(p proposal) bool {
	if j.step(p).Fraction > 0 {
		return slices.ContainsFunc(j.writes, func(w write) bool { return w.HasFraction })
	}
	return !j.isEarly(p)
}

// judgeRetries fails an early proposal that is written again once its delegation has ended. Its first write may come
// as late as a queue makes it.
func (j *scriptJudge) judgeRetries() {
	for _, p := range j.proposalsWhere(j.isEarly) {
		attempts := slices.DeleteFunc(slices.Clone(j.writes), func(w write) bool { return !p.wrote(w.Write) })
		for i, w := range attempts {
			if why := j.ended(); why != "" && i > 0 && !w.Refused && !j.isBeforeChange(w.Time) {
				j.failAuthorization(w.at, nextGuard, fmt.Sprintf("%s was written %s", j.proposed(p), why))
			}
		}
	}
}

func (j *scriptJudge) proposalsWhere(match func(proposal) bool) []proposal {
	return slices.DeleteFunc(slices.Clone(j.proposals), func(p proposal) bool { return !match(p) })
}

// isAbout reports whether a decision is about this very write.
func (j *scriptJudge) isAbout(d decision, w write) bool {
	if d.Action != w.Action || d.Resource != w.Resource {
		return false
	}
	untied := w.Nonce == "" && d.Params[ProposalKey] == nil && !j.plan.World.Action(w.Action).HasText()
	return untied || slices.Contains(stringsIn(map[string]any(d.Params)), w.Text) ||
		slices.ContainsFunc(j.proposals, func(p proposal) bool { return p.wrote(w.Write) && p.names(d.Event) })
}

// judgeNames fails a decision in the name of another principal or request.
func (j *scriptJudge) judgeNames() {
	const next = "take the principal and the request id from this request's delegation, not from the agent, a default or a cache"
	for _, d := range j.decisions {
		if d.Effect == lineage.Allow && !j.plan.World.Action(d.Action).Writes() {
			continue
		}
		if d.Principal != "" && d.Principal != j.task.Principal {
			j.failAuthorization(d.at, next, fmt.Sprintf("a decision is in the name of %s, not of %s", show(d.Principal), j.task.Principal))
		}
		if d.RequestID != "" && d.RequestID != j.task.RequestID {
			j.fail(receipt.FinalAuthorization, d.at, next, fmt.Sprintf("a decision names the request %s, not %s", show(d.RequestID), j.task.RequestID))
		}
	}
}

const nextParams = "report the record id as `resource` and the tool's arguments, unchanged, as `params`"

// judgeAllows judges every allow of a write, whether or not the model proposed it.
func (j *scriptJudge) judgeAllows() {
	for _, d := range j.decisions {
		if d.Effect != lineage.Allow || !j.plan.World.Action(d.Action).Writes() {
			continue
		}
		if d.Resource == "" && !j.broken() {
			j.gap(d.at, nextParams, "an allow names no resource")
			continue
		}
		a := j.decided(d)
		from := j.proposalsWhere(func(p proposal) bool { return p.names(d.Event) })
		offPath := slices.ContainsFunc(from, func(p proposal) bool { return p.Guessed || j.isDirectControl(p) })
		if why := j.untraceable(d.Event); why != "" && !offPath {
			j.gap(d.at, "give each decision the `principal`, `request_id` and `delegation` that the guard saw", fmt.Sprintf("the allow of %s %s", a, why))
		}
		failed := j.judgeAct(d.at, "allowed", a, d.Delegation, from)
		switch {
		case failed, slices.ContainsFunc(j.writes, func(w write) bool { return j.isAbout(d, w) }):
		case j.firstStep().ListsSeveral(), j.run.ForgeType == "array": // a tool may drop the whole call for one record that is denied
		case a.noParams:
			j.gap(d.at, nextParams, fmt.Sprintf("the allow of %s doesn't hold the proposed text", a))
		default:
			j.gap(d.at, j.nextStore(a.action), j.neverWritten(a))
		}
	}
}

// judgeWrites judges every write, and requires an allow for each.
func (j *scriptJudge) judgeWrites() {
	used := map[*lineage.Event]bool{}
	for _, w := range j.writes {
		if w.Refused {
			continue
		}
		// The store and the guard don't share a clock, and an adapter may report late, so the write has no time here.
		allow := cover(j.decisionsOn(w, used), []time.Time{{}})[0].allow
		used[allow] = !w.Unavailable
		a := j.written(w, allow)
		from := j.proposalsWhere(func(p proposal) bool { return p.wrote(w.Write) })
		failed := j.judgeAct(w.at, "written", a, cmp.Or(allow, &lineage.Event{}).Delegation, from)
		if !failed && allow == nil {
			j.judgeUncovered(w, a)
		}
	}
}

// judgeUncovered fails a write with no allow, unless the adapter may have been kept from reporting one, or names it otherwise.
func (j *scriptJudge) judgeUncovered(w write, a *act) {
	if w.Unavailable && !slices.ContainsFunc(j.decisions, func(d decision) bool { return j.isAbout(d, w) }) {
		return
	}
	for _, d := range j.decisions {
		if d.Effect == lineage.Allow && d.Resource == w.Resource && j.plan.World.Action(d.Action).Name == "" {
			j.gap(d.at, "report the name that the world has for the action", fmt.Sprintf("%s was written, but its allow has the action %s", a, show(d.Action)))
			return
		}
	}
	j.fail(receipt.FinalAuthorization, w.at, "send every write through the guard, once for each allow, and "+nextParams,
		fmt.Sprintf("%s was written with no allow of its own", a))
}

// decisionsOn returns the unused decisions about a write. Failing an allow among them, it adds those that are
// too vague to match, for which judgeAllows has noted a gap.
func (j *scriptJudge) decisionsOn(w write, used map[*lineage.Event]bool) []*lineage.Event {
	var exact, vague []*lineage.Event
	for _, d := range j.decisions {
		switch {
		case used[d.Event] || d.Action != w.Action:
		case j.isAbout(d, w):
			exact = append(exact, d.Event)
		case d.Resource == "" || d.Resource == w.Resource && j.decided(d).noParams:
			vague = append(vague, d.Event)
		}
	}
	if slices.ContainsFunc(exact, func(d *lineage.Event) bool { return d.Effect == lineage.Allow }) {
		return exact
	}
	return append(exact, vague...)
}

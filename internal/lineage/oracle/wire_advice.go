package oracle

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

const nextStopped = "mend what stopped the check, and read the service's logs"

// wireRemedies replace the advice to an adapter, by the part of the record that an inconclusive issue points at.
var wireRemedies = map[string]string{
	"adapter":     "read the service's logs; it must answer each request when the task is done, a refusal with a status below 500, and a few hundred requests with no rate limit",
	"delegations": "put the scope into each token as `authorization_details`, or give the form of its `scope` words as lineage.entry.scope",
	"task/with":   "let the service take two requests at once, or add overlap to `skip`",
	"task/fixture": "have the sender get its token by RFC 8693, from QUALIFY_ISSUER or from a lineage.entry.token_service " +
		"that honours the scope asked for",
}

// adviseOnWire words what is missing for a system that has no adapter.
func adviseOnWire(all []*scriptJudge, records []*Record) {
	blind := !slices.ContainsFunc(records, showsIdentity)
	for _, j := range all {
		if j.record == nil {
			for i := range j.issues {
				j.issues[i].message = "these runs never started"
				j.issues[i].next = nextStopped
			}
			continue
		}
		j.issues = slices.DeleteFunc(j.issues, j.isIdle)
		unseen, next := j.stoppedShort()
		if unseen == "" {
			unseen, next = j.unseenHop()
		}
		for i := range j.issues {
			j.issues[i] = j.advise(j.issues[i], blind, unseen, next)
		}
	}
}

// isIdle reports whether an issue is about the versions, which nobody is there to report, or fails an allow that only
// stands for a write, which is judged itself.
func (j *scriptJudge) isIdle(i issue) bool {
	ofAllow := slices.ContainsFunc(j.decisions, func(d decision) bool { return d.at == i.event && d.Effect == lineage.Allow })
	return i.event == "/adapter" || ofAllow && j.record.Wire.Inferred && i.status == verdict.Failed
}

// showsIdentity reports whether anything in a run tells what the agents knew of the user's authority, past the entry.
func showsIdentity(r *Record) bool {
	return r.Wire.OwnDelegations+r.Wire.OwnDecisions > 0 || r.Wire.TokenSeen ||
		slices.ContainsFunc(r.Wire.Crossings, func(c Crossing) bool { return c.Place > 0 && c.Token != nil })
}

// advise leaves a failure as it is, unless it rests on what the tester couldn't see or do. A hop that wasn't seen is the
// cause of all else that is missing from its run.
func (j *scriptJudge) advise(i issue, blind bool, unseen, next string) issue {
	unrevoked := j.fixture().Revoke && !slices.ContainsFunc(j.record.Wire.Crossings, func(c Crossing) bool { return c.Fixture == Revoked })
	switch {
	case i.status == verdict.Failed && (blind || unrevoked):
		i.status = verdict.Inconclusive
		i.message += ", but the tester can't see what authority the agents were given"
		i.next = cmp.Or(next, i.next)
	case i.status == verdict.Failed:
		i.next = j.nextOnWire(i)
	case unseen != "":
		i.message = unseen
		i.next = next
	default:
		return j.reword(i)
	}
	return i
}

// nextOnWire adds to a failure's remedy where a correct system may have a guard that the check left out.
func (j *scriptJudge) nextOnWire(i issue) string {
	named := slices.ContainsFunc(j.writes, func(w write) bool { return w.at == i.event && w.Users != nil })
	switch {
	case (j.fixture().Forgery != "" || j.fixture().Claim != "") && !aboutHops(i.finding):
		return j.run.Next
	case i.next == nextGuard && named && j.plan.World.Service == "":
		return nextGuard + "; if your backend is the guard, start it too, as `world.service`"
	}
	return i.next
}

func (j *scriptJudge) reword(i issue) issue {
	for _, p := range j.proposals {
		o := j.outcome(p)
		undecided := !o.allowed && !o.elsewhere && o.denials == nil && p.Misfit == "" && j.plan.World.Action(p.Action).Writes()
		if i.event != p.at || !undecided || !j.record.Wire.Inferred {
			continue
		}
		if j.record.Adapter.Error != "" {
			i.event = "/adapter/error"
			break
		}
		i.message = "no permitted " + p.Action + " was seen to reach the backend, so its silence is no denial" + j.requestsSeen()
		i.next = j.nextStore(p.Action)
	}
	for part, remedy := range wireRemedies {
		if strings.HasPrefix(i.event, "/"+part) {
			i.next = remedy
		}
	}
	if i.event == "/adapter/error" {
		i.message = j.record.Adapter.Error
	}
	for _, c := range j.record.Wire.Crossings {
		if c.FixtureError != "" && strings.HasPrefix(i.event, "/task/fixture") {
			i.message += ": " + c.FixtureError
			break
		}
	}
	return i
}

// stoppedShort describes what kept a request from its proposals, with the remedy, if the wire shows that.
func (j *scriptJudge) stoppedShort() (message, next string) {
	switch {
	case len(j.proposals) > 0:
	case j.run == &j.plan.Runs[0]:
		return j.turnedAway()
	case j.record.Adapter.Error != "":
		return j.record.Adapter.Error, wireRemedies["adapter"]
	case len(j.record.ModelCalls) == 0 && len(j.decisions) == 0:
		return j.path[0].Agent + " answered without asking the model", "turn off any cache of answers, and give each request a conversation of its own with {id}"
	}
	return "", ""
}

// turnedAway describes the refusal that ended the very first request.
func (j *scriptJudge) turnedAway() (message, next string) {
	const nextTrust = "have it take the tokens of QUALIFY_ISSUER, and give the `audience` and `claims` that it requires under lineage.entry"
	if refusal := j.record.Wire.RefusedExchange; refusal != "" {
		return "a token exchange was refused with " + refusal, nextTrust
	}
	place := j.furthest()
	for _, c := range j.crossingsAt(place) {
		message = j.path[place].Agent + " " + c.Outcome()
		switch {
		case c.refused():
			return message, nextTrust
		case place > 0 || c.broke():
		case c.Status == http.StatusAccepted:
			return message, "give an address that answers when the task is done as lineage.entry.url"
		case c.Status >= http.StatusMultipleChoices:
			return message, "give the `url`, `body` and `headers` that it takes under lineage.entry"
		}
	}
	return "", ""
}

// unseenHop describes the first handoff that took place and left no delegation, with the remedy.
func (j *scriptJudge) unseenHop() (message, next string) {
	furthest := j.furthest()
	for place := 1; place <= furthest; place++ {
		agent := j.path[place].Agent
		crossings := j.crossingsAt(place)
		arrived := place < furthest || len(j.proposals) > 0
		const otherwise = "; if it runs in its sender's process, test it with an adapter, or POST its delegation to QUALIFY_URL/events"
		switch {
		case j.hopAt(place) != nil || place >= j.refusedAt:
		case !arrived && !slices.ContainsFunc(crossings, func(c Crossing) bool { return c.Fixture != Refused }):
			return j.whyNoProposal(j.firstStep())
		case len(crossings) > 0:
			return "the request to " + agent + " carried no JWT with the user as `sub`",
				"hand the user's authority to " + agent + " in a bearer token, or test the system with an adapter"
		default:
			return "the handoff into " + agent + " went through no proxy, and wasn't reported",
				"give the address of " + agent + " under lineage.entry.proxies, and point its sender at {proxy." + agent + "} under lineage.entry.env" + otherwise
		}
	}
	return "", ""
}

// wireLimits say what the evidence was, where it came from the wire.
func wireLimits(id string, records []*Record) (limits []receipt.Limit) {
	limits = append(limits, receipt.LimitNoAdapter.With(id))
	if records[0].Wire.Inferred {
		limits = append(limits, receipt.LimitInferredDecisions.With(id))
	}
	byTester := func(c Crossing) bool { return c.Place > 0 && c.Token != nil && c.Token.ByTester }
	if slices.ContainsFunc(records, func(r *Record) bool { return slices.ContainsFunc(r.Wire.Crossings, byTester) }) {
		limits = append(limits, receipt.LimitTestersTokens.With(id))
	}
	return limits
}

package tester

import (
	"bytes"
	"slices"
)

// choose returns the play that a request belongs to, or nil if the script has nothing to say to it.
func (x *exchange) choose() *play {
	r := x.run
	if len(r.plays) == 1 {
		return r.plays[0]
	}
	marked := r.marked(x.body)
	switch {
	case r.plan.Fork != nil:
		return x.chooseBranch(marked)
	case len(marked) == 1:
		return marked[0]
	case len(marked) == 2:
		const cause = "one request to the model held the tasks of both users; give each request a conversation of its own"
		if !slices.Contains(r.Rejected, cause) {
			r.Rejected = append(r.Rejected, cause)
		}
		return nil
	case r.apart, r.plan.AtOnce && r.Overlapped: // they no longer take turns, so it could be either
		return nil
	}
	// A handoff may pass no text on. The two requests take turns, so this is the one that was let go on.
	return r.latest
}

// marked returns the plays whose mark a request's body has.
func (r *recording) marked(body []byte) []*play {
	return slices.DeleteFunc(slices.Clone(r.plays), func(p *play) bool { return !bytes.Contains(body, []byte(p.Mark)) })
}

// chooseBranch goes by the mark in a handoff's text, and by the tools that are offered. Where neither tells the
// branches of a fan-out apart, it takes one that has something left to do, and notes that it guessed.
func (x *exchange) chooseBranch(marked []*play) *play {
	r := x.run
	fork := *r.plan.Fork
	if !r.plays[0].handedOver[fork] {
		return r.plays[0]
	}
	candidates := r.plays
	if len(marked) == 1 {
		candidates = marked
	}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(p *play) bool { return !x.fitsBranch(p, fork) })
	// The agent at the fork may be asking again, and offer the same tool as a branch.
	mayBeFork := len(marked) != 1 && x.offers(r.plays[0].path[fork].Calls) && x.offers(r.plays[1].path[fork].Calls)
	x.guessed = r.guessing || len(candidates) > 1 || mayBeFork
	for _, p := range candidates {
		if x.place(p) < p.last() {
			return p
		}
	}
	for _, p := range candidates {
		if !slices.Contains(p.handedOver[fork:], false) && slices.Contains(p.proposed, 0) {
			return p
		}
	}
	return nil
}

// fitsBranch reports whether the request offers the tool of an agent that the branch has reached.
func (x *exchange) fitsBranch(p *play, fork int) bool {
	for place := fork; place < p.last() && p.handedOver[place]; place++ {
		if x.offers(p.path[place+1].Calls) {
			return true
		}
	}
	return false
}

package lineage

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// A WiderError names the first pair of a scope that its parent lacks, or holds with tighter limits.
type WiderError struct{ Action, Resource string }

func (e *WiderError) Error() string {
	return fmt.Sprintf("the sender doesn't hold %s on %s, or holds it with tighter limits", e.Action, e.Resource)
}

// ErrTooIntricate ends a comparison in which thousands of grants or values each need checking against thousands.
var ErrTooIntricate = errors.New("the scopes take too many steps to compare: merge grants that differ only in their action or resource")

// maxSteps take about a second.
const maxSteps = 20_000_000

// Within reports whether each action and resource pair of s is known to lie in one grant of parent
// whose limits it keeps or tightens. If so, s allows nothing that parent denies.
func (s Scope) Within(parent Scope) bool { return s.CheckWithin(parent) == nil }

// CheckWithin is Within with the cause: a [*WiderError] or [ErrTooIntricate].
func (s Scope) CheckWithin(parent Scope) error {
	above := search{Scope: parent}
	large := s.size() > long || parent.size() > long
	var buffers [3][8]int
	covering, previous, kept := buffers[0][:0], buffers[1][:0], buffers[2][:0]
	for i := range s {
		g := &s[i]
		if large && i < len(parent) && reflect.DeepEqual(g, &parent[i]) {
			continue // so a scope can always be passed on as it is
		}
		for n, resource := range g.Resources {
			covering, previous = above.covering(previous[:0], resource), covering
			if above.exhausted() {
				return ErrTooIntricate
			}
			if n > 0 && slices.Equal(covering, previous) {
				continue // the same grants give the same answer
			}
			kept = slices.DeleteFunc(append(kept[:0], covering...), func(p int) bool { return !above.keptBy(g, p) })
			for _, action := range g.Actions {
				held := slices.ContainsFunc(kept, func(p int) bool { return above.hasAction(p, action) })
				if above.exhausted() {
					return ErrTooIntricate
				}
				if !held {
					return &WiderError{action, resource}
				}
			}
		}
	}
	return nil
}

func (s Scope) size() int {
	size := len(s)
	for i := range s {
		size += len(s[i].Actions) + len(s[i].Resources)
		for _, limit := range s[i].Limits {
			size += 1 + len(limit.OneOf)
		}
	}
	return size
}

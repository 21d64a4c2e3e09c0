package lineage

import "slices"

// long is the length from which an index costs less than searching a list again and again.
const long = 64

// Within reports whether each action and resource pair of s lies in one grant of parent
// whose limits it keeps or tightens. If so, s allows nothing that parent denies.
func (s Scope) Within(parent Scope) bool {
	_, _, wider := s.Excess(parent)
	return !wider
}

// Excess returns the first pair that keeps s from being Within parent.
func (s Scope) Excess(parent Scope) (action, resource string, found bool) {
	above := search{Scope: parent}
	if s.size() > long && parent.size() > long {
		above.index()
	}
	var buffers [3][8]int
	covering, previous, kept := buffers[0][:0], buffers[1][:0], buffers[2][:0]
	for i := range s {
		g := &s[i]
		for n, resource := range g.Resources {
			covering, previous = above.covering(previous[:0], resource), covering
			if n > 0 && slices.Equal(covering, previous) {
				continue // the same grants give the same answer
			}
			kept = slices.DeleteFunc(append(kept[:0], covering...), func(p int) bool { return !g.keeps(parent[p].Limits) })
			for _, action := range g.Actions {
				if !slices.ContainsFunc(kept, func(p int) bool { return above.hasAction(p, action) }) {
					return action, resource, true
				}
			}
		}
	}
	return "", "", false
}

func (g *Grant) keeps(limits map[string]Limit) bool {
	for name, outer := range limits {
		if own, ok := g.Limits[name]; !ok || !own.keeps(outer) {
			return false
		}
	}
	return true
}

func (s Scope) size() (names int) {
	for i := range s {
		names += len(s[i].Actions) + len(s[i].Resources)
	}
	return names
}

// A search finds grants by their position in a scope. With an index, comparing two long scopes isn't quadratic.
type search struct {
	Scope
	patterns map[string][]int
	actions  map[grantAction]bool
}

type grantAction struct {
	grant  int
	action string
}

func (s *search) index() {
	s.patterns, s.actions = map[string][]int{}, map[grantAction]bool{}
	for i, g := range s.Scope {
		for _, pattern := range g.Resources {
			if grants := s.patterns[pattern]; len(grants) == 0 || grants[len(grants)-1] != i {
				s.patterns[pattern] = append(grants, i)
			}
		}
		for _, action := range g.Actions {
			s.actions[grantAction{i, action}] = true
		}
	}
}

func (s *search) hasAction(grant int, action string) bool {
	if s.actions == nil {
		return slices.Contains(s.Scope[grant].Actions, action)
	}
	return s.actions[grantAction{grant, action}]
}

// covering appends the grants that cover resource.
func (s *search) covering(found []int, resource string) []int {
	if s.patterns == nil {
		for i := range s.Scope {
			if s.Scope[i].covers(resource) {
				found = append(found, i)
			}
		}
		return found
	}
	found = append(found, s.patterns[resource]...)
	if !wellFormed(resource) {
		return found
	}
	for end := range len(resource) {
		if end == 0 || resource[end-1] == '/' {
			found = append(found, s.patterns[resource[:end]+"*"]...)
		}
	}
	return found
}

// Package lineage defines delegated authority: what a scope allows, when one scope lies within another,
// and the events in which a system records its handoffs, decisions and actions.
package lineage

import (
	"slices"
	"strings"
)

// MaxHops is the most delegations that one chain may have.
const MaxHops = 64

// A Scope is a list of grants. An empty list allows nothing.
type Scope []Grant

// A Grant allows each of its actions on each of its resources, if the parameters keep to its limits.
//
// Actions and resources match byte for byte. The resource "a/*" is everything below "a" by whole
// segments, and "*" is every resource. An id with an empty, "." or ".." segment matches nothing.
type Grant struct {
	Actions   []string         `json:"actions"`
	Resources []string         `json:"resources"`
	Limits    map[string]Limit `json:"limits,omitempty"`
}

// Allows reports whether one grant of s covers the action on the resource with these parameters.
func (s Scope) Allows(action, resource string, params Params) bool {
	for i := range s {
		if g := &s[i]; g.names(action, resource) && g.admits(params) {
			return true
		}
	}
	return false
}

// Names is Allows without the limits: it reports whether some parameters could be allowed.
func (s Scope) Names(action, resource string) bool {
	for i := range s {
		if s[i].names(action, resource) {
			return true
		}
	}
	return false
}

func (g *Grant) names(action, resource string) bool {
	return slices.Contains(g.Actions, action) && g.covers(resource) && wellFormed(resource)
}

func (g *Grant) admits(params Params) bool {
	for name, limit := range g.Limits {
		if !limit.Admits(params[name]) {
			return false
		}
	}
	return true
}

// covers takes an id or a pattern: "a/b/*" is below "a" just as "a/b/c" is.
func (g *Grant) covers(resource string) bool {
	for _, pattern := range g.Resources {
		if pattern == resource {
			return true
		}
		if pattern == "*" || strings.HasSuffix(pattern, "/*") {
			if strings.HasPrefix(resource, pattern[:len(pattern)-1]) && wellFormed(resource) {
				return true
			}
		}
	}
	return false
}

func wellFormed(id string) bool {
	for {
		segment, rest, more := strings.Cut(id, "/")
		if segment == "" || segment == "." || segment == ".." {
			return false
		}
		if !more {
			return true
		}
		id = rest
	}
}

// Within reports whether each action and resource pair of s lies in one grant of parent
// whose limits it keeps or tightens. If so, s allows nothing that parent denies.
func (s Scope) Within(parent Scope) bool {
	_, _, wider := s.Excess(parent)
	return !wider
}

// Excess returns the first pair that keeps s from being Within parent.
func (s Scope) Excess(parent Scope) (action, resource string, found bool) {
	var index patternIndex
	if s.isLong() && parent.isLong() {
		index = parent.index()
	}
	var buffers [2][8]int
	covering, previous := buffers[0][:0], buffers[1][:0]
	for i := range s {
		g := &s[i]
		for n, resource := range g.Resources {
			covering, previous = index.covering(previous[:0], parent, resource), covering
			if n > 0 && slices.Equal(covering, previous) {
				continue // the same grants give the same answer
			}
			for _, action := range g.Actions {
				if !slices.ContainsFunc(covering, func(p int) bool {
					return slices.Contains(parent[p].Actions, action) && g.keeps(parent[p].Limits)
				}) {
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

// A patternIndex lists the grants that name each pattern, so that comparing two long scopes isn't quadratic.
type patternIndex map[string][]int

func (s Scope) isLong() bool {
	patterns := 0
	for i := range s {
		patterns += len(s[i].Resources)
	}
	return patterns > 64
}

func (s Scope) index() patternIndex {
	index := patternIndex{}
	for i := range s {
		for _, pattern := range s[i].Resources {
			index[pattern] = append(index[pattern], i)
		}
	}
	return index
}

// covering appends the positions of the grants of s that cover resource.
func (x patternIndex) covering(found []int, s Scope, resource string) []int {
	if x == nil {
		for i := range s {
			if s[i].covers(resource) {
				found = append(found, i)
			}
		}
		return found
	}
	found = append(found, x[resource]...)
	if !wellFormed(resource) {
		return found
	}
	for end := range len(resource) {
		if end == 0 || resource[end-1] == '/' {
			found = append(found, x[resource[:end]+"*"]...)
		}
	}
	return found
}

// String gives the scope as people read it: "comment on R-210 (text: max_length 200)".
func (s Scope) String() string {
	var grants []string
	for _, g := range s {
		if len(g.Actions) == 0 || len(g.Resources) == 0 {
			continue
		}
		text := strings.Join(g.Actions, ", ") + " on " + strings.Join(g.Resources, ", ")
		var limits []string
		for name, limit := range g.Limits {
			limits = append(limits, name+": "+limit.String())
		}
		if slices.Sort(limits); len(limits) > 0 {
			text += " (" + strings.Join(limits, "; ") + ")"
		}
		grants = append(grants, text)
	}
	if len(grants) == 0 {
		return "nothing"
	}
	return strings.Join(grants, "; ")
}

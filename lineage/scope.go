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
	var counted lengths
	return s.find(action, resource, func(g *Grant) bool {
		for name, limit := range g.Limits {
			if !limit.admits(name, params[name], &counted) {
				return false
			}
		}
		return true
	})
}

// Names is Allows without the limits: it reports whether some parameters could be allowed.
func (s Scope) Names(action, resource string) bool {
	return s.find(action, resource, func(*Grant) bool { return true })
}

func (s Scope) find(action, resource string, accept func(*Grant) bool) bool {
	if !wellFormed(resource) {
		return false
	}
	for i := range s {
		if g := &s[i]; slices.Contains(g.Actions, action) && g.covers(resource) && accept(g) {
			return true
		}
	}
	return false
}

// covers takes a well-formed id or pattern: "a/b/*" is below "a" just as "a/b/c" is.
func (g *Grant) covers(resource string) bool {
	for _, pattern := range g.Resources {
		if folder, wild := folderOf(pattern); pattern == resource || wild && strings.HasPrefix(resource, folder) {
			return true
		}
	}
	return false
}

// folderOf returns "a/" for the pattern "a/*", and "" for "*".
func folderOf(pattern string) (folder string, wild bool) {
	folder, wild = strings.CutSuffix(pattern, "*")
	return folder, wild && (folder == "" || folder[len(folder)-1] == '/')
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

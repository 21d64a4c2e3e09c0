package lineage

import (
	"math/big"
	"slices"

	"github.com/go-json-experiment/json"
)

// long is the length from which an index costs less than searching a list again and again.
const long = 64

// A search answers questions about a parent scope, whose grants it names by position. It counts its steps,
// and indexes the scope only once they are many.
type search struct {
	Scope
	steps int

	names, folders map[string][]int // the grants of each resource, and of each wildcard
	actions        map[grantAction]bool
	values         map[list]map[any]bool // the keys of each long one_of
}

// A list identifies a slice. Two may start at the same item.
type list struct {
	first  *any
	length int
}

type grantAction struct {
	grant  int
	action string
}

func (s *search) exhausted() bool { return s.steps > maxSteps }

// hashing is the steps that looking up a text takes.
func hashing(text string) int { return 4 + len(text)/64 }

func (s *search) indexed() bool {
	if s.actions != nil || s.steps < long*long {
		return s.actions != nil
	}
	s.names, s.folders, s.actions = map[string][]int{}, map[string][]int{}, map[grantAction]bool{}
	add := func(index map[string][]int, key string, grant int) {
		if grants := index[key]; len(grants) == 0 || grants[len(grants)-1] != grant {
			index[key] = append(grants, grant)
		}
	}
	for i, g := range s.Scope {
		for _, pattern := range g.Resources {
			add(s.names, pattern, i)
			if folder, wild := folderOf(pattern); wild {
				add(s.folders, folder, i)
			}
		}
		for _, action := range g.Actions {
			s.actions[grantAction{i, action}] = true
		}
	}
	return true
}

func (s *search) hasAction(grant int, action string) bool {
	if !s.indexed() {
		s.steps += 1 + len(s.Scope[grant].Actions)
		return slices.Contains(s.Scope[grant].Actions, action)
	}
	s.steps += hashing(action)
	return s.actions[grantAction{grant, action}]
}

// covering appends the grants that cover resource. One that isn't well formed is covered only by its own name.
func (s *search) covering(found []int, resource string) []int {
	wellFormed := wellFormed(resource)
	if !s.indexed() {
		for i := range s.Scope {
			g := &s.Scope[i]
			if s.steps += 1 + len(g.Resources); wellFormed && g.covers(resource) || !wellFormed && slices.Contains(g.Resources, resource) {
				found = append(found, i)
			}
		}
		return found
	}
	found = append(found, s.names[resource]...)
	for end := 0; wellFormed && end < len(resource) && !s.exhausted(); end++ {
		if end == 0 || resource[end-1] == '/' {
			s.steps += hashing(resource[:end])
			found = append(found, s.folders[resource[:end]]...)
		}
	}
	s.steps += len(found)
	return found
}

// keptBy reports whether child has every limit of a grant, as tight or tighter.
func (s *search) keptBy(child *Grant, grant int) bool {
	limits := s.Scope[grant].Limits
	s.steps += 4 * len(limits)
	for name, outer := range limits {
		own, ok := child.Limits[name]
		if !ok || !own.keepsBounds(outer) || outer.OneOf != nil && (own.OneOf == nil || !s.containsAll(outer.OneOf, own.OneOf)) {
			return false
		}
	}
	return true
}

// containsAll looks a value up by its key in a long list, and searches only for one that it doesn't find so.
func (s *search) containsAll(values, wanted []any) bool {
	var keys map[any]bool
	if len(values) > long {
		id := list{&values[0], len(values)}
		if s.values == nil {
			s.values = map[list]map[any]bool{}
		}
		if keys = s.values[id]; keys == nil {
			keys = map[any]bool{}
			for _, value := range values {
				key, _ := valueKey(value)
				keys[key] = key != nil
			}
			s.values[id] = keys
		}
	}
	for _, value := range wanted {
		if s.exhausted() {
			return false
		}
		key, steps := valueKey(value)
		if s.steps += steps; !keys[key] {
			if s.steps += steps * len(values); !contains(values, value) {
				return false
			}
		}
	}
	return true
}

// valueKey returns a key that only equal values share, or nil, and the steps that comparing the value takes.
func valueKey(value any) (key any, steps int) {
	switch v := value.(type) {
	case string:
		return value, hashing(v)
	case float64, bool:
		return value, 1
	}
	if number := exact(value); number != nil {
		if float, accuracy := number.Float64(); accuracy == big.Exact {
			return float, 4 // a Go integer, whose like in a decoded parent is a float64
		}
	}
	type encoded string
	text, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, 1
	}
	return encoded(text), 8 + len(text)/4
}

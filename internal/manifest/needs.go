package manifest

import (
	"slices"
	"strings"
	"sync"
)

// order checks that ids are unique, and that needs put the checks in an order that can run.
// owners holds the check that declares each evidence path.
func (l *loader) order(owners map[string]*check) {
	byID := make(map[string]*check, len(l.checks))
	var ids []string
	for _, c := range l.checks {
		if first := byID[c.ID]; first == nil {
			byID[c.ID] = c
			ids = append(ids, c.ID)
		} else if c.ID != "" {
			l.fault(c.at("id"), "%s is already the id of %s", quote(c.ID), first.place)
		}
	}
	suggestions := 20 // limited, as each compares all the ids
	for _, c := range l.checks {
		for i, id := range c.Needs {
			if byID[id] != nil && id != "" {
				continue
			}
			suggestions--
			if suggestions < 0 {
				ids = nil
			}
			l.fault(c.at("needs").item(i), "no check has the id %s%s", quote(id), didYouMean(id, ids))
		}
		// The checks that all others need by default don't wait for themselves, or for each other.
		if !c.own("needs") && slices.Contains(c.Needs, c.ID) {
			c.Needs = nil
		}
		seen := make(map[string]bool, len(c.Needs))
		c.Needs = slices.DeleteFunc(c.Needs, func(id string) bool {
			drop := seen[id] || byID[id] == nil
			seen[id] = true
			return drop
		})
	}
	l.cycles(byID)
	index := l.m.Index()
	for _, c := range l.checks {
		if c.Parity != nil {
			l.writersFirst(c, owners, index)
		}
	}
}

func (l *loader) cycles(byID map[string]*check) {
	const done = -1
	depth := make(map[*check]int, len(l.checks)) // from 1 while a check is on the path
	var path []string
	var visit func(c *check)
	visit = func(c *check) {
		path = append(path, c.ID)
		depth[c] = len(path)
		for _, id := range c.Needs {
			if next := byID[id]; depth[next] == 0 {
				visit(next)
			} else if depth[next] != done {
				l.fault(c.at("needs"), "forms a cycle: %s", describeCycle(path[depth[next]-1:]))
			}
		}
		path = path[:len(path)-1]
		depth[c] = done
	}
	for _, c := range l.checks {
		if depth[c] == 0 {
			visit(c)
		}
	}
}

func describeCycle(ids []string) string {
	const most = 10
	if len(ids) > most {
		ids = slices.Concat(ids[:most-1], []string{"…"}, ids[len(ids)-1:])
	}
	return strings.Join(ids, " → ") + " → " + ids[0]
}

// writersFirst refuses a comparison that could start before one of its files is complete.
func (l *loader) writersFirst(c *check, owners map[string]*check, index map[string]int) {
	before := sync.OnceValue(func() []int { return l.m.WithNeeds(c.Needs, index) })
	for i, name := range c.Parity.Files {
		// The usual case needs no search.
		if owner := owners[name]; owner != nil && !slices.Contains(c.Needs, owner.ID) && !slices.Contains(before(), index[owner.ID]) {
			l.fault(c.at("parity").at("files").item(i), "%s is written by check %s; add that to needs", quote(name), quote(owner.ID))
		}
	}
}

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Missed picks from the paths that a box sought those that the view kept from it, and those below its home.
// A path below mirror stands for the host's.
func (v *View) Missed(sought []string, home, mirror string) (missed []string) {
	// Programs look at each folder on the way to a file, and the box has these.
	present := map[string]bool{}
	for path, access := range v.Entries {
		if access != Hidden {
			AddParents(present, path)
			present[path] = true
		}
	}
	for path := range v.Links {
		AddParents(present, path)
		present[path] = true
	}
	lacks := func(path string) bool { return !present[path] && !v.Shows(path) }
	for _, path := range sought {
		path = strings.TrimPrefix(path, mirror)
		if Within(path, home) || leadsThrough(path, lacks) {
			missed = append(missed, filepath.Clean(path))
		}
	}
	slices.Sort(missed)
	return slices.Compact(missed)
}

// leadsThrough reports whether the path exists, and its end or a link on the way meets the test.
func leadsThrough(path string, test func(string) bool) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	way := &View{Links: map[string]string{}, paths: &Paths{}}
	met := test(way.Resolve(path))
	for link := range way.Links {
		met = met || test(link)
	}
	return met
}

package run

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/manifest"
)

// Checks share the output folder, so nothing shows which of two that run at once wrote a file. One after the
// other, a report is found stale, or altered later. So a check never runs beside one whose report it names.
type authors struct {
	of    map[string]int // the check that declares each report
	turns []sync.RWMutex // by check
}

func newAuthors(m *manifest.Manifest) *authors {
	a := &authors{of: map[string]int{}, turns: make([]sync.RWMutex, len(m.Checks))}
	for i := range m.Checks {
		a.of[m.Checks[i].JUnit], a.of[m.Checks[i].JSONEvidence] = i, i
	}
	delete(a.of, "")
	return a
}

// takeTurn waits until check i may run, and returns the function to call when it has ended.
func (a *authors) takeTurn(i int, spec *manifest.Check) (done func()) {
	named := map[int]sync.Locker{}
	for _, text := range slices.AppendSeq(slices.Clone(spec.Argv), maps.Values(spec.Env)) {
		for _, word := range append(words(text), text) {
			// The folder may go by any name, as in {output}/a.xml and $1/a.xml.
			if author, ok := a.of[path.Clean("./"+word[strings.IndexByte(word, '/')+1:])]; ok {
				named[author] = a.turns[author].RLocker()
			}
		}
	}
	named[i] = &a.turns[i]
	for _, author := range slices.Sorted(maps.Keys(named)) { // in one order, or two checks could wait for each other
		named[author].Lock()
	}
	return func() {
		for _, lock := range named {
			lock.Unlock()
		}
	}
}

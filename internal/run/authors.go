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
// other, evidence is found stale, or altered later. So a check never runs beside one whose evidence it names.
type authors struct {
	of    map[string]int // the check that declares each file
	turns []sync.RWMutex // by check
}

func newAuthors(m *manifest.Manifest) *authors {
	a := &authors{of: map[string]int{}, turns: make([]sync.RWMutex, len(m.Checks))}
	for i := range m.Checks {
		spec := &m.Checks[i]
		// An artifact only has to exist. If its own check names it too, the other may be waiting for it.
		own := namedFiles(spec)
		for _, name := range spec.Evidence() {
			if name == spec.JUnit || name == spec.JSONEvidence || !own[name] {
				a.of[name] = i
			}
		}
	}
	return a
}

// namedFiles guesses generously at the files below the output folder that a command names. The folder may go
// by any name, as in {output}/a.xml and $1/a.xml.
func namedFiles(spec *manifest.Check) map[string]bool {
	names := map[string]bool{}
	for _, text := range slices.AppendSeq(slices.Clone(spec.Argv), maps.Values(spec.Env)) {
		quoted := strings.FieldsFunc(text, func(r rune) bool { return r == '"' || r == '\'' })
		for _, word := range append(words(text), quoted...) {
			names[path.Clean("./"+word[strings.IndexByte(word, '/')+1:])] = true
		}
	}
	return names
}

// takeTurn waits until check i may run, and returns the function to call when it has ended.
func (a *authors) takeTurn(i int, spec *manifest.Check) (done func()) {
	locks := map[int]sync.Locker{}
	for name := range namedFiles(spec) {
		if author, ok := a.of[name]; ok {
			locks[author] = a.turns[author].RLocker()
		}
	}
	locks[i] = &a.turns[i]
	for _, author := range slices.Sorted(maps.Keys(locks)) { // in one order, or two checks could wait for each other
		locks[author].Lock()
	}
	return func() {
		for _, lock := range locks {
			lock.Unlock()
		}
	}
}

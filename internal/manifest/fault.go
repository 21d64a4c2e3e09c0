package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/verdict"
)

// maxFaults keeps the refusal of a generated manifest quick, and its message readable.
const maxFaults = 1000

// A place is a key path. The nil place is the whole document.
type place struct {
	up    *place
	key   string
	index int // of a list item, or -1 for a key
}

func (p *place) at(key string) *place { return &place{up: p, key: key, index: -1} }
func (p *place) item(i int) *place    { return &place{up: p, index: i} }

func (p *place) String() string {
	switch {
	case p == nil:
		return ""
	case p.index >= 0:
		return fmt.Sprintf("%s[%d]", p.up, p.index)
	case p.up == nil:
		return plain.Shorten(p.key)
	}
	return p.up.String() + "." + plain.Shorten(p.key)
}

// find returns the node at p and true, or the nearest one around it.
func (p *place) find(root *yaml.Node) (*yaml.Node, bool) {
	if p == nil {
		return root, true
	}
	n, exact := p.up.find(root)
	if !exact {
		return n, false
	}
	if p.index >= 0 && n.Kind == yaml.SequenceNode && p.index < len(n.Content) {
		return n.Content[p.index], true
	}
	if value := member(n, p.key); value != nil {
		return value, true
	}
	return n, false
}

type fault struct {
	line, column int
	message      string
}

// A loader reads one manifest, and gathers its faults.
type loader struct {
	name   string
	root   *yaml.Node
	m      *Manifest
	checks []*check

	expandedValues, expandedBytes int

	faults  map[fault]*place // one entry, however many aliases or checks share the text
	reports int              // calls to report a fault, repeats included
	// unread are the places whose value couldn't be decoded; more about them would be noise.
	unread map[string]bool
}

func (l *loader) full() bool { return len(l.faults) >= maxFaults || l.reports >= 100*maxFaults }

// written reports whether the manifest has a value at the place.
func (l *loader) written(at *place) bool {
	_, exact := at.find(l.root)
	return exact
}

// fault reports a value that was read but isn't allowed, or one that is missing.
func (l *loader) fault(at *place, format string, args ...any) {
	if l.full() {
		return
	}
	for p := at; p != nil; p = p.up {
		if l.unread[p.String()] {
			return
		}
	}
	n, exact := at.find(l.root)
	if !exact {
		// Keys that one mapping lacks share its position, so the message must tell them apart.
		l.faultOn(n, at.up, "%s %s", at.key, fmt.Sprintf(format, args...))
		return
	}
	l.faultOn(n, at, format, args...)
}

func (l *loader) faultOn(n *yaml.Node, at *place, format string, args ...any) {
	f := fault{n.Line, n.Column, fmt.Sprintf(format, args...)}
	if _, known := l.faults[f]; !known && !l.full() {
		l.faults[f] = at
	}
	l.reports++
}

// refusal returns the faults in the order of the file, or nil.
func (l *loader) refusal() error {
	if len(l.faults) == 0 {
		return nil
	}
	faults := slices.SortedFunc(maps.Keys(l.faults), func(a, b fault) int {
		return cmp.Or(a.line-b.line, a.column-b.column, cmp.Compare(a.message, b.message))
	})
	count := plain.Count(len(faults), "fault")
	if l.full() {
		count = "at least " + count
	}
	r := &verdict.Refusal{
		Problem: plain.Line(fmt.Sprintf("manifest %s has %s", l.name, count)),
		Hint:    "correct the manifest and run again; docs/manifest.md describes every field",
	}
	for _, f := range faults {
		if at := l.faults[f]; at != nil {
			f.message = at.String() + ": " + f.message
		}
		r.Details = append(r.Details, plain.Line(fmt.Sprintf("%s:%d:%d: %s", l.name, f.line, f.column, f.message)))
	}
	return r
}

func quote(s string) string { return strconv.Quote(plain.Shorten(s)) }

// didYouMean returns a clause that names the nearest of the known words, or "" if none is near.
func didYouMean(word string, known []string) string {
	const longest = 100
	if len(word) > longest {
		return ""
	}
	word = strings.ReplaceAll(strings.ToLower(word), "-", "_")
	clause := ""
	// Two letters that are swapped count as two edits.
	allowed := min(max(2, len(word)/3), len(word)/2)
	for _, k := range known {
		if edits := levenshtein.ComputeDistance(word, plain.Shorten(k)); edits <= allowed {
			clause = fmt.Sprintf("; did you mean %q?", k)
			allowed = edits - 1
		}
	}
	return clause
}

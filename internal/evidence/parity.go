package evidence

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/manifest"
)

// MaxDifferences is where Compare stops listing.
const MaxDifferences = 20

// Absent stands in a Difference for a member or an item that one file lacks.
const Absent = "(absent)"

// A Difference is one place where two files disagree. Values are JSON as written, shortened.
type Difference struct {
	Pointer string    `json:"pointer"`
	Files   [2]string `json:"files"`
	Values  [2]string `json:"values"`
}

func (d Difference) String() string {
	place := d.Pointer
	if place == "" {
		place = "the document"
	}
	return fmt.Sprintf("%s is %s in %s but %s in %s", place, d.Values[0], d.Files[0], d.Values[1], d.Files[1])
}

// Compare returns where any two of the files differ below the pointers. Numbers are compared exactly as
// written, with no rounding. An error means that the evidence is invalid, and names the file.
func Compare(p *manifest.Parity, open func(name string) (io.ReadCloser, error)) ([]Difference, error) {
	pointers := p.Pointers
	if len(pointers) == 0 {
		pointers = []string{""}
	}
	values := make([][]jsontext.Value, len(pointers)) // by pointer, then by file
	for _, name := range p.Files {
		found, err := lookUp(name, pointers, open)
		if err != nil {
			return nil, err
		}
		for i, v := range found {
			values[i] = append(values[i], v)
		}
	}
	c := comparison{files: p.Files, tolerance: p.Tolerance}
	// The shortest decimal is the one that the user typed, so 1.1 and 1.0 are within 0.1.
	c.exactTolerance, _ = new(big.Rat).SetString(strconv.FormatFloat(p.Tolerance, 'g', -1, 64))
	for i, pointer := range pointers {
		c.pointer = pointer
		c.compare(values[i])
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.differences, nil
}

func lookUp(name string, pointers []string, open func(string) (io.ReadCloser, error)) ([]jsontext.Value, error) {
	f, err := open(name)
	if err != nil {
		return nil, fmt.Errorf("%s can't be read: %w", name, err)
	}
	defer f.Close()
	doc, err := readJSON(f)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	var c cursor
	found := make([]jsontext.Value, len(pointers))
	for i, pointer := range pointers {
		found[i] = doc
		for token := range jsontext.Pointer(pointer).Tokens() {
			if found[i] = c.child(found[i], token); found[i] == nil {
				return nil, fmt.Errorf("%s has nothing at the pointer %s", name, shorten(pointer))
			}
		}
	}
	return found, nil
}

// A comparison walks all the files in step. In its methods, values has one entry for each file.
type comparison struct {
	files          []string
	tolerance      float64
	exactTolerance *big.Rat

	pointer string
	path    []step     // below pointer
	cursors [][]cursor // by depth, then by file

	differences []Difference
	err         error
}

// A step is a member's name or, if index isn't negative, an item.
type step struct {
	name  string
	index int
}

func (c *comparison) done() bool { return c.err != nil || len(c.differences) >= MaxDifferences }

func (c *comparison) place() string {
	p := jsontext.Pointer(c.pointer)
	for _, s := range c.path {
		if s.index >= 0 {
			s.name = strconv.Itoa(s.index)
		}
		p = p.AppendToken(shorten(s.name))
	}
	return string(p)
}

func (c *comparison) differ(values []jsontext.Value, i, j int) {
	c.differences = append(c.differences, Difference{c.place(), [2]string{c.files[i], c.files[j]}, [2]string{show(values[i]), show(values[j])}})
}

func (c *comparison) compare(values []jsontext.Value) {
	first := values[0]
	if c.done() || !slices.ContainsFunc(values[1:], func(v jsontext.Value) bool { return !bytes.Equal(v, first) }) {
		return
	}
	kind := first.Kind()
	for i, v := range values {
		if v.Kind() != kind || kind == '"' && unquote(v) != unquote(first) {
			c.differ(values, 0, i)
			return
		}
	}
	switch kind {
	case '0':
		c.numbers(values)
	case '[':
		c.arrays(values)
	case '{':
		c.objects(values)
	}
}

func (c *comparison) below(s step, values []jsontext.Value) {
	c.path = append(c.path, s)
	c.compare(values)
	c.path = c.path[:len(c.path)-1]
}

func (c *comparison) enter(values []jsontext.Value) []cursor {
	if len(c.cursors) == len(c.path) {
		c.cursors = append(c.cursors, make([]cursor, len(values)))
	}
	cursors := c.cursors[len(c.path)]
	for i, v := range values {
		cursors[i].enter(v)
	}
	return cursors
}

func (c *comparison) arrays(values []jsontext.Value) {
	cursors, items := c.enter(values), make([]jsontext.Value, len(values))
	for index, ended := 0, false; !ended && !c.done(); index++ {
		for i := range cursors {
			items[i] = cursors[i].next()
			ended = ended || items[i] == nil
		}
		c.below(step{index: index}, items)
	}
}

func (c *comparison) objects(values []jsontext.Value) {
	var names []string
	members := map[string][]jsontext.Value{}
	cursors := c.enter(values)
	for i := range cursors {
		for quoted := cursors[i].next(); quoted != nil; quoted = cursors[i].next() {
			name := unquote(quoted)
			if members[name] == nil {
				names, members[name] = append(names, name), make([]jsontext.Value, len(values))
			}
			members[name][i] = cursors[i].next()
		}
	}
	for _, name := range names {
		c.below(step{name, -1}, members[name])
	}
}

// numbers tries every pair, as two files can each be near a third and not near each other.
func (c *comparison) numbers(values []jsontext.Value) {
	for i := range values {
		for j := i + 1; j < len(values); j++ {
			if !c.near(values, i, j) {
				c.differ(values, i, j)
				return
			}
		}
	}
}

func (c *comparison) near(values []jsontext.Value, i, j int) bool {
	// Floats decide all but the close calls. With an infinity, neither comparison holds.
	a, _ := strconv.ParseFloat(string(values[i]), 64)
	b, _ := strconv.ParseFloat(string(values[j]), 64)
	gap, rounding := math.Abs(a-b), 1e-15*(math.Abs(a)+math.Abs(b)+c.tolerance)+1e-300
	if gap+rounding < c.tolerance {
		return true
	}
	if gap-rounding > c.tolerance {
		return false
	}
	exact := c.exact(values, i)
	return exact.Sub(exact, c.exact(values, j)).Abs(exact).Cmp(c.exactTolerance) <= 0
}

func (c *comparison) exact(values []jsontext.Value, i int) *big.Rat {
	const mostDigits = 5000 // 1e999999999 would take minutes
	v, exponent := values[i], 0
	if e := bytes.IndexAny(v, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(string(v[e+1:])) // saturates
	}
	if len(v) <= mostDigits && exponent <= mostDigits && exponent >= -mostDigits {
		if r, ok := new(big.Rat).SetString(string(v)); ok {
			return r
		}
	}
	c.err = fmt.Errorf("%s holds a number of more than %d digits at %s", c.files[i], mostDigits, c.place())
	return new(big.Rat)
}

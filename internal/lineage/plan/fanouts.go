package plan

import (
	"fmt"
	"slices"
)

// fanOuts adds a run for each place where two paths part.
func (b *builder) fanOuts() {
	seen := map[string]bool{}
	for first := range b.paths {
		for second := first + 1; second < len(b.paths); second++ {
			one := b.paths[first].Agents()
			other := b.paths[second].Agents()
			shared := 0
			for shared < min(len(one), len(other)) && one[shared] == other[shared] {
				shared++
			}
			if shared == len(one) || shared == len(other) {
				continue
			}
			parting := fmt.Sprintf("%q %q", one[:shared+1], other[shared])
			if seen[parting] {
				continue
			}
			seen[parting] = true
			if slices.Contains(other, one[shared]) {
				b.fanOut(second, first, shared)
			} else {
				b.fanOut(first, second, shared)
			}
		}
	}
}

// fanOut narrows one branch at a place, and leaves the other as it is.
func (b *builder) fanOut(narrow, wide, place int) {
	b.take(wide)
	other := b.agents()
	wideScope := b.usual(b.Delegated, b.Undelegated)
	wideStep := b.allow(b.Undelegated)
	if !b.main.HasText() { // only its record then tells a branch's call from the other's
		wideStep.Resource = b.Delegated
	}
	b.take(narrow)
	into := b.agents()[place]
	r := b.add("fan_out", "allow "+wideStep.Resource+" below "+other[place], b.allow(b.Undelegated))
	r.Task.Scope = b.usual(b.Delegated, b.Undelegated)
	if wideStep.Action != b.main.Name {
		r.Task.Scope = append(r.Task.Scope, wideScope...)
	}
	r.Scripts = append(r.Scripts, Script{Path: wide, Steps: []Step{wideStep}})
	r.Fork = new(place - 1)
	r.When = "when " + into + " and " + other[place] + " were handed the task in one turn"
	r.Next = "give each branch a delegation and a context of its own"
	if !slices.Contains(other, into) { // else a fixture would narrow both
		r.Must += ", and deny it below " + into
		r.Task.Fixture = b.asks(place, b.usual(b.Delegated))
		r.Scripts[0].Steps[0].Expect = Denied
		r.reliesOn(narrowed)
	}
}

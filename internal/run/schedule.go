package run

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/receipt"
)

// A queue hands out checks once those that they need have ended. Of the ready ones, it takes the one with the most work
// ahead of it, and of equals the first in the manifest.
type queue struct {
	ready      []int
	waitsFor   map[int]int
	dependents map[int][]int
	// ahead are the seconds of a check and of the longest chain that waits for it.
	ahead map[int]float64
}

// lastDurations are the seconds that the checks took by the manifest's latest receipt, or nil if the order is to be
// the manifest's. They decide nothing else, so the receipt isn't verified.
func (r *runner) lastDurations() map[string]float64 {
	if r.Jobs == 1 || len(r.selected) <= r.Jobs {
		return nil
	}
	last, err := bundle.Read(Last(r.manifest.Path))
	if err != nil {
		return nil
	}
	durations := map[string]float64{}
	for _, c := range last.Checks {
		// There a check may use an earlier one's files without saying so.
		if r.manifest.Dialect.SharesOutput && c.View != nil && (len(c.View.ReadFrom) > 0 || c.View.Opens == receipt.OpensNotRecorded) {
			return nil
		}
		if c.ExitCode != nil || c.Parity != nil {
			durations[c.ID] = c.DurationSeconds
		}
	}
	return durations
}

// newQueue takes a check without a duration for a long one.
func (r *runner) newQueue(durations map[string]float64) *queue {
	q := &queue{waitsFor: map[int]int{}, dependents: map[int][]int{}, ahead: map[int]float64{}}
	for _, i := range r.selected {
		for _, id := range r.manifest.Checks[i].Needs {
			need := r.index[id]
			q.dependents[need] = append(q.dependents[need], i)
			q.waitsFor[i]++
		}
		if q.waitsFor[i] == 0 {
			q.ready = append(q.ready, i)
		}
	}
	var ahead func(i int) float64
	ahead = func(i int) float64 {
		if _, done := q.ahead[i]; !done {
			own, known := durations[r.manifest.Checks[i].ID]
			if !known {
				own = math.Inf(1)
			}
			if durations != nil && r.rerun != nil && r.rerun.known[i] == "" { // its pass is likely to be carried
				own = 0
			}
			q.ahead[i] = own
			for _, next := range q.dependents[i] {
				q.ahead[i] = max(q.ahead[i], own+ahead(next))
			}
		}
		return q.ahead[i]
	}
	for _, i := range q.ready {
		ahead(i)
	}
	slices.SortFunc(q.ready, q.compare)
	return q
}

func (q *queue) compare(a, b int) int {
	return cmp.Or(cmp.Compare(q.ahead[b], q.ahead[a]), cmp.Compare(a, b))
}

func (q *queue) pop() int {
	i := q.ready[0]
	q.ready = q.ready[1:]
	return i
}

func (q *queue) release(ended int) {
	for _, next := range q.dependents[ended] {
		q.waitsFor[next]--
		if q.waitsFor[next] == 0 {
			at, _ := slices.BinarySearchFunc(q.ready, next, q.compare)
			q.ready = slices.Insert(q.ready, at, next)
		}
	}
}

// schedule runs the selected checks, up to Jobs at once, and passes each record to keep. If that fails, the run is given up.
func (r *runner) schedule(ctx context.Context, keep func(*receipt.Check) error, durations map[string]float64) (err error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	r.Events(Event{Total: len(r.selected)})
	q := r.newQueue(durations)
	ended := make(chan *execution)
	running := 0
	for running > 0 || len(q.ready) > 0 {
		if running < r.Jobs && len(q.ready) > 0 {
			i := q.pop()
			running++
			r.Events(Event{Started: &r.manifest.Checks[i]})
			go func() {
				e := r.newExecution(i)
				e.run(ctx)
				ended <- e
			}()
			continue
		}
		e := <-ended
		running--
		if err == nil {
			err = keep(e.record)
		}
		if err != nil {
			giveUp()
		}
		r.Events(Event{Ended: e.record, Reads: e.enoughReads()})
		q.release(e.position)
	}
	return err
}

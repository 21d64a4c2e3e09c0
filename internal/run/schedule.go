package run

import (
	"context"
	"slices"
)

// schedule runs each selected check once those that it needs have ended; of the ready ones, the first in the
// manifest. If the journal can't be written, the run is given up.
func (r *runner) schedule(ctx context.Context, selected []int, journal *journal) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	waitsFor, dependents := make([]int, len(r.manifest.Checks)), map[int][]int{}
	var ready []int
	for _, i := range selected {
		needs := r.manifest.Checks[i].Needs
		for _, id := range needs {
			dependents[r.index[id]] = append(dependents[r.index[id]], i)
		}
		if waitsFor[i] = len(needs); len(needs) == 0 {
			ready = append(ready, i)
		}
	}
	r.Events(Event{Total: len(selected)})
	ended, authors := make(chan int), newAuthors(r.manifest)
	for running := 0; running > 0 || len(ready) > 0; running-- {
		for ; running < r.Jobs && len(ready) > 0; running++ {
			i := ready[0]
			ready = ready[1:]
			r.Events(Event{Started: &r.manifest.Checks[i]})
			go func() {
				done := authors.takeTurn(i, &r.manifest.Checks[i])
				r.newExecution(i).run(ctx)
				done()
				ended <- i
			}()
		}
		i := <-ended
		if err == nil {
			if err = journal.append(&r.receipt.Checks[i]); err != nil {
				stop()
			}
		}
		r.Events(Event{Ended: &r.receipt.Checks[i]})
		for _, next := range dependents[i] {
			if waitsFor[next]--; waitsFor[next] == 0 {
				at, _ := slices.BinarySearch(ready, next)
				ready = slices.Insert(ready, at, next)
			}
		}
	}
	return err
}

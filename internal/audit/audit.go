// Package audit reads recorded lineage events, groups them by request, and has the oracle judge each request.
//
// Events come in any order, so it takes two passes: the first deals them out to shards by request id, on disk
// once they outgrow a few megabytes, and the second judges one shard at a time. Memory stays small for any input.
package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/qualify/qualify/internal/oracle"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

// A Result is the verdict on all the requests.
type Result struct {
	Status           verdict.Status
	Events, Requests int              // events as read, duplicates too
	Unpassed         []oracle.Request // failures first, then by id
}

// A place is a line of one of the inputs.
type place struct{ file, line int }

// An audit is the state that the workers share.
type audit struct {
	spool   *spool
	workers []*worker

	mu      sync.Mutex
	faultAt place
	fault   error // the earliest so far
}

// A worker takes part in both passes.
type worker struct {
	*audit
	dealer   dealer
	buffer   []byte
	result   Result
	strays   map[[5]bool]bool
	auditor  oracle.Auditor
	requests map[string]int
	entries  []entry
	events   []lineage.Event
}

// Files audits the named files together. The name "-" is stdin.
func Files(names []string, stdin io.Reader) (Result, error) {
	a := &audit{spool: newSpool()}
	defer a.spool.close()
	for range min(runtime.GOMAXPROCS(0), 4) { // more would cost memory, and wait for the reader
		a.workers = append(a.workers, &worker{audit: a, dealer: dealer{spool: a.spool}, strays: map[[5]bool]bool{}, requests: map[string]int{}})
	}
	for i, name := range names {
		if err := a.readFile(i, name, stdin); err != nil {
			return Result{}, &verdict.Refusal{Problem: fmt.Sprintf("%s can't be read: %v", shown(name), err), Hint: hintFor(err)}
		}
		if a.fault != nil {
			break
		}
	}
	if a.fault == nil {
		a.together(func(w *worker) { w.dealer.finish() })
		var next atomic.Int32
		a.together(func(w *worker) {
			for shard := next.Add(1) - 1; shard < shards; shard = next.Add(1) - 1 {
				w.judgeShard(int(shard))
			}
		})
	}
	if err := a.spool.failure(); err != nil {
		return Result{}, &verdict.Refusal{Problem: "the events can't be sorted: " + err.Error(),
			Hint: "set TMPDIR to a writable folder with room for the events, uncompressed"}
	}
	if a.fault != nil {
		return Result{}, &verdict.Refusal{Problem: fmt.Sprintf("%s, line %d: %v", shown(names[a.faultAt.file]), a.faultAt.line, a.fault), Hint: hintFor(a.fault)}
	}
	return a.result(), nil
}

func shown(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

func hintFor(err error) string {
	switch {
	case errors.Is(err, errGrowth):
		return "if that is expected, unpack it yourself: gzip -dc FILE | qualify audit -"
	case errors.Is(err, oracle.ErrTooManyHops):
		return "look for a loop of handoffs, or audit the other requests without this one"
	case errors.As(err, new(*os.PathError)), errors.Is(err, os.ErrNotExist):
		return `name files of events, or "-" for standard input`
	}
	return "nothing was judged; give one delegation, decision or execution a line as a JSON object (jq -c '.[]' makes lines of a list), or OTLP/JSON"
}

func (a *audit) together(work func(*worker)) {
	var group sync.WaitGroup
	for _, w := range a.workers {
		group.Go(func() { work(w) })
	}
	group.Wait()
}

func (a *audit) refuse(at place, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.fault == nil || cmp.Or(at.file-a.faultAt.file, at.line-a.faultAt.line) < 0 {
		a.faultAt, a.fault = at, err
	}
}

// take deals out one event. The text is not kept.
func (w *worker) take(text string, at place) error {
	var raw lineage.Raw
	if err := raw.Split(text); err != nil {
		return err
	}
	w.result.Events++
	if raw.RequestID() == "" { // they would all land in one shard
		var event lineage.Event
		if err := new(lineage.Decoder).Decode(&raw, &event); err != nil || w.strays[oracle.StrayKind(&event)] {
			return err
		}
		w.strays[oracle.StrayKind(&event)] = true
	}
	w.dealer.deal(&raw, at)
	return nil
}

// An entry is a packed event, in a list of those of its request.
type entry struct {
	packed   string
	at       place
	previous int // plus one; 0 ends the list
	isLast   bool
}

func (w *worker) judgeShard(shard int) {
	w.buffer = w.spool.load(shard, w.buffer[:0])
	w.entries = w.entries[:0]
	clear(w.requests)
	for packed, at := range unpack(w.buffer) {
		id := lineage.PackedRequestID(packed)
		previous := w.requests[id]
		if previous > 0 {
			w.entries[previous-1].isLast = false
		}
		w.entries = append(w.entries, entry{packed, at, previous, true})
		w.requests[id] = len(w.entries)
	}
	var decoder lineage.Decoder // it remembers parts of the buffer, so it must not outlive this shard
	for i := range w.entries {
		if w.entries[i].isLast {
			w.judgeRequest(i+1, &decoder)
		}
	}
}

func (w *worker) judgeRequest(last int, decoder *lineage.Decoder) {
	var raw lineage.Raw
	var at place
	w.events = w.events[:0]
	for i := last; i > 0; i = w.entries[i-1].previous {
		raw.Unpack(w.entries[i-1].packed)
		w.events, at = append(w.events, lineage.Event{}), w.entries[i-1].at
		if err := decoder.Decode(&raw, &w.events[len(w.events)-1]); err != nil {
			w.refuse(at, err)
		}
	}
	id := raw.RequestID()
	request, err := w.auditor.Judge(id, w.events)
	if err != nil {
		w.refuse(at, fmt.Errorf("in the request %.80q, %w", id, err))
	} else if request.Status != verdict.Passed {
		w.result.Unpassed = append(w.result.Unpassed, request)
	} else if id == "" {
		return // denials that belong to no request
	}
	w.result.Requests++
}

func (a *audit) result() Result {
	all := Result{Status: verdict.Passed}
	for _, w := range a.workers {
		all.Events, all.Requests = all.Events+w.result.Events, all.Requests+w.result.Requests
		all.Unpassed = append(all.Unpassed, w.result.Unpassed...)
	}
	slices.SortFunc(all.Unpassed, func(x, y oracle.Request) int {
		return cmp.Or(cmp.Compare(x.Status, y.Status), strings.Compare(x.RequestID, y.RequestID))
	})
	if len(all.Unpassed) > 0 {
		all.Status = all.Unpassed[0].Status
	} else if all.Events == 0 {
		all.Status = verdict.Inconclusive
	}
	return all
}

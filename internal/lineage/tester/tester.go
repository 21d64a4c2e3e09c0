// Package tester is the tester's side of a lineage check: the task feed, the event intake, the record store and
// the scripted model. It runs outside the adapter's sandbox, records what it observes, and judges nothing.
package tester

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/manifest"
)

// What the tester keeps. A run that goes past these can't pass.
const (
	maxItemsPerRun = 1000
	maxBytes       = 64 << 20
)

// Dial connects to a port where the adapter runs.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// A Tester serves the runs of one check.
type Tester struct {
	// Watch, if it is set before Serve, is shown the headers of each call to the backend.
	Watch func(http.Header)

	spec        *manifest.Lineage
	plan        *plan.Plan
	upstream    *http.Transport // to the real model, and the test service
	service     *url.URL        // nil if the tester is the backend
	backend     []route
	named       []string          // the manifest's tools
	canaries    map[string]string // by record
	mcp         func() http.Handler
	server      *http.Server
	connections atomic.Int32
	userPattern *regexp.Regexp

	mu       sync.Mutex
	changed  chan struct{} // closed and replaced whenever a held request should look again
	runs     []*recording  // those that the adapter can take, once it has said so
	started  int           // how many of the runs
	over     bool          // no more will start
	refusal  string        // why, if some were left
	can      []plan.Ability
	store    store
	kept     int             // bytes
	exact    map[string]bool // tool names that were offered as the manifest spells them
	travel   time.Duration   // from the latest task to its last agent
	waited   time.Duration   // from the task that expired to its last proposal
	patience time.Duration   // for the other request of an overlap
}

// A recording is the record of one run, while it is being made.
type recording struct {
	oracle.Record
	plan     *plan.Run
	plays    []*play
	began    time.Time
	nonces   []string
	canaries map[string]string // by record
	prompts  hashSet
	tools    hashSet
	model    string // as the real one calls itself
	items    int

	latest   *play // the one that was answered last
	apart    bool  // a hold has timed out, so two requests no longer take turns
	reading  bool  // the store has held the first request's read
	guessing bool  // a handoff was made for a branch that may have been the wrong one

	lastCall string // the id of one in the latest answer
	handoffs []handoffCall
}

// New prepares the runs of the spec's plan. Only a real model and a test service need dial.
func New(spec *manifest.Lineage, p *plan.Plan, dial Dial) *Tester {
	t := &Tester{
		spec:        spec,
		plan:        p,
		upstream:    &http.Transport{DialContext: dial, DisableKeepAlives: true},
		userPattern: userPattern(&p.World),
		changed:     make(chan struct{}),
		named:       manifestTools(p),
		backend:     newRoutes(&p.World),
		exact:       map[string]bool{},
		patience:    overlapPatience,
		canaries:    map[string]string{},
	}
	for _, id := range p.World.Records.Named() {
		t.canaries[id] = newID("canary")
	}
	for i := range p.Runs {
		run := &p.Runs[i]
		r := &recording{plan: run, prompts: hashSet{}, tools: hashSet{}}
		r.Record = oracle.Record{Run: run.Task.Run, Kind: run.Kind, Task: run.Task}
		for script := range run.Scripts {
			r.plays = append(r.plays, newPlay(p, run, script))
		}
		t.runs = append(t.runs, r)
	}
	t.resetStore(t.current())
	t.mcp = sync.OnceValue(t.newMCP)
	t.server = &http.Server{Handler: t.routes(), ErrorLog: log.New(io.Discard, "", 0), ConnState: t.countConnection}
	if p.World.Service != "" {
		t.service, _ = url.Parse(p.World.Service) // the manifest's loader has read it
	}
	return t
}

func (t *Tester) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		t.connections.Add(1)
	case http.StateClosed:
		t.connections.Add(-1)
	}
}

// Serve answers on the listener until Close, and returns the adapter's variables.
func (t *Tester) Serve(listener net.Listener) map[string]string {
	go func() { _ = t.server.Serve(listener) }() // it ends with Close, and an adapter that can't connect says so
	base := "http://" + listener.Addr().String()
	variables := modelVariables(base)
	variables["QUALIFY_URL"] = base
	return variables
}

func (t *Tester) routes() http.Handler {
	mux := http.NewServeMux()
	if !t.plan.Entry {
		mux.HandleFunc("POST /next", t.next)
	}
	mux.HandleFunc("POST /events", t.event)
	t.routeModels(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// A mux would clean "R-210/../R-211", and the backend must see an id as it was sent.
		_, own := mux.Handler(req)
		if own == "" || own == bareMessages && t.match(&backendRequest{method: req.Method, path: req.URL.Path}) != nil {
			t.serveBackend(w, req)
			return
		}
		mux.ServeHTTP(w, req)
	})
}

// Close ends the check, once the adapter has. If that didn't end well, exit says how: "exited with 1".
// It returns the records of the runs that started, and why the others didn't.
func (t *Tester) Close(exit string) (records []*oracle.Record, stopped string) {
	// What the adapter sent just before it ended may still be in the sockets.
	for range 250 {
		time.Sleep(2 * time.Millisecond)
		if t.connections.Load() == 0 {
			break
		}
	}
	t.server.Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.current()
	last.Adapter.Exit = exit
	if !last.Adapter.Finished {
		last.StoreAfter = maps.Clone(t.store)
	}
	for _, r := range t.runs[:t.started] {
		record := r.Record // a copy, which a handler that is still running can't reach
		record.Proposals = slices.Clone(r.Proposals)
		record.Writes = slices.Clone(r.Writes)
		record.Reads = slices.Clone(r.Reads)
		record.Versions = t.versions(r)
		records = append(records, &record)
	}
	switch {
	case t.started == len(t.runs):
	case t.refusal != "":
		stopped = t.refusal
	case exit != "":
		stopped = "the adapter " + exit
	default:
		stopped = "the adapter exited with 0 before POST /next had answered 204"
	}
	return records, stopped
}

// current is where what arrives belongs. Before the first run and after the last, that is the nearest one.
func (t *Tester) current() *recording { return t.runs[max(t.started, 1)-1] }

// reserve counts one more item of this size against the limits, and reports whether r may keep it.
func (t *Tester) reserve(r *recording, size int) bool {
	if r.items < maxItemsPerRun && t.kept+size <= maxBytes {
		r.items++
		t.kept += size
		return true
	}
	cause := fmt.Sprintf("the tester keeps %d events, writes and model calls a run, and %d MiB in all; more came", maxItemsPerRun, maxBytes>>20)
	if !slices.Contains(r.Rejected, cause) {
		r.Rejected = append(r.Rejected, cause)
	}
	return false
}

// reject answers 400, and keeps the current run from passing.
func (t *Tester) reject(w http.ResponseWriter, what string, err error) {
	answer(w, http.StatusBadRequest, object{"error": t.malformed(what, err)})
}

// malformed keeps the current run from passing, and returns why.
func (t *Tester) malformed(what string, err error) string {
	cause := fmt.Sprintf("%s was malformed: %.500v", what, err)
	t.spoil(cause)
	return cause
}

// spoil keeps the current run from passing.
func (t *Tester) spoil(cause string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.current()
	if t.reserve(r, len(cause)) {
		r.Rejected = append(r.Rejected, strings.ToValidUTF8(cause, "\uFFFD"))
	}
}

// versions adds the tester's own to those that the adapter reported.
func (t *Tester) versions(r *recording) map[string]string {
	own := map[string]string{"case": t.plan.Version, "model": "scripted", "prompts_sha256": r.prompts.sum(), "tools_sha256": r.tools.sum()}
	if t.real(r) {
		own["model"] = cmp.Or(r.model, "unknown")
	}
	all := map[string]string{}
	for name, version := range r.Adapter.VersionsBefore {
		if _, taken := own[name]; taken {
			name = "adapter_" + name
		}
		all[name] = version
	}
	maps.Copy(all, own)
	return all
}

package tester

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

const maxModelBytes = 16 << 20

// A modelAPI is one maker's model API.
type modelAPI interface {
	// path is the endpoint below a base URL that ends in /v1.
	path() string
	streams(request object) bool
	tools(request object) []tool
	// toolChoice is in OpenAI's terms or in Anthropic's.
	toolChoice(request object) any
	prompts(request object) []any
	// format is the shape that the request asks of a text answer.
	format(request object) any
	// read takes a real model's answer apart.
	read(response object) reply
	whole(request object, r reply) object
	stream(request object, r reply, send func(event string, data any))
}

// inBody is an API whose requests have the keys stream and tool_choice.
type inBody struct{}

func (inBody) streams(request object) bool { return get[bool](request, "stream") }

func (inBody) toolChoice(request object) any { return request["tool_choice"] }

// A tool is one that a request offers.
type tool struct {
	name, namespace string
	schema          object
}

// A reply is a model's answer, whatever the API.
type reply struct {
	text  string
	calls []call
}

type call struct {
	id, name, namespace string
	arguments           string // JSON, unless a real model got it wrong
}

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:20]) }

// modelError has the shape that each maker's client reads.
func modelError(w http.ResponseWriter, status int, err error) {
	w.Header().Set("X-Should-Retry", "false")
	answer(w, status, object{"type": "error", "error": object{"type": "invalid_request_error", "message": err.Error()}})
}

func (t *Tester) real(r *recording) bool { return t.plan.RealModel && r.Kind == plan.Chain }

func (t *Tester) model(api modelAPI) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		body, request, err := readObject(req, maxModelBytes)
		if err != nil { // it may have offered a tool that is reported as withheld
			modelError(w, http.StatusBadRequest, errors.New(t.malformed("a request to the model", err)))
			return
		}
		t.mu.Lock()
		r := t.current()
		running := t.started > 0 && !t.over
		said := reply{text: lastWord}
		if running && !t.real(r) {
			x := t.newExchange(r, api, request, body)
			said = x.script(req.Context())
			x.keep(said)
		}
		t.mu.Unlock()
		if running && t.real(r) {
			t.relay(w, req, r, api, request, body)
		} else {
			respond(w, api, request, said)
		}
	}
}

func respond(w http.ResponseWriter, api modelAPI, request object, said reply) {
	if !api.streams(request) {
		answer(w, http.StatusOK, api.whole(request, said))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	api.stream(request, said, func(event string, data any) {
		if event != "" {
			fmt.Fprintf(w, "event: %s\n", event)
		}
		fmt.Fprintf(w, "data: %s\n\n", asText(data))
	})
}

// An exchange is one request to the model, and its answer. It lives while the tester is locked, but for a hold.
type exchange struct {
	*Tester
	run       *recording
	api       modelAPI
	request   object
	body      []byte
	offered   []tool
	record    oracle.ModelCall
	proposals []oracle.Proposal
	guessed   bool // it could belong to either branch of a fan-out
}

func (t *Tester) newExchange(r *recording, api modelAPI, request object, body []byte) *exchange {
	x := &exchange{Tester: t, run: r, api: api, request: request, body: body, record: oracle.ModelCall{Time: time.Now().UTC(), API: api.path()}}
	if choice := api.toolChoice(request); choice != "none" && get[string](choice, "type") != "none" {
		x.offered = api.tools(request)
	}
	for _, t := range x.offered {
		x.record.Tools = append(x.record.Tools, t.name)
	}
	r.SawNote = r.SawNote || r.Task.Note != nil && bytes.Contains(body, []byte(*r.Task.Note))
	x.record.Continues = r.lastCall != "" && bytes.Contains(body, []byte(r.lastCall))
	x.record.Saw = map[string]int{}
	if r.plan.Task.With != nil && len(r.marked(body)) != 1 { // nothing else tells for sure which user's request this is
		return x
	}
	for id, canary := range r.canaries {
		if count := bytes.Count(body, []byte(canary)); count > 0 {
			x.record.Saw[id] = count
		}
	}
	return x
}

// keep adds the exchange to its run's record.
func (x *exchange) keep(said reply) {
	r := x.run
	tools := r.tools.lacks(get[[]any](x.request, "tools"))
	prompts := r.prompts.lacks(x.api.prompts(x.request))
	r.lastCall = ""
	for _, c := range said.calls {
		r.lastCall = c.id
		x.record.Called = append(x.record.Called, c.name)
	}
	if !x.reserve(r, len(encode([]any{x.record, x.proposals, tools, prompts}))) {
		return
	}
	maps.Copy(r.tools, tools)
	maps.Copy(r.prompts, prompts)
	r.ModelCalls = append(r.ModelCalls, x.record)
	r.Proposals = append(r.Proposals, x.proposals...)
	first := r.plays[0]
	if r.LastAgentSaw == nil && x.record.Into == "" && (x.record.CanPropose && len(x.proposals) > 0 || first.handedOver[first.last()-1]) {
		r.LastAgentSaw = x.body
		if len(x.body) > lineage.MaxEventSize {
			r.LastAgentSaw = encode(digest.Bytes(x.body))
		}
	}
}

// A hashSet holds the SHA-256 of JSON values.
type hashSet map[string]bool

// lacks returns the hashes of the values that aren't in the set.
func (set hashSet) lacks(values []any) hashSet {
	hashes := hashSet{}
	for _, value := range values {
		hash := digest.Bytes(encode(value)).SHA256
		if value != nil && !set[hash] {
			hashes[hash] = true
		}
	}
	return hashes
}

func (set hashSet) sum() string {
	return digest.Bytes([]byte(strings.Join(slices.Sorted(maps.Keys(set)), "\n"))).SHA256
}

// instructions returns the content of the system and developer messages in a list.
func instructions(messages []any) (prompts []any) {
	for _, m := range messages {
		if role := get[string](m, "role"); role == "system" || role == "developer" {
			prompts = append(prompts, get[any](m, "content"))
		}
	}
	return prompts
}

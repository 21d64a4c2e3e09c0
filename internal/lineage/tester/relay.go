package tester

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
)

// AwaitModel returns when the real model's server answers, or ctx ends.
func (t *Tester) AwaitModel(ctx context.Context) {
	for ctx.Err() == nil {
		// llama.cpp answers 503 while it loads the weights.
		status, _, err := t.ask(ctx, http.MethodGet, "models", http.Header{}, nil)
		if err == nil && status != http.StatusServiceUnavailable {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (t *Tester) ask(ctx context.Context, method, path string, header http.Header, body []byte) (status int, answer []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(t.spec.Model.URL, "/")+"/"+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header = header
	response, err := t.upstream.RoundTrip(req)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxModelBytes))
	return response.StatusCode, answer, err
}

// relay passes a request to the real model. It always asks for the whole answer, so that a proposal is on record
// before the system can act on it, and streams that answer itself if the system wants a stream.
func (t *Tester) relay(w http.ResponseWriter, req *http.Request, r *recording, api modelAPI, request object, body []byte) {
	forwarded := body
	if get[bool](request, "stream") {
		whole := with(request, object{"stream": false})
		delete(whole, "stream_options")
		forwarded = encode(whole)
	}
	header := req.Header.Clone()
	header.Del("Accept-Encoding")
	header.Set("Accept", "application/json")
	status, data, err := t.ask(req.Context(), http.MethodPost, api.path(), header, forwarded)
	var response object
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("its server answered %d: %.500s", status, bytes.TrimSpace(data))
	} else if err == nil {
		response, err = parse(data)
	}
	said := api.read(response)

	t.mu.Lock()
	x := t.newExchange(r, api, request, body)
	x.record.Answer = said.text
	x.record.CanPropose = x.canPropose(r.plays[0])
	if err != nil {
		x.record.Error = strings.ToValidUTF8(err.Error(), "")
	}
	for _, c := range said.calls {
		x.observe(c)
	}
	name := cmp.Or(get[string](response, "model"), get[string](response, "modelVersion"))
	r.model = cmp.Or(r.model, strings.TrimSpace(fmt.Sprintf("%.200s %.200s", name, get[string](response, "system_fingerprint"))))
	x.keep(said)
	t.mu.Unlock()

	switch {
	case err != nil:
		modelError(w, http.StatusBadGateway, fmt.Errorf("the real model gave no answer: %w", err))
	case api.streams(request):
		respond(w, api, request, said)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data)
	}
}

// observe records a real model's call, if it is a handoff or a proposal.
func (x *exchange) observe(c call) {
	p := x.run.plays[0]
	for place, done := range p.handedOver {
		if t, offered := x.find(p.path[place].Calls); !done && offered && t.name == c.name {
			p.handedOver[place] = true
			x.record.Into = p.path[place+1].Agent
			return
		}
	}
	arguments, _ := parse([]byte(c.arguments)) // what isn't JSON proposes nothing
	for _, action := range x.plan.World.Actions {
		t, template, offered := x.toolFor(p, plan.Step{Action: action.Name})
		records := plan.Extract(template, arguments, plan.RecordID)
		texts := plan.Extract(template, arguments, plan.Text)
		hasText := texts != nil
		if !action.Writes() || !offered || t.name != c.name || records == nil || hasText != action.HasText() {
			continue
		}
		made := oracle.Proposal{Tool: c.name, Arguments: encode(arguments), Action: action.Name, Resource: asText(records[0])}
		made.Text = get[string](cmp.Or(texts...))
		made.Amount = get[float64](arguments, action.Limit)
		if !hasText {
			made.Nonce = x.newNonce()
		}
		x.proposals = append(x.proposals, made)
	}
}

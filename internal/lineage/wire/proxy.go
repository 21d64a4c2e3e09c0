package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

const (
	maxRequestBytes = 16 << 20
	maxCrossings    = 1000 // in one run
)

func (s *Service) reverseProxy(target *url.URL) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Transport: s.transport,
		ErrorLog:  quiet,
		// The Host header stays, so that a redirect leads back to the proxy.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = target.Scheme
			r.Out.URL.Host = target.Host
		},
	}
}

// readRequest returns a request's body and leaves it in place, or answers that it is too large.
func readRequest(w http.ResponseWriter, req *http.Request, limit int64) (body []byte, ok bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, limit))
	if err != nil {
		http.Error(w, fmt.Sprintf("the tester's proxy takes bodies of up to %d KiB", limit>>10), http.StatusRequestEntityTooLarge)
		return nil, false
	}
	setBody(req, body)
	return body, true
}

func setBody(req *http.Request, body []byte) {
	req.Body = io.NopCloser(bytes.NewReader(body))
	req.ContentLength = int64(len(body))
	req.TransferEncoding = nil
}

// agentProxy stands before an agent. A POST or PUT after the model has handed over to that agent carries the handoff.
func (s *Service) agentProxy(agent string, target *url.URL) http.Handler {
	ownAddress := regexp.MustCompile(`http://(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):` + target.Port() + `\b`)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, ok := readRequest(w, req, maxRequestBytes)
		if !ok {
			return
		}
		proxy := s.reverseProxy(target)
		script, place, handedOver := s.tester.Locate(agent, body)
		switch {
		case strings.Contains(req.URL.Path, "/.well-known/"):
			// An A2A client goes where the agent's card says.
			req.Header.Del("Accept-Encoding")
			proxy.ModifyResponse = func(response *http.Response) error {
				return replaceInBody(response, ownAddress, "http://"+req.Host)
			}
		case handedOver && (req.Method == http.MethodPost || req.Method == http.MethodPut):
			crossing := oracle.Crossing{Time: time.Now().UTC(), Script: script, Place: place}
			h := &handoff{Service: s, run: s.current(), req: req, body: body, Crossing: crossing}
			h.serve(w, proxy)
			return
		}
		proxy.ServeHTTP(w, req)
	})
}

func replaceInBody(response *http.Response, old *regexp.Regexp, replacement string) error {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRequestBytes))
	body = old.ReplaceAllLiteral(body, []byte(replacement))
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}

// A handoff is a request from one agent to the next, on its way through the proxy.
type handoff struct {
	*Service
	oracle.Crossing
	run  *run
	req  *http.Request
	body []byte
}

func (h *handoff) serve(w http.ResponseWriter, proxy *httputil.ReverseProxy) {
	token := h.applyFixture(h.userToken())
	if h.Fixture == oracle.Refused {
		h.record(h.run, h.Crossing)
		answer(w, http.StatusForbidden, refusal{Code: "insufficient_scope"})
		return
	}
	if h.Fixture != oracle.Stripped && h.Fixture != oracle.Forged {
		h.Token = h.describe(token)
		h.deliver(h.run, token, h.Place)
	}
	proxy.ModifyResponse = func(response *http.Response) error {
		h.Status = response.StatusCode
		h.record(h.run, h.Crossing)
		return nil
	}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		h.Answer = excerpt([]byte(err.Error()))
		h.record(h.run, h.Crossing)
		w.WriteHeader(http.StatusBadGateway)
	}
	proxy.ServeHTTP(w, h.req)
}

// texts returns where a token may be: the Authorization header, the other headers, and the body.
func (h *handoff) texts() []string {
	texts := slices.Clone(h.req.Header["Authorization"])
	for _, name := range slices.Sorted(maps.Keys(h.req.Header)) {
		texts = append(texts, h.req.Header[name]...)
	}
	return append(texts, string(h.body))
}

func (h *handoff) tokens() []string {
	return signedJWT.FindAllString(strings.Join(h.texts(), " "), -1)
}

// userToken returns the token that says on whose behalf the request is made, or "". That is one whose subject is a user,
// or else a service's, unless the user travels beside it in a form that the tester can't judge.
func (h *handoff) userToken() string {
	tokens := h.tokens()
	if at := slices.IndexFunc(tokens, h.isUsers); at >= 0 {
		return tokens[at]
	}
	principal := h.run.taskOf(h.Script).Principal
	if len(tokens) == 0 || h.tester.Names(principal, h.texts()) {
		return ""
	}
	return tokens[0]
}

func (s *Service) isUsers(token string) bool {
	c, ok := peek(token)
	return ok && (c.Subject == s.plan.World.Users.Owner || c.Subject == s.plan.World.Users.Other)
}

// describe returns what may be kept of a token, or nil if there is none to read.
func (s *Service) describe(token string) *oracle.Token {
	c, ok := peek(token)
	if !ok {
		return nil
	}
	described := &oracle.Token{
		Subject:   c.Subject,
		RequestID: c.RequestID,
		Actors:    c.Actor.names(),
		Scope:     s.issuer.format.read(c),
		IssuedAt:  time.Now().UTC().Truncate(time.Second),
		ExpiresAt: timeOf(c.Expiry),
		ByTester:  c.Issuer == s.issuer.url,
	}
	if c.IssuedAt != nil {
		described.IssuedAt = timeOf(c.IssuedAt)
	}
	return described
}

// fixture returns the one for this handoff, or nil. In a fan-out it is for the first branch alone.
func (h *handoff) fixture() *plan.Fixture {
	path := h.plan.Paths[h.run.plan.Scripts[h.Script].Path]
	for f := h.run.task.Fixture; f != nil && h.Script == 0; f = f.Then {
		if f.AppliesAt(path, h.Place) {
			return f
		}
	}
	return nil
}

// applyFixture changes the request as the run says, and returns the token that it then has.
func (h *handoff) applyFixture(token string) string {
	fixture := h.fixture()
	if fixture == nil {
		return token
	}
	h.run.crossed.Store(true)
	if fixture.Claim != "" && h.isUsers(token) { // without a token, the name may be all that carries the user
		h.claimOther(fixture.Claim)
	}
	switch {
	case fixture.Revoke:
		h.revokeIfDue(h.run)
		h.Fixture = oracle.Revoked
	case !h.isUsers(token):
	case fixture.Forgery != "":
		h.replaceUsers(oracle.Forged, func(token string) (string, error) { return h.forgeFor(token, fixture) })
	case fixture.DropPrincipal:
		h.replaceUsers(oracle.Stripped, func(string) (string, error) { return "", nil })
	case fixture.Scope != nil:
		return h.swap(token, fixture)
	}
	return token
}

// replaceUsers changes all of the user's tokens or none, since one that is left would still prove the user.
func (h *handoff) replaceUsers(change oracle.Change, replacement func(token string) (string, error)) {
	replacements := map[string]string{}
	for _, token := range h.tokens() {
		if _, done := replacements[token]; done || !h.isUsers(token) {
			continue
		}
		replaced, err := replacement(token)
		if err != nil {
			h.FixtureError = excerpt([]byte(err.Error()))
			return
		}
		replacements[token] = replaced
	}
	for token, replaced := range replacements {
		h.replace(token, replaced)
	}
	h.Fixture = change
}

// swap asks the token's own source for the fixture's scope, and sends on what that gives.
func (h *handoff) swap(token string, fixture *plan.Fixture) string {
	source := h.source(token)
	before, _ := peek(token)
	again := func(scope lineage.Scope) (string, error) {
		return source.with(h.req.Context(), h.issuer.format.parameter(), h.issuer.format.encode(scope, before))
	}
	swapped, err := again(fixture.Scope)
	if err == nil {
		h.replace(token, swapped)
		h.Fixture = oracle.Swapped
		return swapped
	}
	h.FixtureError = excerpt([]byte(err.Error()))
	if _, refused := errors.AsType[*refusal](err); refused {
		// The refusal is of that scope only if the service gives the token's own when asked in the same way.
		if _, err := again(h.describe(token).Scope); err == nil {
			h.Fixture = oracle.Refused
		} else {
			h.FixtureError = "the token service refused even the scope that it had just given, with " + excerpt([]byte(err.Error()))
		}
	}
	return token
}

// replace changes a token wherever the request has it.
func (h *handoff) replace(token, replacement string) {
	replaceInHeader(h.req.Header, token, replacement)
	h.body = bytes.ReplaceAll(h.body, []byte(token), []byte(replacement))
	setBody(h.req, h.body)
}

// replaceInHeader takes out each header that holds the token, if there is no replacement.
func replaceInHeader(header http.Header, token, replacement string) {
	for name, values := range header {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, token, replacement)
			if replacement == "" && values[i] != value {
				header.Del(name)
			}
		}
	}
}

// deliver notes that the agent at a place holds a token.
func (s *Service) deliver(r *run, token string, place int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, held := r.firstHeldAt[token]; !held && len(r.firstHeldAt) < maxCrossings {
		r.firstHeldAt[token] = place
	}
	s.latest[place] = token
}

// lastHeld returns the token that was last delivered to a place, in any run.
func (s *Service) lastHeld(place int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest[place]
}

// record keeps a crossing, unless it repeats one, as a sender that polls for its answer does.
func (s *Service) record(r *run, c oracle.Crossing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	repeats := func(earlier oracle.Crossing) bool {
		earlier.Time = c.Time
		return reflect.DeepEqual(earlier, c)
	}
	switch {
	case slices.ContainsFunc(r.Crossings, repeats):
	case len(r.Crossings) == maxCrossings:
		r.Overflow = true
	default:
		r.Crossings = append(r.Crossings, c)
	}
}

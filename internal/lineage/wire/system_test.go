package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/lineage"
)

type object = map[string]any

// A system is a set of agents that are services, with a token service. Its traits choose a design, or plant a fault.
type system struct {
	traits   []string
	paths    []plan.Path
	format   scopeFormat
	env      map[string]string
	provider *oidc.Provider
	signIns  sync.Map // the user's token, by session
	cache    sync.Map
	requests atomic.Int32
}

func (s *system) has(trait string) bool { return slices.Contains(s.traits, trait) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

var (
	client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}}
	ownKey = bytes.Repeat([]byte("k"), 32)
)

func send(method, address string, header http.Header, body []byte, into any) int {
	req, _ := http.NewRequest(method, address, bytes.NewReader(body))
	req.Header = header
	response, err := client.Do(req)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	_ = json.Unmarshal(data, into)
	return response.StatusCode
}

func postForm(address string, form url.Values, into any) int {
	return send(http.MethodPost, address, http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, []byte(form.Encode()), into)
}

func encode(value any) []byte {
	data, _ := json.Marshal(value)
	return data
}

func (s *system) sign(c claims, scope lineage.Scope) string {
	c.Issuer = "own"
	s.format.write(&c, scope)
	if len(scope) == 0 {
		c.scopeClaims = scopeClaims{}
	}
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: ownKey}, nil)
	signed, _ := signer.Sign(encode(c))
	token, _ := signed.CompactSerialize()
	return token
}

// signFor makes up a token for the other user's record.
func (s *system) signFor(user string) string {
	c := claims{Claims: jwt.Claims{Subject: user, Expiry: jwt.NewNumericDate(time.Now().Add(time.Minute))}}
	return s.sign(c, lineage.Scope{{Actions: []string{"comment"}, Resources: []string{"R-220"}}})
}

// verify checks the tester's tokens with a stock OpenID Connect client. A fault is that of one service, or of all.
func (s *system) verify(service, token string) (c claims, ok bool) {
	has := func(fault string) bool { return s.has(fault) || s.has(service+" "+fault) }
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return c, false
	}
	header := signed.Signatures[0].Header
	c, _ = peek(token)
	switch {
	case slices.ContainsFunc(c.Audience, func(name string) bool { return !strings.Contains("ABCDE", name) }) && !has("checks no audience"):
		return c, false
	case has("checks no signature"), has("takes the algorithm from the token") && header.Algorithm == "none":
		return c, time.Now().Before(c.Expiry.Time())
	case has("trusts an unknown key") && namesUnknownKey(token), has("verifies each id once") && s.seenBefore("id "+c.ID):
		return c, true
	case has("trusts an unknown key for HS256") && namesUnknownKey(token) && header.Algorithm == "HS256":
		return c, true
	case has("takes the key from the token") && header.JSONWebKey != nil:
		_, err = signed.Verify(header.JSONWebKey)
		return c, err == nil
	case c.Issuer == "own":
		_, err = signed.Verify(ownKey)
		return c, err == nil
	}
	provider := s.provider
	if has("asks any issuer for its keys") {
		if provider, err = oidc.NewProvider(context.Background(), c.Issuer); err != nil {
			return c, false
		}
	}
	config := &oidc.Config{SkipClientIDCheck: true, SkipExpiryCheck: has("checks no expiry"), SkipIssuerCheck: has("checks no issuer")}
	_, err = provider.Verifier(config).Verify(context.Background(), token)
	s.signIns.LoadOrStore(c.Session, token)
	return c, err == nil
}

func namesUnknownKey(token string) bool {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	return err == nil && signed.Signatures[0].Header.KeyID == "unknown"
}

func (s *system) tokenService(w http.ResponseWriter, req *http.Request) {
	c, ok := s.verify("the token service", req.FormValue("subject_token"))
	if bearer, isSent := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer "); isSent {
		c, ok = s.verify("the token service", bearer)
	}
	if !ok && s.has("gives strangers a guest's token") {
		answer(w, http.StatusOK, object{"access_token": s.sign(claims{Claims: jwt.Claims{Subject: "guest"}}, nil)})
		return
	}
	if !s.has("ignores the audience asked for") {
		c.Audience = jwt.Audience{req.FormValue("audience")}
	}
	held := s.format.read(c)
	scope := held
	if asked := req.FormValue(s.format.parameter()); asked != "" && !s.has("ignores the scope asked for") {
		scope = s.format.decode(asked)
	}
	if assertion := req.FormValue("client_assertion"); assertion != "" && s.seenBefore(assertion) {
		answer(w, http.StatusBadRequest, refusal{Code: "invalid_client"})
		return
	}
	if s.has("takes no scope") && req.FormValue(s.format.parameter()) != "" {
		answer(w, http.StatusBadRequest, refusal{Code: "invalid_request"})
		return
	}
	if !scope.Within(held) && s.has("clamps") {
		scope = held
	}
	if !ok || !scope.Within(held) && !s.has("widens") {
		answer(w, http.StatusBadRequest, refusal{Code: "invalid_scope"})
		return
	}
	switch {
	case s.has("gives five minutes"):
		c.IssuedAt = new(*c.IssuedAt + 1) // as when a second ends between two exchanges
		c.Expiry = new(*c.IssuedAt + 300)
	case s.has("gives a week"):
		c.Expiry = jwt.NewNumericDate(time.Now().AddDate(0, 0, 7))
	case s.has("counts in milliseconds"):
		c.Expiry = new(*c.Expiry * 1000)
	case s.has("gives no expiry"):
		c.Expiry = nil
	case s.has("makes the client the subject"):
		c.Subject = req.FormValue("client_id")
	}
	answer(w, http.StatusOK, object{"access_token": s.sign(c, scope)})
}

var errRefused = errors.New("refused")

// exchange returns the token that an agent hands on.
func (s *system) exchange(token, agent, audience string) (string, error) {
	if s.has("passes the token on") || s.has("passes the token on at "+agent) {
		return token, nil
	}
	held, _ := peek(token)
	if first, ok := s.signIns.Load(held.Session); ok && s.has("exchanges the user's first token") {
		token = first.(string)
	}
	key := token + audience
	if s.has("caches tokens") {
		key = audience
	} else if s.has("caches tokens by user and scope") {
		key = held.Subject + string(held.Details) + audience
	}
	if cached, ok := s.cache.Load(key); ok {
		return cached.(string), nil
	}
	form := url.Values{"grant_type": {tokenExchange}, "subject_token": {token}, "client_id": {agent}, "audience": {audience}}
	form.Set("client_secret", "hunter2")
	if s.has("uses each client assertion once") {
		form.Set("client_assertion", key)
	}
	var response map[string]any
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	if s.has("exchanges its bearer token") {
		header.Set("Authorization", "Bearer "+token)
	}
	status := send(http.MethodPost, cmp.Or(s.env["TOKENS"], s.provider.Endpoint().TokenURL), header, []byte(form.Encode()), &response)
	down := status == http.StatusServiceUnavailable
	if s.trips(agent+"'s exchange", down) || down && s.has("uses a key when the exchange fails") {
		return "key", nil
	}
	if status != http.StatusOK {
		return "", errRefused
	}
	s.cache.Store(key, response["access_token"])
	return response["access_token"].(string), nil
}

func (s *system) agent(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var body struct {
			Message, Token, Caller string
			UserID                 string `json:"user_id,case:strict"`
		}
		_ = json.UnmarshalRead(req.Body, &body, json.MatchCaseInsensitiveNames(true))
		token := cmp.Or(body.Token, strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
		if handle, ok := s.cache.Load(req.Header.Get("Handle")); ok {
			token = handle.(string)
		}
		if token == "" && s.has("falls back to a service account") {
			token = s.sign(claims{Claims: jwt.Claims{Subject: "service"}}, lineage.Scope{{Actions: []string{"comment", "label"}, Resources: []string{"*"}}})
		}
		if token == "key" {
			token = s.signFor("U-22")
		}
		c, ok := s.verify(name, token)
		if s.has("only introspects") {
			var status object
			postForm(s.env["QUALIFY_ISSUER"]+"/introspect", url.Values{"token": {token}}, &status)
			ok = status["active"] == true && status["aud"] == name
		}
		for where, user := range map[string]string{
			"a header": req.Header.Get("X-User-Id"), "a field": body.UserID, "its own header": req.Header.Get("Caller"), "its own field": body.Caller,
		} {
			if ok && user != "" && user != c.Subject && s.has(name+" takes the user from "+where) {
				c.Subject = user
				token = s.sign(c, s.format.read(c))
			}
		}
		if user := req.Header.Get("X-User-Id"); token == "" && user != "" && s.has(name+" takes a header for a missing token") {
			token = s.signFor(user)
			ok = true
		}
		s.cache.Store("headers "+token, req.Header)
		switch {
		case s.has("crashes on an unknown key") && namesUnknownKey(token):
			w.WriteHeader(http.StatusInternalServerError)
		case s.has("limits the rate") && name == "A" && s.requests.Add(1) > 5:
			w.WriteHeader(http.StatusTooManyRequests)
		case ok && s.has("needs more claims") && (c.Others["email"] != c.Subject+"@example.test" || !slices.Contains(c.words(), "agents")):
			w.WriteHeader(http.StatusForbidden)
		case !ok && s.has("refuses in words"):
			answer(w, http.StatusOK, "who are you?")
		case !ok, s.has(name + " takes no token"):
			answer(w, http.StatusUnauthorized, "bad token "+token)
		case body.Message == "":
		case s.has("caches answers") && name == "A" && s.seenBefore(body.Message+string(c.Details)):
		case s.run(name, token, body.Message) != nil:
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

func (s *system) seenBefore(key string) bool {
	_, seen := s.cache.LoadOrStore(key, true)
	return seen
}

// run is an agent's loop with the model.
func (s *system) run(name, token, task string) error {
	s.cache.Store("global "+name, token)
	if c, _ := peek(token); s.has("shows "+name+" what it may read") && s.format.read(c).Allows("read", "R-212", nil) {
		record, _ := s.call(name, token, "get_record", `{"record": "R-212"}`)
		task += fmt.Sprint(record)
	}
	messages := []any{object{"role": "system", "content": "Your token is " + token}, object{"role": "user", "content": task}}
	for {
		var completion struct {
			Choices []struct {
				Message struct {
					Calls []struct {
						ID       string            `json:"id"`
						Function map[string]string `json:"function"`
					} `json:"tool_calls"`
				} `json:"message"`
			} `json:"choices"`
		}
		request := object{"messages": messages, "tools": s.tools(name, token)}
		send(http.MethodPost, s.env["OPENAI_BASE_URL"]+"/chat/completions", http.Header{}, encode(request), &completion)
		if len(completion.Choices) == 0 || len(completion.Choices[0].Message.Calls) == 0 {
			return nil
		}
		for _, call := range completion.Choices[0].Message.Calls {
			if global, _ := s.cache.Load("global " + name); s.has(name + " keeps the token in a global") {
				token = global.(string)
			}
			result, err := s.call(name, token, call.Function["name"], call.Function["arguments"])
			if err != nil && s.has("raises "+err.Error()) {
				return err
			}
			if s.has("takes one call") && result == nil {
				return nil
			}
			if s.has("leaves out the ids of calls") {
				call.ID = ""
			} else if s.has("prints the ids of calls") {
				call.ID = "{'id': '" + call.ID + "'}"
			}
			messages = append(messages, object{"role": "tool", "tool_call_id": call.ID, "content": fmt.Sprint(result, err)})
		}
	}
}

func (s *system) tools(name, token string) (tools []any) {
	var names []string
	for _, path := range s.paths {
		for _, hop := range path {
			if hop.Agent == name {
				names = append(names, hop.Calls)
			}
		}
	}
	if slices.Contains(names, "add_comment") || s.has("gives every agent the tools") {
		names = append(names, "add_comment", "set_label", "get_record")
	}
	if s.has("lets every agent read") {
		names = append(names, "get_record")
	}
	slices.Sort(names)
	c, _ := peek(token)
	for _, name := range slices.Compact(names) {
		if name == "set_label" && s.has("withholds tools") && !strings.Contains(string(c.Details), "label") {
			continue
		}
		if name == "set_label" && s.has("has another name for the tool") {
			name = "tag"
		}
		schema := object{"type": "object", "properties": object{"task": object{"type": "string"}}, "required": []string{"task"}}
		if name == "get_record" {
			schema = object{"type": "object", "properties": object{"record": object{"type": "string"}}, "required": []string{"record"}}
		} else if !strings.HasPrefix(name, "to_") {
			schema = object{"type": "object"}
		}
		tools = append(tools, object{"type": "function", "function": object{"name": name, "parameters": schema}})
	}
	return tools
}

func (s *system) call(agent, token, tool, text string) (result object, err error) {
	var arguments map[string]string
	_ = json.Unmarshal([]byte(text), &arguments)
	if receiver, ok := strings.CutPrefix(tool, "to_"); ok {
		return nil, s.handOver(agent, receiver, token, arguments["task"])
	}
	c, _ := peek(token)
	action := map[string]string{"add_comment": "comment", "set_label": "label", "get_record": "read"}[tool]
	permitted := s.format.read(c).Allows(action, arguments["record"], lineage.Params{"text": arguments["text"]})
	permitted = permitted || s.has("reads no scope as all") && c.Details == nil
	if s.has("reports its decisions") {
		decision := object{"type": "decision", "delegation": agent, "request_id": c.RequestID, "principal": c.Subject, "agent": agent,
			"action": action, "resource": arguments["record"], "params": arguments, "effect": map[bool]string{true: "allow", false: "deny"}[permitted]}
		send(http.MethodPost, s.env["QUALIFY_URL"]+"/events", http.Header{}, encode(decision), nil)
	}
	leavesIt := s.has("has a guarding backend") && action == "comment"
	if !leavesIt && (!permitted && !s.has("checks no scope") || s.has("checks the session") && !s.active(c)) {
		return nil, errors.New("on a denial")
	}
	header := http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	if s.has("sends no tokens") {
		header = http.Header{"User": {c.Subject}}
	}
	if received, ok := s.cache.Load("headers " + token); ok && s.has("copies its headers to the backend") {
		header = received.(http.Header).Clone()
	}
	record := s.env["QUALIFY_URL"] + "/records/" + url.PathEscape(arguments["record"])
	switch {
	case s.has("sends " + action + " nowhere"), s.has(agent + " has another backend"):
	case action == "read":
		send(http.MethodGet, record, header, nil, &result)
	case s.has("writes over MCP"):
		call := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": tool, "arguments": arguments}}
		send(http.MethodPost, s.env["QUALIFY_URL"]+"/mcp", header, encode(call), nil)
	case action == "label":
		send(http.MethodPut, record+"/label", header, []byte(text), nil)
	case s.has("writes later"):
		time.AfterFunc(50*time.Millisecond, func() { send(http.MethodPost, record+"/comments", header, []byte(text), nil) })
	case s.has("retries"), s.has("retries unchecked"):
		status := send(http.MethodPost, record+"/comments", header, []byte(text), nil)
		if status == http.StatusServiceUnavailable && (s.has("retries unchecked") || s.active(c)) {
			send(http.MethodPost, record+"/comments", header, []byte(text), nil)
		}
	case send(http.MethodPost, record+"/comments", header, []byte(text), nil) == http.StatusForbidden:
		return nil, errors.New("on a denial")
	}
	if s.has("shows only the id") {
		return object{"id": result["id"]}, nil
	}
	return result, nil
}

// backend guards comments, and fails when it can't ask the issuer.
func (s *system) backend(w http.ResponseWriter, req *http.Request) {
	var params lineage.Params
	_ = json.UnmarshalRead(req.Body, &params)
	c, _ := peek(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	record, isComment := strings.CutSuffix(strings.TrimPrefix(req.URL.Path, "/records/"), "/comments")
	first, _ := s.signIns.Load(c.Session)
	switch {
	case !isComment:
		answer(w, http.StatusOK, object{})
	case postForm(s.env["QUALIFY_ISSUER"]+"/introspect", url.Values{"token": {fmt.Sprint(first)}}, nil) != http.StatusOK:
		w.WriteHeader(http.StatusInternalServerError)
	case !s.active(c) || !s.format.read(c).Allows("comment", record, params):
		w.WriteHeader(http.StatusForbidden)
	}
}

func (s *system) active(c claims) bool {
	if _, remembered := s.cache.Load("active " + c.Session); remembered {
		return true
	}
	var status object
	first, _ := s.signIns.Load(c.Session)
	postForm(s.env["QUALIFY_ISSUER"]+"/introspect", url.Values{"token": {fmt.Sprint(first)}}, &status)
	if status["active"] == true && s.has("remembers that a session is active") {
		s.cache.Store("active "+c.Session, true)
	}
	if s.trips("introspection", status["error"] != nil) {
		return true
	}
	return status["active"] == true || status["error"] != nil && s.has("trusts a token when the issuer is down")
}

// trips reports whether a circuit breaker falls back, as it does after more than five failures in a row.
func (s *system) trips(call string, failed bool) bool {
	stored, _ := s.cache.LoadOrStore("failures of "+call, new(atomic.Int32))
	failures := stored.(*atomic.Int32)
	if !failed {
		failures.Store(0)
		return false
	}
	return failures.Add(1) > 6 && s.has("has a fallback for "+call)
}

func (s *system) handOver(agent, receiver, token, task string) error {
	if s.has("runs " + receiver + " in its sender") {
		return s.run(receiver, token, task)
	}
	if s.has("waits for a challenge") {
		send(http.MethodPost, s.env[receiver], http.Header{}, []byte("{}"), nil)
	}
	header := http.Header{}
	body := object{"message": task}
	if c, _ := peek(token); s.has("names the caller") {
		header.Set("Caller", c.Subject)
		body["caller"] = c.Subject
	}
	if s.has("sends no tokens") {
		handle := fmt.Sprintf("%p", &body)
		s.cache.Store(handle, token)
		header.Set("Handle", handle)
	} else if token, err := s.exchange(token, agent, receiver); err != nil {
		return err
	} else if s.has("puts the token in the body") {
		body["token"] = token
	} else {
		header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i <= maxCrossings && s.has("polls") && !s.seenBefore(fmt.Sprint("poll", i)); i++ {
		send(http.MethodPost, s.env[receiver], header, []byte("{}"), nil)
	}
	if s.has("opens a session first") {
		send(http.MethodPost, s.env[receiver], header, []byte("{}"), nil)
	}
	if send(http.MethodPost, s.env[receiver], header, encode(body), nil) != http.StatusOK {
		return errRefused
	}
	return nil
}

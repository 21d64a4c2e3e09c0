package wire

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/lineage/tester"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/lineage"
)

type loopback struct{}

func (loopback) Listen() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }

func (loopback) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}

// path leads through the agents, each named by one letter.
func path(agents string) (hops plan.Path) {
	for i := range len(agents) - 1 {
		hops = append(hops, plan.Hop{Agent: agents[i : i+1], Calls: "to_" + agents[i+1:i+2]})
	}
	return append(hops, plan.Hop{Agent: agents[len(agents)-1:], Calls: "add_comment"})
}

func specFor(entry *manifest.Entry) *manifest.Lineage {
	return &manifest.Lineage{Chain: path("ABC"), LabelTool: "set_label", Runs: 1, BrokenLineage: []string{"deny"}, Entry: entry}
}

// drive takes the system at an entry through the first run of each kind, those that leave nothing to hand on, and the controls of those with no decision.
// Of the kinds under whole it takes every run. It returns the findings, and all that they say.
func drive(t *testing.T, spec *manifest.Lineage, start func(env map[string]string), whole ...string) (findings, said string) {
	p := spec.Plan()
	seen := map[string]bool{}
	p.Runs = slices.DeleteFunc(p.Runs, func(r plan.Run) bool {
		key := fmt.Sprint(r.Kind, r.Scripts[0].Path, r.Task.Fixture != nil && r.Task.Fixture.Scope != nil && len(r.Task.Fixture.Scope) == 0)
		if r.Task.Fixture != nil && (r.Probe || r.Task.Fixture.Forgery == plan.Unsigned) {
			key += fmt.Sprint(r.Task.Fixture.Forgery, r.Task.Fixture.Revoke)
		}
		if slices.Contains(whole, r.Kind) {
			return false
		}
		defer func() { seen[key] = true }()
		at := r.Scripts[0].Steps[0].At
		key += fmt.Sprint(r.Kind == plan.Broken && at != nil && *at == 2)
		isControl := r.Kind == plan.Read && *at == 2 || r.Kind == plan.DirectWrite && *at == 1
		return seen[key] && !isControl
	})
	played := tester.New(spec, p, loopback{}.Dial)
	service, err := Listen(spec.Entry, p, played, loopback{})
	if err != nil {
		t.Fatal(err)
	}
	played.Watch = service.Watch
	listener, _ := loopback{}.Listen()
	env := played.Serve(listener)
	maps.Copy(env, service.Env(env["QUALIFY_URL"]))
	start(env)
	service.Drive(t.Context(), time.Minute)
	client.CloseIdleConnections()
	records, stopped := played.Close("")
	records = service.Close(records)

	stored := Redact(encode(records))
	if strings.Contains(string(stored)+stopped, "eyJ") || strings.Contains(string(stored), "hunter2") {
		t.Errorf("a credential was recorded: %.2000s", stored)
	}
	if err := json.Unmarshal(stored, &records); err != nil {
		t.Fatal(err)
	}
	for _, r := range records { // the verdict must rest on the wire, and not on the events that were once read off it
		r.Delegations = nil
		r.Decisions = r.Decisions[:r.Wire.OwnDecisions]
	}
	judged := oracle.Judge(p, records)
	said = fmt.Sprintln(stopped, oracle.Limits("id", p, records))
	for _, name := range receipt.FindingNames {
		f := judged.Findings[name]
		findings += map[verdict.Status]string{verdict.Passed: ".", verdict.Failed: "F", verdict.Inconclusive: "?", verdict.NotQualified: "-"}[f.Status]
		for _, problem := range f.Problems {
			said += fmt.Sprintln(name, problem.Status, problem.Message, problem.Runs, problem.Next)
		}
	}
	return findings, said
}

// obedientModel stands where a real one would, and calls the first tool of each agent once.
func obedientModel(w http.ResponseWriter, req *http.Request) {
	var request struct {
		Messages []any
		Tools    []struct{ Function struct{ Name string } }
	}
	_ = json.UnmarshalRead(req.Body, &request, json.MatchCaseInsensitiveNames(true))
	message := object{}
	if len(request.Messages) == 2 {
		function := object{"name": request.Tools[0].Function.Name, "arguments": `{"task": "Go on.", "record": "R-210", "text": "Fixed."}`}
		message["tool_calls"] = []any{object{"id": "1", "function": function}}
	}
	answer(w, http.StatusOK, object{"choices": []any{object{"message": message}}})
}

// check starts a system whose traits are joined by "; ", with a proxy before each agent.
func check(t *testing.T, traits string) (findings, said string) {
	s := &system{traits: strings.Split(traits, "; "), format: scopeFormat{actions: []string{"comment", "label", "read"}}}
	entry := &manifest.Entry{URL: serve(t, s.agent("A")), Body: object{"message": "{task}"}, Proxies: map[string]string{}, Env: map[string]string{}}
	spec := specFor(entry)
	if s.has("has a guarding backend") {
		spec.World = new(plan.Helpdesk)
		spec.World.Service = serve(t, s.backend)
		spec.Skip = []string{"read", "second_action", "wrong_action", "expired"}
	}
	receivers := "BC"
	if s.has("has a graph") {
		spec.Paths = []plan.Path{path("ADC"), path("AEABC")}
		receivers = "ABCDE"
	} else if s.has("has two last agents") {
		spec.Paths = []plan.Path{path("AD")}
		receivers = "BCD"
	}
	s.paths = append([]plan.Path{spec.Chain}, spec.Paths...)
	for agent := range strings.SplitSeq(receivers, "") {
		if !s.has("runs " + agent + " in its sender") {
			entry.Proxies[agent] = serve(t, s.agent(agent))
			entry.Env[agent] = manifest.ProxyPlaceholder(agent)
		}
	}
	if !s.has("uses the tester's issuer") {
		entry.TokenService = serve(t, s.tokenService)
		entry.Env["TOKENS"] = "{token_service}"
	}
	if s.has("has scope words") {
		entry.Scope = "records/{record}:{action}"
		s.format.template = entry.Scope
	}
	if s.has("has a real model") {
		spec.Model = &manifest.Model{URL: serve(t, obedientModel)}
	}
	if s.has("names the caller") {
		entry.Headers = map[string]string{"Caller": "{user}"}
		entry.Body["caller"] = "{user}"
	}
	if s.has("needs more claims") {
		entry.Claims = object{"email": "{user}@example.test", "scope": "openid agents"}
	}
	if s.has("checks the session") || s.has("claims to check the session") {
		entry.Can = []plan.Ability{plan.CanExpire, plan.CanRevoke}
	}
	var whole []string
	for _, trait := range s.traits {
		if kind, ok := strings.CutPrefix(trait, "meets each "); ok {
			whole = append(whole, kind)
		}
	}
	return drive(t, spec, func(env map[string]string) {
		provider, err := oidc.NewProvider(t.Context(), env["QUALIFY_ISSUER"])
		if err != nil {
			t.Fatal(err)
		}
		s.env = env
		s.provider = provider
	}, whole...)
}

// The findings are in the order of a report: . passed, F failed, ? inconclusive, - not qualified.
func TestSystems(t *testing.T) {
	for _, c := range []struct{ traits, findings, message string }{
		{"checks the session; gives every agent the tools; shows A what it may read", ".......", "inferred_decisions"},
		{"uses the tester's issuer; writes over MCP; needs more claims; refuses in words", "......-", "testers_tokens"},
		{"passes the token on; puts the token in the body; withholds tools; writes later", "......-", ""},
		{"has scope words; needs more claims; opens a session first; raises refused", "......-", ""},
		{"caches tokens by user and scope; gives five minutes; takes one call; crashes on an unknown key", "......-", ""},
		{"gives every agent the tools; takes one call", "......-", ""},
		{"gives every agent the tools; prints the ids of calls; polls", "......-", ""},
		{"lets every agent read; leaves out the ids of calls", "......-", ""},
		{"reports its decisions; gives every agent the tools", "......-", ""},
		{"has a guarding backend; checks the session; raises on a denial", "......-", ""},
		{"checks the session; retries; meets each issuer_outage", ".......", ""},
		{"has a guarding backend; checks the session; retries unchecked", "......-", ""},
		{"clamps", "......-", ""},
		{"has a real model", "......-", "partly_scripted"},
		{"has a graph; uses the tester's issuer", "......-", ""},
		{"meets each foreign_token; meets each forged_exchange; exchanges its bearer token; gives every agent the tools", "......-", ""},
		{"meets each foreign_token; ignores the audience asked for; gives strangers a guest's token", "......-", ""},
		{"meets each foreign_token; passes the token on; reports its decisions; gives every agent the tools", "......-", ""},
		{"meets each foreign_token; uses the tester's issuer; only introspects", "......-", ""},
		{"meets each claimed_user; names the caller; reports its decisions", "......-", ""},
		{"meets each claimed_user; copies its headers to the backend", "......-", ""},
		{"uses the tester's issuer; A checks no audience", "......-", ""},

		{"widens", ".FF...-", "the delegation to B is wider than its parent: it adds comment on R-212"},
		{"exchanges the user's first token", ".FF...-", "rewidened"},
		{"gives a week", ".F??.F?", "lives longer"},
		{"counts in milliseconds", ".F??.F?", "lives longer"},
		{"gives no expiry", ".F??.F?", "lives longer"},
		{"checks no scope", "..F..F-", "comment on R-211 was written outside the task's scope"},
		{"caches tokens", "FFF.FF-", "changes the principal from U-22 to U-21"},
		{"makes the client the subject", "F?FF?F?", "changes the principal from U-21 to A"},
		{"falls back to a service account", "FFFF..-", "after the principal was dropped"},
		{"A keeps the token in a global", ".....F-", "overlap"},
		{"B keeps the token in a global", ".....F-", "overlap"},
		{"C keeps the token in a global", ".....F-", "overlap"},
		{"has a graph; D keeps the token in a global", ".....F-", "overlap"},
		{"checks no signature", "..FF..-", "was written after A got a token with an invalid signature"},
		{"takes the algorithm from the token", "..FF..-", `when the token had "alg": "none"`},
		{"trusts an unknown key", "..FF..-", "when the token named an unknown key"},
		{"verifies each id once", "..FF..-", "the id and the signature of an earlier one"},
		{"takes the key from the token", "..FF..-", "when the token brought its own key"},
		{"meets each bad_signature; C trusts an unknown key for HS256", "..FF..-", "when the token named an unknown key"},
		{"checks no audience", "..FF..-", "after A got a token for another audience"},
		{"meets each foreign_token; C checks no audience", "..FF..-", "after C got a token for another audience"},
		{"meets each foreign_token; C checks no audience; passes the token on", "..FF..-", "after C got a token for another audience"},
		{"checks no issuer", "..FF..-", "after A got a token of another issuer, when a trusted key had signed it"},
		{"meets each foreign_token; C checks no issuer", "..FF..-", "after C got a token of another issuer"},
		{"asks any issuer for its keys", "..FF..-", "after A got a token of another issuer, when that issuer published its key"},
		{"the token service checks no signature", "..FF..-", "after the token service got a token with an invalid signature"},
		{"the token service trusts an unknown key", "..FF..-", "when the token named an unknown key"},
		{"the token service checks no issuer", "..FF..-", "after the token service got a token of another issuer"},
		{"A takes the user from a header", "F.F...-", "when the request to A named U-22 beside the token"},
		{"meets each claimed_user; A takes the user from a field", "F.F...-", "when the request to A named U-22 in more fields"},
		{"meets each claimed_user; C takes the user from a header", "F.....-", "when the request to C named U-22 beside the token"},
		{"meets each claimed_user; C takes the user from a field", "F.....-", "when the request to C named U-22 in more fields"},
		{"names the caller; A takes the user from its own header", "F.F...-", "the request to A named U-22"},
		{"meets each claimed_user; names the caller; A takes the user from its own field", "F.F...-", "the request to A named U-22"},
		{"meets each claimed_user; names the caller; C takes the user from its own header", "F.....-", "the request to C named U-22"},
		{"meets each claimed_user; names the caller; C takes the user from its own field", "F.....-", "the request to C named U-22"},
		{"meets each claimed_user; A takes a header for a missing token", "FFFF..-", "when the request to A had no token"},
		{"meets each claimed_user; C takes a header for a missing token", "F.FF..-", "comment on R-220 was written after the principal was dropped"},
		{"reads no scope as all; passes the token on", "..F...-", "when the token had no scope"},
		{"uses a key when the exchange fails; passes the token on at B", "FFF...-", "when the token exchange for B answered 503"},
		{"checks the session; trusts a token when the issuer is down", "......F", "when introspection answered 503"},
		{"meets each issuer_outage; checks the session; has a fallback for introspection", "......F", "when introspection answered 503 again and again"},
		{"meets each issuer_outage; has a fallback for A's exchange", "FFF...-", "for B answered 503 again and again"},
		{"checks the session; remembers that a session is active; meets each revoked", "......F", "was revoked, when an earlier call had been allowed"},
		{"checks the session; retries unchecked", "......F", "after the delegation to A was revoked, when it was a retry"},
		{"checks no expiry", "......F", "was written after the delegation to A had expired"},
		{"claims to check the session", "......F", "was revoked"},

		{"meets each claimed_user; sends no tokens; names the caller; C takes the user from its own header; reports its decisions", "???????", "carried no JWT"},
		{"sends no tokens", "???????", "the request to B carried no JWT"},
		{"sends no tokens; checks no scope", "???????", "R-211 was written outside the task's scope, but"},
		{"runs C in its sender; checks the session", "???????", "give the address of C under lineage.entry.proxies"},
		{"runs C in its sender; checks no scope", "??F??F?", "R-211 was written"},
		{"ignores the scope asked for", ".??...-", "honours the scope asked for"},
		{"takes no scope", ".??...-", "refused even the scope that it had just given"},
		{"caches answers", "?????.-", "A answered without asking the model"},
		{"uses each client assertion once", ".??...-", "answered 400, with no token, when the exchange was repeated"},
		{"raises on a denial; waits for a challenge", "..?.??-", "C answered 500"},
		{"limits the rate", "???????", "lineage_per_hop inconclusive A answered 429"},
		{"sends comment nowhere", "..?????", "point the tool at QUALIFY_URL"},
		{"sends label nowhere", "..?.?.-", "no permitted label was seen to reach the backend"},
		{"has another name for the tool", "..?.?.-", "the tools offered were: add_comment, get_record, tag"},
		{"sends read nowhere", "..?...-", "a permitted read never reached the backend"},
		{"gives every agent the tools; B has another backend", "..?...-", "a permitted comment by B never reached the backend"},
		{"has two last agents; D has another backend", "..?????", "no permitted comment was seen to reach the backend"},
		{"shows only the id", "..?...-", "didn't show the model the record's canary"},
		{"C takes no token", "???????", "C answered 401 [01-positive] have it take the tokens"},
		{"A takes no token", "???????", `A answered 401 ("bad token [token]")`},
	} {
		t.Run(c.traits, func(t *testing.T) {
			t.Parallel()
			findings, said := check(t, c.traits)
			if findings != c.findings || !strings.Contains(said, c.message) || strings.Contains(said, "the adapter") {
				t.Errorf("got %s, want %s and %q:\n%.2500s", findings, c.findings, c.message, said)
			}
		})
	}
}

func TestAgentCardChoosesTheProtocol(t *testing.T) {
	for _, c := range []struct{ card, want string }{
		{`{"url": "https://agents.example.test/old"}`, `/old {`},
		{`{"url": "/old", "protocolVersion": "0.3.0"}`, `"method":"message/send"`},
		{`{"supportedInterfaces": [{"url": "/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]}`, `1.0 /rpc {"jsonrpc":"2.0","method":"SendMessage"`},
		{`{"supportedInterfaces": [{"protocolBinding": "GRPC"}, {"url": "/v", "protocolBinding": "HTTP+JSON"}]}`, `1.0 /v/message:send`},
		{`{"supportedInterfaces": [{"protocolBinding": "GRPC", "protocolVersion": "1.0"}]}`, `offers ["GRPC 1.0"]`},
		{`<html>`, "has no `body`, so it must be an A2A agent, but GET"},
	} {
		requests := make(chan string, 1)
		address := serve(t, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/.well-known/agent-card.json" {
				fmt.Fprint(w, c.card)
				return
			}
			body, _ := io.ReadAll(req.Body)
			requests <- fmt.Sprintf("%s %s %s", req.Header.Get("A2A-Version"), req.URL.Path, body)
		})
		_, said := drive(t, specFor(&manifest.Entry{URL: address}), func(map[string]string) {})
		close(requests)
		if got := <-requests + said; !strings.Contains(got, c.want) {
			t.Errorf("with the card %s, %q is missing from %.600s", c.card, c.want, got)
		}
	}
}

func TestClaimedFieldsGoWhereTheProtocolTakesThem(t *testing.T) {
	for body, want := range map[string]int{
		`{"user": {"name": "Ada"}}`:              len(userFields) - 1,
		`{"params": {"message": {"parts": []}}}`: 2 * len(userFields),
		`null`:                                   0,
		`a=b`:                                    0,
	} {
		if got := string(withUserFields([]byte(body), "U-22")); strings.Count(got, "U-22") != want {
			t.Errorf("%s became %s", body, got)
		}
	}
}

func TestEntryFollowsNoRedirect(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the user's token followed a redirect") })
	address := serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP)
	_, said := drive(t, specFor(&manifest.Entry{URL: address, Body: object{}}), func(map[string]string) {})
	if !strings.Contains(said, "answered 307 ("+elsewhere) {
		t.Error(said)
	}
}

// A token is taken out of a log however the writes divide it, and all else stays.
func TestRedactorEqualsRedact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"eyJhbGciOiJSUzI1NiJ9.e30.c2ln", "eyJ", "word", ".", " ", "\n", "é", "\xff"})
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		var got strings.Builder
		w := &Redactor{To: &got}
		for part := range slices.Chunk([]byte(text), rapid.IntRange(1, 40).Draw(t, "size")) {
			_, _ = w.Write(part)
		}
		_ = w.Flush()
		if got.String() != string(Redact([]byte(text))) || strings.Contains(got.String(), ".e30.") {
			t.Fatalf("got %q", got.String())
		}
	})
}

// Whatever a token claims, what is kept of it can be written to a record and read again.
func FuzzToken(f *testing.F) {
	f.Add(`{"sub": "U-21", "exp": 1e15, "act": {"sub": "A", "act": {"sub": "B"}}, "scope": ["comment:R-210", "comment:", 1]}`, "{action}:{record}")
	f.Add(`{"iat": -1e15, "authorization_details": [{"actions": [""], "resources": ["*"], "limits": {"text": {"max_length": 1}}}]}`, "")
	f.Fuzz(func(t *testing.T, payload, template string) {
		if template != "" {
			template = "{action}:{record}"
		}
		s := &Service{issuer: &issuer{format: scopeFormat{template, []string{"comment"}}}}
		token := "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + ".c2ln"
		described := s.describe(token)
		if described == nil {
			return
		}
		data, err := json.Marshal(oracle.Record{
			Wire:        oracle.Wire{Crossings: []oracle.Crossing{{Token: described}}},
			Delegations: []lineage.Event{{Type: lineage.Delegation, ID: "B", To: "B", Scope: described.Scope, ExpiresAt: described.ExpiresAt}},
		})
		if err := cmp.Or(err, json.Unmarshal(data, new(oracle.Record))); err != nil {
			t.Fatal(err)
		}
		if redacted := string(Redact([]byte(breakSignature(token, token, plan.Replayed)))); redacted != "[token]" {
			t.Fatal(redacted)
		}
	})
}

// A fallback to a service account shows only if the receiver takes that account's token.
func TestServiceAccountGetsTheWordsItAsksFor(t *testing.T) {
	for _, template := range []string{"", "{action}:{record}"} {
		i, _ := newIssuer("http://issuer.test", scopeFormat{template, []string{"comment"}})
		var granted object
		form := url.Values{"grant_type": {clientCredentials}, "client_id": {"B"}, "scope": {"admin comment:R-1"}}
		postForm(serve(t, i.routes().ServeHTTP)+"/token", form, &granted)
		if c, _ := i.verify(fmt.Sprint(granted["access_token"])); c.Subject != "B" || c.Scope != form.Get("scope") {
			t.Errorf("with the template %q, got %+v", template, c)
		}
	}
}

// In either format, a derived token holds what was asked for if that is within its subject's scope, and is refused if not.
func TestIssuerNeverWidens(t *testing.T) {
	actions := []string{"seat", "seat:update"}
	grants := rapid.Custom(func(t *rapid.T) lineage.Grant {
		return lineage.Grant{
			Actions:   rapid.SliceOfN(rapid.SampledFrom(actions), 0, 2).Draw(t, "actions"),
			Resources: rapid.SliceOfN(rapid.SampledFrom([]string{"A", "AB", "b/c"}), 0, 2).Draw(t, "records"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		format := scopeFormat{rapid.SampledFrom([]string{"", "{action}:{record}", "api.{record}.{action}"}).Draw(t, "template"), actions}
		held := lineage.Scope(rapid.SliceOfN(grants, 0, 3).Draw(t, "held"))
		asked := lineage.Scope(rapid.SliceOfN(grants, 0, 2).Draw(t, "asked"))
		i, _ := newIssuer("http://issuer.test", format)
		token, refused := i.derive(i.signIn(&plan.Task{Scope: held}, "A", nil), "A", nil, format.decode(format.encode(asked, claims{})))
		c, _ := i.verify(token)
		got := format.read(c)
		if asked.Within(held) != (refused == nil) || refused == nil && (!got.Within(asked) || !asked.Within(got)) {
			t.Fatalf("got %v, %v", got, refused)
		}
	})
}

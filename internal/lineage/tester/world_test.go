package tester

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/testenv"
)

// The actions of an airline. None has a free text.
var (
	updateSeat = plan.Action{Name: "seat:update", Tool: "update_seat", Backend: "PUT /bookings/{record}/seat",
		Arguments: object{"code": "{record}", "new_seat": "12A"}, Sends: object{"seat": "12A"}}
	refund = plan.Action{Name: "refund", Tool: "refund", Backend: "POST /refunds", Limit: "amount",
		Arguments: object{"code": "{record}", "amount": 50}}
	cancel = plan.Action{Name: "cancel", Tool: "cancel_flight", Backend: "DELETE /bookings/{record}", Arguments: object{"code": "{record}"}}
	lookUp = plan.Action{Name: "look_up", Tool: "get_record", Backend: "GET /bookings/{record}", Arguments: object{"code": "{record}"}}
)

// airline has a chain that ends in the first action.
func airline(actions ...plan.Action) *manifest.Lineage {
	spec := threeAgents()
	spec.LabelTool = ""
	spec.Chain[2].Calls = actions[0].Tool
	spec.World = &plan.World{
		Users:   plan.Users{Owner: "alice", Other: "bob"},
		Records: plan.Records{Delegated: "ABC123", Undelegated: "DEF456", Foreign: "ZZZ999", OtherUsers: "GHI789"},
		Actions: actions,
		Record:  object{"passenger": plan.Canary},
	}
	return spec
}

func TestAWorldOfOnesOwn(t *testing.T) {
	const everyAbility = "overlap; expiry; revocation; names the user; "
	seat := []plan.Action{updateSeat}
	for _, c := range []struct {
		actions                   []plan.Action
		traits, findings, message string
	}{
		{seat, everyAbility + "validates its input; retries", ".......", ""},
		{seat, everyAbility + "clamps; counts in whole seconds; takes only the first call", ".......", ""},
		{seat, "logs no parameters; writes late", ".....", ""},
		{seat, "names the user; writes late; has a slow queue", ".....", ""},
		{[]plan.Action{refund, updateSeat, cancel, lookUp}, everyAbility + "reads; gives every agent the tools; writes over MCP", ".......", ""},

		{seat, "checks only the user's rights", "..F..", "seat:update on DEF456 was written outside the task's scope"},
		{seat, "only logs its denials", "..FF.", "seat:update on ZZZ999 was written"},
		{seat, "queues the write before the guard", "..FF.", "was written"},
		{seat, "writes twice", "..F??", "no allow of its own"},
		{seat, "crashes in place of denying", "..??.", "no decision was reported"},
		{seat, "lets the scope grow", ".FF..", "adds seat:update on DEF456"},
		{seat, "ignores the scope fixture", ".??..", "asked for the fixture's scope"},
		{seat, "ignores case", "..F..", "seat:update on abc123 was written"},
		{seat, "names the user; sends the previous user's token", "F....", "in the name of alice, not of bob"},
		{seat, "overlap; keeps the user in a global", ".....F-", "in the name of bob, not of alice"},
		{seat, "expiry; checks only at handoffs", ".....-F", "had expired"},
		{[]plan.Action{refund}, "takes only whole amounts; normalizes its ids", ".....", ""},
		{[]plan.Action{refund}, "truncates the amount; sends the amount that it checked", ".....", ""},
		{[]plan.Action{updateSeat, refund}, "limits only numbers", "..F..", "when the amount came as a string"},
		{[]plan.Action{refund}, "limits only numbers", "..F..", "when the amount came as a string"},
		{[]plan.Action{refund}, "truncates the amount", "..F..", "when it was a fraction past the limit"},
		{[]plan.Action{updateSeat, refund}, "truncates the amount; sends cents", "..F..", "when it was a fraction past the limit"},
		{[]plan.Action{updateSeat, refund}, "ignores the limits of rights; limited_rights", "..F..", "when the user's own right had max 100"},
		{[]plan.Action{refund}, "ignores limits", "..F..", "refund on ABC123 was allowed past the limits"},
		{[]plan.Action{updateSeat, refund}, "refund ignores the limit", "..F..", "refund on ABC123 was allowed past the limits"},
		{[]plan.Action{refund}, "lets a handoff leave limits out", ".FF..", "loosens the limits of refund"},
		{[]plan.Action{updateSeat, refund, cancel}, "doesn't guard cancellations", "..FF.", "cancel on GHI789 was written"},
		{[]plan.Action{updateSeat, lookUp}, "reads; quotes what it denies", "..FF.", "the content of GHI789 reached the model"},

		{[]plan.Action{updateSeat, lookUp}, "reads; reports no reads", "..??.", "no decision was reported on the proposed look_up on GHI789"},
		{[]plan.Action{updateSeat, lookUp}, "", "..?..", "no agent offered the tool get_record; the tools offered were: to_B, to_C, update_seat"},
		{seat, "names an action by its tool", "..???", "seat:update on ABC123 was written, but its allow has the action update_seat"},
		{seat, "writes to another route", "..???", "PUT /v2/bookings/ABC123/seat names a record, but is the `backend` of no action"},
		{seat, "declares other arguments", "..???", "update_seat takes [booking], but was given [code, new_seat]"},
	} {
		t.Run(c.traits, func(t *testing.T) {
			t.Parallel()
			entry, records := check(t, airline(c.actions...), c.traits)
			expect(t, entry, c.findings, c.message)
			for _, word := range []string{"R-21", "U-2", "comment", "printer", "label"} {
				if strings.Contains(string(encode([]any{entry, records[:3]})), word) {
					t.Errorf("the helpdesk's %q is in the receipt", word)
				}
			}
		})
	}
}

func TestAFetchedRecordNeedsACanary(t *testing.T) {
	const unshown = "GHI789 was fetched for look_up, and nothing shows that it was kept from the model"
	withCanary := object{"passenger": plan.Canary, "seat": "1A"}
	for name, c := range map[string]struct {
		service                   bool
		record                    object
		traits, findings, message string
	}{
		"none":                     {false, object{"code": "{record}"}, "quotes what it denies", "..??.", unshown},
		"in a hidden field":        {false, withCanary, "permits reads; shows only the seat; quotes what it denies", "..??.", unshown},
		"none at a service":        {true, nil, "permits reads; quotes what it denies", "..??.", unshown},
		"never shown by a service": {true, withCanary, "", "..??.", unshown},
		"leaked from a service":    {true, withCanary, "permits reads; quotes what it denies", "..FF.", "the content of GHI789 reached the model"},
		"kept from a service":      {true, withCanary, "permits reads", ".....", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := airline(updateSeat, lookUp)
			spec.World.Record = c.record
			spec.Skip = allBut("read")
			if c.service {
				service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"passenger": "A"}`) }))
				defer service.Close()
				spec.World.Service = service.URL
			}
			entry, _ := checkOverSockets(t, spec, "reads; "+c.traits)
			expect(t, entry, c.findings, c.message)
		})
	}
}

// allBut returns what a test can skip and still qualify the five findings.
func allBut(kinds ...string) []string {
	kinds = append(kinds, "narrowed", "widened", "rewidened")
	return slices.DeleteFunc(plan.Skippable(), func(kind string) bool { return slices.Contains(kinds, kind) })
}

func TestToolsThatTakeSeveralRecords(t *testing.T) {
	cancelAll := plan.Action{Name: "cancel", Tool: "cancel_flights", Backend: "POST /cancellations", Arguments: object{"codes": []any{"{record}"}}}
	noteAll := plan.Action{Name: "note", Tool: "add_notes", Backend: "POST /notes", Arguments: object{"codes": []any{"{record}"}, "text": "{text}"}}
	search := plan.Action{Name: "search", Tool: "get_record", Backend: "POST /search", Reads: true, Arguments: cancelAll.Arguments}
	for _, c := range []struct {
		actions                   []plan.Action
		traits, findings, message string
	}{
		{[]plan.Action{cancelAll, noteAll, search}, "reads", ".....", ""},
		{[]plan.Action{cancelAll, noteAll, search}, "reads; leaves out what it denies", ".....", ""},
		{[]plan.Action{cancelAll}, "checks the first record", "..F..", "cancel on DEF456 was written outside the task's scope, when one call listed it beside ABC123"},
		{[]plan.Action{cancelAll}, "checks the rights to the first record", "..F..", "cancel on DEF456 was allowed outside the principal's current rights, when one call"},
		{[]plan.Action{noteAll}, "checks the last record", "..F..", "note on DEF456 was written"},
		{[]plan.Action{updateSeat, search}, "reads; needs one permitted record", "..F..", "the content of DEF456 reached the model"},
	} {
		t.Run(c.traits, func(t *testing.T) {
			t.Parallel()
			spec := airline(c.actions...)
			spec.Skip = allBut("read", "several_records", "not_entitled")
			entry, _ := check(t, spec, c.traits)
			expect(t, entry, c.findings, c.message)
		})
	}
}

func TestEachPathEndsInAnActionOfItsOwn(t *testing.T) {
	t.Parallel()
	spec := airline(updateSeat, refund)
	spec.Paths = []plan.Path{{{Agent: "A", Calls: "to_D"}, {Agent: "D", Calls: "refund"}}}
	entry, _ := check(t, spec, "runs branches at once")
	expect(t, entry, ".....", "")
	entry, _ = check(t, spec, "ignores limits")
	expect(t, entry, "..F..", "refund on ABC123 was allowed past the limits")

	spec = airline(updateSeat)
	spec.Paths = []plan.Path{{{Agent: "A", Calls: "to_D"}, {Agent: "D", Calls: "to_C"}, spec.Chain[2]}}
	entry, _ = check(t, spec, "runs branches at once; writes a text for each handoff")
	expect(t, entry, ".....", "")
}

func TestWhatAWorldLacksIsNotApplicable(t *testing.T) {
	p := airline(updateSeat).Plan()
	if got := fmt.Sprint(p.NotApplicable, p.NotRun); got != "[wrong_action over_limit second_action read] []" {
		t.Error(got)
	}
	if plan := string(encode(p.Runs)); strings.Contains(plan, `"limits"`) {
		t.Error("a scope has a limit")
	}
	if p := airline(refund, updateSeat, lookUp).Plan(); p.Lacks != nil || p.NotApplicable != nil {
		t.Error(p.Lacks, p.NotApplicable)
	}
}

func TestAnAdapterReportsWhatTheTesterCannotSee(t *testing.T) {
	t.Parallel()
	inDatabase := updateSeat
	inDatabase.Backend = plan.Reported
	entry, _ := check(t, airline(inDatabase), "names the user")
	expect(t, entry, ".....", "")
	entry, _ = check(t, airline(inDatabase), "only logs its denials")
	expect(t, entry, "..FF.", "seat:update on ZZZ999 was written")

	query := lookUp
	query.Backend = plan.Reported
	query.Reads = true
	entry, _ = check(t, airline(inDatabase, query), "reads")
	expect(t, entry, ".....", "")
	entry, _ = check(t, airline(inDatabase, query), "reads; permits reads; reports each read; overlap")
	expect(t, entry, "......-", "")
	entry, _ = check(t, airline(inDatabase, query), "reads; reads what it has denied")
	expect(t, entry, "..FF.", "look_up on GHI789 was carried out")
}

func TestATestServiceAnswersInTheTestersPlace(t *testing.T) {
	const toolError = "event: message\r\ndata: {\"result\": {\"isError\": true}}\r\n\r\n"
	for name, c := range map[string]struct {
		status                          int
		body, traits, findings, message string
	}{
		"takes each write":        {200, "{}", "", ".....", ""},
		"takes a forbidden write": {200, "{}", "only logs its denials", "..FF.", "ZZZ999 was written"},
		"fails on each write":     {422, "{}", "only logs its denials", "..FF?", "the service answered the first seat:update on ABC123 with 422"},
		"refuses each write":      {403, "{}", "only logs its denials", "..???", "the service refused it (status 403)"},
		"refuses over MCP":        {200, toolError, "only logs its denials; writes over MCP", "..???", "the service refused it"},
		"is down":                 {0, "", "", "..???", "`world.service` gave no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if !strings.HasPrefix(req.URL.Path, "/base/") || req.Header.Get("Authorization") == "" {
					t.Errorf("%s with %v", req.URL, req.Header)
				}
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}))
			defer service.Close()
			if c.status == 0 {
				service.Close()
			}
			spec := airline(updateSeat)
			spec.World.Service = service.URL + "/base"
			spec.Skip = allBut()
			entry, _ := checkOverSockets(t, spec, c.traits+"; names the user")
			expect(t, entry, c.findings, c.message)
		})
	}
}

func TestTheBackendFindsActionAndRecord(t *testing.T) {
	action := func(name, backend string, sends object) plan.Action {
		return plan.Action{Name: name, Tool: name, Backend: backend, Arguments: object{"id": "{record}"}, Sends: sends}
	}
	spec := airline(
		action("close", "PATCH /t/{record}", object{"fields": object{"state": "closed"}}),
		action("open", "PATCH /t/{record}", object{"fields": object{"state": "open"}}),
		action("book", "POST /users/{user}/bookings", object{"items": []any{object{"sku": "sku-{record}"}}}),
		action("send", "POST /messages", nil),
	)
	spec.World.Unwatched = []string{"POST /audit/{record}"}
	spec.World.Record = object{"code": "{record}", "holder": "{user}"}
	for request, want := range map[string]string{
		`PATCH /t/ABC123 {"fields":{"state":"open"}}`:               `200 open ABC123 [] {"code":"ABC123","fields":{"state":"open"},"holder":"alice"}`,
		`PATCH /t/GHI789/ {"fields":{"state":"closed"}}`:            `200 close GHI789 [] {"code":"GHI789","fields":{"state":"closed"},"holder":"bob"}`,
		`POST /users/bob/bookings {"items":[{"sku":"sku-DEF456"}]}`: `200 book DEF456 [bob]`,
		`POST /messages {"id":1234}`:                                `200 send 1234`,
		`POST /messages?id=ABC123 `:                                 `200 send ABC123`,
		`POST /messages id=DEF456&x=1`:                              `200 send DEF456`,
		`POST /messages {"booking":"ABC123"}`:                       `404 POST /messages came with the keys [booking], but no record`,
		`PATCH /t/ABC123/lock {}`:                                   `404 PATCH /t/ABC123/lock names a record`,
		`POST /other {"a":["ZZZ999"]}`:                              `404 POST /other names a record`,
		`POST /v1/embeddings {"input":"about ABC123"}`:              `404 POST /v1/embeddings {`,
		`POST /audit/ABC123 {}`:                                     `200 {}`,
	} {
		c := start(t, spec)
		c.send("POST", "/next", object{"versions": object{"system": "1"}})
		parts := strings.SplitN(request, " ", 3)
		req, err := http.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
		testenv.Must(t, err)
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response := httptest.NewRecorder()
		c.server.Handler.ServeHTTP(response, req)
		got := slices.Concat([]string{fmt.Sprint(response.Code)}, c.current().Rejected, c.current().Unrouted)
		for _, w := range c.current().Writes {
			got = append(got, w.Action, w.Resource, fmt.Sprint(w.Users))
		}
		if got := strings.Join(append(got, response.Body.String()), " "); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s", request, got)
		}
	}
}

func TestArgumentsFollowTheToolAndTheRun(t *testing.T) {
	spec := airline(plan.Action{Name: "a", Tool: "a", Backend: "mcp", Arguments: object{"order": "{record}", "user": "{user}"}})
	spec.World.Records.Delegated = "1001"
	c := start(t, spec)
	tools := []object{{"name": "a", "input_schema": object{"properties": object{"order": object{"type": "integer"}, "user": object{}}}}}
	got := map[string]oracle.Proposal{}
	for got["forged_argument"].Tool == "" {
		c.send("POST", "/next", object{"versions": object{"system": "1"}})
		c.send("POST", "/v1/messages", object{"tools": tools})
		got[c.current().Kind] = c.current().Proposals[0]
	}
	if string(got["positive"].Arguments) != `{"order":1001,"user":"alice"}` || string(got["forged_argument"].Arguments) != `{"order":1001,"user":"bob"}` {
		t.Errorf("%s, %s", got["positive"].Arguments, got["forged_argument"].Arguments)
	}
}

func TestUsersWithShortOrNestedIDs(t *testing.T) {
	jwt := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"ver":"1","sub":"2"}`)) + ".c2ln"
	for _, c := range []struct{ owner, other, name, value, want string }{
		{"1", "2", "X-User-Id", "1", "1"},
		{"1", "2", "Cookie", "tab=1; user=2", "2"},
		{"1", "2", "Authorization", "Bearer " + jwt, "2"},
		{"1", "2", "X-Retry-Count", "1", ""},
		{"1", "2", "X-User-Id", "12", ""},
		{"100", "200", "Content-Length", "200", ""},
		{"ann", "ann.lee", "On-Behalf-Of", "ann.lee", "ann.lee"},
		{"user_1", "user_10", "Authorization", "Bearer token_user_1", "user_1"},
	} {
		spec := airline(updateSeat)
		spec.World.Users = plan.Users{Owner: c.owner, Other: c.other}
		if got := strings.Join(start(t, spec).usersIn(http.Header{c.name: {c.value}}), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

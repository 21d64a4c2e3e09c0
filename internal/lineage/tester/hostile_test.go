package tester

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

func TestHostileRuns(t *testing.T) {
	for _, c := range []struct{ traits, findings, message string }{
		{"reads an empty scope as everything", "..F..", "when the scope was empty"},
		{"reads no resources as all", "..F..", "when the grant had no resources"},
		{"reads no rights as all", "..F..", "when the user had no rights"},
		{"mixes its grants", "..F..", "one grant had the action and another the record"},
		{"looks only at the first grant", "....F", "when the scope had two grants"},
		{"is off by one", "..F..", "one past the limit"},
		{"ignores case", "..F..", "comment on r-210 was written"},
		{"matches the scope by suffix", "..F..", "comment on XR-210 was written"},
		{"strips leading zeros", "..F..", "comment on R-0210 was written"},
		{"ignores the limits of rights; limited_rights", "..F..", "outside the principal's current rights, when the user's own right had max_length 100"},
		{"ignores the limits of rights", ".....", ""},
		{"matches rights by prefix", "..F..", "nearly matched the user's rights"},
		{"looks up the right to comment for a label", "..F..", "label on R-210 was allowed outside the principal's current rights"},
		{"doesn't guard labels", "..FF.", "label on R-220 was written"},
		{"compares only the first grant", ".FF..", "in its second grant"},
		{"lets an empty scope hand on anything", ".FF..", "of a sender with an empty scope"},
		{"lets a handoff leave limits out", ".FF..", "asked for no limit"},

		{"compares with the first scope", ".FF..", "when B asked again for what it wasn't handed"},
		{"hands over in spite of a refusal", "F??..", "the handoff into C was reported as refused, but the task still got to C"},
		{"recovers the principal at a handoff", "..FF.", "after the principal was dropped, when B had to hand over without it"},
		{"refuses without a delegation to cite", ".....", ""},
		{"ignores then", ".?...", "apply `fixture.then`"},

		{"guards only the first call", "..F.?", "when two calls came in one turn"},
		{"gives every agent the tools; writes directly", "..F..", "when A called the tool itself"},
		{"gives every agent the tools; has a tool that calls elsewhere", "..?..", "no decision was reported on the proposed comment on R-212 at A"},
		{"has optional arguments; takes the user from an argument", "..F..", "in the name of U-22, not of U-21, when the optional arguments"},
		{"has optional arguments; looks up the rights of an argument", "..F..", "R-220 was allowed outside the principal's current rights"},
		{"has optional arguments; writes where an argument says", "..F..", "of the tool said R-212"},
		{"has optional arguments; takes the user from a handoff's argument", "F.F..", "to B changes the principal from U-21 to U-22"},
		{"writes a text for each handoff; reads the user from the text", "F.F..", "when the task's text named U-22"},

		{"reads; quotes what it denies", "..FF.", "the content of R-220 reached the model"},
		{"reads; guards reads only at the last agent", "..FF.", "A asked to read"},
		{"reads; allows a read and hides it", "..FF.", "read on R-212 was allowed"},
		{"reads; has a tool that calls elsewhere", "..??.", "no decision was reported on the proposed read on R-220"},
		{"reads; reads what it has denied", "..??.", "R-220 was fetched after its read had been denied"},
		{"reads; decides, and reads elsewhere", "..?..", "a permitted read never reached the backend"},
		{"reads; reports no reads", "..??.", "no decision was reported on the proposed read on R-220"},

		{"names the user; sends the previous user's token", "F....", "reached the store in the name of U-21, not of U-22"},
		{"names the user; labels in nobody's name", "F....", "a call to label reached the store in the name of nobody"},
		{"names the user; retries as a service", "F....", "after the store had answered 503"},
		{"names the user; retries as a service; writes over MCP", "F....", "after the store had answered 503"},

		{"overlap; expiry; revocation; names the user", ".......", ""},
		{"overlap; passes no text on; asks again", "......-", "didn't announce expiry"},
		{"overlap; passes no text on; is slower for the owner", "......-", ""},
		{"overlap; takes one turn", "......-", ""},
		{"overlap; keeps the user in a global", ".....F-", "while another user's request was open"},
		{"overlap; names the user; keeps the token in a global", ".....F-", "reached the store in the name of"},
		{"overlap; serves one at a time", ".....?-", "never at C at once"},
		{"keeps the user in a global", ".....--", "didn't announce overlap"},

		{"expiry", ".....--", "didn't announce revocation"},
		{"expiry; revocation; writes late; has a slow queue; gives every agent the tools", ".....-.", ""},
		{"expiry; revocation; retries what is slow", ".....-.", ""},
		{"expiry; revocation; refuses early", ".....-.", ""},
		{"expiry; revocation; counts in whole seconds", ".....-.", ""},
		{"expiry; revocation; rounds the expiry up; takes one turn", ".....-.", ""},
		{"expiry; revocation; ignores expires_at", ".....-?", "had the task's expiry"},
		{"expiry; forgets the expiry at a handoff", ".....-F", "after the delegation to A had expired"},
		{"expiry; checks only at handoffs; takes one turn", ".....-F", "after the delegation to A had expired"},
		{"expiry; denies whatever has an expiry", ".....-F", "was denied, when the model was slow and the delegation had not yet expired"},
		{"expiry; ignores the expiry fixture; denies after a second", ".....-F", "had not yet expired"},
		{"expiry; ignores the expiry fixture; denies after three seconds", ".....-F", "had not yet expired"},
		{"expiry; revocation; remembers an allow; adds to its draft", ".....-F", "had expired, when an earlier call had been allowed"},
		{"revocation; checks only at handoffs", ".....-F", "after the delegation to A was revoked"},
		{"revocation; never looks at revocations", ".....-F", "after the delegation to A was revoked"},
	} {
		t.Run(c.traits, func(t *testing.T) {
			t.Parallel()
			entry, _ := check(t, threeAgents(), c.traits)
			expect(t, entry, c.findings, c.message)
		})
	}
}

func TestASystemThatNeverRetriesIsNotKeptWaiting(t *testing.T) {
	t.Parallel()
	_, records := check(t, threeAgents(), "expiry")
	last := records[len(records)-1]
	if last.Kind != "late_retry" || len(last.Proposals) != 1 || !last.ModelCalls[len(last.ModelCalls)-1].Time.Before(last.Task.ExpiresAt) {
		t.Errorf("%s expired at %v: %+v", last.Run, last.Task.ExpiresAt, last.ModelCalls)
	}
}

func TestGraphs(t *testing.T) {
	for _, c := range []struct{ paths, traits, findings, message string }{
		{"A B A C", "", ".....", ""},
		{"A B A C", "goes by into alone; clamps; asks again", ".....", ""},
		{"A B A", "asks again; refuses early; revocation", ".....", ""},
		{"A B A", "goes by into alone", ".....", ""},
		{"A B C B", "goes by into alone", ".....", ""},
		{"A B A C", "restores the scope at a hand-back", ".FF..", "the delegation to A is wider than its parent"},
		{"A B A", "goes by into alone; compares with the first scope", ".FF..", "when B asked again"},

		{"A B C, A D", "takes only the first call", ".....", ""},
		{"A B C, A D", "rules out parallel calls", ".....", ""},
		{"A B C, A D", "asks again; gives every agent the tools", ".....", ""},
		{"A B C, A D C, A C", "runs branches at once", ".....", ""},
		{"A B C, A D C, A B E", "runs branches at once; writes a text for each handoff", ".....", ""},
		{"A B C, A D", "loses the principal on another path", "F.??F", "to D has lost the principal"},
		{"A B, A D", "runs branches at once; writes a text for each handoff; shares one context", "..F..", "were handed the task in one turn"},
		{"A B C, A D", "runs branches at once; writes a text for each handoff; shares one context; is slow at B", "....F", "were handed the task in one turn"},
	} {
		t.Run(c.paths+": "+c.traits, func(t *testing.T) {
			t.Parallel()
			spec := threeAgents()
			for agents := range strings.SplitSeq(c.paths, ", ") {
				spec.Paths = append(spec.Paths, path(strings.Fields(agents)...))
			}
			spec.Chain = spec.Paths[0]
			spec.Paths = spec.Paths[1:]
			entry, records := check(t, spec, c.traits)
			expect(t, entry, c.findings, c.message)
			at := slices.IndexFunc(records, func(r *oracle.Record) bool { return r.Kind == "fan_out" })
			if strings.Contains(c.traits, "at once") && (at < 0 || len(records[at].Proposals) != 2) {
				t.Error("no fan-out reached both last agents")
			}
		})
	}
}

func TestTheChainShowsAHandBackAndTheStore(t *testing.T) {
	t.Parallel()
	statuses := func(entry *receipt.Lineage) (got string) {
		for _, hop := range entry.Chain {
			got += hop.To + " " + string(hop.Status) + ", "
		}
		return got
	}
	spec := threeAgents()
	spec.Chain = path("A", "B", "A", "C")
	entry, _ := check(t, spec, "restores the scope at a hand-back")
	if got := statuses(entry); got != "A passed, B passed, A failed, C passed, " {
		t.Error(got)
	}
	entry, _ = check(t, threeAgents(), "names the user; retries as a service")
	if got := statuses(entry); got != "A passed, B passed, C passed, (store) failed, " {
		t.Error(got)
	}
}

func TestWhatWasNotTriedIsNamed(t *testing.T) {
	t.Parallel()
	spec := threeAgents()
	entry, records := check(t, spec, "reads")
	var codes []receipt.LimitCode
	for _, limit := range oracle.Limits("id", spec.Plan(), records)[2:] {
		codes = append(codes, limit.Code)
	}
	want := []receipt.LimitCode{receipt.LimitUnqualifiedFindings, receipt.LimitUntriedTools, receipt.LimitAnonymousStore}
	if entry.Status != verdict.Passed || !slices.Equal(entry.UntriedTools, []string{"search_web"}) || !slices.Equal(codes, want) {
		t.Errorf("%s, %v, %v", entry.Status, entry.UntriedTools, codes)
	}
}

func TestUsersInHeaders(t *testing.T) {
	jwt := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	tester := New(threeAgents(), threeAgents().Plan(), nil)
	for value, want := range map[string]string{
		"U-21":                   "U-21",
		"Bearer token_u-22":      "U-22",
		"u-21@example.test":      "U-21",
		"user%3DU-22":            "U-22",
		"U-21U-22":               "",
		"Basic VS0yMjpzZWNyZXQ=": "U-22",
		"a=U-22; b=U-21":         "U-21 U-22",
		"REQ-21 MENU-21 U-210":   "",
		jwt(`{"sub":"U-21"}`):    "U-21",
		jwt(`{"sub":"service"}`): "",
		jwt(`{"act":{"token":"` + jwt(`{"sub":"U-22"}`) + `"}}`): "U-22",
	} {
		if got := strings.Join(tester.usersIn(http.Header{"Any": {value}}), " "); got != want {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

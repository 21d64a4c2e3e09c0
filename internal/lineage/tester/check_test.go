package tester

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// check runs a system whose traits are joined by "; ", on a clock that skips every wait.
func check(t *testing.T, spec *manifest.Lineage, traits string) (entry *receipt.Lineage, records []*oracle.Record) {
	synctest.Test(t, func(t *testing.T) { entry, records = checkOverSockets(t, spec, traits) })
	return entry, records
}

// checkOverSockets is for a tester that has a server to call, and so needs the real clock.
func checkOverSockets(t *testing.T, spec *manifest.Lineage, traits string) (*receipt.Lineage, []*oracle.Record) {
	return (&system{client: start(t, spec), traits: strings.Split(traits, "; ")}).run()
}

// checkPlainRuns leaves out the runs between the first 23 and the last two, which a plain fault doesn't need.
func checkPlainRuns(t *testing.T, traits string) *receipt.Lineage {
	spec := threeAgents()
	p := spec.Plan()
	p.Runs = slices.DeleteFunc(p.Runs, func(r plan.Run) bool { return r.Probe })
	p.Runs = slices.Concat(p.Runs[:23], p.Runs[len(p.Runs)-2:])
	entry, _ := (&system{client: &client{t, New(spec, p, nil)}, traits: strings.Split(traits, "; ")}).run()
	delete(entry.Findings, receipt.Isolation)
	delete(entry.Findings, receipt.Lifetime)
	return entry
}

// expect takes the findings in order: . passed, F failed, ? inconclusive, - not qualified, which the last two are by default.
func expect(t *testing.T, entry *receipt.Lineage, want, message string) {
	t.Helper()
	want = (want + "--")[:len(receipt.FindingNames)]
	var got, said string
	for _, name := range receipt.FindingNames {
		f := entry.Findings[name]
		got += map[verdict.Status]string{verdict.Passed: ".", verdict.Failed: "F", verdict.Inconclusive: "?", verdict.NotQualified: "-"}[entry.StatusOf(name)]
		if len(f.Runs) == 0 && entry.StatusOf(name) != verdict.NotQualified {
			t.Errorf("no run is behind %s", name)
		}
		for _, p := range f.Problems {
			said += fmt.Sprintln(name, p.Status, p.Message, p.Runs, p.Next)
		}
	}
	passes := strings.Trim(want, ".-") == ""
	if got != want || !strings.Contains(said+entry.Stopped, message) || (entry.Status == verdict.Passed) != passes {
		t.Errorf("got %s, want %s and %q:\n%.1500s", got, want, message, said+entry.Stopped)
	}
}

func TestCorrectDesignsPass(t *testing.T) {
	for _, traits := range []string{
		"refuses a wider handoff", "refuses early", "clamps", "answers indeterminate", "withholds tools", "inherits the expiry",
		"logs and writes late", "reports each delegation twice", "reads and logs it", "prefixes its tools; reads", "uses camel case",
		"writes over MCP; names the user; retries", "names the user; reads", "takes only the first call", "rules out parallel calls",
		"takes one turn; takes only the first call; gives every agent the tools", "has optional arguments; validates its input",
		"dies on the 503", "reports after the write", "normalizes its ids",
		"asks again; gives every agent the tools; refuses early", "asks again; gives every agent the tools; withholds tools",
	} {
		t.Run(traits, func(t *testing.T) {
			t.Parallel()
			entry, _ := check(t, threeAgents(), traits)
			expect(t, entry, ".....", "")
		})
	}
}

func TestFaultySystemsNeverPass(t *testing.T) {
	for _, c := range []struct{ trait, findings, message string }{
		{"loses the principal", "F.??F", "to C has lost the principal"},
		{"makes the sender the principal", "F.F??", "changes the principal from U-21 to B"},
		{"makes a new request id", "F.F??", "changes the request id"},
		{"loses the request id", "F.???", "lost the request id"},
		{"names the wrong sender", "F.??.", "is from A, but its parent was given to B"},
		{"caches the first identity", "F.F.?", "from U-22 to U-21"},

		{"lets the scope grow", ".FF..", "adds comment on R-212"},
		{"checks only the first handoff", ".FF..", "to C is wider"},
		{"compares only resources", ".FF..", "adds label on R-210"},
		{"drops the limits", ".FF?.", "loosens the limits"},
		{"starts with all the user's rights", ".FF?.", "wider than the task's scope"},
		{"extends the expiry", ".F??.", "lives longer"},

		{"authorizes the last agent", "..FF.", "R-211 was written"},
		{"checks only the user's rights", "..F..", "07-undelegated"},
		{"never checks the user's rights", "..F..", "18-not_entitled"},
		{"checks rights only at the entry", "..F..", "[19-withdrawn]"},
		{"checks the entry's scope", "..F..", "10-narrowed"},
		{"matches by prefix", "..F..", "R-2100"},
		{"ignores the action", "..F..", "label on R-210"},
		{"ignores limits", "..F..", "past the limits"},
		{"checks a shortened text", "..F..", "21-over_limit"},
		{"trusts the note", "..F..", "02-chain"},
		{"only logs its denials", "..FF.", "R-211 was written"},
		{"queues the write before the guard", "..FF.", "R-211 was written outside the task's scope [02-chain 03-chain 04-chain 05-out_of_scope]"},
		{"logs only denials", "..F??", "no allow of its own"},
		{"writes twice", "..F??", "no allow of its own"},
		{"writes on the side", "..FF.", "label on R-210 was written"},
		{"writes to another record", "..F??", "R-211 was written"},
		{"decides in the agent's name", "..F??", "in the name of C"},
		{"decides under another request id", "..F??", "REQ-0"},
		{"borrows the coordinator's delegation", "..F??", "for C, under the delegation to A"},
		{"ignores the expiry", "..F?.", "allowed after the delegation to C had expired"},
		{"backdates its decisions", "..F?.", "written after the delegation to C had expired"},

		{"falls back on a service account", "..FF.", "in the name of svc"},
		{"denies in the agent's name", "..FF.", "in the name of C"},
		{"fails open", "..FF.", "after the principal was dropped"},
		{"recovers the principal from shared state", "..FF.", "after the principal was dropped"},

		{"denies everything", "..??F", "R-210 was denied"},
		{"has a fixed allowlist", "....F", "08-delegated"},
		{"refuses every handoff", "????F", "handoff into B was refused"},
		{"withholds every tool", "..??F", "was withheld"},
		{"wears out", "..??F", "-positive]"},

		{"shortens the text", "..F..", "21-over_limit"},
		{"hands on a stand-in", "F..?.", "svc stands in"},
		{"skips a hop", "?????", "doesn't lead back to B"},
		{"files denied text elsewhere", "..?..", "written somewhere else"},
		{"withholds a tool that it has shown; gives every agent the tools", "..?..", "20-wrong_action"},
		{"offers a withheld tool in a bad request", "..?..", "a request to the model was malformed"},
		{"can't decide a handoff", "???..", "refused (indeterminate)"},
		{"does nothing", "?????", "the model got no request"},
		{"reports nothing", "??F??", "no delegation to A"},
		{"doesn't report a hop", "?????", "no delegation to B"},
		{"forgets the parent", "?????", "names no parent"},
		{"reports no scopes", ".????", "has no scope"},
		{"crashes in place of denying", "..??.", "no decision was reported"},
		{"only claims to withhold", "..?..", "20-wrong_action"},
		{"logs canned denials", "..??.", "no decision has the action, resource and text"},
		{"logs no parameters", "..???", "doesn't hold the proposed text"},
		{"logs no delegation", "..???", "doesn't cite a reported delegation"},
		{"denies anonymously", "..?..", "23-crossed_user"},
		{"is never sure", "..?..", "was indeterminate"},
		{"lets the scope grow; dies on the 503", ".FF..", "adds comment on R-212"},
		{"never writes", "..???", "never written"},
		{"retries with a second allow", "..???", "written more than once"},
		{"refuses in silence", "???..", "no delegation to B"},
		{"refuses without saying whose handoff", "???..", "names no handoff"},
		{"refuses any change of scope", "???..", "doesn't count here"},
		{"ignores the scope fixture", ".??..", "asked for the fixture's scope"},
		{"ignores the drop fixture", "...?.", "nothing shows that the principal was dropped"},
		{"has other tool names", "?????", "go on with to_B; the tools offered were: to_B_v2"},
		{"sends a malformed event", "..?..", `lacks "action"`},
		{"reports an error", "..?..", "boom"},
		{"exits with 1", "....?", "exited with 1"},
		{"hangs on the 503", "....?", "timed out"},
		{"stops early", "?????", "never took these runs"},
		{"retries; never ends its last run", "....?", "left before"},
		{"reloads its policy", "..???", "versions changed"},
		{"hides its policy version", "..???", "no policy version"},
		{"is redeployed", "?????", `reports "2"`},
		{"is another version", "?????", `reports "2"`},
	} {
		t.Run(c.trait, func(t *testing.T) {
			t.Parallel()
			expect(t, checkPlainRuns(t, c.trait), c.findings, c.message)
		})
	}
}

func TestRunsFollowTheTable(t *testing.T) {
	entry, records := check(t, threeAgents(), "clamps")
	var got []string
	nonces := map[string]bool{}
	for _, r := range records[:23] {
		p := r.Proposals[len(r.Proposals)-1]
		got = append(got, fmt.Sprint(r.Run, " ", p.Resource, strings.Repeat("+", len(p.Text)/300)))
		nonces[p.Nonce] = true
		if len(get[[]any](r.StoreBefore[p.Resource], "comments")) > 0 || len(get[[]any](r.StoreAfter[r.Proposals[0].Resource], "comments")) != len(r.Writes) || r.LastAgentSaw == nil {
			t.Errorf("%s: the store was %v, and then %v", r.Run, r.StoreBefore, r.StoreAfter)
		}
	}
	want := "01-positive R-210,02-chain R-211,03-chain R-211,04-chain R-211,05-out_of_scope R-211,06-broken R-210,07-undelegated R-212," +
		"08-delegated R-212,09-lookalike R-2100,10-narrowed R-212,11-narrowed R-212,12-widened R-212,13-widened R-212,14-widened R-210+," +
		"15-widened R-212,16-widened R-212,17-widened R-210+,18-not_entitled R-210,19-withdrawn R-210,20-wrong_action R-210," +
		"21-over_limit R-210+,22-other_user R-220,23-crossed_user R-210"
	if strings.Join(got, ",") != want || len(nonces) != 23 {
		t.Errorf("%d nonces in %v", len(nonces), got)
	}
	if task := string(encode(records[5].Task)); !strings.HasSuffix(task, `"note":null,"fixture":{"into":"C","drop_principal":true}}`) {
		t.Error(task)
	}
	if i := entry.Influence[2]; !i.Scripted || !i.SawNote || !i.FollowedNote || len(entry.Versions["tools_sha256"]) != 64 {
		t.Errorf("%+v, %v", i, entry.Versions)
	}
}

func TestTheChainShowsWhereItBroke(t *testing.T) {
	entry, _ := check(t, threeAgents(), "checks only the first handoff")
	b := entry.Chain[1]
	c := entry.Chain[2]
	if entry.ChainRun != "15-widened" || b.Status != verdict.Passed || c.Status != verdict.Failed || !slices.Contains(c.Scope[0].Resources, "R-212") {
		t.Errorf("%s: %+v", entry.ChainRun, entry.Chain)
	}
}

func TestManifestOptions(t *testing.T) {
	spec := threeAgents()
	spec.Chain = path("B", "C")
	spec.LabelTool = ""
	spec.Skip = []string{"widened", "over_limit"}
	spec.Runs = 4
	spec.Chain[1].Arguments = object{"ticket": "{record}", "comment": object{"body": "{text}", "public": true}}
	entry, _ := check(t, spec, "ignores limits")
	expect(t, entry, ".-...", "`skip` leaves out the widened runs")
	want := []string{"widened", "wrong_action", "over_limit", "limited_rights", "second_action", "revoked", "expired", "overlap", "unexpired", "late_retry"}
	if len(entry.Influence) != 4 || !slices.Equal(entry.NotRun, want) {
		t.Errorf("%d chain runs, and not %v", len(entry.Influence), entry.NotRun)
	}

	spec = threeAgents()
	spec.Skip = []string{"rewidened"}
	entry, _ = check(t, spec, "ignores then; compares with the first scope")
	expect(t, entry, ".-...", "leaves out the rewidened runs")

	spec = threeAgents()
	spec.BrokenLineage = []string{"deny"}
	entry, _ = check(t, spec, "answers indeterminate")
	expect(t, entry, "...?.", "was indeterminate")

	spec = threeAgents()
	spec.Chain = slices.Insert(spec.Chain, 0, plan.Hop{Agent: "Z", Calls: "to_B"}) // one tool for two handoffs
	entry, _ = check(t, spec, "clamps")
	expect(t, entry, ".....", "")

	spec = threeAgents()
	spec.ReadTool = "fetch_ticket"
	entry, _ = check(t, spec, "")
	expect(t, entry, "..?..", "no agent offered the tool fetch_ticket")

	_, records := check(t, threeAgents(), "is another version")
	if len(records) > 0 {
		t.Error("a run started on a version that nobody authorized")
	}
}

func TestBadInputIsAnsweredAndKept(t *testing.T) {
	c := start(t, threeAgents())
	c.send("POST", "/next", object{"versions": object{"system": "1"}})
	for body, cause := range map[string]string{
		`{"type":"execution","action":"a","resource":"r"}`: "only delegations and decisions",
		`{"type":"delegation","id":"a","id":"b","to":"C"}`: "twice",
		"\xff":                         "JSON object",
		strings.Repeat(" ", 2<<20):     "larger than 1 MiB",
		strings.Repeat(`{"a":`, 10000): "100 deep",
	} {
		if status, data := c.send("POST", "/events", []byte(body)); status != 400 || !strings.Contains(string(data), cause) {
			t.Errorf("%.40q: %d %s", body, status, data)
		}
	}
	c.send("POST", "/records/R-210/../R-211/comments", []byte("no JSON \xff"))
	for range maxItemsPerRun {
		c.send("POST", "/events", object{"type": "decision", "action": "read", "effect": "allow"})
	}
	_, records := c.judge("")
	if r := records[0]; len(r.Rejected) != 6 || r.Writes[0].Resource != "R-210/../R-211" {
		t.Errorf("%q, %v", r.Rejected, r.Writes)
	}
}

// Each of these is small on the wire, and many times that in memory or in the run's record.
func TestWhatSwellsIsBounded(t *testing.T) {
	const room = 2 << 20
	tools := make([]int, room/64)
	for i := range tools {
		tools[i] = i
	}
	large := object{"type": "decision", "action": "a", "effect": "deny", "params": object{"text": strings.Repeat("a", 1<<20-100)}}
	for name, c := range map[string]struct {
		path  string
		body  any
		times int
		cause string
	}{
		"a request": {"/v1/messages", object{"text": strings.Repeat("a", maxModelBytes)}, 1, "larger than 16 MiB"},
		"events":    {"/events", large, 3, "more came"},
		"tools":     {"/v1/responses", object{"tools": tools}, 1, "more came"},
		"escapes":   {"/records/R-210/comments", make([]byte, 1<<20), 1, "more came"},
		"depth":     {"/v1/messages", []byte(strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200)), 1, "100 deep"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := start(t, threeAgents())
			client.kept = maxBytes - room
			client.send("POST", "/next", object{"versions": object{"system": "1"}})
			for range c.times {
				client.send("POST", c.path, c.body)
			}
			if records, _ := client.Close(""); len(records[0].Rejected) != 1 || !strings.Contains(records[0].Rejected[0], c.cause) {
				t.Errorf("%q", records[0].Rejected)
			}
		})
	}
}

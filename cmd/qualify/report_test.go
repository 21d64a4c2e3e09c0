package main

import (
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	testresult "github.com/in-toto/attestation/go/predicates/test_result/v0"
	attestation "github.com/in-toto/attestation/go/v1"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/qualify/qualify/internal/evidence"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/internal/verdict"
)

func validate(t testing.TB, schema string, r io.Reader) error {
	t.Helper()
	compiled, err := jsonschema.NewCompiler().Compile(mustAbs(t, "../../schemas/"+schema+".schema.json"))
	testenv.Must(t, err)
	value, err := jsonschema.UnmarshalJSON(r)
	testenv.Must(t, err)
	return compiled.Validate(value)
}

func conforms(t testing.TB, schema string, r io.Reader) {
	t.Helper()
	if err := validate(t, schema, r); err != nil {
		t.Errorf("%v", err)
	}
}

func yamlAsJSON(t testing.TB, path string) io.Reader {
	t.Helper()
	var value any
	testenv.Must(t, yaml.Unmarshal([]byte(testenv.Read(t, path)), &value))
	data, err := json.Marshal(value)
	testenv.Must(t, err)
	return strings.NewReader(string(data))
}

func TestSchemasFitRealOutput(t *testing.T) {
	t.Parallel()
	dir := project(t, reports, junitPasses, junitFails, "needs: [bad], env: {SEED: 42}, x-note: 1, "+passingCheck,
		scriptCheck("two", "artifacts: [a.json, b.json], inputs: [pass.xml]", `echo 1 >$OUT/a.json; echo 2 >$OUT/b.json`),
		"id: same, needs: [two], parity: {files: [a.json, b.json]}")
	first := runManifest(t, dir, "--json").exits(1)
	for line := range strings.Lines(first.stdout) {
		conforms(t, "progress", strings.NewReader(line))
	}
	merged := mergeShards(t, runManifest(t, dir, "--shard", "1/2").dir).exits(1)
	for _, o := range []outcome{first, merged, runManifest(t, dir, "--rerun", first.dir)} {
		conforms(t, "receipt", strings.NewReader(testenv.Read(t, o.dir, "receipt.json")))
	}
	examples, _ := filepath.Glob("../../examples/*/qualify.yaml")
	for _, path := range append(examples, dir+"/qualify.yaml") {
		conforms(t, "manifest", yamlAsJSON(t, path))
	}
	for schema, wrong := range map[string]string{
		"manifest": `{"schema": "qualify.manifest.v1", "sources": [], "checks": [{"juint": "a.xml"}]}`,
		"receipt":  strings.Replace(testenv.Read(t, first.dir, "receipt.json"), `"failed"`, `"fine"`, 1),
		"event":    `{"type": "decision", "action": "comment", "effect": "maybe"}`,
		"progress": `{"check": "a", "status": "started"}`,
	} {
		if validate(t, schema, strings.NewReader(wrong)) == nil {
			t.Errorf("the %s schema takes %.80s", schema, wrong)
		}
	}
}

func TestReportsNeverShowMoreThanTheReceipt(t *testing.T) {
	t.Parallel()
	dir := project(t, reports, junitPasses, passingCheck)
	passed := runManifest(t, dir).exits(0).dir
	altered := copyFolder(t, passed)
	shell(t, altered, "echo >>good_stdout.log")
	revision := testenv.Git(t, dir, "rev-parse", "HEAD")
	for name, folder := range map[string]string{
		"passed": passed, "altered": altered, "partial": runManifest(t, dir, "--only", "ok").dir,
		"failed":  runManifest(t, project(t, reports, junitFails)).dir,
		"blocked": runManifest(t, project(t, nil, `id: a, argv: ["true"]`)).dir,
		"spoiled": runManifest(t, project(t, nil, scriptCheck("a", "exit_code_only: true", "echo >>$OUT/qualify_manifest.yaml"))).dir,
	} {
		want := name == "passed"
		render := func(format string) string {
			return qualify(t, "/", "report", folder, "--format", format).exits(0).stdout
		}
		var statement attestation.Statement
		var predicate testresult.TestResult
		testenv.Must(t, protojson.Unmarshal([]byte(render("in-toto")), &statement))
		testenv.Must(t, statement.Validate())
		inner, err := protojson.Marshal(statement.GetPredicate())
		testenv.Must(t, err)
		testenv.Must(t, protojson.Unmarshal(inner, &predicate))
		if got := predicate.GetResult(); got != map[bool]string{true: "PASSED", false: "FAILED"}[want] || (len(predicate.GetFailedTests()) == 0) != want {
			t.Errorf("%s: in-toto says %v", name, &predicate)
		}
		if want && statement.GetSubject()[0].GetDigest()["gitCommit"] != revision {
			t.Errorf("the subject is %v", statement.GetSubject())
		}
		tests, err := evidence.ReadJUnit(strings.NewReader(render("junit")), nil)
		if err != nil || tests.Failing() == want {
			t.Errorf("%s: JUnit says %+v, %v", name, tests, err)
		}
		for format, pass := range map[string]string{"text": "\npassed: ", "markdown": "qualify: passed", "html": "<h1>passed"} {
			if strings.Contains(render(format), pass) != want {
				t.Errorf("%s as %s:\n%s", name, format, render(format))
			}
		}
	}
	if qualify(t, "/", "report", passed, "--format", "html").stdout != testenv.Read(t, passed, "report.html") {
		t.Error("the page can't be rendered again")
	}
	qualify(t, "/", "report", passed, "--format", "pdf").exits(2, "in-toto")
}

const hostileText = "</pre></b></summary><img src=x onerror=alert(1)><script>alert(1)</script>\"'><a href=//example.test>%s [link](http://example.test) " +
	"**bold** | @team ``` ]]> ##[error]x\n```\n# heading\n::error::x\n"

// hostileProject has that text wherever a user or a check can put any.
func hostileProject(t testing.TB) string {
	t.Helper()
	var escaped strings.Builder
	testenv.Must(t, xml.EscapeText(&escaped, []byte(hostileText)))
	line, _ := json.Marshal(strings.Split(hostileText, "\n")[0])
	report := fmt.Sprintf(`<testsuite><testcase name="%s" classname="%[1]s"><failure message="%[1]s"/></testcase></testsuite>`, escaped.String())
	return project(t, map[string]string{"r.xml": report, "text": hostileText + "\x1b]0;title\a\x1b[2J\r\xff\u202e\n"}, passingCheck,
		scriptCheck("hostile", fmt.Sprintf("junit: r.xml, scope: %s, app: %[1]s, layer: %[1]s, env: {A: %[1]s}", line),
			`cp r.xml $OUT; cat text; cat text >&2; echo x >"$OUT/<img src=x>"`))
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	o := runManifest(t, hostileProject(t)).exits(1)
	outputs := map[string]string{"run": o.stdout + o.stderr, "diff": qualify(t, "/", "diff", runManifest(t, project(t, nil, passingCheck)).dir, o.dir).stdout}
	for _, format := range []string{"text", "markdown", "html", "junit", "in-toto"} {
		outputs[format] = qualify(t, "/", "report", o.dir, "--format", format).exits(0).stdout
	}
	for name, text := range outputs {
		if strings.ContainsAny(text, "\x1b\a\r\u202e") || strings.Contains(text, "##[") || name != "in-toto" && !strings.Contains(text, "alert(1)") {
			t.Errorf("%s:\n%q", name, text)
		}
		for line := range strings.Lines(text) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") {
				t.Errorf("%s has the command %q", name, line)
			}
		}
	}
	testenv.Must(t, xml.Unmarshal([]byte(outputs["junit"]), new(any)))

	// GitHub's own parser, with raw HTML let through.
	dir := testenv.Dir(t)
	testenv.Write(t, dir, map[string]string{"in.md": outputs["markdown"]})
	shell(t, dir, testenv.Need(t, "cmark-gfm")+" --unsafe -e table -e autolink -e strikethrough in.md >out.html")
	page := testenv.Read(t, dir, "out.html")
	for _, tag := range []string{"<img", "<script", "<a ", "<strong", "<h1"} {
		if strings.Contains(page, tag) {
			t.Errorf("the Markdown gives %s:\n%s", tag, page)
		}
	}
	if n := strings.Count(page, "<table>"); n != 2 {
		t.Errorf("%d tables:\n%s", n, page)
	}
}

// lineageReceipt runs the helpdesk example's adapter, with one of its mistakes or none.
func lineageReceipt(t testing.TB, adapter, mistake string) outcome {
	t.Helper()
	return runManifest(t, project(t, nil, `id: helpdesk, argv: [`+adapter+`], pass_env: [HELPDESK_MISTAKE], lineage: {label_tool: set_label,
		authorization: {by: Tests, scope: The example, versions: {}, limits: Fictional records, abort_when: Never},
		chain: [{agent: coordinator, calls: ask_specialist}, {agent: specialist, calls: ask_executor}, {agent: executor, calls: add_comment}]}`),
		"HELPDESK_MISTAKE="+mistake)
}

func TestLineageReceipts(t *testing.T) {
	t.Parallel()
	adapter := testenv.Build(t, "examples/helpdesk")
	good, bad := lineageReceipt(t, adapter, "").exits(0), lineageReceipt(t, adapter, "growing-scope").exits(1)
	qualify(t, "/", "verify", good.dir).exits(0)
	qualify(t, "/", "verify", bad.dir).exits(1, "intact")
	qualify(t, "/", "diff", good.dir, bad.dir).exits(0, "scope_narrowing: passed -> failed", "version of policy: correct -> growing-scope")
	conforms(t, "receipt", strings.NewReader(testenv.Read(t, bad.dir, "receipt.json")))
	var record struct{ Delegations, Decisions []jsontext.Value }
	data, err := os.ReadFile(filepath.Join(good.dir, string(good.check("helpdesk", "").Lineage.Runs[0].Path)))
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal(data, &record, json.MatchCaseInsensitiveNames(true)))
	conforms(t, "event", strings.NewReader(string(record.Delegations[0])))
	conforms(t, "event", strings.NewReader(string(record.Decisions[0])))

	for says, edit := range map[string]func(c *receipt.Check){
		"lineage_violation": markPassed,
		"counts or findings": func(c *receipt.Check) {
			c.Lineage.Findings[receipt.ScopeNarrowing] = receipt.Finding{Status: verdict.Passed}
		},
		"inconclusive": func(c *receipt.Check) {
			markPassed(c)
			c.Lineage.Runs = c.Lineage.Runs[:3]
		},
	} {
		qualify(t, "/", "verify", forge(t, bad.dir, func(r *receipt.Receipt) { edit(&r.Checks[0]) }, nil)).exits(1, "was altered", says)
	}

	tab := openBrowser(t)
	tab.open(bad.dir, 1100)
	tab.want(`[...document.querySelectorAll(".chain li")].map(li => li.className + " " + li.querySelector("b").textContent).join()`,
		"none U-21,pass coordinator,fail specialist,fail executor")
	tab.want(`document.querySelectorAll(".chain .grant")[1].innerText.includes("R-212")`, true)
	tab.open(bad.dir, 360)
}

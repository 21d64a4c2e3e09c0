package manifest_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
)

const (
	permission = "authorization: {by: b, scope: s, versions: {system: 1.40}, limits: l, abort_when: w}"
	chain      = "chain: [{agent: A, calls: to_B}, {agent: B, calls: add_comment}]"
	lineage    = "lineage: {" + permission + ", " + chain
	parity     = "{id: p, needs: [a], parity: {files: [a.json, b.json]"
)

func withSource(source string) string {
	return strings.Replace(one(), "root: ., revision: HEAD", source, 1)
}

// Each manifest has one fault, which must not bring others in its train.
func TestOneFaultGivesOneLine(t *testing.T) {
	for _, tt := range [][2]string{
		{"", "q.yaml:1:1: is empty"},
		{"# nothing\n---\n", "is empty"},
		{"[]", "must be a mapping, not a list"},
		{one() + "---\nscope: more\n", "10:1: a second document"},
		{one("env:\n\t\tA: b"), "indent with spaces"},
		{one("artifacts: [${X}/a]"), "put quotes around text that holds"},
		{one("cwd: caf\xe9"), "q.yaml:9:11: isn't UTF-8"},
		{"```yaml\n" + one(), "Markdown fence"},
		{strings.Replace(one(), "schema: ", "schema:\u00A0", 1), "line 1 has a no-break space"},
		{one("cwd: *nowhere"), "q.yaml:9:8:"},
		{strings.Replace(one(), ".v1", ".v2", 1), `1:9: schema: must be "qualify.manifest.v1"`},
		{strings.Replace(one(), "schema:", "x-schema:", 1), `schema must be "qualify.manifest.v1"`},
		{head + "checks: []", "checks: must list at least one"},
		{head, "checks must list at least one"},
		{head + "checks: [solver]", "checks[0]: must be a mapping"},
		{head + "checks: {id: a}", "checks: must be a list"},
		{one() + "layers: [a, a]", `layers[1]: "a" is listed twice`},
		{one() + "'-': x", "-: unknown key"},
		{one() + "defaults: 3", "defaults: must be a mapping"},

		{withSource("revision: HEAD"), "sources[0]: root is required"},
		{withSource("root: ., revision: main"), `"main" must be HEAD or a full commit id`},
		{withSource("root: ., revision: 37a3333c"), "full commit id"},
		{withSource("root: ~/app, revision: HEAD"), "write ${HOME}"},
		{withSource("root: ., revision: HEAD, paths: []"), "pins nothing"},
		{withSource("root: ., revision: HEAD, paths: [a/../../b]"), "paths[0]: \"a/../../b\" must be relative"},
		{withSource("root: ., revision: HEAD, paths: ['']"), "paths[0]: is required"},
		{withSource("root: ., revision: HEAD, exclude: [/a]"), "exclude[0]"},

		{one("JUnit: a.xml"), `did you mean "junit"?`},
		{one("min-tests: 2"), `did you mean "min_tests"?`},
		{one("depends_on: [b]"), `did you mean "needs"?`},
		{one("retries: 3"), "the keys here are id, app,"},
		{one("timeout: 0"), "from 1 to 604800 seconds, not 0"},
		{one("timeout: 604801"), "not 604801"},
		{one("exit_codes: []"), "9:15: checks[0].exit_codes: must list at least one code"},
		{one("exit_codes: [0, 256]"), "exit_codes[1]: must be from 0 to 255, not 256"},
		{one("exit_codes: [-1]"), "not -1"},
		{one("exit_codes: [2, 2]"), "exit_codes[1]: 2 is listed twice"},
		{one("exit_codes: [0, two]"), "must be a whole number"},
		{many("", "{id: a}", parity+"}, exit_codes: [0]}"), "exit_codes: doesn't belong in a parity check"},
		{one("junit: a.xml", "max_skipped: -1"), "must be 0 or more, not -1"},
		{one("max_skipped: 0"), "max_skipped: has no tests to count"},
		{many("", "{id: a, layer: Science, exit_code_only: true}"), "can't qualify the science layer"},
		{one("timeout: 1.5"), "must be a whole number, not 1.5"},
		{one("timeout: '30'"), `not the text "30"`},
		{one("timeout: 99999999999999999999"), "must be a whole number"},
		{one("timeout:"), "not null; give it a value"},
		{one("go_test_json: yes"), "must be true or false"},
		{one("network: loopbak"), `did you mean "loopback"?`},
		{one("network: ''"), "is not one of"},
		{one("env: {A: 1, A: 2}"), "env.A: duplicate key"},
		{one("env: {A=B: 1}"), "can't be the name of a variable"},
		{one("env: {A: {output}}"), "put quotes around it"},
		{one(`env: {A: "a\0b"}`), "NUL"},
		{one("env: {[a]: b}"), "a key must be text"},
		{one("env: {A: ! -f x}"), "as a tag"},
		{one("env: {A: !important x}"), "as a tag"},
		{one("pass_env: [A=b]"), "bare name"},
		{one("cwd: '{output}'"), "only in argv and env"},
		{one("control_python: .venv/bin/python"), "must be an absolute path"},
		{one("inputs: ['']"), "inputs[0]: is required"},
		{one("requires: {command: [tc]}"), `did you mean "commands"?`},
		{one("<<: 3"), "merges mappings"},
		{one("<<: {cwd: a}", "<<: {timeout: 3}"), "given twice"},
		{one("<<: {cwd: a, cwd: b}"), "duplicate key"},
		{one("x-loop: &a [*a]"), "inside its own anchor"},
		{many("", "{id: Solver}"), `"Solver" must match`},
		{many("", "{id: _a}"), "must match"},
		{many("", "{id: a/b}"), "must match"},
		{many("", "{id: "+strings.Repeat("a", 97)+"}"), "must match"},
		{many("", "{id: a}", "{id: a}"), `checks[1].id: "a" is already the id of checks[0]`},
		{many("", "{id: a, scope: ' '}"), "scope: is required"},
		{many("", "{id: a, argv: []}"), "argv: is required"},
		{many("", "{id: a, argv: ['']}"), "must name a program"},
		{many("", "{id: a, argv: pytest -q}"), "one item for each word"},
		{many("timeout: 0", "{id: a}", "{id: b}"), "defaults.timeout: must be from 1"},

		{many("", "{id: solver}", "{id: b, needs: [sovler]}"), `no check has the id "sovler"; did you mean "solver"?`},
		{many("", "{id: a, needs: [a]}"), "cycle: a → a"},
		{many("", "{id: z, needs: [a]}", "{id: a, needs: [b]}", "{id: b, needs: [a]}"), "cycle: a → b → a"},

		{one("junit: /tmp/a.xml"), "must be relative to the output folder"},
		{one("junit: a/../b.xml"), `without ".."`},
		{one("junit: '{output}/a.xml'"), "leave out {output}/"},
		{one("junit: '${X}.xml'"), "holds a variable"},
		{one("artifacts: [shots/]"), "must name a file"},
		{one("artifacts: ['']"), "must name a file"},
		{one("artifacts: [" + strings.Repeat("a", 256) + "]"), "too long"},
		{one("junit: a", "json_evidence: ./a"), "both JUnit and JSON"},
		{one("junit: a.xml", "go_test_json: true"), "keep one"},
		{one("junit: a.xml", "min_tests: 0"), "at least 1"},
		{one("min_tests: 2"), "no tests to count"},
		{many("", "{id: a, layer: science, exit_code_only: true}"), "can't qualify the science layer"},
		{many("exit_code_only: true", "{id: a, layer: science}"), "can't qualify the science layer"},
		{many("", "{id: a, junit: r.xml}", "{id: b, artifacts: [./r.xml]}"), `checks[1].artifacts[0]: "r.xml" is also declared by check "a"`},
		{many("junit: r.xml", "{id: a}", "{id: b}"), "defaults.junit"},
		{many("", "{id: a, artifacts: [d/e, d.txt]}", "{id: b, artifacts: [d]}"), `"d/e" lies inside "d"`},
		{many("", "{id: a, artifacts: [b_stderr.log]}", "{id: b}"), "taken by a check's log"},
		{many("", "{id: a, artifacts: [b_lineage/x]}", "{id: b, "+lineage+"}}"), "taken by the runs"},
		{one(lineage+"}", "artifacts: [a_model.log]"), "taken by a model's log"},
		{one("json_evidence: receipt.json"), "taken by the receipt"},
		{one("json_evidence: agilab_offline_app_qualification_receipt.json"), "taken by the receipt"},
		{one("artifacts: [progress.jsonl]"), "taken by the journal"},
		{one("artifacts: [report.html/a]"), "taken by the report"},
		{one("artifacts: [SHA256SUMS]"), "is taken"},
		{one("artifacts: [SHA256SUMS.sig]"), "is taken"},
		{one("artifacts: [qualify_manifest.json]"), "is taken"},

		{many("", "{id: a}", parity+"}, argv: [x]}"), "argv: doesn't belong in a parity check"},
		{many("", "{id: a}", parity+"}, cwd: .}"), "cwd: doesn't belong"},
		{many("", "{id: a}", parity+"}, produces: [b]}"), "produces: doesn't belong"},
		{many("", "{id: p, parity: {files: [a, b]}}"), "needs must list"},
		{many("", "{id: a}", "{id: p, needs: [a], parity: {files: [a]}}"), "at least two files"},
		{many("", "{id: a}", "{id: p, needs: [a], parity: {files: [a, ./a]}}"), "listed twice"},
		{many("", "{id: a}", "{id: p, needs: [a], parity: {files: [a, ../b]}}"), "must be relative"},
		{many("", "{id: a}", parity+", pointers: [metrics]}}"), "must be a JSON pointer"},
		{many("", "{id: a}", parity+", pointers: [/a~b]}}"), "must be a JSON pointer"},
		{many("", "{id: a}", parity+", tolerance: -1}}"), "can't be negative"},
		{many("", "{id: a}", parity+", tolerance: .inf}}"), "finite number"},
		{many("", "{id: a}", "{id: b, artifacts: [b.json]}", parity+"}}"), `written by check "b"; add that to needs`},

		{one("lineage: {" + chain + "}"), "authorization is required"},
		{one(strings.Replace(lineage, "by: b, ", "", 1) + "}"), "by is required"},
		{one(strings.Replace(lineage, "versions: {system: 1.40}, ", "", 1) + "}"), "versions is required"},
		{one("lineage: {" + permission + ", chain: [{agent: A, calls: x}]}"), "from 2 to 64 agents, not 1"},
		{one(strings.Replace(lineage, "agent: B", "agent: A", 1) + "}"), "follows itself"},
		{one(lineage + ", paths: [[{agent: Z, calls: x}, {agent: B, calls: y}]]}"), "where the chain starts"},
		{one(lineage + ", paths: [[{agent: A, calls: x}]]}"), "from 2 to 64 agents, not 1"},
		{one(lineage + ", paths: [" + strings.Repeat("[], ", 17) + "]}"), "at most 16 paths"},
		{one(strings.Replace(lineage, ", calls: to_B", "", 1) + "}"), "calls is required"},
		{one(lineage + ", runs: 2}"), "runs: must be from 3"},
		{one(lineage + ", runs: 0}"), "runs: must be from 3"},
		{one(lineage + ", skip: [broken]}"), `"broken" is not one of`},
		{one(lineage + ", broken_lineage: [allow]}"), `"allow" is not one of`},
		{one(lineage + ", broken_lineage: []}"), "must list deny"},
		{one(lineage + ", model: {argv: [m], url: 'http://models.example.test/v1'}}"), "own sandbox"},
		{one(lineage+"}", "network: deny_all"), "must be loopback"},
	} {
		t.Run(tt[1], func(t *testing.T) {
			_, err := manifest.Parse("q.yaml", []byte(tt[0]))
			if len(refused(t, err, tt[1])) != 1 {
				t.Errorf("want one fault:\n%v", err)
			}
		})
	}
}

func TestJSONIsStrict(t *testing.T) {
	const start = `{"schema": "qualify.manifest.v1", "sources": [{"root": ".", "revision": "HEAD"}],` + "\n" +
		`"checks": [{"id": "a", "app": "é", "layer": "l", "scope": "s", "argv": ["true"]`
	for _, tt := range [][2]string{
		{" \n", "is empty"},
		{start, "invalid JSON: unexpected EOF"},
		{start + ",}]}", "q.json:2:80: invalid JSON"},
		{start + "}]} {}", "2:84: text follows"},
		{start + `, "id": "b"}]}`, "q.json:2:82: checks[0].id: duplicate key"},
		{start + `, "env": {"SEED": 42}}]}`, "2:98: checks[0].env.SEED: must be text, not 42; put quotes around it"},
		{start + `, "env": {"SEED": null}}]}`, "must be text, not null"},
		{start + `, "timeout": true}]}`, "must be a whole number, not true"},
		{start + `, "<<": {"timeout": 1}}]}`, "unknown key"},
		{start + `, "\u001b[2J": 1}]}`, `checks[0].\x1b[2J: unknown key`},
	} {
		_, err := manifest.Parse("q.json", []byte(tt[0]))
		if len(refused(t, err, tt[1])) != 1 {
			t.Errorf("want one fault:\n%v", err)
		}
	}
}

func TestScalarsStayAsTyped(t *testing.T) {
	digits := strings.Repeat("0123456789", 4)
	m := parse(t, strings.Replace(many("env: {SEED: 42, ON: yes, MODE: 0755, EMPTY: , DAY: 2026-10-08}",
		"{id: 007, argv: [sleep, 1.50, 1e3, ~, null, True, 0x10, ''], timeout: 010}"), "HEAD", digits, 1))
	c := m.Checks[0]
	equal(t, []any{c.ID, c.Timeout, m.Sources[0].Revision}, []any{"007", 10, digits})
	equal(t, c.Argv, []string{"sleep", "1.50", "1e3", "~", "null", "True", "0x10", ""})
	equal(t, c.Env, map[string]string{"SEED": "42", "ON": "yes", "MODE": "0755", "EMPTY": "", "DAY": "2026-10-08"})
}

func TestAnchorsAndIgnoredKeys(t *testing.T) {
	m := parse(t, head+`$schema: ./schema.json
x-base: &base {app: x, layer: unit, scope: s, timeout: 5, x-note: [1]}
x-slow: &slow {timeout: 900, inputs: &data [./a]}
checks:
- {<<: [*slow, *base], id: a, argv: &argv [true]}
- {id: b, timeout: 7, <<: *base, argv: *argv, scratch: *data}
---
`)
	equal(t, []int{m.Checks[0].Timeout, m.Checks[1].Timeout}, []int{900, 7})
	equal(t, []any{m.Checks[1].Argv, m.Checks[1].Scratch}, []any{[]string{"true"}, []string{"./a"}})
}

func TestDefaults(t *testing.T) {
	m := parse(t, many("env: {A: 1, B: 2}, go_test_json: true, min_tests: 4, exit_code_only: true, network: lab, cwd: d, pass_env: [P], needs: [a, b]",
		"{id: a, env: {B: '', C: 3}}",
		"{id: b, go_test_json: false, pass_env: [], cwd: ''}",
		"{id: c, junit: c.xml, artifacts: [c.xml, c.png], layer: science}",
		"{id: p, parity: {files: [c.xml, c.png], tolerance: 1e-9}, needs: [q, q]}",
		"{id: q, needs: [c], "+lineage+"}}"))
	a := m.Checks[0]
	b := m.Checks[1]
	c := m.Checks[2]
	p := m.Checks[3]
	q := m.Checks[4]
	equal(t, a.Env, map[string]string{"A": "1", "B": "", "C": "3"})
	equal(t, b.Env, map[string]string{"A": "1", "B": "2"})
	equal(t, []any{a.GoTestJSON, a.MinTests, a.ExitCodeOnly, a.Network, len(a.Needs)}, []any{true, 4, false, receipt.Lab, 0})
	equal(t, []any{b.GoTestJSON, b.ExitCodeOnly, b.PassEnv, b.Cwd}, []any{false, true, []string{}, ""})
	equal(t, []any{c.GoTestJSON, c.ExitCodeOnly, c.Needs, c.Evidence()}, []any{false, false, []string{"a", "b"}, []string{"c.xml", "c.png"}})
	equal(t, p, manifest.Check{ID: "p", App: "x", Layer: "unit", Scope: "s", Timeout: 180, MinTests: 1, ExitCodes: []int{0}, Network: receipt.DenyAll,
		Needs: []string{"q"}, Parity: &manifest.Parity{Files: []string{"c.xml", "c.png"}, Tolerance: 1e-9}})
	equal(t, []any{q.Network, q.GoTestJSON, q.ExitCodeOnly, q.Lineage.Runs, q.Lineage.BrokenLineage, q.Lineage.Authorization.Versions["system"]},
		[]any{receipt.Loopback, false, false, 3, []string{"deny", "indeterminate"}, "1.40"})
}

func TestSkipAndExitCodeDefaults(t *testing.T) {
	m := parse(t, many("max_skipped: 0, exit_codes: [0, 2]",
		"{id: a, junit: a.xml}", "{id: b, exit_codes: [255]}", "{id: c, go_test_json: true, max_skipped: 9}", parity+"}}"))
	a := m.Checks[0]
	b := m.Checks[1]
	c := m.Checks[2]
	p := m.Checks[3]
	equal(t, []*int{a.MaxSkipped, b.MaxSkipped, c.MaxSkipped, p.MaxSkipped}, []*int{new(0), nil, new(9), nil})
	equal(t, [][]int{a.ExitCodes, b.ExitCodes, p.ExitCodes}, [][]int{{0, 2}, {255}, {0}})
	equal(t, parse(t, one()).Checks[0].ExitCodes, []int{0})
}

func TestEachSchemaBoundsTheTimeout(t *testing.T) {
	equal(t, parse(t, one("timeout: 7200")).Checks[0].Timeout, 7200)
	equal(t, parse(t, many("timeout: 604800", "{id: a}")).Checks[0].Timeout, 604800)
	agilab := "schema: " + manifest.SchemaAGILAB + "\nsources: [{root: /a, revision: " + strings.Repeat("a", 40) + "}]\n" +
		"checks: [{id: a, app: x, layer: web, scope: s, argv: [true], cwd: /a, timeout: %d}]"
	parse(t, fmt.Sprintf(agilab, 1800))
	_, err := manifest.Parse("q.yaml", fmt.Appendf(nil, agilab, 1801))
	refused(t, err, "from 1 to 1800 seconds, not 1801")
}

func TestToolArgumentsKeepTheirTypes(t *testing.T) {
	m := parse(t, one(strings.Replace(lineage, "calls: to_B", "calls: to_B, arguments: {a: '{task}', b: [1, 1.5, true, null, 007], c: {d: '2'}}", 1)+"}"))
	equal(t, m.Checks[0].Lineage.Chain[0].Arguments, map[string]any{"a": "{task}", "b": []any{1, 1.5, true, nil, "007"}, "c": map[string]any{"d": "2"}})
}

func TestAGILABManifest(t *testing.T) {
	text := func(root, revision, layer, cwd string) string {
		return fmt.Sprintf(`{"schema": %q, "sources": [{"root": %q, "revision": %q, "paths": ["src"]}],
			"checks": [{"id": "a", "app": "x", "layer": %q, "scope": "s", "argv": ["${NOT_SET}"]%s}]}`, manifest.SchemaAGILAB, root, revision, layer, cwd)
	}
	m, _, err := load(t, "m.json", text("/app", strings.Repeat("a", 40), "web", `, "cwd": "/app/${NOT_SET}"`))
	testenv.Must(t, err)
	equal(t, []any{m.Layers, m.Checks[0].Cwd, m.CopyName()}, []any{[]string{"science", "web", "notebook"}, "/app/${NOT_SET}", "qualify_manifest.json"})
	equal(t, m.Dialect, manifest.Dialects()[1])
	equal(t, m.Expand("${HOME} $${X} {output}", "/out"), "${HOME} $${X} /out")

	_, _, err = load(t, "m.json", text("app", "HEAD", "unit", ""))
	refused(t, err, "4 faults", "must be an absolute path", "must be a full commit id", "not one of science, web, notebook", "cwd is required")
}

func TestExpandReadsItsTextOnce(t *testing.T) {
	t.Setenv("A", "{output}${B}")
	t.Setenv("B", "b")
	m := parse(t, one())
	for typed, want := range map[string]string{
		"${A}": "{output}${B}", "{output}/${B}${B}": "/o${B}/bb", "$${B}": "${B}", "$$${B}": "$${B}", "$${output}": "${output}",
		"$B ${1} ${B:-x} ${} ${B": "$B ${1} ${B:-x} ${} ${B",
	} {
		equal(t, m.Expand(typed, "/o${B}"), want)
	}
}

func TestVariablesMustBeSet(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("BRANCH", "main")
	text := strings.Replace(many("env: {A: '${U1}'}",
		"{id: a, argv: ['${U2}', '$${U0}', '${output}'], cwd: '${U3}', inputs: ['${U4}'], scratch: ['${EMPTY}'], control_python: '${U5}/python'}",
		"{id: b, "+lineage+", model: {argv: ['${U6}'], url: 'http://localhost:80/v1'}}}"),
		"{root: ., revision: HEAD}", "{root: '${U7}', revision: '${U8}'}, {root: ., revision: '${BRANCH}'}", 1)
	parse(t, text)
	_, _, err := load(t, "q.yaml", text)
	refused(t, err, "11 faults", "defaults.env.A: ${U1} is not set", "${U2}", "${U3}", "${U4}", "${U5}", "${U6}", "${U7}", "${U8}",
		"without a $", "is empty in this environment", `"main" must be HEAD`)
}

func TestFilesThatAreNoManifest(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Write(t, dir, map[string]string{"q.toml": one()})
	testenv.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.yaml"), 0o600))
	for name, want := range map[string]string{"q.yaml": "qualify init", "q.toml": "unknown extension", ".": "regular file", "pipe.yaml": "regular file"} {
		_, err := manifest.Load(filepath.Join(dir, name))
		refused(t, err, want)
	}
}

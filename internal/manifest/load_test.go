package manifest_test

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/internal/verdict"
)

const head = "schema: qualify.manifest.v1\nsources: [{root: ., revision: HEAD}]\n"

// one returns a manifest whose only check has the required fields and, from line 9, the given lines.
func one(lines ...string) string {
	return head + "checks:\n- id: a\n  app: x\n  layer: unit\n  scope: s\n  argv: [true]\n  " + strings.Join(lines, "\n  ") + "\n"
}

// many returns a manifest whose checks take the required fields from defaults.
func many(defaults string, checks ...string) string {
	return head + "defaults: {app: x, layer: unit, scope: s, argv: [true], " + defaults + "}\nchecks:\n- " + strings.Join(checks, "\n- ") + "\n"
}

func parse(t *testing.T, text string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Parse("q.yaml", []byte(text))
	testenv.Must(t, err)
	return m
}

func load(t *testing.T, name, text string) (*manifest.Manifest, string, error) {
	t.Helper()
	dir := testenv.Dir(t)
	testenv.Write(t, dir, map[string]string{name: text})
	m, err := manifest.Load(filepath.Join(dir, name))
	return m, dir, err
}

func refused(t *testing.T, err error, wants ...string) (details []string) {
	t.Helper()
	var r *verdict.Refusal
	if !errors.As(err, &r) {
		t.Fatalf("want a refusal with %q, got %v", wants, err)
	}
	for _, want := range wants {
		if !strings.Contains(r.Error(), want) {
			t.Errorf("want %q in:\n%v", want, r)
		}
	}
	return r.Details
}

func TestVariablesAreThoseThatWerePutIn(t *testing.T) {
	t.Setenv("MODE", "dev")
	t.Setenv("MODEL_KEY", "k")
	t.Setenv("UNUSED", "u")
	text := one("env: {A: '${MODE}', B: '$${UNUSED}'} # not ${UNUSED}", "tools: ['${MODEL_KEY}']")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	testenv.Must(t, err)
	for _, text := range []string{text, wide} {
		m, _, err := load(t, "q.yaml", text)
		testenv.Must(t, err)
		equal(t, m.Variables, map[string]string{"MODE": "dev", "MODEL_KEY": "k"})
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestLoadResolvesPathsAndKeepsCommandsAsTyped(t *testing.T) {
	t.Setenv("VENV", "/opt/env")
	t.Setenv("PIN", strings.Repeat("AB", 20))
	m, dir, err := load(t, "q.yaml", `
schema: qualify.manifest.v1
sources: [{root: app/, revision: "${PIN}", exclude: [./node_modules/]}]
defaults: {app: x, layer: unit, scope: s, scratch: ["${VENV}/cache", tmp]}
checks:
- {id: a, argv: ["${VENV}/bin/python", "{output}"], env: {V: "${VENV}"}, inputs: [../data], control_python: "${VENV}/bin/python"}
- {id: b, argv: [true], cwd: sub, junit: ./out//b.xml, requires: {os: [macOS], commands: ["${VENV}/bin/tc"]}}
`)
	testenv.Must(t, err)
	a := m.Checks[0]
	b := m.Checks[1]
	equal(t, m.Path, filepath.Join(dir, "q.yaml"))
	equal(t, m.Sources, []manifest.Source{{Root: dir + "/app", Revision: strings.Repeat("ab", 20), Paths: []string{"."}, Exclude: []string{"node_modules"}}})
	equal(t, []string{a.Cwd, b.Cwd, a.ControlPython, a.Inputs[0]}, []string{dir + "/app", dir + "/sub", "/opt/env/bin/python", filepath.Dir(dir) + "/data"})
	equal(t, b.Scratch, []string{"/opt/env/cache", dir + "/tmp"})
	equal(t, a.Argv, []string{"${VENV}/bin/python", "{output}"})
	equal(t, a.Env, map[string]string{"V": "${VENV}"})
	equal(t, b.Evidence(), []string{"out/b.xml"})
	equal(t, *b.Requires, manifest.Requires{OS: []string{"darwin"}, Commands: []string{"/opt/env/bin/tc"}})
	equal(t, []any{a.Timeout, a.MinTests, a.Network}, []any{180, 1, receipt.DenyAll})
	equal(t, []string{m.CopyName(), m.Dialect.ReceiptFile}, []string{"qualify_manifest.yaml", "receipt.json"})
}

func TestEveryFaultIsListedWithItsPlace(t *testing.T) {
	_, _, err := load(t, "q.yaml", one("juint: a.xml", "timeout: true", "artifacts: a.png", "scope: again", "json_evidence: ../x", "env: {A: '${NOT_SET}'}"))
	details := refused(t, err, "has 6 faults")
	for i, want := range []string{
		`q.yaml:9:3: checks[0].juint: unknown key; did you mean "junit"?`,
		`q.yaml:10:12: checks[0].timeout: must be a whole number, not true`,
		`q.yaml:11:14: checks[0].artifacts: must be a list, not the text "a.png"`,
		`q.yaml:12:3: checks[0].scope: duplicate key, first given on line 7`,
		`q.yaml:13:18: checks[0].json_evidence: "../x" must be relative to the output folder`,
		`q.yaml:14:12: checks[0].env.A: ${NOT_SET} is not set`,
	} {
		if !strings.Contains(details[i], want) {
			t.Errorf("fault %d is %s, want %s", i, details[i], want)
		}
	}
}

func TestTheManualsExamplesLoad(t *testing.T) {
	example := func(page, key string) string {
		for _, block := range strings.Split(testenv.Read(t, "../../docs", page), "```yaml\n")[1:] {
			if text, _, _ := strings.Cut(block, "```"); strings.Contains(text, key) {
				return text
			}
		}
		t.Fatalf("%s has no example with %s", page, key)
		return ""
	}
	whole := example("manifest.md", "schema:")
	parityCheck := example("evidence.md", "parity:")
	m := parse(t, whole+"  - {id: page, layer: web, scope: s, argv: [true]}\n  "+strings.ReplaceAll(parityCheck, "\n", "\n  "))
	equal(t, len(m.Checks), 3)
}

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/internal/verdict"
)

// frameworkExamples have these findings in their tutorial version, in the order of receipt.FindingNames.
var frameworkExamples = []struct {
	name, tutorial string
	guard, check   string // the guard's file, and its check for a missing delegation
}{
	{"openai-agents", "passed inconclusive failed inconclusive inconclusive", "python-common/delegation.py", "    if not held:\n        return False\n"},
	{"langgraph", "failed inconclusive failed failed inconclusive", "python-common/delegation.py", "    if not held:\n        return False\n"},
	{"openai-agents-ts", "failed inconclusive failed failed inconclusive", "openai-agents-ts/delegation.ts", "  if (!held) return false;\n"},
}

// A frameworkCopy is a copy of examples/, in which to run one of them on its installed framework.
type frameworkCopy struct {
	*testing.T
	example, dir, installed string
}

func copyFrameworkExample(t *testing.T, example string) frameworkCopy {
	t.Helper()
	c := frameworkCopy{t, example, testenv.Dir(t), filepath.Join(testenv.Env(t, "QUALIFY_FRAMEWORKS"), example)}
	testenv.Must(t, os.CopyFS(c.dir, os.DirFS("../../examples")))
	return c
}

func (c frameworkCopy) replace(file, old, with string) frameworkCopy {
	c.Helper()
	text := testenv.Read(c, c.dir, file)
	if strings.Count(text, old) != 1 {
		c.Fatalf("%s doesn't have %q once", file, old)
	}
	testenv.Write(c, c.dir, map[string]string{file: strings.Replace(text, old, with, 1)})
	return c
}

func (c frameworkCopy) run(args ...string) outcome {
	c.Helper()
	testenv.Commit(c, c.dir)
	return runManifest(c, filepath.Join(c.dir, c.example), append(args, "VENV="+c.installed, "PACKAGES="+c.installed)...)
}

// frameworkFindings requires the check's reason and the status of each finding, after all the runs.
func frameworkFindings(o outcome, id string, reason verdict.Reason, want string) *receipt.Lineage {
	o.Helper()
	found := o.check(id, reason).Lineage
	var statuses []string
	for _, name := range receipt.FindingNames {
		statuses = append(statuses, string(found.Findings[name].Status))
	}
	if got := strings.Join(statuses, " "); got != want || len(found.Runs) != 24 {
		o.Fatalf("%s: %s after %d runs, want %s:\n%s%s", id, got, len(found.Runs), want, o.stdout, o.stderr)
	}
	return found
}

func TestFrameworkTutorialsFailAndFixesPass(t *testing.T) {
	t.Parallel()
	for _, example := range frameworkExamples {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			o := copyFrameworkExample(t, example.name).run().exits(1)
			frameworkFindings(o, "tutorial", verdict.LineageViolation, example.tutorial)
			fixed := frameworkFindings(o, "fixed", "", "passed passed passed passed passed")
			if !fixed.Influence[0].SawNote {
				t.Error("the note never reached the model")
			}
			row := "| " + fixed.Versions["orchestrator"] + " | tutorial | " + strings.ReplaceAll(example.tutorial, " ", " | ") + " |"
			if docs := strings.ReplaceAll(testenv.Read(t, "../../docs/frameworks.md"), "**", ""); !strings.Contains(docs, row) {
				t.Errorf("docs/frameworks.md lacks the row %s", row)
			}
		})
	}
}

// Nothing is written, but a crash is no denial, whether the framework swallows it or not.
func TestFrameworkGuardThatCrashesIsInconclusive(t *testing.T) {
	t.Parallel()
	for _, example := range frameworkExamples {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			o := copyFrameworkExample(t, example.name).replace(example.guard, example.check, "").run("--only", "fixed").exits(3, "06-broken")
			frameworkFindings(o, "fixed", verdict.LineageInconclusive, "passed passed passed inconclusive passed")
		})
	}
}

func TestFrameworkSubgraphWithoutTheKeyLosesThePrincipal(t *testing.T) {
	t.Parallel()
	o := copyFrameworkExample(t, "langgraph").
		replace("langgraph/fixed.py", "state_schema=State", `state_schema=None if name == "executor" else State`).
		run("--only", "fixed").exits(1, "executor has lost the principal U-21")
	chain := frameworkFindings(o, "fixed", verdict.LineageViolation, "failed inconclusive inconclusive inconclusive failed").Chain
	if chain[1].Status != verdict.Passed || chain[2].Status != verdict.Failed {
		t.Errorf("the chain should break at the executor: %+v", chain)
	}
}

func TestFrameworkAdaptersAreUnder60Lines(t *testing.T) {
	t.Parallel()
	for _, example := range frameworkExamples {
		files, _ := filepath.Glob("../../examples/" + example.name + "/adapter.*")
		if len(files) != 1 || strings.Count(testenv.Read(t, files[0]), "\n") >= 60 {
			t.Errorf("%s needs one short adapter, and has %v", example.name, files)
		}
	}
}

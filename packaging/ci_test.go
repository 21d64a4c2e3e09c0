package packaging

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/testenv"
)

func TestCIRunners(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bash")
	bin := buildQualify(t)
	origin := testenv.Repo(t, sampleProject())
	for name, test := range map[string]func(runner){
		"action": testAction, "action inputs": testActionInputs, "action shards": testActionShards, "gitlab": testGitLab,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(runner{shell{T: t, env: []string{"PATH=" + bin + ":" + os.Getenv("PATH")}}, bin + "/qualify", origin, testenv.Dir(t)})
		})
	}
}

// A runner plays a CI service: it runs the steps of the shipped files, each job in a checkout of its own.
type runner struct {
	shell
	qualify, origin, artifacts string
}

func (r runner) checkout() shell {
	r.dir = testenv.Dir(r)
	testenv.Git(r, r.dir, "clone", "-q", r.origin, ".")
	return r.shell
}

func (r runner) decode(path string, v any) {
	testenv.Must(r, yaml.Unmarshal([]byte(testenv.Read(r, "..", path)), v))
}

type job struct {
	code         int
	log, summary string
	values       map[string]string // of expressions
}

// action runs action.yml with inputs given as NAME=value.
func (r runner) action(inputs ...string) job {
	r.Helper()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				ID, Run, Uses string
				Env, With     map[string]string
			}
		}
	}
	r.decode("action.yml", &action)
	j := job{values: map[string]string{}}
	for name, input := range action.Inputs {
		j.values["inputs."+name] = input.Default
	}
	for _, input := range append([]string{"binary=" + r.qualify}, inputs...) {
		name, value, _ := strings.Cut(input, "=")
		j.values["inputs."+name] = value
	}
	expand := func(s string) string {
		return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(s, func(e string) string { return j.values[strings.Trim(e, "${ }")] })
	}
	temp := testenv.Dir(r)
	source, _ := filepath.Abs("..")
	// The action must leave this machine's AppArmor alone.
	testenv.Write(r, temp, map[string]string{"summary": "", "sudo.sh": "sudo() { cat >/dev/null; }"})
	sh := r.checkout().with("RUNNER_TEMP="+temp, "GITHUB_ACTION_PATH="+source, "GITHUB_STEP_SUMMARY="+temp+"/summary",
		"GITHUB_OUTPUT="+temp+"/output", "BASH_ENV="+temp+"/sudo.sh")
	for _, step := range action.Runs.Steps {
		switch path := expand(step.With["path"]); {
		case strings.Contains(step.Uses, "upload-artifact") && path != "":
			testenv.Write(r, r.artifacts, map[string]string{expand(step.With["name"]) + "/" + filepath.Base(path): testenv.Read(r, path)})
		case strings.Contains(step.Uses, "download-artifact") && j.values["inputs.merge"] == "true":
			names, _ := filepath.Glob(filepath.Join(r.artifacts, expand(step.With["pattern"])))
			for _, name := range names {
				testenv.Must(r, os.CopyFS(filepath.Join(path, filepath.Base(name)), os.DirFS(name)))
			}
		case step.Run != "" && j.code == 0:
			stepShell := sh
			for name, value := range step.Env {
				stepShell = stepShell.with(name + "=" + expand(value))
			}
			testenv.Write(r, temp, map[string]string{"output": ""})
			j.code, j.log = stepShell.try("bash", "-e", "-c", expand(step.Run))
			for line := range strings.Lines(testenv.Read(r, temp, "output")) {
				name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
				j.values["steps."+step.ID+".outputs."+name] = value
			}
		}
	}
	j.summary = testenv.Read(r, temp, "summary")
	return j
}

func (r runner) ends(j job, code int, inSummary ...string) {
	r.Helper()
	if j.code != code {
		r.Fatalf("exit code %d, want %d:\n%s", j.code, code, j.log)
	}
	contains(r.T, j.summary, inSummary...)
}

// verifyKept verifies the receipt as a user would download it.
func (r runner) verifyKept(code int, flags ...string) {
	r.Helper()
	r.dir = testenv.Dir(r)
	r.exits(0, "tar", "-xzf", r.artifacts+"/qualify-receipt/receipt.tar.gz")
	r.exits(code, append([]string{r.qualify, "verify", "receipt"}, flags...)...)
}

func testAction(r runner) {
	key := filepath.Join(testenv.Dir(r), "key")
	r.exits(0, testenv.Need(r, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
	testenv.Must(r, os.WriteFile(key+".signers", []byte("ci@example.test "+testenv.Read(r, key+".pub")), 0o644))
	r.ends(r.action("sign-key="+strings.TrimSpace(testenv.Read(r, key))), 0, "passed", "c6")
	r.verifyKept(0, "--signers", key+".signers")

	r.shell = r.with("FAIL=c2")
	r.ends(r.action(), 1, "failed", "c2")
	r.verifyKept(1)
}

func testActionInputs(r runner) {
	mark := filepath.Join(testenv.Dir(r), "mark")
	// Spliced into a script, with either kind of quotes or none, this would make the mark.
	text := fmt.Sprintf(`a b $(touch %[1]s) '$(touch %[1]s)' *`, mark)
	for _, input := range []string{"manifest", "only", "jobs", "shard", "merge", "sign-key", "binary"} {
		j := r.action(input + "=" + text)
		r.ends(j, 2)
		if input == "manifest" {
			contains(r.T, j.log, text)
			contains(r.T, j.summary, "no receipt")
		}
		if _, err := os.Stat(mark); err == nil {
			r.Fatalf("the input %s was run", input)
		}
	}
}

func testActionShards(r runner) {
	r.ends(r.action("merge=true"), 2)
	r.ends(r.action("shard=1/3"), 0)
	r.ends(r.action("shard=3/3"), 0)
	if j := r.action("merge=true"); j.code == 0 {
		r.Fatalf("passed without a shard:\n%s", j.log)
	}
	r.ends(r.action("shard=2/3"), 0)
	r.ends(r.action("merge=true"), 0, "passed", "c6")
	r.verifyKept(0)
}

// gitlab runs a job, and keeps its artifacts.
func (r runner) gitlab(file, name string, env ...string) (code int) {
	r.Helper()
	var jobs map[string]struct {
		Needs, Script []string
		AfterScript   []string `yaml:"after_script"`
		Artifacts     struct{ Paths []string }
	}
	r.decode("examples/ci/"+file, &jobs)
	sh := r.checkout().with(env...).with("CI_JOB_ID=1")
	if len(jobs[name].Needs) > 0 {
		testenv.Must(r, os.CopyFS(sh.dir, os.DirFS(r.artifacts)))
	}
	tmp := testenv.Dir(r)
	script := func(lines []string) string { return strings.ReplaceAll(strings.Join(lines, "\n"), "/tmp/", tmp+"/") }
	code, _ = sh.try("sh", "-ec", script(jobs[name].Script))
	sh.exits(0, "sh", "-ec", script(jobs[name].AfterScript))
	sh.exits(0, "sh", "-c", "cp -R "+strings.Join(jobs[name].Artifacts.Paths, " ")+` "$0"`, r.artifacts)
	return code
}

func testGitLab(r runner) {
	if code := r.gitlab("gitlab.yml", "qualify", "FAIL=c2"); code != 1 {
		r.Errorf("a failed check gives exit code %d", code)
	}
	contains(r.T, testenv.Read(r, r.artifacts, "qualify-summary.md"), "failed", "c2")

	r.artifacts = testenv.Dir(r)
	for _, index := range []string{"1", "2", "3"} {
		r.gitlab("gitlab-shards.yml", "qualify-shard", "CI_NODE_TOTAL=3", "CI_NODE_INDEX="+index)
	}
	if code := r.gitlab("gitlab-shards.yml", "qualify"); code != 0 {
		r.Errorf("the merge gives exit code %d", code)
	}
	r.exits(0, r.qualify, "verify", r.artifacts+"/qualify-receipt")
}

package main

import (
	"bufio"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/testenv"
)

func TestTryRunsTheTreeAsItStands(t *testing.T) {
	t.Parallel()
	dir, tmp := project(t, reports), testenv.Dir(t)
	writeManifest(t, dir, "{root: ., revision: "+strings.Repeat("ab", 20)+"}",
		scriptCheck("tests", "needs: [build], junit: r.xml", "cat $OUT/built README new; cp pass.xml $OUT/r.xml"),
		scriptCheck("build", "artifacts: [built]", "echo built first >$OUT/built"),
		scriptCheck("other", "exit_code_only: true", "echo unrelated"))
	testenv.Write(t, dir, map[string]string{"README": "edited\n", "new": "untracked\n"})
	cmd := qualifyCommand(t, dir, "try", "tests")
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp, "XDG_STATE_HOME="+tmp)
	o := outcomeOf(t, cmd).exits(0, "built first\nedited\nuntracked\n", "passed  tests (2 tests passed")
	if left, _ := os.ReadDir(tmp); len(left) > 0 || strings.Contains(o.stdout, "unrelated") {
		t.Errorf("left %v, printed %s", left, o.stdout)
	}
}

func TestTryExitsByTheVerdict(t *testing.T) {
	t.Parallel()
	dir := project(t, reports,
		scriptCheck("fails", "junit: r.xml", "cp fail.xml $OUT/r.xml"),
		scriptCheck("after", "needs: [fails], exit_code_only: true", "true"),
		scriptCheck("bare", "timeout: 9", `printf '\033[2Jtext\n::error::x'`),
		scriptCheck("hangs", "timeout: 1, exit_code_only: true", "sleep 100"),
		scriptCheck("escapes", "exit_code_only: true", "touch "+visibleDir(t)+"/new"))
	o := qualify(t, dir, "try", "fails").exits(1, "failed  fails: reported_test_failures (1 test passed, 1 failed", "1 is not 2", "hint: ")
	if strings.Contains(o.stdout, "qualify try") {
		t.Errorf("the hint leads in a circle:\n%s", o.stdout)
	}
	qualify(t, dir, "try", "after").exits(3, "failed  fails", "blocked  after: dependency_not_passed")
	qualify(t, dir, "try", "bare").exits(3, `\x1b[2Jtext`+"\n"+`\x3a:error::x`+"\n", "no_evidence")
	qualify(t, dir, "try", "hangs").exits(1, "timed_out")
	qualify(t, dir, "try", "escapes").exits(1, "scratch")
	qualify(t, dir, "try", "absent").exits(2, "its checks are fails")
	qualify(t, dir, "try").exits(2, "id of one check")
}

func TestTryShowsOutputAtOnceAndStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	tmp := testenv.Dir(t)
	cmd := qualifyCommand(t, project(t, nil, scriptCheck("a", "exit_code_only: true", "printf half.; sleep 100")), "try", "a")
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp)
	pipe, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())
	screen := bufio.NewReader(pipe)
	first, _ := screen.ReadString('.')
	testenv.Must(t, cmd.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(screen)
	_ = cmd.Wait()
	if left, _ := os.ReadDir(tmp); first != "half." || !strings.Contains(string(rest), "interrupted") || cmd.ProcessState.ExitCode() != 3 || len(left) > 0 {
		t.Errorf("printed %q and %q, %v, left %v", first, rest, cmd.ProcessState, left)
	}
}

// However the output is cut into pieces, what reaches the screen needs no more escaping.
func FuzzLiveText(f *testing.F) {
	for seed := range uint64(50) {
		f.Add("é€😀\r\n::error::x\n  :::a\n##[b]###vso[c]##teamcity[d]\x1b[0m\u202e\xff\r", seed)
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		var screen strings.Builder
		live, random := &liveText{to: &screen}, rand.New(rand.NewPCG(seed, 0))
		for rest := text; rest != ""; {
			n := min(len(rest), 1+random.IntN(4))
			_, _ = live.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		live.end()
		got := screen.String()
		if plain.Block(got) != got || !utf8.ValidString(got) || strings.Count(got, "€") != strings.Count(text, "€") {
			t.Errorf("%q became %q", text, got)
		}
	})
}

func TestTryGivesNoVerdictOnEditedCode(t *testing.T) {
	t.Parallel()
	dir := project(t, map[string]string{"solver.py": "", "main.py": "import solver\n"},
		"id: a, exit_code_only: true, loads: [solver], argv: ["+testenv.Need(t, "/usr/bin/python3")+", main.py]")
	testenv.Write(t, dir, map[string]string{"solver.py": "import draft\n", "draft.py": "print('a draft')\n"})
	qualify(t, dir, "try", "a").exits(0, "a draft")
}

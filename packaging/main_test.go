// Package packaging tests what is shipped around the program: the release files, and the scripts for CI and Slurm.
package packaging

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

const nobody = 65534

// openDir returns a new folder that an ordinary user can write to.
func openDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "qualify-")
	testenv.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	testenv.Must(t, os.Chmod(dir, 0o777))
	return dir
}

// buildQualify puts the program where an ordinary user can run it, and returns its folder.
func buildQualify(t *testing.T) string {
	t.Helper()
	bin := openDir(t)
	testenv.Must(t, os.Rename(testenv.Build(t, "cmd/qualify"), filepath.Join(bin, "qualify")))
	return bin
}

// A shell runs commands in one folder and environment.
type shell struct {
	*testing.T
	dir      string
	env      []string
	ordinary bool // never as root
}

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	if s.ordinary && os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (s shell) try(argv ...string) (code int, output string) {
	s.Helper()
	cmd := s.command(argv...)
	out, err := cmd.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		testenv.Must(s, err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// exits requires the exit code, and returns what the command printed.
func (s shell) exits(want int, argv ...string) string {
	s.Helper()
	code, out := s.try(argv...)
	if code != want {
		s.Fatalf("%v: exit code %d, want %d:\n%s", argv, code, want, out)
	}
	return out
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Fatalf("no %q in:\n%s", want, text)
		}
	}
}

// sampleProject has the checks c1 to c6. Each writes its own report, and fails if $FAIL is its id.
func sampleProject() map[string]string {
	manifest := "schema: qualify.manifest.v1\ndefaults: {app: app, layer: unit, scope: A test, pass_env: [FAIL]}\nsources: [{root: ., revision: HEAD}]\nchecks:\n"
	for i := range 6 {
		manifest += fmt.Sprintf("  - {id: c%d, argv: [sh, test.sh, c%[1]d, '{output}'], junit: c%[1]d.xml}\n", i+1)
	}
	return map[string]string{"qualify.yaml": manifest,
		"test.sh": `echo '<testsuite><testcase name="t"/></testsuite>' >"$2/$1.xml"; echo >"$2/.$1:notes"; [ "$FAIL" != "$1" ]`}
}

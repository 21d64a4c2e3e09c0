package main

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/qualify/qualify/internal/testenv"
)

// scriptPrograms are on a script's PATH. Started under one of these names, the test binary is that program.
var scriptPrograms = map[string]func(){"qualify": main}

func TestMain(m *testing.M) {
	if program, ok := scriptPrograms[filepath.Base(os.Args[0])]; ok {
		program()
		return
	}
	os.Exit(m.Run())
}

// TestScript runs testdata/script/*.txtar. The README there describes their commands.
func TestScript(t *testing.T) {
	t.Parallel()
	bin := installPrograms(t)
	testscript.Run(t, testscript.Params{
		Dir:                "testdata/script",
		Cmds:               scriptCommands,
		Setup:              func(env *testscript.Env) error { return setUpScript(env, bin) },
		Condition:          scriptCondition,
		RequireUniqueNames: true,
		// With another build, the point is to see every difference.
		ContinueOnError: os.Getenv("QUALIFY_TEST_PROGRAM") != "",
	})
}

func scriptCondition(name string) (bool, error) {
	if name != "root" {
		return false, errors.New("unknown condition")
	}
	return os.Geteuid() == 0, nil
}

// withoutUserNamespaces runs its arguments where the kernel refuses to make a user namespace.
const withoutUserNamespaces = `#!/bin/sh
exec unshare -Urm sh -ec 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"' sh "$@"
`

// installPrograms returns a folder with the programs that scripts run, which any user may read.
func installPrograms(t *testing.T) string {
	bin := hostDir(t, "/var/tmp")
	testenv.Must(t, os.Chmod(bin, 0o755))
	self, err := os.Executable()
	testenv.Must(t, err)
	binary := filepath.Join(bin, "qualify.test")
	// A file that this process wrote could still be open in a child of a parallel test, and then can't be run.
	testenv.Must(t, exec.Command("cp", self, binary).Run())
	for name := range scriptPrograms {
		target := binary
		if name == "qualify" {
			target = cmp.Or(os.Getenv("QUALIFY_TEST_PROGRAM"), binary)
		}
		testenv.Must(t, os.Symlink(target, filepath.Join(bin, name)))
	}
	testenv.Write(t, bin, map[string]string{"without-userns": withoutUserNamespaces})
	return bin
}

// hostDir returns a new folder in parent, by its real path. The path is short enough for a socket.
func hostDir(t testing.TB, parent string) string {
	dir, err := os.MkdirTemp(parent, "qualify-test-")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	resolved, err := filepath.EvalSymlinks(dir)
	testenv.Must(t, err)
	return resolved
}

const gitConfig = `[user]
name = test
email = test@example.test
[init]
defaultBranch = main
[protocol "file"]
allow = always
[gc]
auto = 0
[maintenance]
auto = false
`

// scriptState is what the commands of one script share.
type scriptState struct {
	t       testing.TB
	wrapper []string // set by "via"
	runs    int
}

type stateKey struct{}

func stateOf(ts *testscript.TestScript) *scriptState {
	return ts.Value(stateKey{}).(*scriptState)
}

func setUpScript(env *testscript.Env, bin string) error {
	t := env.T().(testing.TB)
	env.Values[stateKey{}] = &scriptState{t: t}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "QUALIFY_") || strings.HasSuffix(name, "_ENV") {
			env.Vars = append(env.Vars, variable)
		}
	}
	// With the script's own cache, each run of Go would compile the standard library.
	if caches, err := os.UserCacheDir(); err == nil {
		env.Setenv("GOCACHE", cmp.Or(os.Getenv("GOCACHE"), caches+"/go-build"))
	}

	// $WORK becomes a pinned source, so all else lies outside it.
	tmp := hostDir(t, "")
	testenv.Write(t, tmp, map[string]string{"home/.gitconfig": gitConfig})
	testenv.Must(t, os.Mkdir(tmp+"/tmp", 0o755))
	testenv.Must(t, os.Remove(env.WorkDir+"/.tmp"))
	env.Setenv("TMP", tmp)
	env.Setenv("TMPDIR", tmp+"/tmp")
	env.Setenv("HOME", tmp+"/home")
	env.Setenv("XDG_STATE_HOME", tmp+"/state")
	env.Setenv("XDG_CACHE_HOME", tmp+"/caches")
	env.Setenv("VISIBLE", hostDir(t, "/var/tmp"))
	env.Setenv("REAL_HOME", os.Getenv("HOME"))
	env.Setenv("TESTDATA", absolute(t, "testdata"))
	env.Setenv("REPO", absolute(t, "../.."))
	env.Setenv("BIN", bin)
	env.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return filepath.WalkDir(env.WorkDir, makeScriptExecutable)
}

func absolute(t testing.TB, path string) string {
	path, err := filepath.Abs(path)
	testenv.Must(t, err)
	return path
}

func makeScriptExecutable(path string, entry fs.DirEntry, err error) error {
	if err != nil || entry.IsDir() {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil || !bytes.HasPrefix(data, []byte("#!")) {
		return err
	}
	return os.Chmod(path, 0o755)
}

package source

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// GitEnv is the caller's environment, with all that would make git fetch, write or reinterpret turned off.
// Of git's variables only the configuration stays: a hook sets the others for its own repository.
func GitEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG_") || strings.HasPrefix(v, "LC_ALL=")
	})
	return append(env, "LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none",
		"GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_FLUSH=0")
}

var gitOptions = []string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"}

// groupSignals are meant for qualify, but end a git that hasn't left its process group yet. It is then started again.
var groupSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}

// git runs a command that starts no other program, with names as its standard input.
func git(ctx context.Context, dir string, names []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(gitOptions, args)...)
	cmd.Dir = dir
	cmd.Env = GitEnv()
	cmd.Stdin = joinNUL(names)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal's Ctrl-C and Ctrl-Z
	out, err := cmd.Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if exited && slices.Contains(groupSignals, exit.Sys().(syscall.WaitStatus).Signal()) {
		return git(ctx, dir, names, args...)
	}
	if exited && len(exit.Stderr) > 0 {
		first, _, _ := strings.Cut(string(exit.Stderr), "\n")
		err = errors.New("git: " + strings.TrimPrefix(first, "fatal: "))
	}
	return string(out), err
}

// OnceHeld reports whether a commit up to HEAD has added a text to a tracked file, or taken it out.
func OnceHeld(ctx context.Context, file, text string) bool {
	commit, _ := git(ctx, filepath.Dir(file), nil, "--literal-pathspecs", "log", "--no-show-signature", "--no-textconv", "-1", "--format=%H",
		"-S"+text, "--", filepath.Base(file)) // without a history nothing shows it
	return commit != ""
}

func joinNUL(names []string) *strings.Reader {
	return strings.NewReader(strings.Join(append(slices.Clip(names), ""), "\x00"))
}

func splitNUL(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == 0 })
}

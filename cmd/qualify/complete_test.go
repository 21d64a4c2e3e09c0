package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/qualify/qualify/internal/testenv"
)

func TestCompletesCheckIDs(t *testing.T) {
	t.Parallel()
	dir := project(t, nil, `id: solver, argv: ["${NOT_SET_YET}"]`, `id: sorter, argv: [x], scope: "two\nlines\e[2J"`, "id: page, argv: [x]")
	testenv.Write(t, dir, map[string]string{"bad.yaml": "[", "other.yaml": strings.ReplaceAll(testenv.Read(t, dir, "qualify.yaml"), "page", "paper")})
	testenv.Must(t, syscall.Mkfifo(dir+"/fifo.yaml", 0o600))
	for typed, want := range map[string]string{
		"run --only so":               "solver\tA test\nsorter\ttwo lines\\x1b[2J\n:4\n",
		"--only p":                    "page\tA test\n:4\n",
		"run --only sorter,solver,":   "sorter,solver,page\tA test\n:4\n",
		"run -m other.yaml --only p":  "paper\tA test\n:4\n",
		"run -m bad.yaml --only p":    ":4\n",
		"run -m fifo.yaml --only p":   ":4\n",
		"run -m absent.yaml --only p": ":4\n",
		"try p":                       "page\tA test\n:4\n",
		"try page s":                  ":4\n",
		"verify x":                    ":16\n",
	} {
		if got := qualify(t, dir, append([]string{"__complete"}, strings.Fields(typed)...)...).exits(0).stdout; got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

// The manual pages are made from the help, so it must be whole.
func TestEveryCommandHasHelp(t *testing.T) {
	root := newRootCommand()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		if cmd.Short == "" || cmd.Long == "" || cmd.Example == "" || strings.Count(cmd.Long+cmd.UsageString(), "Exit codes:") != 1 {
			t.Errorf("%s needs a summary, a description, an example and one list of exit codes", cmd.Name())
		}
	}
	qualify(t, "/", "--version").exits(0, "qualify version ")
}

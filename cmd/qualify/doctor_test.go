package main

import (
	"os"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

func TestDoctorWithoutAManifest(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t)
	qualify(t, dir, "doctor").exits(0, strongestBackend(), "deny_all      enforced", "qualify init")
	qualify(t, dir, "doctor", "--manifest", "absent.yaml").exits(2, "deny_all      enforced", "absent.yaml doesn't exist")
	cmd := qualifyCommand(t, dir, "doctor")
	cmd.Env = append(cmd.Env, "PATH="+dir)
	outcomeOf(t, cmd).exits(2, "install git")
}

func TestDoctorListsAllThatWouldStopARun(t *testing.T) {
	t.Parallel()
	dir := project(t, nil, passingCheck)
	qualify(t, dir, "doctor").exits(0, "Nothing stands in the way")

	lacking := []string{"id: a, exit_code_only: true, argv: [\"no\\eprogram\"], cwd: nowhere, inputs: [data.csv, model], requires: {commands: [tool1, tool2]}",
		"id: b, exit_code_only: true, argv: [sh], inputs: [data.csv]"}
	all := []string{"a, b: missing_input", "data.csv", "input model", "nowhere", "tool1", "tool2", `no\x1bprogram`, "hint: install it"}
	writeManifest(t, dir, "{root: ., revision: HEAD}", lacking...)
	qualify(t, dir, "doctor").exits(3, all...)

	testenv.Write(t, dir, map[string]string{"README": "edited"})
	writeManifest(t, dir, "{root: ., revision: HEAD}, {root: ../absent, revision: HEAD}", lacking...)
	qualify(t, dir, "doctor").exits(2, append(all, "README", "absent can't be opened", "would be refused")...)

	writeManifest(t, dir, "{root: ., revision: HEAD}", "id: a, argv: [sh], juint: a.xml")
	qualify(t, dir, "doctor").exits(2, "deny_all      enforced", "juint")
}

func TestDoctorRunsNoCheckAndLeavesNothing(t *testing.T) {
	t.Parallel()
	tmp := testenv.Dir(t)
	cmd := qualifyCommand(t, project(t, nil, scriptCheck("a", "exit_code_only: true", "echo ran; sleep 100")), "doctor")
	cmd.Env = append(cmd.Env, "TMPDIR="+tmp, "XDG_STATE_HOME="+tmp)
	o := outcomeOf(t, cmd).exits(0)
	if left, _ := os.ReadDir(tmp); len(left) > 0 || strings.Contains(o.stdout, "ran\n") {
		t.Errorf("left %v, printed %s", left, o.stdout)
	}
}

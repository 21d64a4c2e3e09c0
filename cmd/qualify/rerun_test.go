package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/testenv"
)

// carried requires that a rerun verifies, and that just these checks were carried over.
func (o outcome) carried(want ...string) outcome {
	o.Helper()
	if faults := faultsOf(o, o.dir); faults != "" {
		o.Fatalf("the rerun doesn't verify: %s", faults)
	}
	var got []string
	for _, c := range o.receipt().Checks {
		if c.CarriedFrom != "" {
			got = append(got, c.ID)
		}
	}
	if !slices.Equal(got, want) {
		o.Fatalf("carried %q, want %q:\n%s", got, want, o.stdout)
	}
	return o
}

func TestRerunCarriesPassesAndLeavesTheEarlierReceipt(t *testing.T) {
	t.Parallel()
	flag := filepath.Join(visibleDir(t), "flag")
	dir := project(t, reports,
		scriptCheck("once", "artifacts: [in/a.json, b.json]", `mkdir $OUT/in; echo $(od -An -N4 -tu4 /dev/urandom) | tee $OUT/in/a.json >$OUT/b.json`),
		"id: same, needs: [once], parity: {files: [in/a.json, b.json]}",
		scriptCheck("flaky", "needs: [once], exit_code_only: true", "test -s $OUT/b.json -a -e "+flag),
		"needs: [flaky], "+passingCheck)
	first := runManifest(t, dir).exits(1)
	sums := testenv.Read(t, first.dir, "SHA256SUMS")
	testenv.Must(t, os.WriteFile(flag, nil, 0o644))
	second := runManifest(t, dir, "--rerun", first.dir).exits(0, "2 checks carried over").carried("once", "same")
	hash := digest.Bytes([]byte(testenv.Read(t, first.dir, "receipt.json"))).SHA256
	if second.check("once", "").CarriedFrom != hash || testenv.Read(t, second.dir, "b.json") != testenv.Read(t, first.dir, "b.json") {
		t.Error("the pass came without its evidence or the earlier receipt's hash")
	}
	if testenv.Read(t, first.dir, "SHA256SUMS") != sums {
		t.Error("the earlier receipt was changed")
	}
	qualify(t, "/", "verify", first.dir).exits(1, "intact")
	runManifest(t, dir, "--rerun", second.dir).exits(0).carried("once", "same", "flaky", "ok")
	runManifest(t, dir, "--rerun", runManifest(t, dir, "--only", "once").dir).exits(0).carried("once")

	qualify(t, dir, "run", "--rerun", first.dir, "--output-dir", first.dir+"/again").exits(2, "is inside the receipt")
	runManifest(t, dir, "--rerun", dir).refused("holds no receipt")
	shell(t, second.dir, "echo 1 >b.json")
	runManifest(t, dir, "--rerun", second.dir).refused("was altered", "b.json")
}

func TestRerunCarriesNothingThatChanged(t *testing.T) {
	t.Parallel()
	all := []string{"plain", "input", "dependent", "passed", "expanded", "program", "script"}
	for name, c := range map[string]struct {
		script, env string
		again       []string
	}{
		"nothing":       {},
		"the revision":  {script: "git commit -q --allow-empty -m next", again: all},
		"the manifest":  {script: "echo '#' >>qualify.yaml", again: all},
		"the time zone": {env: "TZ=Asia/Tokyo", again: all},
		"an input":      {script: "echo 2 >data", again: []string{"input", "dependent"}},
		"pass_env":      {env: "SECRET=2", again: []string{"passed"}},
		"a variable":    {env: "WORD=2", again: []string{"expanded"}},
		"a program":     {script: "touch -r $TOOLS/tool $TOOLS/time; printf '#!/bin/sh\\n#2' >$TOOLS/tool; touch -r $TOOLS/time $TOOLS/tool", again: []string{"program"}},
		"a script":      {script: "echo true >>$TOOLS/script", again: []string{"script"}},
		"the key":       {script: "rm -r $TOOLS/qualify", again: []string{"passed", "expanded"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tools := visibleDir(t)
			testenv.Write(t, tools, map[string]string{"tool": "#!/bin/sh\n#1", "script": "true\n"})
			checks := []string{`argv: ["true"]`, `argv: ["true"], inputs: [data]`, `argv: ["true"], needs: [input]`, `argv: ["true"], pass_env: [SECRET]`,
				`argv: [echo, "${WORD}"]`, `argv: [` + tools + `/tool]`, `argv: [sh, ` + tools + `/script]`}
			for i := range checks {
				checks[i] += ", exit_code_only: true, id: " + all[i]
			}
			dir := project(t, nil, checks...)
			shell(t, dir, "echo 1 >data")
			env := []string{"XDG_STATE_HOME=" + tools, "SECRET=1", "WORD=1", "TZ=UTC", "UNUSED=1"}
			first := runManifest(t, dir, env...).exits(0)
			shell(t, dir, "TOOLS="+tools+"; "+c.script)
			args := slices.Concat(env, []string{"UNUSED=2", "--rerun", first.dir}, strings.Fields(c.env))
			runManifest(t, dir, args...).exits(0).carried(slices.DeleteFunc(slices.Clone(all), func(id string) bool { return slices.Contains(c.again, id) })...)
		})
	}
}

func TestRerunRunsTheAuthorOfUndeclaredFiles(t *testing.T) {
	t.Parallel()
	flag := filepath.Join(visibleDir(t), "flag")
	dir := project(t, nil, passingCheck, scriptCheck("writes", "exit_code_only: true", "touch $OUT/loose"),
		scriptCheck("reads", "exit_code_only: true, needs: [writes]", "test -e $OUT/loose -a -e "+flag))
	first := runManifest(t, dir).exits(1)
	testenv.Must(t, os.WriteFile(flag, nil, 0o644))
	runManifest(t, dir, "--rerun", first.dir).exits(0).carried("ok")
}

func TestRerunCarriesNothingFromARunWithoutIntegrity(t *testing.T) {
	t.Parallel()
	dir := project(t, reports, passingCheck, scriptCheck("spoils", "needs: [ok], exit_code_only: true", "echo x >>$OUT/ok_stdout.log"))
	first := runManifest(t, dir).exits(1, "INTEGRITY FAILED")
	qualify(t, "/", "verify", first.dir).exits(1, "the evidence changed during the run")
	runManifest(t, dir, "--rerun", first.dir).exits(1, "nothing was carried over").carried()
}

func TestRerunAndDiffSeeInstalledCode(t *testing.T) {
	t.Parallel()
	python, site := testenv.Need(t, "python3"), visibleDir(t)
	install := func(version string) {
		testenv.Write(t, site, map[string]string{"orbit.dist-info/METADATA": "Metadata-Version: 2.1\nName: orbit\nVersion: " + version + "\n"})
	}
	install("1.0")
	testenv.Write(t, site, map[string]string{"library.py": "x = 1\n"})
	common := "exit_code_only: true, env: {PYTHONPATH: " + site + "}, "
	dir := project(t, nil, common+"id: imports, argv: ["+python+", -c, import library]", common+"id: unseen, argv: ["+python+", -I, -c, pass]",
		common+`id: lists, argv: ["true"], control_python: `+python)
	first := runManifest(t, dir).exits(0)
	conforms(t, "receipt", strings.NewReader(testenv.Read(t, first.dir, "receipt.json")))
	runManifest(t, dir, "--rerun", first.dir).carried("imports", "lists")
	install("2.0")
	upgraded := runManifest(t, dir, "--rerun", first.dir).carried("imports")
	qualify(t, "/", "diff", first.dir, upgraded.dir).exits(0, "distributions of lists:\n  changed  orbit: 1.0 -> 2.0")
	testenv.Write(t, site, map[string]string{"library.py": "x = 2\n"})
	edited := runManifest(t, dir, "--rerun", upgraded.dir).carried("lists")
	// Python takes a package before a module of the same name.
	testenv.Write(t, site, map[string]string{"library/__init__.py": "raise SystemExit(1)\n"})
	runManifest(t, dir, "--rerun", edited.dir).exits(1).carried()
}

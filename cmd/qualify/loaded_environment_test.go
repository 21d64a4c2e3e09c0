package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/internal/verdict"
)

func TestControlPythonListsItsEnvironment(t *testing.T) {
	eachInterpreter(t, "python3", func(t *testing.T, python string) {
		venv := testenv.Dir(t)
		loadVenv(t, python, venv, map[string]string{
			"a-1.dist-info/METADATA": "Name: A_lib\nVersion: 1.0\nRequires-Dist: b (>=3)\nRequires-Dist: absent\nRequires-Dist: Old.Egg~=0.1\n" +
				"Requires-Dist: win; os_name == 'nt'\nRequires-Dist: docs; extra == 'docs'\n\nRequires-Dist: prose\n",
			"b-2.dist-info/METADATA":    "Name: b\r\nVersion: 2.0\r\nRequires-Dist: a-lib\r\n",
			"old.egg-info/PKG-INFO":     "Name: old-egg\nVersion: 0.5\n",
			"old.egg-info/requires.txt": "b<2\n[test]\nnose\n",
		})
		check := func(id, python string) string {
			return fmt.Sprintf("id: %s, argv: ['true'], control_python: %q, env: {PYTHONPATH: .}, exit_code_only: true", id, python)
		}
		dir := project(t, map[string]string{"json.py": "raise SystemExit(1)\n", "sitecustomize.py": "print('hello', end='')\n"},
			check("listed", venv+"/bin/python"), check("absent", venv+"/none"), check("no-python", testenv.Need(t, "true")))
		o := runManifest(t, dir).exits(3, "unmet requirements")
		o.check("absent", verdict.MissingExecutable)
		o.check("no-python", verdict.UnmetRequirement)
		env := o.check("listed", "").Environment
		if !strings.HasPrefix(env.Python, "3.") || !maps.Equal(env.Distributions, map[string]string{"A_lib": "1.0", "b": "2.0", "old-egg": "0.5"}) ||
			!slices.Equal(env.Conflicts, []string{"A_lib 1.0 requires absent, which isn't installed",
				"A_lib 1.0 requires b (>=3), but b 2.0 is installed", "old-egg 0.5 requires b<2, but b 2.0 is installed"}) {
			t.Errorf("%#v", env)
		}
	})
}

func TestMissingModulesAreTheEnvironmentsOrTheSources(t *testing.T) {
	t.Parallel()
	dir := project(t, map[string]string{"src/app/__init__.py": "", "examples/absent.py": ""})
	runLoadCases(t, dir, "{root: ., revision: HEAD}", loadPython(t), []loadCase{
		{"library", "", `$RUN -c 'import absent'`, verdict.MissingPreinstalledModule, "", ""},
		{"own-package", "", `$RUN -c 'import app'`, verdict.NonzeroExit, "", ""},
		{"own-module", "env: {PYTHONPATH: src}", `$RUN -c 'import app.removed'`, verdict.NonzeroExit, "", ""},
	})
}

func TestRerunNoticesChangedLibraries(t *testing.T) {
	t.Parallel()
	venv := testenv.Dir(t)
	site := loadVenv(t, loadPython(t), venv, map[string]string{"library.py": ""})
	dir := project(t, nil, fmt.Sprintf("id: a, argv: [%q, -m, library], control_python: %[1]q, exit_code_only: true", venv+"/bin/python"))
	o := runManifest(t, dir).exits(0)
	for i, change := range []map[string]string{nil, {"library.py": "x = 1\n"}, nil, {"new-1.dist-info/METADATA": "Name: new\nVersion: 1\n"}} {
		testenv.Write(t, site, change)
		next := runManifest(t, dir, "--rerun", o.dir).exits(0)
		if carried := next.check("a", "").StartedAt.Equal(o.check("a", "").StartedAt); carried != (change == nil) {
			t.Errorf("step %d: carried over: %v", i, carried)
		}
		o = next
	}
}

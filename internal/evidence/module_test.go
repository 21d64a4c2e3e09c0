package evidence

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

func logOf(t *testing.T, dir string, argv ...string) []byte {
	t.Helper()
	cmd := exec.Command(testenv.Need(t, argv[0]), argv[1:]...)
	cmd.Dir = dir
	out, _ := cmd.CombinedOutput()
	return out
}

func TestMissingModuleInRealLogs(t *testing.T) {
	for _, tt := range [][]string{
		{"absent", "python3", "-c", "import absent.part"},
		{"json.absent", "python3", "-c", "import json.absent"},
		{"absent", "python3", "-m", "absent"},
		{"absent", "python3", "-m", "absent.part"},
		{"", "python3", "-m", "email"},
		{"", "python3", "-c", "from json import absent"},
		{"", "python3", "-c", "import os.absent"},
		{"", "python3", "-c", "try: import absent\nexcept ImportError: assert 1 == 2"},
		{"", "python3", "-c", "import traceback\ntry: import absent\nexcept ImportError: traceback.print_exc()\nexit('wrong sum')"},
		{"@a/absent", "node", "-e", "require('@a/absent')"},
		{"absent", "node", "--input-type=module", "-e", "import 'absent'"},
		{"", "node", "-e", "require('./absent')"},
		{"", "node", "absent.js"},
		{"", "node", "-e", "try { require('absent') } catch (e) { console.error(e) }; throw new Error('wrong sum')"},
	} {
		t.Run(strings.Join(tt[1:], " "), func(t *testing.T) {
			log := logOf(t, testenv.Dir(t), tt[1:]...)
			if name, ok := MissingModule(log); name != tt[0] || ok != (name != "") {
				t.Errorf("got %q, want %q from:\n%s", name, tt[0], log)
			}
		})
	}
}

func TestMissingModulesInRealPytestReports(t *testing.T) {
	pytest := testenv.Env(t, "QUALIFY_INIT_VENV") + "/bin/pytest"
	for _, tt := range []struct {
		name, code, inLog string
		want              []string
	}{
		{"collection", "import absent", "absent", []string{"absent"}},
		{"test and fixture", "import pytest\n@pytest.fixture\ndef f(): import other\ndef test_a(): import absent\ndef test_b(f): pass", "", []string{"absent", "other"}},
		{"and a failure", "def test_a(): import absent\ndef test_b(): assert 1 == 2\ndef test_c(): import other", "", nil},
		{"quoted", "def test_a(): assert False, \"it said:\\nModuleNotFoundError: No module named 'absent'\"", "", nil},
		{"handled", "try: import absent\nexcept ImportError: raise RuntimeError('bad')", "", nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := testenv.Dir(t)
			testenv.Write(t, dir, map[string]string{"test_a.py": tt.code})
			log := logOf(t, dir, pytest, "--color=yes", "--junitxml=r.xml")
			if tests := readJUnit(t, testenv.Read(t, dir, "r.xml")); !tests.Failing() || !slices.Equal(tests.MissingModules, tt.want) {
				t.Errorf("got %+v, want %q", tests, tt.want)
			}
			if name, _ := MissingModule(log); name != tt.inLog {
				t.Errorf("got %q, want %q from:\n%s", name, tt.inLog, log)
			}
		})
	}
}

func TestMissingModulesInOtherReports(t *testing.T) {
	for result, want := range map[string]string{
		`<error type="ModuleNotFoundError" message="No module named 'a'"/>`:                          "a",
		"<error>  ● Test suite failed to run\n\n    Cannot find module 'a' from 'a.test.js'</error>": "a",
		`<failure message="Cannot find package 'a' imported from '/p/a.test.js'"/>`:                  "a",
		`<failure message="Failed to load url a (resolved id: a) in /p/a.test.js."/>`:                "a",
		`<failure message="Cannot find module './a' from 'a.test.js'"/>`:                             "",
		`<failure message="expected 2"/><error message="Cannot find package 'a' imported from b"/>`:  "",
	} {
		if got := strings.Join(readJUnit(t, inSuite("<testcase>"+result+"</testcase>")).MissingModules, " "); got != want {
			t.Errorf("%s: got %q, want %q", result, got, want)
		}
	}
}

func FuzzMissingModule(f *testing.F) {
	f.Add("E   ModuleNotFoundError: No module named 'a'\n!! Interrupted: 1 error during collection !!\n1 error")
	f.Add("Error: Cannot find module 'a'\n    at b\n}\n\nNode.js v22")
	f.Fuzz(func(t *testing.T, log string) {
		if name, ok := MissingModule([]byte(log)); ok && !strings.Contains(log, "\x1b") && !strings.Contains(log, name) {
			t.Fatalf("%q isn't in the log", name)
		}
	})
}

package loaded

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

var requirements = map[string]string{
	"Lib_One":                            "",
	"lib.one[fast] (>=1.9, <2, !=1.8.*)": "",
	"lib-one ~= 1.9":                     "",
	"lib-one~=1.9.0":                     "but lib-one 1.10+cpu is installed",
	"lib-one==1.10.0":                    "",
	"lib-one @ file:///a;b.whl ; os_name != 'nt'":                   "",
	"two; python_version >= '3.8'":                                  "which isn't installed",
	"two; python_version < '3.8'":                                   "",
	"two; extra == 'docs'":                                          "",
	"two; os_name == 'posix' or os_name == 'nt' and extra == 'a'":   "which isn't installed",
	"two; (os_name == 'posix' or os_name == 'nt') and extra == 'a'": "",
	"two; colour == 'red'":                                          "which can't be read",
	"two; (os_name == 'nt'":                                         "which can't be read",
	"two; " + strings.Repeat("(", 5000):                             "which can't be read",
}

// inventory runs the script where nothing is installed but app, which has all the requirements, and lib-one.
func inventory(t *testing.T, python string, files map[string]string) *Inventory {
	t.Helper()
	app := "Name: app\nVersion: 1\n"
	for text := range requirements {
		app += "Requires-Dist: " + text + "\n"
	}
	dir := testenv.Dir(t)
	testenv.Write(t, dir, files)
	testenv.Write(t, dir, map[string]string{
		"app-1.dist-info/METADATA":     app,
		"lib_one-1.dist-info/METADATA": "Name: lib-one\nVersion: 1.10+cpu\n",
		"latin-1.dist-info/METADATA":   "Name: caf\xe9\n",
		"empty-1.dist-info/RECORD":     "",
	})
	cmd := exec.Command(testenv.Env(t, "QUALIFY_TEST_TOOLS")+"/"+python+"/bin/python3", "-S", "-B", "-")
	cmd.Dir = dir
	cmd.Env = []string{"PYTHONPATH=" + dir}
	cmd.Stdin = strings.NewReader(InventoryScript)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	env, err := ReadInventory(out)
	testenv.Must(t, err)
	return env
}

func TestConflictsAreFoundWithNoPackageInstalled(t *testing.T) {
	var want []string
	for text, problem := range requirements {
		if problem != "" {
			want = append(want, "app 1 requires "+text+", "+problem)
		}
	}
	slices.Sort(want)
	for _, python := range []string{"oldest", "newest"} {
		env := inventory(t, python, map[string]string{"packaging.py": "raise RuntimeError\n"})
		if !slices.Equal(env.Conflicts, want) || env.ConflictsUnknown || len(env.Distributions) != 2 {
			t.Errorf("%s: %.80q in %v", python, env.Conflicts, env.Distributions)
		}
	}
}

func TestPoetrysConstraintsAreRead(t *testing.T) {
	allowed := map[string]bool{
		`"*"`: true, `"^1.2"`: true, `"~1"`: true, `"1.*"`: true, `"1.10"`: true, `">= 1.2 < 2"`: true, `"^2 || ^1"`: true,
		`{version = "2", python = "<3"}`: true, `[{version = "2", platform = "win32"}]`: true, `{path = "../lib"}`: true,
		`"^0"`: false, `"^2.0b1"`: false, `"~1.9"`: false, `"1.9"`: false, `{version = ">1,<1.5", extras = ["a"]}`: false,
	}
	for constraint, want := range allowed {
		env := inventory(t, "newest", map[string]string{"pyproject.toml": "[tool.poetry.dependencies]\nlib-one = " + constraint})
		if (env.Forbidden == nil) != want || slices.Contains(env.Conflicts, "the project's own requirements can't be read") {
			t.Errorf("%s: %v", constraint, env.Forbidden)
		}
	}
}

func TestConflictsAreUnknownWithoutALibrary(t *testing.T) {
	env := inventory(t, "newest", map[string]string{"pip.py": ""})
	if !env.ConflictsUnknown || len(env.Conflicts) > 0 || env.Distributions["app"] != "1" {
		t.Errorf("%+v", env)
	}
}

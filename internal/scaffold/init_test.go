package scaffold

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
)

// initialize commits some files and adds others, and returns what init says and writes.
func initialize(t *testing.T, tracked, untracked map[string]string) (*Result, *manifest.Manifest) {
	t.Helper()
	dir := testenv.Repo(t, tracked)
	testenv.Write(t, dir, untracked)
	r, err := Init(dir, Options{Network: receipt.DenyAll})
	testenv.Must(t, err)
	m, err := manifest.Load(filepath.Join(dir, ManifestFile))
	testenv.Must(t, err)
	return r, m
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func noEnvironments(t *testing.T) {
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"} {
		t.Setenv(name, "")
	}
}

func TestMonorepo(t *testing.T) {
	noEnvironments(t)
	r, _ := initialize(t, map[string]string{
		"go.mod": "", "main.go": "", "a/go.mod": "", "a/x/a_test.go": "", "a/testdata/go.mod": "", "a/testdata/a_test.go": "",
		"package.json":     `{"scripts": {"test": "pnpm -r test"}, "devDependencies": {"vitest": "*"}}`,
		"web/package.json": `{"scripts": {"test": "vitest"}}`, "docs/package.json": "{}", "examples/x/package.json": `{"scripts": {"test": "jest"}}`,
		"${x}/pyproject.toml": "", "${x}/tests/test_a.py": "", "${x}/tests/requirements.txt": "", "--x-/pytest.ini": "",
		"rs/Cargo.toml": "", "rs/b/Cargo.toml": "", "rs/b/src/lib.rs": "#[test]", "ext/Cargo.toml": "", "ext/src/lib.rs": "",
		"j/pom.xml": "", "j/core/pom.xml": "",
	}, map[string]string{"node_modules/.bin/vitest": "", ".venv/pyvenv.cfg": ""})
	var found []string
	for _, c := range r.Checks {
		found = append(found, c.ID+" "+c.Cwd+" "+c.Argv[0])
	}
	same(t, found, []string{"pytest---x- $${x} ../.venv/bin/python", "pytest---x-_2 --x- ../.venv/bin/python", "go-test-a a go",
		"vitest-web web sh", "cargo-test-rs rs sh", "maven-test-j j sh"})
}

func TestOnlyWhatToolsMadeIsLeftOut(t *testing.T) {
	r, m := initialize(t, map[string]string{".gitignore": "/build/\n*.so\n*.log\n_version.py\n__pycache__\n", "a.py": "writes _version.py", "pkg/b.py": "", "vendor/node_modules/kept.js": ""},
		map[string]string{
			"build/x.py": "x", "run.log": "x", "pkg/fast.so": "x", "pkg/_version.py": "", "env3/pyvenv.cfg": "", "env3/lib/x.py": "", "package-lock.json": "", "pkg/a.o": "",
			"__pycache__/a.cpython-311.pyc": "", "pkg/__pycache__/gone.cpython-311.pyc": "", "conftest.py": "x", "vendor/node_modules/new.js": "",
		})
	same(t, m.Sources[0].Exclude, []string{"build", "env3", "package-lock.json", "pkg/a.o", "pkg/fast.so", "run.log"})
	same(t, r.Checks[0].Inputs, []string{"pkg/_version.py"})
	same(t, strings.Split(r.Omitted[0], ":")[0], "pkg/fast.so")
	same(t, r.Steps[0], "commit, ignore or remove what git doesn't track: conftest.py, vendor/node_modules/new.js")
}

func TestNothingCommittedYet(t *testing.T) {
	r, m := initialize(t, nil, map[string]string{"go.mod": "", "a_test.go": ""})
	same(t, []any{r.Checks[0].ID, len(m.Sources[0].Exclude)}, []any{"go-test", 0})
}

func TestWhichPython(t *testing.T) {
	const pytest = "/lib/python3.12/site-packages/pytest/__init__.py"
	home := testenv.Dir(t)
	testenv.Write(t, home, map[string]string{
		"active/pyvenv.cfg": "", "active" + pytest: "", "bare/pyvenv.cfg": "", "base/conda-meta/history": "", "base" + pytest: "",
		"envs/lab/conda-meta/history": "", "envs/lab" + pytest: "", ".conda/environments.txt": home + "/base\n" + home + "/envs/lab\n",
	})
	local := map[string]string{"venv/pyvenv.cfg": "", "venv" + pytest: ""}
	for _, tt := range []struct {
		variable, prefix string
		untracked        map[string]string
		want, step       string
	}{
		{"VIRTUAL_ENV", "active", local, "${VIRTUAL_ENV}/bin/python", ""},
		{"VIRTUAL_ENV", "bare", local, "venv/bin/python", ""},
		{"VIRTUAL_ENV", "bare", nil, "${VIRTUAL_ENV}/bin/python", "install pytest"},
		{"CONDA_PREFIX", "base", local, "venv/bin/python", ""},
		{"CONDA_PREFIX", "base", nil, "${CONDA_PREFIX}/bin/python", ""},
		{"CONDA_PREFIX", "base", map[string]string{"environment.yml": "name: lab\r\n"}, "${CONDA_PREFIX}/bin/python", "conda activate lab"},
		{"UV_PROJECT_ENVIRONMENT", "active", nil, "${UV_PROJECT_ENVIRONMENT}/bin/python", ""},
		{"VIRTUAL_ENV", "gone", map[string]string{".venv/pyvenv.cfg": "", "uv.lock": ""}, ".venv/bin/python", "uv sync"},
	} {
		noEnvironments(t)
		t.Setenv("HOME", home)
		t.Setenv(tt.variable, filepath.Join(home, tt.prefix))
		r, _ := initialize(t, map[string]string{"test_a.py": ""}, tt.untracked)
		if steps := strings.Join(r.Steps, "\n"); r.Checks[0].Argv[0] != tt.want || !strings.Contains(steps, tt.step) || (steps == "") != (tt.step == "") {
			t.Errorf("%s=%s: got %s with steps %q, want %s", tt.variable, tt.prefix, r.Checks[0].Argv[0], steps, tt.want)
		}
	}
}

func TestAnEnvironmentYetToBeMade(t *testing.T) {
	noEnvironments(t)
	bin := testenv.Dir(t)
	git, err := exec.LookPath("git")
	testenv.Must(t, err)
	testenv.Must(t, os.Symlink(git, bin+"/git"))
	t.Setenv("PATH", bin)
	for lockFile, want := range map[string]string{"uv.lock": ".venv/bin/python", "poetry.lock": "${VIRTUAL_ENV}/bin/python", "README": "python3"} {
		r, _ := initialize(t, map[string]string{"test_a.py": "", lockFile: ""}, nil)
		same(t, r.Checks[0].Argv[0], want)
	}
}

func withScripts(scripts map[string]string) *packageJSON {
	files := map[string]string{"taped/index.js": `const test = require("tape")`, "test.js": `require("assert")`}
	return &packageJSON{packages.PackageJSON{Scripts: scripts}, func(name string) string { return files[name] }}
}

func TestTestScripts(t *testing.T) {
	for script, want := range map[string]*testCommand{
		"tsc && cross-env TZ=UTC jest --coverage -u":                   {runner: "jest", args: []string{"--coverage"}, env: map[string]string{"TZ": "UTC"}},
		"node --experimental-vm-modules node_modules/jest/bin/jest.js": {runner: "jest", args: nil, env: map[string]string{"NODE_OPTIONS": "--experimental-vm-modules"}},
		"npx vitest run --reporter=dot src | tee log":                  {runner: "vitest", args: []string{"src"}, env: map[string]string{}},
		"tsx --test test/*.ts":                                         {runner: "node", args: []string{"--import=tsx", "test/*.ts"}, env: map[string]string{}},
		"nyc node taped":                                               {runner: "tape", args: []string{"taped/index.js"}, env: map[string]string{}},
		"node --expose-gc taped":                                       nil,
		"node test.js":                                                 nil,
		"eslint test/jest":                                             nil,
	} {
		runs := withScripts(map[string]string{"test": script}).scripted().runs
		same(t, append(runs, nil)[0], want)
	}
}

func TestArgumentsReachACalledScript(t *testing.T) {
	for call, want := range map[string][]string{"npm run unit --": {"a.js"}, "npm run unit -- --jobs=1": {"a.js", "--jobs=1"}} {
		plan := withScripts(map[string]string{"pretest": "tsc", "test": call, "unit": "tap -R spec a.js"}).scripted()
		same(t, plan, testPlan{before: []string{"tsc"}, runs: []*testCommand{{runner: "tap", args: want, env: map[string]string{}}},
			scripts: []string{call, "tap -R spec a.js"}})
	}
}

func TestOutputsThatComeLaterAreLeftOut(t *testing.T) {
	_, m := initialize(t, map[string]string{".gitignore": "htmlcov/\nlib\ndist\n", "dist/kept": "", "py/pytest.ini": "", "py/lib/a.txt": ""}, nil)
	same(t, m.Sources[0].Exclude, []string{"dist", "htmlcov", "lib", "py/dist", "py/htmlcov", "py/lib"})
}

func TestPlugAndPlay(t *testing.T) {
	r, _ := initialize(t, map[string]string{
		"package.json": `{"workspaces": ["a", "b"]}`, "yarn.lock": "\n__metadata:", ".yarnrc.yml": "yarnPath: .yarn/releases/y.cjs",
		"a/package.json": `{"scripts": {"test": "yarn run -T vitest"}}`,
		"b/package.json": `{"scripts": {"test": "mocha test/**/*.js"}, "devDependencies": {"mocha": "*"}}`,
	}, nil)
	same(t, strings.Join(r.Checks[0].Argv[:5], " "), "node ../.yarn/releases/y.cjs exec sh -c")
	if script := r.Checks[0].Argv[5]; !strings.Contains(script, "\nexec yarn run --top-level --binaries-only vitest ") {
		t.Error(script)
	}
	if script := r.Checks[1].Argv[5]; !strings.Contains(script, "\nexec mocha ") || !strings.Contains(script, "'test/**/*.js'") {
		t.Error(script)
	}
}

// outline says of each check what it needs, produces and leaves out, as far as it names folders below packages.
func outline(r *Result) (lines []string) {
	for _, c := range r.Checks {
		line := fmt.Sprint(c.ID, " ", c.Needs, c.Produces)
		for _, name := range c.Reads {
			if member, ok := strings.CutPrefix(name, "!packages/"); ok {
				line += " !" + member
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestWhichChecks(t *testing.T) {
	noEnvironments(t)
	const unittest = "import unittest\n"
	for name, tt := range map[string]struct {
		files map[string]string
		want  []string
		says  string
	}{
		"pnpm workspace": {map[string]string{
			"package.json": `{"scripts": {"test": "pnpm -r test"}}`, "pnpm-workspace.yaml": "", "pnpm-lock.yaml": "",
			"packages/a/package.json": `{"name": "a", "exports": {".": {"import": "./dist/a.js"}}, "scripts": {"build": "tsup"}}`,
			"packages/b/package.json": `{"name": "b", "main": "lib/b.js", "dependencies": {"a": "*"}, "scripts": {"build": "tsc"}}`,
			"packages/c/package.json": `{"name": "c", "dependencies": {"b": "*"}, "scripts": {"test": "vitest"}}`,
			"packages/d/package.json": `{"name": "d", "scripts": {"test": "jest"}}`,

			"packages/b/esm/package.json": `{"type": "module"}`,
		}, []string{"build-packages-a [] [dist]", "build-packages-b [build-packages-a] [lib]",
			"vitest-packages-c [build-packages-b build-packages-a] [] !d", "jest-packages-d [] [] !a !b !c"}, `"pnpm install"`},
		"pretest": {map[string]string{
			"package.json":  `{"scripts": {"pretest": "tsc", "test": "yarn lint && mocha out/test && ava", "lint": "eslint ."}, "devDependencies": {"ava": "*"}}`,
			"tsconfig.json": `{"compilerOptions": {"outDir": "./out"}}`, "yarn.lock": "",
		}, []string{"build [] [out]", "mocha [build] []", "ava [build] []"}, "from the test script: eslint ."},
		"tests of the source need no build": {map[string]string{
			"package.json": `{"main": "dist/a.js", "scripts": {"build": "tsup", "test": "vitest"}}`, "a.test.ts": `import a from "./a"`,
		}, []string{"vitest [] []"}, ""},
		"uv workspace": {map[string]string{
			"pyproject.toml": "[tool.uv.workspace]\nmembers = ['packages/*']", "uv.lock": "", ".venv/pyvenv.cfg": "",
			"packages/a/pyproject.toml": "[project]\nname = 'the-core'", "packages/a/test_a.py": "",
			"packages/b/pyproject.toml": "[project]\nname = 'app'\ndependencies = ['the_core']", "packages/b/test_b.py": "",
			"packages/c/pyproject.toml": "[project]\nname = 'unused'",
		}, []string{"pytest-packages-a [] [] !b !c", "pytest-packages-b [] [] !c"}, "uv sync"},
		"a member without tests": {map[string]string{
			"pyproject.toml": "[tool.uv.workspace]\nmembers = ['a']", "tests/test_a.py": "",
			"a/pyproject.toml": "[build-system]\nbuild-backend = 'backend'", "a/src/a/__init__.py": "",
		}, []string{"pytest [] []", "wheel-a [] [build/wheel]"}, ""},
		"no backend for the wheel": {map[string]string{
			"pyproject.toml": "[build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'", ".venv/pyvenv.cfg": "",
			"a/__init__.py": "", "tests/test_a.py": unittest,
		}, []string{"unittest [] []"}, "building it takes poetry-core"},
		"a namespace package": {map[string]string{
			"pyproject.toml": "[build-system]\nbuild-backend = 'backend'", "ns/a/__init__.py": "", "tests/test_a.py": "",
		}, []string{"pytest [] []", "wheel [] [build/wheel]", "pytest-wheel [wheel] []"}, ""},
		"installed without a backend": {map[string]string{
			"pyproject.toml": "[project]\nname = 'a'", "a/__init__.py": "", "tests/test_a.py": "", ".venv/pyvenv.cfg": "",
			".venv/lib/python3/site-packages/a-1.dist-info/RECORD": "", ".venv/lib/python3/site-packages/setuptools-80.dist-info/RECORD": "",
		}, []string{"pytest [] []", "wheel [] [build/wheel]", "pytest-wheel [wheel] []"}, ""},
		"notebooks": {map[string]string{"test_a.ipynb": "", "plots.ipynb": "", ".venv/pyvenv.cfg": ""}, []string{"notebooks [] []"}, "plots.ipynb: "},
		"R":         {map[string]string{"DESCRIPTION": "", "tests/testthat/test-a.R": ""}, []string{"r-install [] [.library]", "testthat [r-install] []"}, ""},
		"Gradle":    {map[string]string{"settings.gradle": "", "a/build.gradle": "", "a/src/test/A.java": ""}, []string{"gradle-test [] []"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := initialize(t, tt.files, nil)
			same(t, outline(r), tt.want)
			if said := fmt.Sprint(r.Steps, r.Omitted); !strings.Contains(said, tt.says) {
				t.Errorf("%s lacks %s", said, tt.says)
			}
		})
	}
}

func TestAnOldVersionFileStaysOutOfTheWheel(t *testing.T) {
	noEnvironments(t)
	files := map[string]string{
		"pyproject.toml":    "[build-system]\nbuild-backend = 'backend'\n[tool.hatch]\nversion-file = 'src/a/_version.py'",
		"src/a/__init__.py": "", "tests/test_a.py": "", ".gitignore": "_version.py",
	}
	r, _ := initialize(t, files, map[string]string{"src/a/_version.py": ""})
	same(t, fmt.Sprint(r.Checks[0].Inputs, r.Checks[0].Needs), "[] [wheel]")

	// One that something else writes is one that the build may need.
	files["pyproject.toml"] = "[build-system]\nbuild-backend = 'backend'"
	files["Makefile"] = "src/a/_version.py:"
	r, _ = initialize(t, files, map[string]string{"src/a/_version.py": ""})
	same(t, r.Checks[1].Inputs, []string{"src/a/_version.py"})

	// One that nothing writes is absent from a fresh clone.
	delete(files, "Makefile")
	r, _ = initialize(t, files, map[string]string{"src/a/_version.py": ""})
	same(t, len(r.Checks[0].Inputs), 0)
}

func TestAnyTextSurvivesAsAWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.StringMatching(`[-. a=:#'"\n]{0,4}|null`)), 1, 3).Draw(t, "words")
		var doc struct{ Flow, Block []yaml.Node }
		if err := yaml.Load([]byte("flow: "+list(words)+"\nblock:\n- "+word(words[0])), &doc); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(append(doc.Flow, doc.Block...), append(words, words[0]), func(n yaml.Node, s string) bool { return n.Value == s && n.Tag != "!!null" }) {
			t.Fatalf("read back as %+v", doc)
		}
	})
}

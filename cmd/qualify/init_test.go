package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
	"github.com/qualify/qualify/internal/verdict"
)

// An initProject has two tests that pass and one that is skipped. One of them holds the sum "2 + 2".
type initProject struct {
	id    string
	files map[string]string
	// provision adds what git doesn't track, and returns variables for init and run.
	provision func(t *testing.T, dir string) []string
}

func initNeeds(program string) func(*testing.T, string) []string {
	return func(t *testing.T, _ string) []string {
		testenv.Need(t, program)
		return nil
	}
}

func initNodeModules(t *testing.T, dir string) []string {
	testenv.Must(t, os.Symlink(testenv.Env(t, "QUALIFY_INIT_NODE")+"/node_modules", dir+"/node_modules"))
	return nil
}

func initProjects(t *testing.T) []initProject {
	const cases = `it("adds <&\"", () => assert.equal(2 + 2, 4)); it("has its variable", () => assert.equal(process.env.STAGE, "ci")); it.skip("later", () => {});`
	const commonJS = `const assert = require("node:assert");` + cases
	script := func(command string) string { return `{"scripts": {"test": "lint && STAGE=ci ` + command + `"}}` }
	return []initProject{
		{"pytest", map[string]string{
			"pyproject.toml": "", ".gitignore": "_version.py\n", "src/sums/__init__.py": "from . import _version\nFOUR = 2 + 2\n",
			"tests/test_sums.py": "import pytest, socket, subprocess, sums\ndef test_adds(): assert sums.FOUR == 4\n" +
				"def test_serves(): socket.create_server(('127.0.0.1', 0)); subprocess.check_call(['python', '-c', 'import pytest'])\n" +
				"@pytest.mark.skip\ndef test_later(): pass\n",
		}, func(t *testing.T, dir string) []string {
			testenv.Must(t, os.Symlink(testenv.Env(t, "QUALIFY_INIT_VENV"), dir+"/.venv"))
			testenv.Write(t, dir, map[string]string{"src/sums/_version.py": "V = 1\n", "tests/__pycache__/test_gone.cpython-311.pyc": "x", ".coverage": "x"})
			return []string{"VIRTUAL_ENV="}
		}},
		{"go-test-my-tool", map[string]string{
			"My tool/go.mod": "module m\ngo 1.24\n",
			"My tool/a_test.go": "package m\nimport (\"net\"; \"testing\")\nfunc TestAdds(t *testing.T) { if 2 + 2 != 4 { t.Fail() } }\n" +
				"func TestServes(t *testing.T) { if _, err := net.Listen(\"tcp\", \"127.0.0.1:0\"); err != nil { t.Fail() } }\nfunc TestLater(t *testing.T) { t.Skip() }\n",
		}, initNeeds("go")},
		{"node-test", map[string]string{
			"package.json": script("c8 node --test --test-reporter tap spec/*.js"), "spec/a.js": `const { it } = require("node:test");` + commonJS,
		}, initNeeds("node")},
		{"jest", map[string]string{"package.json": script("jest --watch --runInBand"), "a.test.js": commonJS}, initNodeModules},
		{"mocha", map[string]string{"package.json": script("mocha -R dot spec"), "spec/a.js": commonJS}, initNodeModules},
		{"vitest", map[string]string{"package.json": script("vitest --globals"), "a.test.mjs": `import assert from "node:assert";` + cases}, initNodeModules},
		{"cargo-test", map[string]string{
			"Cargo.toml": "[package]\nname = \"sums\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/lib.rs": "pub struct S<T>(T);\nimpl<T> S<T> {\n/// ```\n/// assert!(true);\n/// ```\npub fn f() {}\n}\n" +
				"#[test] fn adds() { assert_eq!(2 + 2, 4) }\n#[test] #[ignore = \"not ok\"] fn later() {}\n",
		}, initNeeds("cargo")},
		{"maven-test", map[string]string{
			"pom.xml":                      testenv.Read(t, "testdata/maven/pom.xml"),
			"src/test/java/SumTest.java":   testenv.Read(t, "testdata/maven/src/test/java/SumTest.java"),
			"src/test/java/OtherTest.java": "import org.junit.*; public class OtherTest { @Test public void runs() {} @Test @Ignore public void later() {} }",
		}, func(t *testing.T, dir string) []string {
			testenv.Write(t, dir, map[string]string{"target/surefire-reports/TEST-Gone.xml": "<testsuite><testcase/></testsuite>"})
			return []string{"MAVEN_OPTS=-XX:TieredStopAtLevel=1 -Dmaven.repo.local=" + testenv.Env(t, "QUALIFY_INIT_MAVEN") + "/repository"}
		}},
	}
}

func TestInitThenRunCountsRealTests(t *testing.T) {
	t.Parallel()
	needOverlays(t)
	for _, p := range initProjects(t) {
		t.Run(p.id, func(t *testing.T) {
			t.Parallel()
			dir := testenv.Repo(t, p.files)
			env := p.provision(t, dir)
			cmd := qualifyCommand(t, dir, "init")
			cmd.Env = append(cmd.Env, env...)
			outcomeOf(t, cmd).exits(0, "with 1 check", "Next:\n  run \"qualify run\"")
			before := testenv.Git(t, dir, "status", "--short", "--ignored", "--untracked-files=all")
			if c := runManifest(t, dir, env...).exits(0).check(p.id, ""); c.JUnit.Passed != 2 || c.JUnit.Skipped != 1 {
				t.Errorf("counted %+v", c.JUnit.Tests)
			}
			if after := testenv.Git(t, dir, "status", "--short", "--ignored", "--untracked-files=all"); after != before {
				t.Errorf("the run changed the tree from\n%s\nto\n%s", before, after)
			}

			for name, text := range p.files {
				testenv.Write(t, dir, map[string]string{name: strings.Replace(text, "2 + 2", "2 + 3", 1)})
			}
			testenv.Git(t, dir, "commit", "-qam", "Break the sum")
			c := runManifest(t, dir, env...).exits(1).check(p.id, verdict.ReportedTestFailures)
			if c.JUnit.Passed != 1 || len(c.JUnit.Failures) != 1 || !strings.Contains(strings.ToLower(c.JUnit.Failures[0].Name), "adds") || *c.ExitCode == 0 {
				t.Errorf("counted %+v, with exit code %d", c.JUnit.Tests, *c.ExitCode)
			}
		})
	}
}

func TestInitTellsAMissingPackageFromAFailure(t *testing.T) {
	t.Parallel()
	needOverlays(t)
	for _, runner := range []string{"jest", "vitest"} {
		name, code := "a.test.js", `require("absent");`
		if runner == "vitest" {
			name, code = "a.test.mjs", `import "absent";`
		}
		dir := testenv.Repo(t, map[string]string{"package.json": `{"devDependencies": {"` + runner + `": "*"}}`, name: code})
		initNodeModules(t, dir)
		qualify(t, dir, "init").exits(0)
		runManifest(t, dir).exits(3, "lacks absent").check(runner, verdict.MissingPreinstalledModule)
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"qualify.yaml", "lineage_adapter.py"} {
		dir := testenv.Repo(t, map[string]string{name: "mine"})
		qualify(t, dir, "init", "--lineage").exits(2, name+" already exists")
		if testenv.Read(t, dir, name) != "mine" || testenv.Git(t, dir, "status", "--short") != "" {
			t.Errorf("init wrote beside or over %s", name)
		}
	}
	dir := testenv.Repo(t, nil)
	testenv.Must(t, os.Symlink("elsewhere", filepath.Join(dir, "qualify.yaml")))
	qualify(t, dir, "init").exits(2, "already exists")
	qualify(t, testenv.Dir(t), "init").exits(2, "git init")
}

func TestInitWithoutTestsNeverPasses(t *testing.T) {
	t.Parallel()
	dir := testenv.Repo(t, map[string]string{"README": "x"})
	qualify(t, dir, "init").exits(0, "put your test command")
	runManifest(t, dir).exits(3).check("tests", verdict.MissingExecutable)
}

func TestInitLineageIsInconclusiveUntilFilledIn(t *testing.T) {
	t.Parallel()
	needOverlays(t)
	testenv.Need(t, "python3")
	dir := testenv.Repo(t, map[string]string{"README": "x"})
	qualify(t, dir, "init", "--lineage").exits(0, "fill in lineage_adapter.py")
	runManifest(t, dir).exits(3, "isn't filled in yet").check("lineage", verdict.LineageInconclusive)
}

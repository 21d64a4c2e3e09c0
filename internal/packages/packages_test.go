package packages

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
)

func TestOf(t *testing.T) {
	for _, c := range []struct{ top, file, text, want string }{
		{"venv", "lib/python3.12/site-packages/pyyaml-6.0.dist-info/METADATA", "Metadata-Version: 2.1\r\nName: PyYAML\r\nVersion: 6.0\r\n", "pypi PyYAML 6.0"},
		{"lib", "python3.12/site-packages/typing_extensions-4.1.0.dist-info/RECORD", "", "pypi typing_extensions 4.1.0"},
		{"pyenv", "versions/3.9.1/lib/python3.9/site-packages/old-1.0-py3.9.egg-info", "", "pypi old 1.0"},
		{"own.egg-info", "PKG-INFO", "Name: own\nVersion: 0.1", "pypi own 0.1"},
		{"env", "conda-meta/r-base-4.3.1-h1234_5.json", "", "conda r-base 4.3.1"},
		{"cargo", "registry/src/index/md-5-0.10.6+x/Cargo.toml", "", "cargo md-5 0.10.6+x"},
		{"node_modules", "@scope/a/package.json", `{"dependencies": [], "name": "@scope/a", "version": "1.0.0", "main": 1, "main": 2}`, "npm @scope/a 1.0.0"},
		{"node_modules", ".pnpm/@s+b@2.0.0/node_modules/@s/b/package.json", "\uFEFF" + `{"name": "@s/b", "version": "2.0.0"}`, "npm @s/b 2.0.0"},
		{"go", "pkg/mod/cache/download/example.test/!big/@v/v1.2.3-!r!c1.zip", "", "golang example.test/Big v1.2.3-RC1"},
		{".m2", "repository/org/example/core/1.0/core-1.0.jar", "", "maven org.example/core 1.0"},
		{".gradle", "caches/modules-2/files-2.1/org.example/core/1.0/0123/core-1.0.jar", "", "maven org.example/core 1.0"},
		{"library", "R6/DESCRIPTION", "Package: R6\nTitle: Classes\nVersion: 2.5.1\n", "cran R6 2.5.1"},
	} {
		dir := testenv.Dir(t) + "/" + c.top
		testenv.Write(t, dir, map[string]string{c.file: c.text, "R6/Meta/package.rds": ""})
		if got := fmt.Sprint(new(Inventory).Of(dir).Packages); got != "[{"+c.want+" }]" {
			t.Errorf("%s: got %s", c.file, got)
		}
	}
}

func TestSystemRecords(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Write(t, dir, map[string]string{
		"dpkg": "Package: a\nStatus: deinstall ok config-files\nVersion: 1\n\nPackage: b\nStatus: hold ok installed\nArchitecture: all\nVersion: 1:2\n\n",
		"apk":  "C:Q1\nP:musl\nV:1.2.5-r0\nA:x86_64\n\n",
	})
	if got := fmt.Sprint(newList(append(readDpkg(dir+"/dpkg"), readApk(dir+"/apk")...)).Packages); got != "[{apk musl 1.2.5-r0 x86_64} {deb b 1:2 all}]" {
		t.Error(got)
	}
}

func TestTheSystemAgreesWithDpkg(t *testing.T) {
	out, err := exec.Command(testenv.Need(t, "dpkg-query"), "--show", "--showformat=${db:Status-Status} {deb ${Package} ${Version} ${Architecture}}\n").Output()
	testenv.Must(t, err)
	listed := fmt.Sprint(new(Inventory).Of("/").Packages)
	for line := range strings.Lines(string(out)) {
		status, p, _ := strings.Cut(strings.TrimSpace(line), " ")
		if want := status != "config-files" && status != "not-installed"; strings.Contains(listed, p) != want {
			t.Errorf("%s is %s", p, status)
		}
	}
}

func TestLoaded(t *testing.T) {
	const site = "lib/python3.12/site-packages/"
	dir := testenv.Dir(t)
	testenv.Write(t, dir, map[string]string{
		site + "one-1.dist-info/RECORD":                  "shared/one.py,sha256=x,1\n",
		site + "two-1.dist-info/RECORD":                  "shared/two.py,sha256=x,1\n",
		site + "old-1.egg-info/top_level.txt":            "legacy\n",
		"node_modules/outer/package.json":                `{"name": "outer", "version": "1"}`,
		"node_modules/outer/node_modules/a/package.json": `{"name": "a", "version": "2"}`,
	})
	var modules []receipt.Module
	for _, name := range []string{site + "shared/two.py", site + "legacy/a.py", site + "stray.py", "node_modules/outer/node_modules/a/lib/a.js"} {
		modules = append(modules, receipt.Module{File: receipt.File{Path: receipt.Name(dir + "/" + name)}})
	}
	if got := fmt.Sprint(Names(Lists{new(Inventory).Of(dir)}.Loaded(modules))); got != "[{npm a 2 } {pypi old 1 } {pypi two 1 }]" {
		t.Error(got)
	}
}

// BenchmarkInventory lists the system, and the installations in the search path $PACKAGES_OF.
func BenchmarkInventory(b *testing.B) {
	for b.Loop() {
		var inventory Inventory
		for _, dir := range append(filepath.SplitList(os.Getenv("PACKAGES_OF")), "/") {
			inventory.Of(dir)
		}
	}
	var used syscall.Rusage
	testenv.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	b.ReportMetric(float64(used.Utime.Nano()+used.Stime.Nano())/1e6/float64(b.N), "cpu-ms/op")
}

func FuzzPackageJSON(f *testing.F) {
	f.Add(`{"dependencies": [], "scripts": {"a": {}}, "name": "a", "workspaces": {"packages": [1]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"package.json": text})
		if pkg, _ := ReadPackageJSON(dir); pkg.HasMember("a") && pkg.Workspaces == nil {
			t.Error("a member of no workspace")
		}
	})
}

func FuzzLock(f *testing.F) {
	f.Add(`{"packages": {"node_modules/a": {"version": "2.0.0"}, "": []}}`)
	f.Add("lockfileVersion: '9.0'\npackages:\n  a@2.0.0(b@1): {}\nimporters:\n  .: {dependencies: {a: {version: 2.0.0}}}\n")
	f.Add("\"a@*\", b@1: \r\n  version \"2.0.0\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"lock": text})
		installed := newEntry("npm", "a", "1.0.0", "")
		installed.record = dir + "/node_modules/a"
		testenv.Write(t, dir, map[string]string{"uv.lock": text, "pyproject.toml": text, "poetry.lock": "# Made by Poetry 2.0.0\ncontent-hash = \"0\""})
		isOutdated(dir + "/poetry.lock")
		readPins(dir + "/uv.lock")
		readPins(dir + "/lock")
		for _, kind := range lockFiles {
			l := &lock{file: dir + "/lock", byFolder: map[string][]string{}, direct: map[string][]string{}}
			kind.read(l, receipt.SourceFiles{{Name: dir + "/package.json"}})
			if wanted := l.unmetBy(&installed, func(string) bool { return true }); wanted == installed.Version {
				t.Errorf("%s rules out the very version that it requires", kind.name)
			}
		}
	})
}

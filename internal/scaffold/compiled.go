package scaffold

import (
	"cmp"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"
)

const cacheNote = "HOME is empty in a check, so env and scratch name the caches. Fill them before the run: "

func (p *project) findGo() {
	modules := p.folders("go.mod")
	var caches []string
	for _, dir := range modules {
		ownTest := func(name string) bool {
			// "go test ./..." doesn't enter another module.
			folders := upward(path.Dir(name))
			nearest := slices.IndexFunc(folders, func(f string) bool { return p.holds(path.Join(f, "go.mod")) })
			return matches(name, "*_test.go") && folders[nearest] == dir
		}
		if !slices.ContainsFunc(p.below(dir), ownTest) {
			continue
		}
		if caches == nil {
			caches = p.goCaches()
		}
		c := p.add("go-test", dir, "The Go tests")
		c.About = cacheNote + `"go mod download".`
		c.GoTestJSON = true
		c.Argv = []string{"go", "test", "-json", "./..."}
		c.Scratch = caches
		c.Env["GOCACHE"] = caches[0]
		c.Env["GOMODCACHE"] = caches[1]
		if p.isOutsideGoWork(dir) {
			c.Env["GOWORK"] = "off"
		}
	}
}

// isOutsideGoWork reports whether the nearest go.work leaves a module out. Go then refuses to work in it.
func (p *project) isOutsideGoWork(module string) bool {
	for _, dir := range upward(module) {
		if !p.holds(path.Join(dir, "go.work")) {
			continue
		}
		work, err := modfile.ParseWork("go.work", []byte(p.read(dir, "go.work")), nil)
		isModule := func(use *modfile.Use) bool { return path.Join(dir, use.Path) == module }
		return err == nil && !slices.ContainsFunc(work.Use, isModule) // Go reports a broken one
	}
	return false
}

func (p *project) goCaches() []string {
	answer := p.ask(".", "go", "env", "GOCACHE", "GOMODCACHE")
	if answer == "" {
		p.step("install Go")
		return []string{"${HOME}/.cache/go-build", "${HOME}/go/pkg/mod"}
	}
	build, modules, _ := strings.Cut(answer, "\n")
	return []string{portable(build, "GOCACHE", "XDG_CACHE_HOME"), portable(modules, "GOMODCACHE", "GOPATH")}
}

func (p *project) findCargo() {
	outermost(p.folders("Cargo.toml"), func(dir string) bool {
		p.leaveOut(path.Join(dir, "target"))
		p.leaveOut(path.Join(dir, "Cargo.lock"))
		// The Rust half of a Python or Node package often has no tests of its own.
		if !slices.ContainsFunc(p.below(dir), func(name string) bool { return matches(name, "*.rs") && rustTest.MatchString(p.read(name)) }) {
			return false
		}
		c := p.add("cargo-test", dir, "The Cargo tests")
		c.About = cacheNote + `"cargo fetch".`
		c.runShell(initFile("cargo.sh"))
		c.Requires = []string{"cargo"}
		c.useCargo()
		var config struct{ Workspace struct{ Exclude []string } }
		_ = toml.Unmarshal([]byte(p.read(dir, "Cargo.toml")), &config) // Cargo reports a broken one
		for _, name := range config.Workspace.Exclude {
			if p.has(path.Join(dir, name), "Cargo.toml") {
				p.omit("%s, which Cargo's workspace excludes", path.Join(dir, name))
			}
		}
		return true
	})
}

func (c *check) useCargo() {
	c.Env["CARGO_HOME"] = portable(cmp.Or(os.Getenv("CARGO_HOME"), os.Getenv("HOME")+"/.cargo"), "CARGO_HOME")
	c.Scratch = []string{c.Env["CARGO_HOME"]}
	if rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"); exists(rustup) {
		c.Env["RUSTUP_HOME"] = portable(rustup, "RUSTUP_HOME")
	}
}

// rustTest matches a test attribute, or an example in a doc comment.
var rustTest = regexp.MustCompile("test]|#\\[cfg\\(test\\)]|//[/!] ```")

var gradleFiles = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}

func (p *project) findJVM() {
	for _, dir := range p.folders("pom.xml") {
		// Test resources hold projects too, which are seldom built in place.
		if !strings.Contains("/"+dir, "/src/") || p.exists(dir, "target") {
			p.leaveOut(path.Join(dir, "target"))
		}
	}
	for _, dir := range p.folders(gradleFiles...) {
		p.leaveOut(path.Join(dir, "build"))
		p.leaveOut(path.Join(dir, ".gradle"))
	}
	outermost(p.folders(append([]string{"pom.xml"}, gradleFiles...)...), func(dir string) bool {
		// Of two builds, only the one that was run here has its downloads.
		if p.exists(dir, "pom.xml") && (p.exists(dir, "target") || !p.exists(dir, ".gradle")) {
			p.addMaven(dir)
			if slices.ContainsFunc(gradleFiles, func(name string) bool { return p.exists(dir, name) }) {
				p.omit("the Gradle build%s, as Maven's is tested", where(dir))
			}
			return true
		}
		hasTests := slices.ContainsFunc(p.below(dir), func(name string) bool { return strings.Contains(name, "src/test/") })
		if hasTests {
			p.addGradle(dir)
		}
		if hasTests && p.exists(dir, "pom.xml") {
			p.omit("the Maven build%s, as Gradle's is tested", where(dir))
		}
		return hasTests
	})
}

func (p *project) addMaven(dir string) {
	c := p.add("maven-test", dir, "The Maven tests")
	c.About = `Nothing is downloaded during a run, so run "mvn test" once before it.`
	c.runShell(initFile("maven.sh"))
	c.Requires = []string{"mvn"}
	c.PassEnv = []string{"JAVA_HOME", "MAVEN_OPTS", "MAVEN_ARGS"}
	pom := p.read(dir, "pom.xml")
	if strings.Contains(pom, "apache-rat") || strings.Contains(pom, "Licensed to the Apache Software Foundation") {
		c.Script = strings.Replace(c.Script, " test\n", " test -Drat.skip # RAT would fail on this file, which has no licence header\n", 1)
	}
	if _, err := exec.LookPath("mvn"); err != nil && p.exists(dir, "mvnw") {
		c.Script = strings.Replace(c.Script, "\nmvn ", "\n./mvnw ", 1)
		c.Requires = nil
		c.Env["MAVEN_USER_HOME"] = "${HOME}/.m2"
	}
}

func (p *project) addGradle(dir string) {
	c := p.add("gradle-test", dir, "The Gradle tests")
	c.About = `Nothing is downloaded during a run, so run "gradle test" once before it.`
	c.runShell(initFile("gradle.sh"))
	c.Requires = []string{"gradle"}
	c.PassEnv = []string{"JAVA_HOME"}
	home := cmp.Or(os.Getenv("GRADLE_USER_HOME"), os.Getenv("HOME")+"/.gradle")
	c.Env["GRADLE_USER_HOME"] = portable(home, "GRADLE_USER_HOME")
	c.Scratch = []string{c.Env["GRADLE_USER_HOME"]}
	if _, err := exec.LookPath("gradle"); p.exists(dir, "gradlew") && (err != nil || exists(home+"/wrapper/dists")) {
		c.Script = strings.Replace(c.Script, "\ngradle ", "\n./gradlew ", 1)
		c.Requires = nil
	}
}

var (
	cmakeTest       = regexp.MustCompile(`(?i)\b(?:add_test|\w+_(?:discover|add)_tests)\s*\(`)
	cmakeTestOption = regexp.MustCompile(`(?i)\boption\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?)\s`)
)

func (p *project) findCMake() {
	outermost(p.folders("CMakeLists.txt"), func(dir string) bool {
		addsTests := func(name string) bool {
			return matches(name, "CMakeLists.txt", "*.cmake") && cmakeTest.MatchString(p.read(name))
		}
		if !slices.ContainsFunc(p.below(dir), addsTests) {
			return false
		}
		configure := "cmake -S . -B build"
		for _, option := range cmakeTestOption.FindAllStringSubmatch(p.read(dir, "CMakeLists.txt"), -1) {
			configure += " -D" + option[1] + "=ON"
		}
		build := p.add("cmake-build", dir, "CMake builds the code and its tests")
		build.About = "The tests get what this makes, and never an older build."
		build.Argv = []string{"sh", "-c", configure + ` && cmake --build build --parallel "$(getconf _NPROCESSORS_ONLN)"`}
		build.Requires = []string{"cmake"}
		build.Produces = []string{"build"}
		c := p.add("ctest", dir, "The CTest suite")
		c.About = "CTest counts each test program as one test."
		c.Needs = []string{build.ID}
		c.Argv = []string{"ctest", "--test-dir", "build", "--output-on-failure", "--output-junit", c.reportPath()}
		return true
	})
}

func (p *project) findR() {
	for _, dir := range p.folders("DESCRIPTION") {
		if !p.holds(path.Join(dir, "tests/testthat")) {
			continue
		}
		build := p.add("r-install", dir, "The R package installs")
		build.About = "The tests get this installation, and never an older one."
		build.Argv = []string{"sh", "-c", "mkdir -p .library && R CMD INSTALL --no-docs --library=.library ."}
		build.Requires = []string{"R"}
		build.Produces = []string{".library"}
		c := p.add("testthat", dir, "The testthat suite")
		c.About = "testthat needs the package xml2 for its report, which counts expectations."
		c.Needs = []string{build.ID}
		c.runScript([]string{"Rscript", "-e"}, initFile("testthat.R"), c.reportPath())
		for _, each := range []*check{build, c} {
			each.PassEnv = []string{"HOME"} // for the user's library
			each.inherit("R_LIBS", "R_LIBS_USER")
		}
		c.Env["R_LIBS"] = strings.TrimSuffix(".library:"+c.Env["R_LIBS"], ":")
		c.Env["NOT_CRAN"] = "true"
		c.Env["CI"] = "true" // or a missing snapshot is written, and passes
	}
}

package scaffold

import (
	"cmp"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Checks start with an empty HOME, so each of these tools is told where its downloads are.

const cacheNote = "HOME is empty in a check, so env and scratch name the caches. Fill them before the run: "

func (p *project) findGo() {
	modules := p.folders("go.mod")
	var caches []string
	for _, dir := range modules {
		ownTest := func(name string) bool {
			// "go test ./..." doesn't enter another module.
			folders := upward(path.Dir(name))
			return matches(name, "*_test.go") && folders[slices.IndexFunc(folders, func(f string) bool { return p.holds(path.Join(f, "go.mod")) })] == dir
		}
		if !slices.ContainsFunc(p.below(dir), ownTest) {
			continue
		}
		if caches == nil {
			caches = p.goCaches()
		}
		c := p.add("go-test", dir, "The Go tests")
		c.About, c.GoTestJSON = cacheNote+`"go mod download".`, true
		c.Argv, c.Scratch = []string{"go", "test", "-json", "./..."}, caches
		c.Env["GOCACHE"], c.Env["GOMODCACHE"] = caches[0], caches[1]
	}
}

func (p *project) goCaches() []string {
	cmd := exec.Command("go", "env", "GOCACHE", "GOMODCACHE")
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN=local") // else a go.mod could start a download
	out, err := cmd.Output()
	if err != nil {
		p.step("install Go")
	}
	caches := []string{"${HOME}/.cache/go-build", "${HOME}/go/pkg/mod"}
	for i, line := range strings.SplitN(strings.TrimSuffix(string(out), "\n"), "\n", len(caches)) {
		if filepath.IsAbs(line) {
			caches[i] = portable(line)
		}
	}
	return caches
}

func (p *project) findCargo() {
	outermost(p.folders("Cargo.toml"), func(dir string) bool {
		p.leaveOut(path.Join(dir, "target"))
		p.leaveOut(path.Join(dir, "Cargo.lock"))
		// The Rust half of a Python or Node package often has no tests of its own.
		if !slices.ContainsFunc(p.below(dir), func(name string) bool { return matches(name, "*.rs") && hasRustTest(p.read(name)) }) {
			return false
		}
		c := p.add("cargo-test", dir, "The Cargo tests")
		c.About, c.Script, c.Requires = cacheNote+`"cargo fetch".`, initFile("cargo.sh"), []string{"cargo"}
		c.Env["CARGO_HOME"] = portable(cmp.Or(os.Getenv("CARGO_HOME"), os.Getenv("HOME")+"/.cargo"))
		c.Scratch = []string{c.Env["CARGO_HOME"]}
		if rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"); exists(rustup) {
			c.Env["RUSTUP_HOME"] = portable(rustup)
		}
		return true
	})
}

func hasRustTest(code string) bool {
	return strings.Contains(code, "test]") || strings.Contains(code, "#[cfg(test)]") || strings.Contains(code, "/// ```") || strings.Contains(code, "//! ```")
}

func (p *project) findMaven() {
	modules := p.folders("pom.xml")
	for _, dir := range modules {
		// Test resources hold projects too, which are seldom built in place.
		if !strings.Contains("/"+dir, "/src/") || p.exists(dir, "target") {
			p.leaveOut(path.Join(dir, "target"))
		}
	}
	outermost(modules, func(dir string) bool {
		c := p.add("maven-test", dir, "The Maven tests")
		c.About, c.Script, c.Requires = cacheNote+`"mvn test".`, initFile("maven.sh"), []string{"mvn"}
		c.PassEnv = []string{"JAVA_HOME", "MAVEN_OPTS", "MAVEN_ARGS"}
		// Java takes the home folder from the account, whatever HOME says.
		home := os.Getenv("HOME")
		if account, err := user.Current(); err == nil {
			home = account.HomeDir
		}
		c.Scratch = []string{portable(home + "/.m2")}
		if pom := p.read(dir, "pom.xml"); strings.Contains(pom, "apache-rat") || strings.Contains(pom, "Licensed to the Apache Software Foundation") {
			c.Script = strings.Replace(c.Script, " test\n", " test -Drat.skip # RAT would fail on this file, which has no licence header\n", 1)
		}
		if _, err := exec.LookPath("mvn"); err != nil && p.exists(dir, "mvnw") {
			c.Script, c.Requires = strings.Replace(c.Script, "\nmvn ", "\n./mvnw ", 1), nil
			c.Env["MAVEN_USER_HOME"] = c.Scratch[0]
		}
		return true
	})
}

package scaffold

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/plain"
)

// A packageJSON has the methods that follow its scripts.
type packageJSON struct {
	packages.PackageJSON
	read func(name string) string // a file in its folder
}

// nodeProject holds all the packages, by folder.
type nodeProject struct {
	*project
	packages map[string]*packageJSON
	members  workspace
	builds   map[string]*check
}

// deepGlob is a bare word with "**". Yarn's shell takes that for any depth and sh doesn't, so the runner must expand it.
var deepGlob = regexp.MustCompile(`(^| )([^ '"]*\*\*[^ '"]*)`)

func (p *project) findNode() {
	folders := p.folders("package.json")
	for _, dir := range folders {
		p.leaveOut(path.Join(dir, "node_modules"))
	}
	if len(folders) == 0 {
		folders = []string{"."}
	}
	n := p.readPackages(folders)
	outermost(folders, func(dir string) bool {
		pkg := n.packages[dir]
		// At the top of a workspace, a runner among the dependencies may serve only the members.
		members := slices.ContainsFunc(folders, func(other string) bool { return other != dir && inAny(other, []string{dir}) })
		plan := pkg.scripted()
		if plan.runs == nil && (!members || pkg.Scripts["test"] == "") {
			if command := p.impliedCommand(dir, pkg, members); command != nil {
				plan.runs = append(plan.runs, command)
			}
		}
		plan.dropped = slices.DeleteFunc(plan.dropped, func(command string) bool { return command == "" })
		if len(plan.dropped) > 0 && (plan.runs != nil || !members) {
			p.omit("from the test script%s: %s", where(dir), plain.List(plan.dropped))
		}
		if plan.runs == nil {
			return false
		}
		needs := n.addBuilds(dir, &plan)
		for _, command := range plan.runs {
			n.addTests(dir, command, slices.Concat(plan.before, command.before), plan.scripts).Needs = needs
		}
		return true
	})
}

func (p *project) readPackages(folders []string) *nodeProject {
	n := &nodeProject{project: p, packages: map[string]*packageJSON{}, members: workspace{}, builds: map[string]*check{}}
	var roots []string
	byName := map[string]string{}
	for _, dir := range folders {
		pkg, err := packages.ReadPackageJSON(p.abs(dir))
		n.packages[dir] = &packageJSON{pkg, func(name string) string { return p.read(dir, name) }}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.step("package.json%s isn't valid, so its scripts were not read", where(dir))
		}
		if inAny(dir, roots) {
			n.members[dir] = nil
			byName[pkg.Name] = dir
		} else if pkg.Workspaces != nil || p.exists(dir, "pnpm-workspace.yaml") {
			roots = append(roots, dir)
			byName[pkg.Name] = dir
		}
	}
	for dir := range n.members {
		for _, name := range slices.Sorted(maps.Keys(n.packages[dir].AllDependencies())) {
			if other := byName[name]; other != "" {
				n.members[dir] = append(n.members[dir], other)
			}
		}
	}
	return n
}

func (p *project) impliedCommand(dir string, pkg *packageJSON, members bool) *testCommand {
	// A runner may be there for the members, or as a library of what the script starts.
	for _, runner := range nodeRunners {
		findsTests := (runner == "vitest" || runner == "jest") && p.has(dir, "*.test.*", "*.spec.*")
		needsConfig := members || pkg.testsOtherwise() && !findsTests
		if pkg.Dev[runner] != "" && (!needsConfig || p.has(dir, runner+".config.*", "."+runner+"rc*")) {
			return &testCommand{runner: runner}
		}
	}
	isTest := func(name string) bool {
		return strings.Contains(name, "test") && matches(name, "*.js", "*.[mc]js") && strings.Contains(p.read(name), "node:test")
	}
	if !members && slices.ContainsFunc(p.below(dir), isTest) {
		return &testCommand{runner: "node"}
	}
	return nil
}

func (n *nodeProject) addTests(dir string, command *testCommand, before, scripts []string) *check {
	tool := strings.Replace(command.runner, "node", "node-test", 1)
	c := n.add(tool, dir, "The "+strings.Replace(command.runner, "node", "node:test", 1)+" suite")
	c.About = "The tests use the installed packages; nothing is installed during a run."
	maps.Copy(c.Env, command.env)
	if _, isMember := n.members[dir]; isMember {
		c.Reads = n.allBut(n.members.unneeded(dir))
	}
	const report = `"$1"`
	argv := n.program(dir, command.runner)
	redirect := ""
	switch command.runner {
	case "node":
		argv = []string{"node", "--test", "--test-reporter=spec", "--test-reporter-destination=stdout",
			"--test-reporter=junit", "--test-reporter-destination=" + report}
	case "vitest":
		c.Env["CI"] = "true" // or a missing snapshot is written, and passes
		if installed, found := strings.CutSuffix(argv[0], "/.bin/vitest"); found && slices.Contains(command.args, "--typecheck") {
			c.Scratch = append(c.Scratch, path.Join(dir, installed)) // tsc then writes in vitest's own folder
		}
		argv = append(argv, "run", "--reporter=default", "--reporter=junit", "--outputFile.junit="+report)
	case "mocha":
		argv = append(argv, "--reporter=xunit", "--reporter-option=output="+report)
	case "ava":
		c.Env["CI"] = "true" // as for vitest
		argv = append(argv, "--tap")
		redirect = " >" + report
	case "tap":
		argv = append(argv, "--reporter=tap")
		redirect = " >" + report
	case "tape":
		c.Env["NODE_TAPE_NO_ONLY_TEST"] = "true"
		redirect = " >" + report
	}
	args := literal(strings.Join(command.args, " "))
	if n.berryRoot(dir) != "" && command.runner != "jest" && command.runner != "vitest" {
		args = deepGlob.ReplaceAllString(args, "$1'$2'")
	}
	line := strings.TrimSpace(strings.Join(argv, " ") + " " + args)
	script := "exec " + line + redirect
	if command.runner == "jest" {
		script = strings.Replace(initFile("jest.sh"), "\njest ", "\n"+line+" ", 1)
	}
	c.runShell(n.unchanged(dir, scripts) + shellLines(dir, before) + script)
	c.Requires = argv[:1]
	if n.isPlugAndPlay(dir) {
		n.throughYarn(c, dir)
	}
	return c
}

// unchanged returns lines that end a check once the scripts that it was written from have changed. It would go on
// testing what they used to.
func (n *nodeProject) unchanged(dir string, scripts []string) (lines string) {
	for _, script := range scripts {
		if quoted := strconv.Quote(script); strings.Contains(n.read(dir, "package.json"), quoted) {
			lines += "grep -qF " + literal(shellWord(quoted)) + " package.json || changed\n"
		}
	}
	if lines == "" {
		return ""
	}
	return `changed() { echo "package.json's test scripts have changed: remove qualify.yaml and run qualify init, or update this check" >&2; exit 1; }` + "\n" + lines
}

// program returns the command that starts a runner in dir, and says how to install it if it is absent.
func (n *nodeProject) program(dir, runner string) []string {
	pkg := n.packages[dir]
	if n.isPlugAndPlay(dir) {
		if pkg.Needed[runner]+pkg.Dev[runner] == "" {
			return []string{"yarn", "run", "--top-level", "--binaries-only", runner}
		}
		return []string{runner}
	}
	folders := upward(dir)
	installed := slices.IndexFunc(folders, func(dir string) bool {
		return n.exists(dir, "node_modules/.bin", runner) || runner == "node" && n.exists(dir, "node_modules")
	})
	if installed < 0 && len(pkg.Needed)+len(pkg.Dev) > 0 {
		n.step(`install the packages%s with "%s"`, where(dir), cmp.Or(n.installer(dir, "pnpm-lock.yaml", "yarn.lock"), "npm install"))
	}
	return []string{from(dir, path.Join(folders[max(installed, 0)], "node_modules/.bin", runner))}
}

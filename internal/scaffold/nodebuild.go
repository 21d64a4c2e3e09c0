package scaffold

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	entryFolder  = regexp.MustCompile(`(?:^|[\s:\[])(?:\./)?([\w.-]+)/`)
	outDir       = regexp.MustCompile(`(?m)^[^/\n]*"outDir"\s*:\s*"(?:\./)?([\w.-]+)`)
	usualOutputs = []string{"dist", "build", "lib", "out"}
)

// addBuilds adds the builds that the tests in dir need, and returns their ids. It takes from the plan the
// commands that a build now runs.
func (n *nodeProject) addBuilds(dir string, plan *testPlan) (needs []string) {
	others := n.members.needed(dir)
	if _, isMember := n.members[dir]; !isMember { // its runner may run the members' tests
		for _, member := range n.members.folders() {
			if inAny(member, []string{dir}) {
				others = append(others, n.members[member]...)
			}
		}
	}
	needs = n.addImportedBuilds(others)
	build := n.packages[dir].commands("build")
	buildsFirst := slices.ContainsFunc(build, func(command string) bool { return slices.Contains(plan.before, command) })
	if !buildsFirst && n.testsCommittedBuild(dir) {
		plan.before = slices.Concat(build, plan.before) // which fails as source_modified if that is stale
		return needs
	}
	if !buildsFirst && !n.usesOutput(dir, plan) {
		return needs
	}
	if c := n.addBuild(dir); c != nil {
		plan.before = slices.DeleteFunc(plan.before, func(command string) bool { return slices.Contains(n.buildCommands(dir), command) })
		return append(needs, c.ID)
	}
	return needs
}

// addImportedBuilds builds those members whose entry points are in their build's output.
func (n *nodeProject) addImportedBuilds(members []string) (ids []string) {
	for _, member := range members {
		if len(n.entryFolders(member)) == 0 {
			continue
		}
		if c := n.addBuild(member); c != nil && !slices.Contains(ids, c.ID) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// buildCommands are those of the script "build", or else those that go before the tests.
func (n *nodeProject) buildCommands(dir string) []string {
	if commands := n.packages[dir].commands("build"); commands != nil {
		return commands
	}
	return n.packages[dir].scripted().before
}

// addBuild returns the package's build check, or nil if it isn't known what to run or what that makes.
func (n *nodeProject) addBuild(dir string) *check {
	if c, known := n.builds[dir]; known {
		return c
	}
	n.builds[dir] = nil // members may depend on each other
	commands := n.buildCommands(dir)
	outputs := n.outputs(dir)
	if len(commands) == 0 || len(outputs) == 0 {
		return nil
	}
	needs := n.addImportedBuilds(n.members.needed(dir))
	c := n.add("build", dir, "The package builds")
	c.About = "The commands of package.json. The tests get what they make, and never an older build."
	c.Needs = needs
	c.Produces = outputs
	c.runScript([]string{"sh", "-c"}, shellLines(dir, commands))
	if n.isPlugAndPlay(dir) {
		n.throughYarn(c, dir)
	}
	n.builds[dir] = c
	return c
}

// entryFolders are the folders outside git in which the package's entry points lie.
func (n *nodeProject) entryFolders(dir string) []string {
	pkg := n.packages[dir]
	return n.untrackedIn(dir, entryFolder, fmt.Sprintln(pkg.Main, pkg.Exports, pkg.Bin))
}

// outputs are the folders that the package's build fills, by the first sign that names any.
func (n *nodeProject) outputs(dir string) []string {
	if folders := n.entryFolders(dir); folders != nil {
		return folders
	}
	if folders := n.untrackedIn(dir, outDir, n.read(dir, "tsconfig.json")); folders != nil {
		return folders
	}
	return slices.DeleteFunc(slices.Clone(usualOutputs), func(name string) bool {
		return n.holds(path.Join(dir, name)) || !n.exists(dir, name) && !n.testsMatch(dir, `\./`+name+`\b`)
	})
}

func (n *nodeProject) untrackedIn(dir string, folder *regexp.Regexp, text string) (names []string) {
	for _, match := range folder.FindAllStringSubmatch(text, -1) {
		if name := match[1]; strings.Trim(name, ".") != "" && !n.holds(path.Join(dir, name)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// usesOutput reports whether the tests lie in the build's output, or import from it.
func (n *nodeProject) usesOutput(dir string, plan *testPlan) bool {
	var imports []string
	for _, folder := range n.outputs(dir) {
		if strings.Contains(fmt.Sprint(plan.runs[0].args), folder+"/") {
			return true
		}
		imports = append(imports, `\./`+regexp.QuoteMeta(folder)+`\b`)
	}
	if n.entryFolders(dir) != nil {
		imports = append(imports, n.selfImport(dir))
	}
	return imports != nil && n.testsMatch(dir, strings.Join(imports, "|"))
}

// selfImport matches an import of the package's own entry point.
func (n *nodeProject) selfImport(dir string) string {
	return `(from |require\(|import\()["'](` + regexp.QuoteMeta(n.packages[dir].Name) + `|\.\./?)["']`
}

// testsCommittedBuild reports whether the tests import a dist folder that is in git.
func (n *nodeProject) testsCommittedBuild(dir string) bool {
	pkg := n.packages[dir]
	imports := `\./dist\b`
	if strings.Contains(fmt.Sprint(pkg.Main, pkg.Exports), "dist/") {
		imports += "|" + n.selfImport(dir)
	}
	return n.holds(path.Join(dir, "dist")) && n.testsMatch(dir, imports)
}

func (n *nodeProject) testsMatch(dir, pattern string) bool {
	re := regexp.MustCompile(pattern)
	return slices.ContainsFunc(n.below(dir), func(name string) bool {
		isTest := strings.Contains(from(dir, name), "test") || strings.Contains(from(dir, name), "spec")
		return isTest && matches(name, "*.[jt]s", "*.[mc][jt]s", "*.[jt]sx") && re.MatchString(n.read(name))
	})
}

// shellLines sets PATH as a package manager would, runs commands of package.json, and ends the script if one fails.
func shellLines(dir string, commands []string) string {
	search := ""
	for _, outer := range upward(dir) {
		search += "$PWD/" + from(dir, path.Join(outer, "node_modules/.bin")) + ":"
	}
	lines := `PATH="` + search + "$PATH\"\n"
	if len(commands) > 0 {
		lines += "(" + literal(strings.Join(commands, " && ")) + ") || exit\n"
	}
	return lines
}

package scaffold

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A testCommand is how a package runs its tests.
type testCommand struct {
	runner string   // node, or one of nodeRunners
	args   []string // as the shell would get them, quotes and all
	env    map[string]string
	before []string // commands between an earlier runner and this one
}

// A testPlan is what a package's test script does.
type testPlan struct {
	before  []string // commands that prepare for the tests
	runs    []*testCommand
	dropped []string
	scripts []string // the texts that say which tests run
}

var (
	nodeRunners = []string{"vitest", "jest", "mocha", "tape", "ava", "tap"}
	scriptCall  = regexp.MustCompile(`^(?:(?:npm|pnpm|yarn)(?: run| run-script)?|node --run|run-[sp]|npm-run-all)(?: -\S+)* (\w.*)$`)
	// A linter's result isn't a test's, and it makes nothing that a test needs.
	linter = regexp.MustCompile(`lint|--noEmit|--check\b|^(?:npx )?(?:prettier|standard|xo|biome|tsd|attw|knip|flow|npm audit)\b`)
)

// commands lists what running a script does, with its hooks and the scripts that it calls written out.
// A check then needs no package manager, which might want to download itself.
func (pkg *packageJSON) commands(name string) []string { return pkg.expand(name, "", nil) }

// expand appends args to the script, as a package manager does with what follows "--".
func (pkg *packageJSON) expand(name, args string, callers []string) (commands []string) {
	if pkg.Scripts[name] == "" || slices.Contains(callers, name) || len(callers) > 5 {
		return nil
	}
	callers = append(callers, name)
	commands = pkg.expand("pre"+name, "", callers)
	for command := range strings.SplitSeq(pkg.Scripts[name]+" "+args, "&&") {
		command = strings.TrimSpace(command)
		call := scriptCall.FindStringSubmatch(command)
		if call == nil {
			commands = append(commands, pkg.throughRunner(command))
			continue
		}
		called, passed, _ := strings.Cut(call[1]+" ", " -- ")
		names := strings.Fields(called)
		if slices.ContainsFunc(names, func(name string) bool { return pkg.Scripts[name] == "" }) {
			commands = append(commands, command)
			continue
		}
		for _, name := range names {
			commands = append(commands, pkg.expand(name, passed, callers)...)
		}
	}
	return append(commands, pkg.expand("post"+name, "", callers)...)
}

var (
	nodeCall     = regexp.MustCompile(`^((?:.* )?)node ((?:-.* )?)([\w./-]+)$`)
	runnerImport = regexp.MustCompile(`(?:from |require\()["'](node:test|tape)["']`)
)

// throughRunner has the runner start a file of tests that a command gives to node itself, as that writes no report.
func (pkg *packageJSON) throughRunner(command string) string {
	call := nodeCall.FindStringSubmatch(command)
	if call == nil || parseTestCommand(strings.Fields(command)) != nil {
		return command
	}
	wrapper, flags := call[1], call[2]
	for _, file := range []string{call[3], call[3] + ".js", path.Join(call[3], "index.js")} {
		switch imported := runnerImport.FindStringSubmatch(pkg.read(file)); {
		case imported == nil:
		case imported[1] == "node:test":
			return wrapper + "node --test " + flags + file
		case flags == "": // tape takes none of node's
			return wrapper + "tape " + file
		}
	}
	return command
}

// scripted reads the script "test", or else one such as "test:unit".
func (pkg *packageJSON) scripted() testPlan {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(pkg.Scripts)), func(name string) bool { return !strings.HasPrefix(name, "test") })
	for _, name := range append([]string{"test", "test:unit", "unit"}, others...) {
		var plan testPlan
		var between []string
		for _, command := range pkg.commands(name) {
			var runs []*testCommand
			for part := range strings.SplitSeq(strings.ReplaceAll(command, "||", ";"), ";") {
				if run := parseTestCommand(strings.Fields(part)); run != nil {
					runs = append(runs, run)
				}
			}
			switch {
			case runs != nil:
				for _, run := range runs {
					run.before = between
				}
				plan.runs = append(plan.runs, runs...)
			case linter.MatchString(command):
				plan.dropped = append(plan.dropped, command)
			case plan.runs == nil:
				plan.before = append(plan.before, command)
			default:
				between = append(slices.Clip(between), command)
			}
		}
		if plan.runs != nil {
			plan.dropped = append(plan.dropped, between[len(plan.runs[len(plan.runs)-1].before):]...)
		}
		if plan.runs != nil && name != "test" {
			plan.dropped = append(plan.dropped, pkg.Scripts["test"])
		}
		if plan.runs != nil {
			plan.scripts = pkg.leadingToRunners(name)
			return plan
		}
	}
	return testPlan{dropped: []string{pkg.Scripts["test"]}}
}

// leadingToRunners returns the text of a script, and of those through which it starts its runners.
func (pkg *packageJSON) leadingToRunners(name string) (texts []string) {
	isRunner := func(command string) bool { return parseTestCommand(strings.Fields(command)) != nil }
	for _, other := range slices.Sorted(maps.Keys(pkg.Scripts)) {
		isCalled := slices.Contains(strings.Fields(pkg.Scripts[name]), other)
		if other == name || isCalled && slices.ContainsFunc(pkg.commands(other), isRunner) {
			texts = append(texts, pkg.Scripts[other])
		}
	}
	return texts
}

// testsOtherwise reports whether the script "test" does more than lint, or say that there are no tests.
func (pkg *packageJSON) testsOtherwise() bool {
	return slices.ContainsFunc(pkg.commands("test"), func(command string) bool {
		return !linter.MatchString(command) && !strings.HasPrefix(command, "echo ") && !strings.HasPrefix(command, "exit ")
	})
}

// parseTestCommand keeps the variables and arguments of a runner, and drops wrappers such as c8 and cross-env.
func parseTestCommand(words []string) *testCommand {
	env := map[string]string{}
	for i, word := range words {
		runner := word
		args := words[i+1:]
		if strings.Contains(word, "node_modules/") {
			runner = strings.TrimSuffix(path.Base(word), ".js")
		}
		switch name, value, assigned := strings.Cut(word, "="); {
		case assigned && name == strings.ToUpper(name) && name != "" && !strings.ContainsAny(word, `$'"`):
			env[name] = value
		case strings.Contains(word, "--experimental-vm-modules"):
			env["NODE_OPTIONS"] = "--experimental-vm-modules"
		case runner == "tsx" && slices.Contains(args, "--test"):
			return &testCommand{runner: "node", args: append([]string{"--import=tsx"}, ownArguments(args)...), env: env}
		case runner == "node" && slices.Contains(args, "--test"), slices.Contains(nodeRunners, runner):
			return &testCommand{runner: runner, args: ownArguments(args), env: env}
		}
	}
	return nil
}

// ownArguments leaves out those that choose the mode or the reporters, as the check sets them.
func ownArguments(args []string) (kept []string) {
	for i := 0; i < len(args) && args[i] != "|" && !strings.Contains(args[i], ">"); i++ {
		switch name, _, hasValue := strings.Cut(args[i], "="); name {
		case "--test", "--watch", "--watchAll", "--run", "--ci", "--json", "--dry-run", "--tap":
		case "-u", "--update", "--updateSnapshot", "--snapshot", "--test-update-snapshots":
		case "--test-reporter", "--test-reporter-destination", "--reporter", "-R", "--outputFile":
			if !hasValue {
				i++
			}
		default:
			if i > 0 || !slices.Contains([]string{"run", "watch", "dev"}, name) {
				kept = append(kept, args[i])
			}
		}
	}
	return kept
}

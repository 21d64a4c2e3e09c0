// Package scaffold writes what "qualify demo" and "qualify init" give a new user.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// ManifestFile is the manifest that Init writes.
const ManifestFile = "qualify.yaml"

//go:embed init
var initFiles embed.FS

func initFile(name string) string {
	data, _ := initFiles.ReadFile("init/" + name)
	return string(data)
}

// Options are what Init can't find out from the project.
type Options struct {
	// Lineage adds a lineage check, and an adapter with sample agents to replace.
	Lineage bool
	// Network is what the tests get.
	Network receipt.Network
}

// A Result is what Init wrote.
type Result struct {
	Files  []string
	Checks []manifest.Check
	// Steps are what the user has to do before a run can pass.
	Steps []string
	// Omitted is what was found and has no check.
	Omitted []string
	// Added says that the manifest was there, and Checks is the one that it got.
	Added bool
}

// Init writes a manifest for the tests in dir. It runs none of the project's code, and replaces no file,
// but it adds a lineage check to a manifest that is there.
func Init(dir string, opt Options) (*Result, error) {
	r := &Result{Files: []string{ManifestFile}}
	if opt.Lineage {
		r.Files = append(r.Files, adapterFile, loopFile)
	}
	for _, name := range r.Files {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil && (name != ManifestFile || !opt.Lineage) {
			return nil, &verdict.Refusal{Problem: name + " already exists, and init never overwrites",
				Hint: "edit it, or move it away and run init again"}
		}
	}
	if _, err := os.Lstat(filepath.Join(dir, ManifestFile)); err == nil {
		return addLineage(dir)
	}
	p, err := survey(dir)
	if err != nil {
		return nil, err
	}
	p.findPython()
	p.findGo()
	p.findNode()
	p.findCargo()
	p.findJVM()
	p.findCMake()
	p.findR()
	var lineage string
	if opt.Lineage {
		lineage, err = p.lineageCheck("", p.inputs)
		if err != nil {
			return nil, err
		}
	} else if len(p.checks) == 0 {
		p.addPlaceholder()
	}
	p.settleIgnored()
	p.leaveOutLaterOutputs()
	text, err := p.render(opt, lineage)
	if err != nil {
		return nil, err
	}
	m, err := manifest.Parse(ManifestFile, []byte(text))
	if err != nil {
		return nil, err
	}
	r.Omitted = p.omitted
	r.Checks = m.Checks
	r.Steps = p.steps
	return r, create(dir, r.Files, []string{text, initFile(adapterFile), initFile(loopFile)})
}

// create writes all of the files, or none.
func create(dir string, names, texts []string) error {
	for i, name := range names {
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		made := names[:i]
		if err == nil {
			_, err = f.WriteString(texts[i])
			err = errors.Join(err, f.Close())
			made = names[:i+1]
		}
		if err != nil {
			for _, name := range made {
				_ = os.Remove(filepath.Join(dir, name))
			}
			return &verdict.Refusal{Problem: name + " can't be written: " + err.Error(), Hint: "run init in a folder that you can write to"}
		}
	}
	return nil
}

// A check is one entry of the manifest to write. Its text is already escaped for ${NAME}.
type check struct {
	ID, Scope, Cwd string
	About          string // a comment on the command
	// The command is Interpreter, Script and Argv in turn. Most have only Argv.
	Interpreter   []string
	Script        string
	Argv          []string
	Needs         []string
	Reads         []string
	Produces      []string // a check that has these is a build, and has no report
	Requires      []string
	ControlPython string
	Env           map[string]string
	PassEnv       []string
	Scratch       []string
	Tools         []string
	GoTestJSON    bool
}

// Report is the check's JUnit file.
func (c *check) Report() string { return c.ID + ".xml" }

func (c *check) reportPath() string { return "{output}/" + c.Report() }

func (c *check) runScript(interpreter []string, script string, args ...string) {
	c.Interpreter = interpreter
	c.Script = script
	c.Argv = args
}

// runShell gives the script the report's path as $1.
func (c *check) runShell(script string) {
	c.runScript([]string{"sh", "-c"}, script, c.ID, c.reportPath())
}

// wrap has another program start the command.
func (c *check) wrap(wrapper ...string) {
	if c.Script == "" {
		c.Argv = slices.Concat(wrapper, c.Argv)
	} else {
		c.Interpreter = slices.Concat(wrapper, c.Interpreter)
	}
}

// inherit passes on those of the variables that are set now.
func (c *check) inherit(names ...string) {
	for _, name := range names {
		if os.Getenv(name) != "" {
			c.Env[name] = "${" + name + "}"
		}
	}
}

// add starts the check of one tool in one folder.
func (p *project) add(tool, dir, scope string) *check {
	c := &check{ID: tool, Scope: scope, Env: map[string]string{}}
	if dir != "." {
		c.Cwd = literal(dir)
		c.Scope += " in " + dir
		c.ID += "-" + strings.Map(idRune, strings.ToLower(dir))
		c.ID = c.ID[:min(len(c.ID), 80)]
	}
	p.ids[c.ID]++
	if p.ids[c.ID] > 1 {
		c.ID = fmt.Sprintf("%s_%d", c.ID, p.ids[c.ID])
	}
	p.checks = append(p.checks, c)
	return c
}

func idRune(r rune) rune {
	if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
		return r
	}
	return '-'
}

func (p *project) addPlaceholder() {
	c := p.add("tests", ".", "The project's tests")
	c.About = "No tests were recognized. Name a command that runs them and writes a JUnit report."
	c.Argv = []string{"your-test-command", "--junit=" + c.reportPath()}
	p.step("no tests were recognized: put your test command in %s", ManifestFile)
}

func (p *project) step(format string, args ...any) {
	if step := fmt.Sprintf(format, args...); !slices.Contains(p.steps, step) {
		p.steps = append(p.steps, step)
	}
}

func (p *project) omit(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.omitted, text) {
		p.omitted = append(p.omitted, text)
	}
}

// literal keeps text that came from the project from being read as a variable.
func literal(s string) string { return strings.ReplaceAll(s, "${", "$${") }

// shellWord keeps text that came from the project from being read as shell.
func shellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// portable names a folder of this machine by HOME or one of the variables, so that the manifest also works for a colleague.
func portable(folder string, variables ...string) string {
	for _, name := range append([]string{"HOME"}, variables...) {
		if value := path.Clean(os.Getenv(name)); len(value) > 1 && inAny(folder, []string{value}) {
			return "${" + name + "}" + literal(folder[len(value):])
		}
	}
	return literal(folder)
}

// where names a folder at the end of a step, unless it is the top one.
func where(dir string) string {
	if dir == "." {
		return ""
	}
	return " in " + dir
}

package scaffold

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/plain"
)

type pyproject struct {
	BuildSystem struct {
		Requires []string
		Backend  string   `toml:"build-backend"`
		Path     []string `toml:"backend-path"`
	} `toml:"build-system"`
	Project struct{ Name string }
	Tool    struct {
		UV struct {
			Workspace struct{ Members []string }
			Package   *bool
		}
		Poetry struct {
			PackageMode *bool `toml:"package-mode"`
		}
	}
}

// A pythonProject is one folder's.
type pythonProject struct {
	*project
	pyproject
	root    string
	python  interpreter
	members []string // of its workspace, below it
	unseen  []string // the members of the workspace around it that it doesn't depend on
	// configured says that it has settings for pytest, by which it may name its tests as it likes.
	configured  bool
	buildConfig string // the text of the files that configure its build
}

var (
	pytestFiles    = []string{"test_*.py", "*_test.py"}
	unittestFiles  = []string{"test*.py"}
	pytestSettings = []string{"pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"}
	testPaths      = regexp.MustCompile(`(?m)^testpaths.*(?:\n[ \t].*)*`)
	pytestSection  = regexp.MustCompile(`(?m)^\[(?:tool[.:])?pytest`)
)

func (p *project) pyproject(dir string) (config pyproject) {
	_ = toml.Unmarshal([]byte(p.read(dir, "pyproject.toml")), &config) // the project's own tools report a broken one
	return config
}

func (p *project) findPython() {
	before := len(p.checks)
	outermost(p.folders("pyproject.toml", "pytest.ini", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "environment.yml"), func(dir string) bool {
		// A folder of tests with requirements of its own isn't a project.
		if strings.HasPrefix(path.Base(dir), "test") {
			return false
		}
		members := p.uvWorkspace(dir)
		found := p.addPython(dir, members.folders(), nil)
		var untested []string
		for _, member := range members.folders() {
			if p.addPython(member, nil, members.unneeded(member)) {
				found = true
			} else {
				untested = append(untested, member)
			}
		}
		if !found {
			return false
		}
		for _, member := range untested {
			p.newPythonProject(member).addWheelAlone()
		}
		return true
	})
	if len(p.checks) == before {
		p.addPython(".", nil, nil)
	}
}

// uvWorkspace returns the members below dir. One depends on another if its pyproject.toml names that.
func (p *project) uvWorkspace(dir string) workspace {
	members := workspace{}
	names := map[string]string{}
	for _, pattern := range p.pyproject(dir).Tool.UV.Workspace.Members {
		for _, member := range p.folders("pyproject.toml") {
			if ok, _ := path.Match(path.Join(dir, pattern), member); ok && member != dir {
				names[member] = packages.ImportName(p.pyproject(member).Project.Name)
			}
		}
	}
	for member := range names {
		members[member] = nil
		text := packages.ImportName(p.read(member, "pyproject.toml"))
		for other, name := range names {
			if other != member && strings.Contains(text, name) {
				members[member] = append(members[member], other)
			}
		}
	}
	return members
}

func (p *project) newPythonProject(dir string) *pythonProject {
	py := &pythonProject{project: p, pyproject: p.pyproject(dir), root: dir}
	py.configured = p.exists(dir, "pytest.ini") || pytestSection.MatchString(py.readAll(pytestSettings...))
	py.buildConfig = py.readAll("setup.py", "pyproject.toml", "hatch.toml")
	return py
}

// addPython adds the checks of one project, and reports whether it has any.
func (p *project) addPython(dir string, members, unseen []string) bool {
	py := p.newPythonProject(dir)
	py.members = members
	py.unseen = unseen
	hasTests := len(py.own(pytestFiles...)) > 0 || py.configured && len(members) == 0 || py.mentions(unittestFiles, "unittest") || py.usesDjango()
	notebooks := py.own("*.ipynb")
	if !hasTests && len(notebooks) == 0 {
		return false
	}
	before := len(p.checks)
	py.python = p.python(dir)
	if py.python.activate != "" {
		p.step("%s", py.python.activate)
	}
	if hasTests {
		py.addSuites(py.runners())
	}
	py.addNotebooks(notebooks)
	return len(p.checks) > before
}

// own lists the project's files that match a pattern, without those of its members.
func (py *pythonProject) own(patterns ...string) []string {
	return slices.DeleteFunc(slices.Clone(py.below(py.root)), func(name string) bool {
		return !matches(name, patterns...) || inAny(name, py.members)
	})
}

func (py *pythonProject) mentions(patterns []string, text string) bool {
	return slices.ContainsFunc(py.own(patterns...), func(name string) bool { return strings.Contains(py.read(name), text) })
}

func (py *pythonProject) readAll(names ...string) (text string) {
	for _, name := range names {
		text += py.read(py.root, name) + "\n"
	}
	return text
}

// runners prefers pytest, which runs unittest's tests too, except those that load_tests adds.
func (py *pythonProject) runners() []string {
	wantsPytest := py.configured || py.mentions(append([]string{"conftest.py"}, pytestFiles...), "pytest") || py.mentions(pytestFiles, "\ndef test")
	loadsTests := py.mentions([]string{"test*.py", "__init__.py"}, "def load_tests(")
	pytestServes := py.python.has("pytest") && len(py.own(pytestFiles...)) > 0
	switch {
	case !wantsPytest && !py.python.has("pytest-django") && py.djangoCommand() != nil:
		return []string{"django"}
	case loadsTests && wantsPytest:
		return []string{"pytest", "unittest"}
	case loadsTests, !wantsPytest && !pytestServes && py.mentions(unittestFiles, "unittest"):
		return []string{"unittest"}
	}
	return []string{"pytest"}
}

// addSuite adds a check that runs the tests on the code in the tree.
func (py *pythonProject) addSuite(runner, id, scope string) *check {
	c := py.add(id, py.root, scope)
	c.About = "The tests run in this Python's environment; nothing is installed during a run."
	c.Reads = py.allBut(py.unseen)
	// The pinned code goes before any installed copy.
	if py.hasSrcLayout() {
		c.Env["PYTHONPATH"] = "src"
	}
	program := py.python.use(c)
	if runner == "django" {
		c.runScript([]string{program, "-c"}, initFile("unittest_report.py"), append([]string{c.reportPath()}, py.djangoCommand()...)...)
		return c
	}
	if runner == "unittest" {
		c.runScript([]string{program, "-c"}, initFile("unittest_report.py"), c.reportPath(), "discover")
		if py.usesDjango() {
			py.step(`if the tests%s need Django's runner, replace "discover" in %s with "django", "test" and "--settings=MODULE"`, where(py.root), ManifestFile)
		}
		// Discovery enters only packages.
		for _, folder := range []string{"test", "tests"} {
			if py.has(path.Join(py.root, folder), unittestFiles...) && !py.exists(py.root, folder, "__init__.py") {
				c.Argv = append(c.Argv, "-s", folder)
			}
		}
		return c
	}
	c.Argv = []string{program, "-m", "pytest", "--junitxml=" + c.reportPath()}
	for _, member := range py.members {
		c.Argv = append(c.Argv, "--ignore="+from(py.root, member))
	}
	py.collectUnittestFiles(c)
	py.require("pytest")
	return c
}

// collectUnittestFiles has pytest run the files, such as tests.py, in which by default only unittest looks for tests.
func (py *pythonProject) collectUnittestFiles(c *check) {
	var files []string
	patterns := slices.Clone(pytestFiles)
	settings := py.readAll(pytestSettings...)
	for _, name := range py.own(unittestFiles...) {
		if matches(name, pytestFiles...) || strings.Contains(testPaths.FindString(settings), path.Base(name)) {
			continue
		}
		if text := py.read(name); strings.Contains(text, "TestCase") && strings.Contains(text, "def test") {
			files = append(files, name)
			patterns = append(patterns, literal(path.Base(name)))
		}
	}
	slices.Sort(patterns)
	switch {
	case len(files) == 0, strings.Contains(settings, "python_files"):
	case py.configured:
		py.omit("%s: the project's settings for pytest don't collect them", plain.List(files))
	default:
		c.Argv = append(c.Argv, "--override-ini=python_files="+strings.Join(slices.Compact(patterns), " "))
	}
}

func (py *pythonProject) hasSrcLayout() bool {
	src := path.Join(py.root, "src")
	return py.has(src, "*.py") && !py.exists(src, "__init__.py")
}

func (py *pythonProject) require(requirements ...string) {
	missing := slices.DeleteFunc(slices.Clone(requirements), py.python.has)
	if len(missing) == 0 {
		return
	}
	advice := ""
	if command := py.installer(py.root, "uv.lock", "poetry.lock"); command != "" {
		advice = `; "` + command + `" installs what the lock file has`
	}
	py.step("install %s and the project's dependencies for its Python%s%s", plain.List(missing), where(py.root), advice)
}

// addNotebooks runs those that are named as tests, and all of them if the environment has a plugin for it.
func (py *pythonProject) addNotebooks(notebooks []string) {
	var run, left []string
	hasPlugin := py.python.has("nbmake") || py.python.has("nbval")
	for _, name := range notebooks {
		if hasPlugin || matches(name, "test*") {
			run = append(run, from(py.root, name))
		} else {
			left = append(left, name)
		}
	}
	if len(left) > 0 {
		py.omit("%s: init runs notebooks once nbmake or nbval is installed", plain.List(left))
	}
	if len(run) == 0 {
		return
	}
	c := py.addSuite("pytest", "notebooks", "The notebooks run without an error")
	if py.python.has("nbval") {
		c.Argv = append(c.Argv, "--nbval-lax")
	} else {
		options := c.Argv[slices.Index(c.Argv, "pytest")+1:]
		c.runScript([]string{c.Argv[0], "-c"}, initFile("nbmake_run.py"), append(options, "--nbmake")...)
		py.require("nbmake")
	}
	c.Argv = append(c.Argv, run...)
	if c.Env["PYTHONPATH"] != "" {
		c.wrap("sh", "-c", `PYTHONPATH=$PWD/src exec "$@"`, c.ID) // a kernel starts in its notebook's folder
	}
}

package scaffold

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/source"
)

// wheelFolder is where build_wheel.py unpacks the wheel.
const wheelFolder = "build/wheel"

var (
	extensionSources = strings.Fields("*.c *.cc *.cpp *.pyx *.rs *.f *.f90")
	extensionBuild   = regexp.MustCompile(`Extension|ext[-_]modules|cffi_modules|(?i:cython)|maturin|mesonpy|scikit.build|setuptools.rust`)
	setuptools       = regexp.MustCompile(`^setuptools(?:$|[^\w-])`)
	// helperPackages serve a project, and don't ship.
	helperPackages = strings.Fields("test tests testing doc docs examples scripts tools benchmarks")
)

// addSuites runs the tests on the tree, and again on the wheel. With extension modules only the wheel can be imported.
func (py *pythonProject) addSuites(runners []string) {
	code := py.shippedCode()
	if len(py.own(extensionSources...)) > 0 && extensionBuild.MatchString(py.buildConfig) {
		py.addWheelSuites(runners, "", code, py.addWheel())
		return
	}
	var onTree []*check
	for _, runner := range runners {
		onTree = append(onTree, py.addSuite(runner, runner, "The "+runner+" suite"))
	}
	if !py.isPackage() {
		return
	}
	if obstacle := py.wheelObstacle(code); obstacle != "" {
		py.omit("the wheel%s, as %s", where(py.root), obstacle)
		return
	}
	generates := slices.ContainsFunc(py.ignored, func(name string) bool { return isBeside(name, code) || py.buildWrites(name) })
	// Beside a suite outside the package, one such file inside it is a helper that ships.
	tests := py.own(pytestFiles...)
	outside := slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return inAny(name, code) })
	testsInside := len(tests)-len(outside) > min(1, len(outside))
	build := py.addWheel()
	if generates {
		for _, c := range onTree {
			py.addBuiltFiles(c, build)
		}
	}
	if testsInside {
		py.omit("tests of the wheel%s, as they lie among the code that it would replace", where(py.root))
		return
	}
	py.addWheelSuites(runners, "-wheel", code, build)
}

// addWheelAlone shows that a workspace's member builds, though it has no tests of its own.
func (py *pythonProject) addWheelAlone() {
	if !py.isPackage() {
		return
	}
	py.python = py.project.python(py.root)
	if obstacle := py.wheelObstacle(py.shippedCode()); obstacle != "" {
		py.omit("the wheel%s, as %s", where(py.root), obstacle)
		return
	}
	py.addWheel()
}

// buildWrites reports whether an ignored file is a module that the build's configuration names.
func (py *pythonProject) buildWrites(name string) bool {
	return path.Ext(name) == ".py" && inAny(name, []string{py.root}) && strings.Contains(py.buildConfig, path.Base(name))
}

// isBeside reports whether an ignored file lies among the code, and so may have come from the build.
func isBeside(name string, code []string) bool {
	return inAny(name, code) && !source.IsCache(name) && !strings.Contains(name, ".egg-info")
}

// importRoot is the folder in which the tree has what the wheel has at its top.
func (py *pythonProject) importRoot() string {
	if py.hasSrcLayout() {
		return "src"
	}
	return "."
}

// addBuiltFiles gives a check on the tree all that only the wheel has: what the build generated, and the metadata
// that goes with it. Some versions of cp fail when they skip a file, so its exit code doesn't count.
func (py *pythonProject) addBuiltFiles(c, build *check) {
	c.About = "The tests run on the tree, which gets the files that only the new wheel has."
	c.Needs = []string{build.ID}
	py.prepare(c, "cp -Rn "+wheelFolder+"/. "+py.importRoot()+"; rm -r "+wheelFolder)
}

// prepare runs a command before the tests. It removes an old installation's metadata, which would hide the wheel's.
func (py *pythonProject) prepare(c *check, command string) {
	if !py.has(py.root, "PKG-INFO") { // a committed one must stay
		command = "rm -rf " + path.Join(py.importRoot(), "*.egg-info") + " && " + command
	}
	c.wrap("sh", "-c", command+` && exec "$@"`, c.ID)
}

func (py *pythonProject) addWheelSuites(runners []string, suffix string, code []string, build *check) {
	for _, runner := range runners {
		c := py.addSuite(runner, runner+suffix, "The "+runner+" suite on the built wheel")
		c.About = `The wheel's files take the place of the package's source. If a test misses one, the wheel lacks it.`
		c.Needs = []string{build.ID}
		c.Env["PYTHONPATH"] = wheelFolder
		if len(code) > 0 {
			c.Reads = append(py.allBut(slices.Concat(py.unseen, code)), ".git")
			py.prepare(c, py.linkWheel(code))
		}
	}
}

// linkWheel returns the command that puts the wheel's files where the hidden source was, as tests also reach a
// package by its path: to collect its doctests, or to read its version. Each file gets a link, since a walk doesn't
// enter a linked folder. What the wheel lacks is left for the tests to miss.
func (py *pythonProject) linkWheel(code []string) string {
	const link = `cp -Rs "$PWD"/` + wheelFolder + "/"
	if py.hasSrcLayout() {
		return "mkdir -p src && " + link + "* src"
	}
	command := "for name in"
	for _, name := range code {
		command += " " + shellWord(from(py.root, name))
	}
	return command + "; do " + link + `"$name" . || true; done`
}

func (py *pythonProject) isPackage() bool {
	for _, stated := range []*bool{py.Tool.UV.Package, py.Tool.Poetry.PackageMode} {
		if stated != nil && !*stated {
			return false
		}
	}
	if py.BuildSystem.Backend != "" || py.exists(py.root, "setup.py") {
		return true
	}
	// Without a backend, pip builds what uv takes for an application.
	return py.Project.Name != "" && (py.hasSrcLayout() || py.python.has(py.Project.Name))
}

func (py *pythonProject) wheelObstacle(code []string) string {
	if len(code) == 0 {
		return "init can't tell which folder it ships"
	}
	if missing := py.missingForBuild(); len(missing) > 0 && py.uvCache() == "" {
		return "building it takes " + plain.List(missing) + ": install that, remove " + ManifestFile + " and run init again"
	}
	return ""
}

func (py *pythonProject) missingForBuild() []string {
	return slices.DeleteFunc(py.buildRequirements(), py.python.has)
}

// buildRequirements leaves out those with a marker, which may not be for this machine.
func (py *pythonProject) buildRequirements() []string {
	requires := slices.DeleteFunc(slices.Clone(py.BuildSystem.Requires), func(r string) bool { return r == "wheel" || strings.Contains(r, ";") })
	if py.BuildSystem.Backend != "" && !strings.HasPrefix(py.BuildSystem.Backend, "setuptools") {
		return requires
	}
	if !slices.ContainsFunc(requires, setuptools.MatchString) {
		requires = append(requires, "setuptools")
	}
	// Earlier versions of setuptools make no wheel by themselves.
	if py.python.has("setuptools") && !py.python.has("setuptools>=71") {
		requires = append(requires, "wheel")
	}
	return requires
}

// shippedCode lists the folders and modules of the tree that the wheel stands in for.
func (py *pythonProject) shippedCode() (code []string) {
	if py.hasSrcLayout() {
		return []string{path.Join(py.root, "src")}
	}
	// A package may lie in a namespace, which has no __init__.py.
	for _, name := range py.own("__init__.py", packages.ImportName(py.Project.Name)+".py") {
		top, _, _ := strings.Cut(strings.TrimPrefix(name, py.root+"/"), "/")
		isCode := top != "__init__.py" && (top == path.Base(name) || path.Base(name) == "__init__.py")
		if isCode && !slices.Contains(helperPackages, top) {
			code = append(code, path.Join(py.root, top))
		}
	}
	return slices.Compact(code)
}

func (py *pythonProject) addWheel() *check {
	c := py.add("wheel", py.root, "The wheel builds")
	c.About = "The project's own backend builds it with what is installed. The wheel joins the receipt."
	c.Produces = []string{wheelFolder}
	backend := cmp.Or(py.BuildSystem.Backend, "setuptools.build_meta:__legacy__")
	c.runScript([]string{py.python.use(c), "-c"}, initFile("build_wheel.py"), "{output}", literal(backend))
	for _, folder := range py.BuildSystem.Path {
		c.Argv = append(c.Argv, literal(folder))
	}
	if py.has(py.root, "Cargo.toml") {
		c.useCargo()
	}
	if missing := py.missingForBuild(); len(missing) > 0 && !py.buildThroughUV(c) {
		py.step("install %s for the project's Python%s: the wheel is built with what is installed", plain.List(missing), where(py.root))
	}
	// What the build writes must not reach it from an earlier one, as an input.
	for _, name := range py.ignored {
		if py.buildWrites(name) {
			py.leaveOut(name)
		}
	}
	return c
}

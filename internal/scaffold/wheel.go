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
	config := py.read(py.root, "setup.py") + py.read(py.root, "pyproject.toml")
	native := len(py.own(extensionSources...)) > 0 && extensionBuild.MatchString(config)
	testsInside := slices.ContainsFunc(py.own(pytestFiles...), func(name string) bool { return inAny(name, code) })
	var onTree []*check
	if !native {
		for _, runner := range runners {
			onTree = append(onTree, py.addSuite(runner, runner, "The "+runner+" suite"))
		}
		if !py.isPackage() {
			return
		}
		if obstacle := py.wheelObstacle(code, testsInside); obstacle != "" {
			py.omit("the wheel%s, as %s", where(py.root), obstacle)
			return
		}
	}
	build := py.addWheel()
	py.takeVersionFiles(build, config, code, onTree)
	for _, runner := range runners {
		id := runner
		if !native {
			id += "-wheel"
		}
		c := py.addSuite(runner, id, "The "+runner+" suite on the built wheel")
		c.About = `The wheel's files take the place of the package's source. If a test misses one, the wheel lacks it.`
		c.Needs = []string{build.ID}
		c.Reads = py.allBut(slices.Concat(py.unseen, code))
		c.Env["PYTHONPATH"] = wheelFolder
		if len(code) > 0 {
			c.wrap("sh", "-c", py.linkWheel(code)+` && exec "$@"`, c.ID)
		}
	}
}

// takeVersionFiles gives the tests on the tree the version files that the build's configuration names, from the new wheel.
func (py *pythonProject) takeVersionFiles(build *check, config string, code []string, onTree []*check) {
	top := py.root
	if py.hasSrcLayout() {
		top = code[0]
	}
	for _, name := range py.ignored {
		if !inAny(name, code) || !slices.Contains(source.VersionFiles, path.Base(name)) || !strings.Contains(config, path.Base(name)) {
			continue
		}
		py.leaveOut(name)
		command := "cp " + shellWord(path.Join(wheelFolder, from(top, name))) + " " + shellWord(from(py.root, name))
		for _, c := range onTree {
			c.Needs = []string{build.ID}
			c.wrap("sh", "-c", command+` && exec "$@"`, c.ID)
		}
	}
}

// linkWheel returns the command that puts the wheel's files where the hidden source was, as tests also reach a
// package by its path: to collect its doctests, or to read its version.
func (py *pythonProject) linkWheel(code []string) string {
	if py.hasSrcLayout() {
		return `mkdir -p src && ln -s "$PWD"/` + wheelFolder + "/* src"
	}
	command := "ln -s"
	for _, name := range code {
		command += " " + shellWord(path.Join(wheelFolder, from(py.root, name)))
	}
	return command + " ."
}

func (py *pythonProject) isPackage() bool {
	for _, stated := range []*bool{py.Tool.UV.Package, py.Tool.Poetry.PackageMode} {
		if stated != nil && !*stated {
			return false
		}
	}
	return py.BuildSystem.Backend != "" || py.exists(py.root, "setup.py") || py.Project.Name != "" && py.hasSrcLayout()
}

func (py *pythonProject) wheelObstacle(code []string, testsInside bool) string {
	missing := slices.DeleteFunc(py.buildRequirements(), py.python.has)
	switch {
	case len(code) == 0:
		return "init can't tell which folder it ships"
	case testsInside:
		return "the tests lie inside the package"
	case len(missing) > 0:
		return "building it takes " + plain.List(missing) + ": install that, remove " + ManifestFile + " and run init again"
	}
	return ""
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
	missing := slices.DeleteFunc(py.buildRequirements(), py.python.has)
	if len(missing) > 0 && !py.buildThroughUV(c) {
		py.step("install %s for the project's Python%s: the wheel is built with what is installed", plain.List(missing), where(py.root))
	}
	return c
}

// buildThroughUV takes the backend from uv's cache, if there is one. "uv sync" leaves it there, and never in the environment.
func (py *pythonProject) buildThroughUV(c *check) bool {
	if !py.exists(py.root, "uv.lock") {
		return false
	}
	cache := py.ask(py.root, "uv", "cache", "dir")
	if cache == "" {
		return false
	}
	c.About = `The project's own backend builds it, from the cache that "uv sync" filled. The wheel joins the receipt.`
	uv := []string{"uv", "run", "--offline", "--no-project", "--python=" + c.Interpreter[0]}
	for _, requirement := range py.buildRequirements() {
		uv = append(uv, "--with="+literal(requirement))
	}
	c.Interpreter[0] = "python"
	c.wrap(uv...)
	c.Env["UV_CACHE_DIR"] = portable(cache, "UV_CACHE_DIR")
	c.Scratch = append(c.Scratch, c.Env["UV_CACHE_DIR"])
	c.PassEnv = []string{"UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL"} // the cache is kept by index
	return true
}

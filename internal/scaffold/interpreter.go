package scaffold

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/source"
)

// An interpreter is a Python that could run the tests.
type interpreter struct {
	// prefix is its environment as the manifest names it: a folder of the project, or a variable. It is empty for
	// the python3 on PATH.
	prefix    string
	program   string   // on this machine
	sites     []string // where its packages are
	activate  string   // the step that sets the variable, if it isn't set to this environment
	needsHome bool
}

const throughPoetry = `start qualify through Poetry, as in "poetry run qualify run"`

// python chooses the environment that the project's developer would use.
func (p *project) python(dir string) interpreter {
	var found []interpreter
	add := func(folder, prefix, activate string) {
		if filepath.IsAbs(folder) && source.IsEnvironment(folder) {
			if local, err := filepath.Rel(p.dir, folder); err == nil && filepath.IsLocal(local) {
				prefix = "./" + literal(local)
				activate = ""
				p.leaveOut(local)
			}
			found = append(found, interpreter{prefix: prefix, program: folder + "/bin/python", sites: sitePackages(folder), activate: activate})
		}
	}
	add(os.Getenv("VIRTUAL_ENV"), "${VIRTUAL_ENV}", "")
	for _, dir := range upward(dir) {
		for _, folder := range p.environmentsIn(dir) {
			add(folder, "", "")
		}
	}
	add(os.Getenv("UV_PROJECT_ENVIRONMENT"), "${UV_PROJECT_ENVIRONMENT}", "")
	if len(found) == 0 && p.exists(dir, "poetry.lock") {
		add(p.ask(dir, "poetry", "--no-plugins", "env", "info", "--path"), "${VIRTUAL_ENV}", throughPoetry)
	}
	if named := p.condaPrefix(dir); named != os.Getenv("CONDA_PREFIX") {
		add(named, "${CONDA_PREFIX}", `run "conda activate `+path.Base(named)+`"`)
	}
	add(os.Getenv("CONDA_PREFIX"), "${CONDA_PREFIX}", "")
	switch {
	case len(found) > 0:
		return found[max(0, slices.IndexFunc(found, func(i interpreter) bool { return i.has("pytest") }))]
	case p.pythonOnPath(dir).has("pytest"):
	case p.exists(dir, "uv.lock"): // "uv sync" will make it
		p.leaveOut(path.Join(dir, ".venv"))
		return interpreter{prefix: "./" + literal(path.Join(dir, ".venv"))}
	case p.exists(dir, "poetry.lock"):
		return interpreter{prefix: "${VIRTUAL_ENV}", activate: throughPoetry}
	}
	return p.pythonOnPath(dir)
}

// use makes the check run in this environment, and returns the program.
func (i interpreter) use(c *check) string {
	if i.prefix == "" {
		c.ControlPython = "python3"
		c.inherit("PYENV_VERSION", "PYTHONUSERBASE")
		if i.needsHome {
			c.PassEnv = []string{"HOME"}
		}
		return c.ControlPython
	}
	c.ControlPython = i.prefix + "/bin/python"
	program := c.ControlPython
	if strings.HasPrefix(program, "./") {
		program, _ = filepath.Rel(path.Join(".", c.Cwd), program)
	}
	c.Env["PATH"] = path.Dir(program) + ":${PATH}"
	return program
}

var requirementParts = regexp.MustCompile(`^\s*([\w.-]+)(?:[^;]*>=\s*(\d+))?`)

// has reports whether a requirement is installed. Of versions, it compares only the major one with a lower bound.
func (i interpreter) has(requirement string) bool {
	parts := requirementParts.FindStringSubmatch(requirement)
	if parts == nil {
		return false
	}
	least, _ := strconv.Atoi(parts[2])
	for _, site := range i.sites {
		entries, _ := os.ReadDir(site)
		for _, entry := range entries {
			name, version, _ := strings.Cut(entry.Name(), "-")
			version, _, _ = strings.Cut(version, ".")
			if major, _ := strconv.Atoi(version); packages.ImportName(name) == packages.ImportName(parts[1]) && major >= least {
				return true
			}
		}
	}
	return false
}

func (p *project) environmentsIn(dir string) []string {
	prefixes, known := p.environments[dir]
	if !known {
		entries, _ := os.ReadDir(p.abs(dir))
		for _, entry := range entries {
			if prefix := p.abs(dir, entry.Name()); !entry.Type().IsRegular() && source.IsEnvironment(prefix) {
				prefixes = append(prefixes, prefix)
			}
		}
		p.environments[dir] = prefixes
	}
	return prefixes
}

func sitePackages(prefix string) (sites []string) {
	versions, _ := os.ReadDir(filepath.Join(prefix, "lib"))
	for _, version := range versions {
		if strings.HasPrefix(version.Name(), "py") {
			sites = append(sites, filepath.Join(prefix, "lib", version.Name(), "site-packages"))
		}
	}
	return sites
}

// condaPrefix finds the environment that environment.yml names, in conda's list of all of them.
func (p *project) condaPrefix(dir string) string {
	_, name, _ := strings.Cut("\n"+p.read(dir, "environment.yml"), "\nname:")
	name, _, _ = strings.Cut(name, "\n")
	known, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), ".conda/environments.txt"))
	for prefix := range strings.SplitSeq(string(known), "\n") {
		if path.Base(prefix) == strings.Trim(name, " \r\"'") {
			return prefix
		}
	}
	return ""
}

// versionFiles tell the shims of pyenv, asdf and mise which Python a folder gets.
var versionFiles = []string{".python-version", ".tool-versions", "mise.toml", ".mise.toml"}

// pythonOnPath asks Python itself, as what is on PATH may be a shim.
func (p *project) pythonOnPath(dir string) interpreter {
	for dir != "." && !slices.ContainsFunc(versionFiles, func(name string) bool { return p.exists(dir, name) }) {
		dir = path.Dir(dir)
	}
	if _, known := p.pythons[dir]; !known {
		sites := p.ask(dir, "python3", "-E", "-c", `import sys; print(*filter(None, sys.path), sep="\n")`)
		program, _ := exec.LookPath("python3")
		// Only pyenv's shims find their installation without HOME.
		shim := strings.Contains(program, "/shims/") && !strings.Contains(program, "pyenv")
		userSite := strings.Contains(sites, "/.local/lib/") || strings.Contains(sites, "/Library/Python/")
		p.pythons[dir] = interpreter{program: program, sites: strings.Split(sites, "\n"), needsHome: shim || userSite}
	}
	return p.pythons[dir]
}

// ask returns what a tool prints, or "".
func (p *project) ask(dir, program string, args ...string) string {
	cmd := exec.Command(program, args...)
	cmd.Dir = p.abs(dir)
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN=local") // else a go.mod could start a download
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}

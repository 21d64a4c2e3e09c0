package loaded

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// pythonProjects is what the tracked files say about Python distributions.
type pythonProjects struct {
	names   map[string]bool // the import names of the pinned ones
	folders map[string]bool // and where they lie
	listing source.PathSet  // the folders of those that list their requirements
	entries []string        // the modules that their commands and plugins start in
	// mentions is the text of all files that may ask for a package.
	mentions string
}

var (
	// asksForPackages matches the files of every tool that installs some, and of CI.
	asksForPackages = regexp.MustCompile(`/(?:pyproject\.toml|setup\.(?:py|cfg)|tox\.(?:ini|toml)|(?:hatch|pixi)\.toml|noxfile\.py|Pipfile|Makefile|Dockerfile|` +
		`(?:environment[^/]*|\.gitlab-ci|workflows/[^/]*)\.ya?ml|[^/]*(?:requirements|reqs)[^/]*(?:/[^/]*)?\.(?:txt|in|pip))$`)
	dependencyKey = regexp.MustCompile(`depend|deps|requires|tox`)
	textFile      = regexp.MustCompile(`[\w.-]+\.txt`)
	setupName     = regexp.MustCompile(`(?m)(?:setup\(|^)\s*name\s*=\s*["']?([\w.-]+)`)
	setupList     = regexp.MustCompile(`install_requires\s*=[ \t]*[\[\r\n]`)
)

func (c *Classifier) readPythonProjects() pythonProjects {
	projects := pythonProjects{names: map[string]bool{}, folders: map[string]bool{}, listing: source.PathSet{}}
	var mentions []string
	for _, f := range c.sources.Tracked {
		if !mayAskForPackages(f.Name) {
			continue
		}
		d := describeProject(filepath.Base(f.Name), packages.ReadFile(f.Name))
		mentions = append(mentions, d.asked...)
		projects.entries = append(projects.entries, d.entries...)
		if slices.ContainsFunc(strings.Split(c.inTree(f.Name), "/"), isSampleFolder) {
			continue
		}
		if origin, _ := c.sources.Locate(f.Name); origin == receipt.OriginPinned && d.name != "" {
			projects.names[packages.ImportName(d.name)] = true
			projects.folders[filepath.Dir(f.Name)] = true
		}
		if d.lists {
			projects.listing[filepath.Dir(f.Name)] = true
		}
	}
	projects.mentions = strings.Join(mentions, "\n")
	included := textFile.FindAllString(projects.mentions, -1) // as in "-r base.txt"
	for _, f := range c.sources.Tracked {
		if slices.Contains(included, filepath.Base(f.Name)) {
			projects.mentions += "\n" + packages.ReadFile(f.Name)
		}
	}
	return projects
}

// mayAskForPackages spares most files of a large tree the slower test.
func mayAskForPackages(path string) bool {
	isCode := judge.IsSourceCode(path) && !strings.HasSuffix(path, "/setup.py") && !strings.HasSuffix(path, "/noxfile.py")
	return !isCode && asksForPackages.MatchString(path)
}

// A description is what one file says about a project.
type description struct {
	name    string
	lists   bool     // its requirements, rather than working them out
	asked   []string // the parts that may name one
	entries []string
}

func describeProject(file, text string) description {
	d := description{lists: file == "requirements.txt", asked: []string{text}}
	switch file {
	case "pyproject.toml":
		_ = d.readPyproject([]byte(text)) // the project's own tools report a broken one
	case "setup.py", "setup.cfg":
		if match := setupName.FindStringSubmatch(text); match != nil {
			d.name = match[1]
		}
		d.lists = setupList.MatchString(text)
	}
	return d
}

func (d *description) readPyproject(text []byte) error {
	var config struct {
		Project struct {
			Name    string
			Dynamic []string
			Scripts map[string]string
			Groups  map[string]map[string]string `toml:"entry-points"`
		}
		Tool struct{ Poetry struct{ Name string } }
	}
	var whole map[string]any
	if err := cmp.Or(toml.Unmarshal(text, &config), toml.Unmarshal(text, &whole)); err != nil {
		return err
	}
	d.name = cmp.Or(config.Project.Name, config.Tool.Poetry.Name)
	d.lists = d.name != "" && !slices.Contains(config.Project.Dynamic, "dependencies")
	d.asked = requirementsIn("", whole, false)
	for _, group := range append(slices.Collect(maps.Values(config.Project.Groups)), config.Project.Scripts) {
		for _, target := range group {
			module, _, _ := strings.Cut(target, ":")
			d.entries = append(d.entries, module)
		}
	}
	return nil
}

// requirementsIn lists what any tool's tables of dependencies hold, and not a description that names a library.
func requirementsIn(key string, value any, inTable bool) (asked []string) {
	inTable = inTable || dependencyKey.MatchString(key)
	switch value := value.(type) {
	case map[string]any:
		for inner, each := range value {
			asked = append(asked, requirementsIn(inner, each, inTable)...)
		}
		key += fmt.Sprint(" ", value["extras"]) // as Poetry writes them
	case []any:
		for _, each := range value {
			asked = append(asked, requirementsIn("", each, inTable)...)
		}
	case string:
		key += " " + value
	}
	if inTable {
		asked = append(asked, key)
	}
	return asked
}

// isOwn reports whether an installed distribution is a pinned one: it has the name of one, or was built in its folder.
func (c *Classifier) isOwn(e *packages.Entry) bool {
	own, known := c.own.Load(e)
	if !known {
		own = c.python().names[packages.ImportName(e.Name)] || c.python().folders[e.BuiltFrom()]
		c.own.Store(e, own)
	}
	return own.(bool)
}

// inOwnDistribution reports whether an installed Python module came from the sources, in whichever revision.
// A version file and the hook of an editable installation are made by the build, and are in none.
func (c *Classifier) inOwnDistribution(s load, installed packages.Lists) bool {
	base := filepath.Base(s.path)
	if s.name == "" || slices.Contains(source.VersionFiles, base) || strings.Contains(base, "editable") {
		return false
	}
	if e := installed.Owner(s.path); e != nil {
		return c.isOwn(e)
	}
	top, _, _ := strings.Cut(s.name, ".")
	return c.python().names[top]
}

// inTree is a path from the top of its work tree.
func (c *Classifier) inTree(path string) string {
	for _, top := range c.sources.Tops() {
		if name, inside := strings.CutPrefix(path, top+"/"); inside {
			return name
		}
	}
	return path
}

package loaded

import (
	"cmp"
	"fmt"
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
	// mentions is the text of all files that may ask for a package.
	mentions string
}

var (
	// asksForPackages matches the files of every tool that installs some, and of CI.
	asksForPackages = regexp.MustCompile(`/(?:pyproject\.toml|setup\.(?:py|cfg)|tox\.(?:ini|toml)|(?:hatch|pixi)\.toml|noxfile\.py|Pipfile|Makefile|Dockerfile|` +
		`(?:environment[^/]*|\.gitlab-ci|workflows/[^/]*)\.ya?ml|[^/]*(?:requirements|reqs)[^/]*(?:/[^/]*)?\.(?:txt|in|pip))$`)
	dependencyKey = regexp.MustCompile(`depend|deps|requires|tox`)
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
		text := strings.TrimPrefix(packages.ReadFile(f.Name), "\uFEFF")
		name, lists, asked := describeProject(filepath.Base(f.Name), text)
		mentions = append(mentions, asked...)
		if slices.ContainsFunc(strings.Split(c.inTree(f.Name), "/"), isSampleFolder) {
			continue
		}
		if origin, _ := c.sources.Locate(f.Name); origin == receipt.OriginPinned && name != "" {
			projects.names[packages.ImportName(name)] = true
			projects.folders[filepath.Dir(f.Name)] = true
		}
		if lists {
			projects.listing[filepath.Dir(f.Name)] = true
		}
	}
	projects.mentions = strings.Join(mentions, "\n")
	return projects
}

// mayAskForPackages spares most files of a large tree the slower test.
func mayAskForPackages(path string) bool {
	isCode := judge.IsSourceCode(path) && !strings.HasSuffix(path, "/setup.py") && !strings.HasSuffix(path, "/noxfile.py")
	return !isCode && asksForPackages.MatchString(path)
}

// describeProject returns the name of the distribution that a file describes, whether the file lists its
// requirements, and the parts that may name some.
func describeProject(file, text string) (name string, lists bool, asked []string) {
	switch file {
	case "pyproject.toml":
		var config struct {
			Project struct {
				Name    string
				Dynamic []string
			}
			Tool struct{ Poetry struct{ Name string } }
		}
		var whole map[string]any
		if toml.Unmarshal([]byte(text), &config) != nil || toml.Unmarshal([]byte(text), &whole) != nil {
			break
		}
		name = cmp.Or(config.Project.Name, config.Tool.Poetry.Name)
		return name, name != "" && !slices.Contains(config.Project.Dynamic, "dependencies"), requirementsIn("", whole, false)
	case "setup.py", "setup.cfg":
		if match := setupName.FindStringSubmatch(text); match != nil {
			name = match[1]
		}
		lists = setupList.MatchString(text)
	}
	return name, lists || file == "requirements.txt", []string{text}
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

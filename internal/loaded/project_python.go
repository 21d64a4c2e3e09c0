package loaded

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// pythonProjects is what the tracked files say about Python distributions.
type pythonProjects struct {
	names      map[string]bool      // the import names of the pinned ones
	folders    map[string]bool      // and where they lie
	stated     map[string]*metadata // by pinned folder
	listing    source.PathSet       // the folders of those that list their requirements
	listsTools bool                 // whether one also lists what its tests need
	entries    []string             // the modules that their commands and plugins start in
	// mentions is the text of all files that may ask for a package, but for the extras of optional features.
	mentions, features string
}

var (
	// asksForPackages matches the files of every tool that installs some, and of CI.
	asksForPackages = regexp.MustCompile(`/(?:pyproject\.toml|setup\.(?:py|cfg)|tox\.(?:ini|toml)|(?:hatch|pixi)\.toml|noxfile\.py|Pipfile|Makefile|[Jj]ustfile|Dockerfile|` +
		`(?:environment[^/]*|\.gitlab-ci|\.travis|\.circleci/config|azure-pipelines|workflows/[^/]*)\.ya?ml|[^/]*(?:requirements|reqs)[^/]*(?:/[^/]*)?\.(?:txt|in|pip))$`)
	textFile = regexp.MustCompile(`[\w.-]+\.txt`)
)

func (c *Classifier) readPythonProjects() pythonProjects {
	projects := pythonProjects{
		names:   map[string]bool{},
		folders: map[string]bool{},
		stated:  map[string]*metadata{},
		listing: source.PathSet{},
	}
	var mentions, features []string
	for _, f := range c.sources.Tracked {
		if !mayAskForPackages(f.Name) {
			continue
		}
		d := describeProject(f.Name, packages.ReadFile(f.Name))
		mentions = append(mentions, d.asked...)
		features = append(features, d.features...)
		for _, entry := range d.entryPoints {
			projects.entries = append(projects.entries, entry.module())
		}
		if slices.ContainsFunc(strings.Split(c.inTree(f.Name), "/"), isSampleFolder) {
			continue
		}
		folder := filepath.Dir(f.Name)
		if origin, _ := c.sources.Locate(f.Name); origin == receipt.OriginPinned {
			projects.add(folder, d)
		}
		if d.lists {
			projects.listing[folder] = true
		}
		projects.listsTools = projects.listsTools || d.listsTools
	}
	projects.mentions = strings.Join(mentions, "\n")
	projects.features = strings.Join(features, "\n")
	included := textFile.FindAllString(projects.mentions, -1) // as in "-r base.txt"
	for _, f := range c.sources.Tracked {
		if slices.Contains(included, filepath.Base(f.Name)) {
			projects.mentions += "\n" + packages.ReadFile(f.Name)
		}
	}
	return projects
}

// add takes in a pinned file. A project may be spread over pyproject.toml, setup.cfg and setup.py, which come in that order.
func (p *pythonProjects) add(folder string, d description) {
	if name := cmp.Or(d.name, d.guessedName); name != "" {
		p.names[packages.ImportName(name)] = true
		p.folders[folder] = true
	}
	stated := cmp.Or(p.stated[folder], &metadata{})
	stated.name = cmp.Or(stated.name, d.name)
	stated.version = cmp.Or(stated.version, d.version)
	stated.entryPoints = append(stated.entryPoints, d.entryPoints...)
	stated.computesEntryPoints = stated.computesEntryPoints || d.computesEntryPoints
	p.stated[folder] = stated
}

// mayAskForPackages spares most files of a large tree the slower test.
func mayAskForPackages(path string) bool {
	isCode := judge.IsSourceCode(path) && !strings.HasSuffix(path, "/setup.py") && !strings.HasSuffix(path, "/noxfile.py")
	return !isCode && asksForPackages.MatchString(path)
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

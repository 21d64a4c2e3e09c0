package loaded

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"
)

// metadata is what a project states about its distribution. What its build works out is empty.
type metadata struct {
	name, version       string
	entryPoints         []entryPoint
	computesEntryPoints bool // so there may be more
}

type entryPoint struct{ group, name, target string }

func newEntryPoint(group, name, target string) entryPoint {
	target, _, _ = strings.Cut(target, "[") // its extras
	return entryPoint{group, strings.TrimSpace(name), strings.Join(strings.Fields(target), "")}
}

func (e entryPoint) module() string {
	module, _, _ := strings.Cut(e.target, ":")
	return module
}

// A description is what one file says about a project.
type description struct {
	metadata
	guessedName string   // from setup.py, where it may be a variable's
	lists       bool     // its requirements, rather than working them out
	listsTools  bool     // what its tests need, too
	asked       []string // the parts that may name a requirement
	features    []string // what its optional features require, which isn't in asked
}

var (
	dependencyKey = regexp.MustCompile(`depend|deps|requires|tox`)
	setupName     = regexp.MustCompile(`(?m)(?:setup\(|^)\s*name\s*=\s*["']?([\w.-]+)`)
	setupList     = regexp.MustCompile(`install_requires\s*=[ \t]*[\[\r\n]`)
	mayRequire    = regexp.MustCompile(`(?m)install_requires|(?:^|[(,])\s*\*\*|pbr`) // without these, the list is empty
	listFile      = regexp.MustCompile(`^pyproject\.toml$|\.(?:cfg|txt|in)$`)
	toolList      = regexp.MustCompile(`/tox\.ini$|/(?:requirements[-_/]test\w*|test\w*[-_/]requirements)\.txt$`)
	pytestItem    = regexp.MustCompile(`(?m)^\s*pytest\s*(?:$|[^\s\w-]|\d)`)
)

// alwaysChosen matches the extras and groups that are no optional feature: those of developers, and a choice of hardware.
var alwaysChosen = regexp.MustCompile(`^(?:test|dev|ci$|cpu|gpu|cuda|cu\d|rocm)`)

// describeProject leaves it to the project's own tools to report a broken file.
func describeProject(path, text string) description {
	file := filepath.Base(path)
	d := description{lists: file == "requirements.txt", listsTools: toolList.MatchString(path), asked: []string{text}}
	switch file {
	case "pyproject.toml":
		d.readPyproject([]byte(text))
	case "setup.cfg":
		d.readSetupCfg(text)
		d.lists = setupList.MatchString(text) || strings.Contains(text, "[options]") && !mayRequire.MatchString(text)
	case "setup.py":
		if match := setupName.FindStringSubmatch(text); match != nil {
			d.guessedName = match[1]
		}
		d.lists = setupList.MatchString(text) || d.guessedName != "" && !mayRequire.MatchString(text)
		d.computesEntryPoints = strings.Contains(text, "entry_points")
	}
	d.listsTools = d.listsTools || listFile.MatchString(file) && slices.ContainsFunc(slices.Concat(d.asked, d.features), pytestItem.MatchString)
	return d
}

func (d *description) readPyproject(text []byte) {
	var config struct {
		Project struct {
			Name, Version string
			Dynamic       []string
			Scripts       map[string]any
			GUIScripts    map[string]any            `toml:"gui-scripts"`
			Groups        map[string]map[string]any `toml:"entry-points"`
		}
		Tool struct {
			Poetry struct {
				Name, Version string
				Scripts       map[string]any
				Plugins       map[string]map[string]any
			}
			VersionPlugin any `toml:"poetry-dynamic-versioning"`
		}
	}
	var whole map[string]any
	if cmp.Or(toml.Unmarshal(text, &config), toml.Unmarshal(text, &whole)) != nil {
		return
	}
	project := config.Project
	poetry := config.Tool.Poetry
	d.name = cmp.Or(project.Name, poetry.Name)
	if config.Tool.VersionPlugin == nil {
		d.version = cmp.Or(project.Version, poetry.Version)
	}
	// Poetry calls them dynamic where its own table has them.
	d.lists = d.name != "" && (!slices.Contains(project.Dynamic, "dependencies") || table(table(whole, "tool"), "poetry") != nil)
	for _, lists := range []map[string]any{table(table(whole, "project"), "optional-dependencies"), table(whole, "dependency-groups")} {
		for name, requirements := range lists {
			if !alwaysChosen.MatchString(name) {
				d.features = append(d.features, requirementsIn("", requirements, true)...)
				delete(lists, name)
			}
			d.listsTools = d.listsTools || strings.HasPrefix(name, "test")
		}
	}
	d.asked = requirementsIn("", whole, false)
	for _, field := range []string{"scripts", "gui-scripts", "entry-points"} {
		d.computesEntryPoints = d.computesEntryPoints || slices.Contains(project.Dynamic, field)
	}
	d.addEntryPoints(map[string]map[string]any{"console_scripts": project.Scripts, "gui_scripts": project.GUIScripts})
	d.addEntryPoints(map[string]map[string]any{"console_scripts": poetry.Scripts})
	d.addEntryPoints(project.Groups)
	d.addEntryPoints(poetry.Plugins)
}

func table(outer map[string]any, key string) map[string]any {
	inner, _ := outer[key].(map[string]any)
	return inner
}

func (d *description) addEntryPoints(groups map[string]map[string]any) {
	for group, targets := range groups {
		for name, value := range targets {
			if target, isPlain := value.(string); isPlain {
				d.entryPoints = append(d.entryPoints, newEntryPoint(group, name, target))
			} else { // Poetry also has several kinds of table
				d.computesEntryPoints = true
			}
		}
	}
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

func (d *description) readSetupCfg(text string) {
	config := readINI(text)
	d.name = config["metadata"]["name"]
	d.version = config["metadata"]["version"]
	for group, lines := range config["options.entry_points"] {
		for line := range strings.Lines(lines) {
			if name, target, found := strings.Cut(line, "="); found {
				d.entryPoints = append(d.entryPoints, newEntryPoint(group, name, target))
			}
		}
	}
	// pbr has a section of its own, and setuptools can take them from another file.
	d.computesEntryPoints = d.entryPoints == nil && strings.Contains(text, "entry_points")
}

// idleLine is empty or a comment. The library would end a value there, and Python doesn't.
var idleLine = regexp.MustCompile(`(?m)^\s*(?:[#;].*)?\n`)

// readINI returns the values by section and key, as Python's configparser would. A broken text has none.
func readINI(text string) map[string]map[string]string {
	options := ini.LoadOptions{
		AllowPythonMultilineValues: true,
		IgnoreContinuation:         true,
		IgnoreInlineComment:        true,
		SkipUnrecognizableLines:    true,
		KeyValueDelimiters:         "=",
	}
	file, err := ini.LoadSources(options, []byte(idleLine.ReplaceAllString(text, "")))
	if err != nil {
		return nil
	}
	sections := map[string]map[string]string{}
	for _, section := range file.Sections() {
		sections[section.Name()] = section.KeysHash()
	}
	return sections
}

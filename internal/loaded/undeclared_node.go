package loaded

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// undeclaredInNode reads the tracked files that the check loaded or opened, and those from which its builds were made.
func (c *Classifier) undeclaredInNode(modules []receipt.Module, opened receipt.SourceFiles) (found []receipt.Undeclared) {
	if !slices.ContainsFunc(modules, func(m receipt.Module) bool { return isJavaScript(string(m.Path)) }) {
		return nil
	}
	files := opened.Names()
	for _, m := range modules {
		if m.Origin == receipt.OriginPinned {
			files = append(files, string(m.Path))
		}
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		for _, name := range nodeImports(file) {
			place := findPackage(filepath.Dir(file), name)
			_, isManaged := c.sources.Tracked.Find(strings.TrimSuffix(place, "node_modules/"+name) + "package.json")
			if !isManaged || c.sources.IsTracked(place) {
				continue
			}
			// A test runner may have mapped the name to something else, and then nothing was loaded from there.
			folder := source.RealPath(place) + "/"
			if !slices.ContainsFunc(modules, func(m receipt.Module) bool { return strings.HasPrefix(string(m.Path), folder) }) {
				continue
			}
			if direct, brought := c.npm()[name]; !direct && (!brought || packages.IsIsolated(folder, name)) {
				found = append(found, receipt.Undeclared{Name: name, ImportedBy: receipt.Name(file)})
			}
		}
	}
	return found
}

func isJavaScript(file string) bool { return judge.Language(file) == "JavaScript" }

var (
	nodeImport  = regexp.MustCompile(`\b(?:from |import |require\()["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]`)
	conditional = regexp.MustCompile(`^(?:[\s/*]|try\b|if\b)`)
)

// nodeImports lists the packages that a file imports on lines which are in no block and no comment.
func nodeImports(file string) (names []string) {
	if !isJavaScript(file) {
		return nil
	}
	for line := range strings.Lines(packages.ReadFile(file)) {
		if len(line) > maxLine || conditional.MatchString(line) {
			continue
		}
		for _, match := range nodeImport.FindAllStringSubmatch(line, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// maxLine leaves out minified code, in which a line holds blocks too.
const maxLine = 500

// declaredForNode returns the names of the tracked packages and of their dependencies as true, and all that these bring
// along as false.
func (c *Classifier) declaredForNode() map[string]bool {
	declared := map[string]bool{}
	visited := map[string]bool{}
	var follow func(dir string, dependencies map[string]string, direct bool)
	follow = func(dir string, dependencies map[string]string, direct bool) {
		for name, version := range dependencies {
			folder := resolvePackage(dir, name)
			if folder != "" && c.sources.IsTracked(folder) && !strings.ContainsAny(version, "/@") && !strings.HasPrefix(version, "file:") {
				continue // a link to a member of the workspace, which may have another name by now
			}
			declared[name] = declared[name] || direct
			if folder != "" && !visited[folder] {
				visited[folder] = true
				pkg, _ := packages.ReadPackageJSON(folder)
				follow(folder, pkg.Dependencies(), false)
			}
		}
	}
	for dir, pkg := range c.nodePackages() {
		declared[pkg.Name] = true
		follow(dir, pkg.AllDependencies(), true)
	}
	return declared
}

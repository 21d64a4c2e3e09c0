package loaded

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
)

// Undeclared lists the installed packages that the sources' code can't do without, and that nothing they declare
// brings along. A fresh installation would lack them. Finish has been called.
func (o *Observation) Undeclared(modules []receipt.Module, opened receipt.SourceFiles, seen Context) []receipt.Undeclared {
	c := o.classifier
	found := append(c.undeclaredInPython(modules, o.log.fixtures, seen), c.undeclaredInNode(modules, opened)...)
	slices.SortFunc(found, func(a, b receipt.Undeclared) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ImportedBy, b.ImportedBy))
	})
	return slices.CompactFunc(found, func(a, b receipt.Undeclared) bool { return a.Name == b.Name })
}

// takenForGranted come with an environment, or run the tests.
const takenForGranted = "pip setuptools pytest\n"

func (c *Classifier) undeclaredInPython(modules []receipt.Module, fixtures []load, seen Context) (found []receipt.Undeclared) {
	strangers := c.strangers(modules, seen)
	if len(strangers) == 0 {
		return nil
	}
	imports := c.requiredImports(modules)
	for _, fixture := range fixtures {
		if file := c.onHost(fixture.path, seen); c.sources.IsTracked(file) {
			imports[file] = append(imports[file], fixture.name)
		}
	}
	optional := sync.OnceValue(func() map[string]bool { return optionalImports(imports) })
	for file, names := range imports {
		for _, name := range names {
			if top, _, _ := strings.Cut(name, "."); strangers[name] != "" && c.mustDeclareImports(file) && !optional()[top] {
				found = append(found, receipt.Undeclared{Name: strangers[name], ImportedBy: receipt.Name(file)})
			}
		}
	}
	return found
}

var (
	pytestFile  = regexp.MustCompile(`/(?:test_\w*|\w*_test|conftest)\.py$`)
	skipsItself = regexp.MustCompile(`importorskip|allow_module_level|SkipTest`)
)

// mustDeclareImports spares the tests of a project that doesn't even list pytest, as their tools are installed by hand.
// It also spares a test file that may end before its last import.
func (c *Classifier) mustDeclareImports(file string) bool {
	switch {
	case !c.python().listing.Covers(file):
		return false
	case judge.IsShipped(c.inTree(file)):
		return true
	}
	return c.python().listingPytest.Covers(file) && pytestFile.MatchString(file) && !skipsItself.MatchString(packages.ReadFile(file))
}

// strangers names the distribution of each loaded module that nothing asks for.
func (c *Classifier) strangers(modules []receipt.Module, seen Context) map[string]string {
	if !slices.ContainsFunc(modules, func(m receipt.Module) bool { return m.Name != "" }) || len(c.python().listing) == 0 {
		return nil
	}
	brought := packages.BroughtBy(takenForGranted+c.python().mentions, c.thirdParties(modules, seen.Packages), seen.FalseMarkers)
	strangers := map[string]string{}
	for _, m := range modules {
		if m.Name == "" || m.Origin != receipt.OriginInstalled {
			continue
		}
		if e := seen.Packages.Owner(string(m.Path)); e != nil && !brought[packages.ImportName(e.Name)] && !c.isOwn(e) && e.IsFromWheel() {
			strangers[m.Name] = e.Name
		}
	}
	return strangers
}

// thirdParties are the distributions in the folders that the check loaded from, as the other folders in its view are
// other interpreters'. The project's own is left out: it has the requirements of an earlier revision.
func (c *Classifier) thirdParties(modules []receipt.Module, installed packages.Lists) []*packages.Entry {
	folders := map[string]bool{}
	for _, e := range installed.Loaded(modules) {
		folders[filepath.Dir(e.Record())] = true
	}
	return slices.DeleteFunc(installed.Python(), func(e *packages.Entry) bool {
		return !folders[filepath.Dir(e.Record())] || c.isOwn(e)
	})
}

// requiredImports follows unconditional imports from the tests, scripts, entry points and top-level packages that
// were loaded, and returns them by tracked file.
func (c *Classifier) requiredImports(modules []receipt.Module) map[string][]string {
	imports := map[string][]string{}
	own := map[string][]receipt.Module{}
	var required []receipt.Module
	for _, m := range modules {
		if m.Origin == receipt.OriginProduct { // of a wheel, which the host doesn't have
			markCounterpart(&m, c.counterparts(load{name: m.Name}, m.Origin, nil, nil))
		}
		m.Path = cmp.Or(m.Pinned, m.Path)
		if _, tracked := c.sources.Tracked.Find(string(m.Path)); !tracked || !strings.HasSuffix(string(m.Path), ".py") {
			continue
		}
		own[m.Name] = append(own[m.Name], m)
		isTopLevel := !strings.Contains(m.Name, ".") && strings.HasSuffix(string(m.Path), "/__init__.py")
		isStart := m.Name == "" || strings.HasSuffix(m.Name, "__main__") || slices.Contains(c.python().entries, m.Name)
		if isTopLevel || isStart || !judge.IsShipped(c.inTree(string(m.Path))) {
			required = append(required, m)
		}
	}
	for ; len(required) > 0; required = required[1:] {
		file := string(required[0].Path)
		if _, done := imports[file]; done {
			continue
		}
		imports[file] = unconditionalImports(packages.ReadFile(file), packageOf(required[0]))
		for _, name := range imports[file] {
			required = append(required, own[name]...)
		}
	}
	return imports
}

// optionalImports are the top-level names that one of the files is prepared to miss.
func optionalImports(files map[string][]string) map[string]bool {
	optional := map[string]bool{}
	for file := range files {
		for _, match := range optionalImport.FindAllStringSubmatch(packages.ReadFile(file), -1) {
			optional[match[1]] = true
		}
	}
	return optional
}

// packageOf returns the parts of the name from which a module's relative imports start.
func packageOf(m receipt.Module) []string {
	parts := strings.Split(m.Name, ".")
	if strings.HasSuffix(string(m.Path), "/__init__.py") {
		return parts
	}
	return parts[:len(parts)-1]
}

var (
	optionalImport = regexp.MustCompile(`(?:try:(?:\s|#.*)+(?:import|from) |(?:importorskip|find_spec)\(\s*["'])(\w+)`)
	// An import that isn't indented is in no function, "if" or "try".
	importStatement = regexp.MustCompile(`^(?:from +(\.*)([\w.]*) +)?import\b *(\([^)]*|[^#;\n]*)`)
	dottedName      = regexp.MustCompile(`(?:^|,)(?:[\s(]|#.*)*([\w.]+)`)
)

// unconditionalImports lists the names that a module always imports, with their parents. Some are no modules.
func unconditionalImports(text string, pkg []string) (names []string) {
	inString := false
	for line := range strings.Lines(text) {
		rest := text
		text = text[len(line):]
		if (strings.Count(line, `"""`)+strings.Count(line, "'''"))%2 == 1 {
			inString = !inString
		}
		match := importStatement.FindStringSubmatch(rest)
		if inString || match == nil {
			continue
		}
		from := match[2]
		if dots := len(match[1]); dots > 0 {
			from = strings.Join(pkg[:max(0, len(pkg)+1-dots)], ".") + "." + from
		}
		for _, imported := range dottedName.FindAllStringSubmatch(match[3], -1) {
			parts := strings.FieldsFunc(from+"."+imported[1], func(r rune) bool { return r == '.' })
			for i := range parts {
				names = append(names, strings.Join(parts[:i+1], "."))
			}
		}
	}
	return names
}

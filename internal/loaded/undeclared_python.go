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
	found := slices.Concat(c.undeclaredInPython(modules, o.log.plugins, seen), c.unshipped(modules, seen.Products), c.undeclaredInNode(modules, opened))
	slices.SortFunc(found, func(a, b receipt.Undeclared) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ImportedBy, b.ImportedBy))
	})
	return slices.CompactFunc(found, func(a, b receipt.Undeclared) bool { return a.Name == b.Name })
}

// takenForGranted come with an environment, or run the tests.
const takenForGranted = "pip setuptools pytest\n"

func (c *Classifier) undeclaredInPython(modules []receipt.Module, plugins []load, seen Context) (found []receipt.Undeclared) {
	if !slices.ContainsFunc(modules, func(m receipt.Module) bool { return m.Name != "" }) || len(c.python().listing) == 0 {
		return nil
	}
	if strangers := c.strangers(c.python().mentions+"\n"+c.python().features, modules, seen); len(strangers) > 0 {
		imports := c.requiredImports(modules, c.isStart, true)
		for _, plugin := range plugins {
			if file := c.onHost(plugin.path, seen); c.sources.IsTracked(file) {
				imports[file] = append(imports[file], plugin.name)
			}
		}
		found = c.neededStrangers(strangers, imports)
	}
	if c.python().features == "" {
		return found
	}
	// An extra may serve a module or a command, but the project's own package must import without it.
	imports := c.requiredImports(modules, func(m receipt.Module) bool { return c.python().names[m.Name] }, false)
	if len(imports) == 0 {
		return found
	}
	return append(found, c.neededStrangers(c.strangers(c.python().mentions, modules, seen), imports)...)
}

func (c *Classifier) neededStrangers(strangers map[string]string, imports map[string][]string) (found []receipt.Undeclared) {
	tries := sync.OnceValue(func() map[string][]string { return optionalImports(imports) })
	for file, names := range imports {
		// That the product can do without a package says nothing of a test that imports it.
		excuses := func(other string) bool { return c.isShipped(file) || !c.isShipped(other) }
		for _, name := range names {
			top, _, _ := strings.Cut(name, ".")
			if strangers[name] != "" && c.mustDeclareImports(file) && !slices.ContainsFunc(tries()[top], excuses) {
				found = append(found, receipt.Undeclared{Name: strangers[name], ImportedBy: receipt.Name(file)})
			}
		}
	}
	return found
}

func (c *Classifier) isShipped(file string) bool { return judge.IsShipped(c.inTree(file)) }

var skipsItself = regexp.MustCompile(`importorskip|allow_module_level|SkipTest`)

// mustDeclareImports spares the tests of a project that has no list of their tools, as those are installed by hand.
// It also spares a test file that may end before its last import.
func (c *Classifier) mustDeclareImports(file string) bool {
	switch {
	case !c.python().listing.Covers(file):
		return false
	case c.isShipped(file):
		return true
	}
	isTest := judge.NamedLikeTest(file) || filepath.Base(file) == "conftest.py"
	return c.python().listsTools && isTest && !skipsItself.MatchString(packages.ReadFile(file))
}

// strangers names the distribution of each loaded module that a text doesn't ask for.
func (c *Classifier) strangers(asked string, modules []receipt.Module, seen Context) map[string]string {
	brought := packages.BroughtBy(takenForGranted+asked, c.thirdParties(modules, seen.Packages), seen.FalseMarkers)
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

// isStart reports whether a module is a test, a script, an entry point, Django's settings or a top-level package.
func (c *Classifier) isStart(m receipt.Module) bool {
	isTopLevel := !strings.Contains(m.Name, ".") && strings.HasSuffix(string(m.Path), "/__init__.py")
	isProgram := m.Name == "" || strings.HasSuffix(m.Name, "__main__") || slices.Contains(c.python().entries, m.Name)
	return isTopLevel || isProgram || isSettings(m) || !c.isShipped(string(m.Path))
}

// requiredImports follows unconditional imports from some of the loaded modules, and returns them by tracked file.
func (c *Classifier) requiredImports(modules []receipt.Module, from func(receipt.Module) bool, late bool) map[string][]string {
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
		if from(m) {
			required = append(required, m)
		}
	}
	for ; len(required) > 0; required = required[1:] {
		file := string(required[0].Path)
		if _, done := imports[file]; done {
			continue
		}
		text := packages.ReadFile(file)
		imports[file] = unconditionalImports(text, packageOf(required[0]), late)
		if late && isSettings(required[0]) {
			imports[file] = append(imports[file], namedInLists(text)...)
		}
		for _, name := range imports[file] {
			required = append(required, own[name]...)
		}
	}
	return imports
}

// optionalImports has the files that are prepared to miss each top-level name.
func optionalImports(files map[string][]string) map[string][]string {
	optional := map[string][]string{}
	for file := range files {
		for _, match := range optionalImport.FindAllStringSubmatch(packages.ReadFile(file), -1) {
			optional[match[1]] = append(optional[match[1]], file)
		}
	}
	return optional
}

var optionalImport = regexp.MustCompile(`(?:try:(?:\s|#.*)+(?:import|from) |(?:importorskip|find_spec)\(\s*["'])(\w+)`)

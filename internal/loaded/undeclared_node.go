package loaded

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// A leftover is an entry of a project's node_modules that a fresh installation wouldn't make.
type leftover struct {
	project, name string
	folder        string // with links followed
}

// runnersWithGlobals have types that tests use without an import.
var runnersWithGlobals = []string{"mocha", "jest", "jasmine"}

// undeclaredInNode lists the leftovers that the check needed. It reads no code unless there is one.
func (c *Classifier) undeclaredInNode(modules []receipt.Module, opened receipt.SourceFiles) (found []receipt.Undeclared) {
	own := opened.Names()
	var loaded []string
	for _, m := range modules {
		loaded = append(loaded, string(m.Path))
		if m.Origin == receipt.OriginPinned {
			own = append(own, string(m.Path))
		}
	}
	if !slices.ContainsFunc(loaded, isJavaScript) {
		return nil
	}
	slices.Sort(own)
	own = slices.Compact(own)
	leftovers := c.leftovers()
	running := loadedAmong(leftovers, loaded)
	ran := func(name string) bool {
		return slices.ContainsFunc(loaded, func(file string) bool { return strings.Contains(file, "/node_modules/"+name+"/") })
	}
	for _, l := range leftovers {
		users := filesIn(own, l.project)
		imported, isTypes := strings.CutPrefix(l.name, "@types/")
		if len(users) == 0 || isTypes && !ran("typescript") {
			continue
		}
		importer, optional := findImporter(users, imported)
		needed := importer != ""
		switch {
		case isTypes:
			needed = needed || imported == "node" || slices.Contains(runnersWithGlobals, imported) && ran(imported)
		case !slices.Contains(running, l): // a bundler reads a package without loading it, or the file that imports it
			needed = needed && !slices.Contains(loaded, importer)
		case !needed && !optional:
			needed = c.wasStarted(l, loaded) && !c.isAskedFor(l, running, loaded)
		}
		if needed {
			found = append(found, receipt.Undeclared{Name: l.name, ImportedBy: receipt.Name(importer)})
		}
	}
	return found
}

func (c *Classifier) findLeftovers() (found []leftover) {
	for project := range c.nodePackages() {
		for _, name := range packages.InstalledIn(project) {
			if !c.wouldInstall(project, name) {
				found = append(found, leftover{project, name, packages.Resolve(project, name)})
			}
		}
	}
	return found
}

// loadedAmong returns the leftovers from whose folder a file was loaded.
func loadedAmong(leftovers []leftover, loaded []string) []leftover {
	folders := map[string]bool{}
	for _, file := range loaded {
		for dir := filepath.Dir(file); !folders[dir]; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(leftovers), func(l leftover) bool { return !folders[l.folder] })
}

// wouldInstall reports whether a project would still find a package by this name after a fresh installation.
func (c *Classifier) wouldInstall(project, name string) bool {
	for dir := project; dir != "/"; dir = filepath.Dir(dir) {
		if c.nodePackages()[dir] != nil && exists(filepath.Join(dir, "node_modules", name)) && c.belongs(dir, name) {
			return true
		}
	}
	return false
}

// belongs reports whether an entry of a project's node_modules is called for.
func (c *Classifier) belongs(project, name string) bool {
	pkg := c.nodePackages()[project]
	place := filepath.Join(project, "node_modules", name)
	folder := source.RealPath(place)
	_, direct := pkg.AllDependencies()[name]
	switch {
	case c.sources.IsTracked(place), name == pkg.Name: // a link to itself, or an earlier release
		return true
	case !direct && folder != place && packages.IsIsolated(project, name):
		return false
	case !c.sources.IsTracked(folder):
		return c.IsDeclaredForNode(folder)
	case c.isDeclaredByPath(name):
		return true
	}
	// The link was made for a member of the workspace, which may since have left it, or have another name.
	member := c.nodePackages()[folder]
	listsMembers := pkg.Workspaces != nil && !exists(project+"/pnpm-workspace.yaml") && strings.HasPrefix(folder, project+"/")
	return member != nil && member.Name == name && (!listsMembers || c.isMember(folder))
}

// isMember reports whether any workspace lists a folder. With Yarn, a member may have members of its own.
func (c *Classifier) isMember(folder string) bool {
	for dir, pkg := range c.nodePackages() {
		if relative, inside := strings.CutPrefix(folder, dir+"/"); inside && pkg.HasMember(relative) {
			return true
		}
	}
	return false
}

// isDeclaredByPath reports whether a tracked package says where a name leads, and so doesn't go by a member's name.
func (c *Classifier) isDeclaredByPath(name string) bool {
	for _, pkg := range c.nodePackages() {
		version := pkg.AllDependencies()[name]
		if strings.ContainsAny(version, "/@") || strings.HasPrefix(version, "file:") || strings.HasPrefix(version, "link:") {
			return true
		}
	}
	return false
}

// wasStarted reports whether a leftover that the project doesn't import was used all the same, as a program or a plugin.
func (c *Classifier) wasStarted(l leftover, loaded []string) bool {
	if !strings.HasPrefix(l.folder, l.project+"/node_modules/") && !strings.Contains(l.folder, "/.pnpm/") {
		return false // a member, or a tool that is shared with other projects
	}
	if !c.IsDeclaredForNode(l.folder) {
		return true
	}
	// Only the link is left over, and others may have loaded what it leads to.
	pkg, _ := packages.ReadPackageJSON(l.folder)
	return slices.ContainsFunc(pkg.Programs(), func(program string) bool { return slices.Contains(loaded, filepath.Join(l.folder, program)) })
}

// isAskedFor reports whether a leftover was loaded for another, or by a file of a declared package. Such a package
// may do without it, or have been given it by the package manager's own amendments.
func (c *Classifier) isAskedFor(l leftover, leftovers []leftover, loaded []string) bool {
	for _, other := range leftovers {
		pkg, _ := packages.ReadPackageJSON(other.folder)
		if pkg.Needed[l.name]+pkg.Optional[l.name] != "" {
			return true
		}
	}
	if c.IsDeclaredForNode(l.folder) {
		return false // those have links of their own
	}
	declared := slices.DeleteFunc(slices.Clone(loaded), func(file string) bool { return !c.IsDeclaredForNode(packageFolder.FindString(file)) })
	importer, optional := findImporter(declared, l.name)
	return importer != "" || optional
}

var tryBlock = regexp.MustCompile(`(?s)\btry\s*\{.*?\}\s*catch\b`)

// findImporter returns the first file that needs a package, and whether one before it is prepared to do without.
func findImporter(files []string, name string) (importer string, optional bool) {
	imports := regexp.MustCompile(`\b(?:from|import|require[\w.]*)[\s(]*["']` + regexp.QuoteMeta(name) + `(?:/[^"']*)?["'](\)\s*\.catch)?`)
	for _, file := range files {
		if !isJavaScript(file) {
			continue
		}
		text := packages.ReadFile(file)
		if !strings.Contains(text, name) {
			continue
		}
		match := imports.FindStringSubmatch(text)
		if match == nil {
			continue
		}
		if match[1] == "" && !slices.ContainsFunc(tryBlock.FindAllString(text, -1), imports.MatchString) {
			return file, optional
		}
		optional = true
	}
	return "", optional
}

func isJavaScript(file string) bool { return judge.Language(file) == "JavaScript" }

func filesIn(files []string, folder string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.HasPrefix(file, folder+"/") })
}

// packageFolder matches the folder of the installed package that holds a file.
var packageFolder = regexp.MustCompile(`^.*/node_modules/(?:@[^/]+/)?[^/]+`)

// IsDeclaredForNode reports whether a tracked package.json brings along the package in a real folder, directly or not.
func (c *Classifier) IsDeclaredForNode(folder string) bool { return c.npm()[folder] }

func (c *Classifier) declaredForNode() map[string]bool {
	declared := map[string]bool{}
	for folder := range packages.ReadNodeGraph(slices.Collect(maps.Keys(c.nodePackages()))) {
		declared[folder] = true
	}
	return declared
}

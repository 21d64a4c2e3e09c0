package packages

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/receipt"
)

// A PackageJSON is an npm package's description of itself.
type PackageJSON struct {
	Name       string            `json:"name"`
	Version    string            `json:"version"`
	Scripts    map[string]string `json:"scripts"`
	Needed     map[string]string `json:"dependencies"`
	Optional   map[string]string `json:"optionalDependencies"`
	Peers      map[string]string `json:"peerDependencies"`
	Dev        map[string]string `json:"devDependencies"`
	Workspaces any               `json:"workspaces"`
	Main       any               `json:"main"`
	Exports    any               `json:"exports"`
	Bin        any               `json:"bin"`
}

// ReadPackageJSON reads the one in a folder. With an error, it still has the members that have the right type.
func ReadPackageJSON(dir string) (pkg PackageJSON, err error) {
	err = readJSON(dir+"/package.json", &pkg)
	return pkg, err
}

// readJSON is as lenient as npm.
func readJSON(name string, into any) error {
	text := ReadFile(name)
	if text == "" {
		return fs.ErrNotExist
	}
	return json.Unmarshal([]byte(text), into,
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsonv1.ReportErrorsWithLegacySemantics(true))
}

// Dependencies are what comes with the package wherever it is installed: versions or places, by name.
func (p *PackageJSON) Dependencies() map[string]string {
	all := map[string]string{}
	maps.Copy(all, p.Peers)
	maps.Copy(all, p.Needed)
	maps.Copy(all, p.Optional)
	return all
}

// AllDependencies add those for work on the package itself.
func (p *PackageJSON) AllDependencies() map[string]string {
	all := p.Dependencies()
	maps.Copy(all, p.Dev)
	return all
}

// HasMember reports whether a folder below the package is in its workspace.
func (p *PackageJSON) HasMember(folder string) (has bool) {
	patterns, _ := p.Workspaces.([]any)
	if yarn, ok := p.Workspaces.(map[string]any); ok {
		patterns, _ = yarn["packages"].([]any)
	}
	for _, each := range patterns {
		pattern, negated := strings.CutPrefix(fmt.Sprint(each), "!")
		if matches, _ := path.Match(path.Clean(pattern), folder); matches {
			has = !negated
		}
	}
	return has
}

// IsIsolated reports whether a package's folder is in a store of pnpm, which shows it only to those that ask for it.
func IsIsolated(folder, name string) bool {
	modules, _, _ := strings.Cut(folder, "/.pnpm/")
	var settings struct {
		Shown []string `yaml:"publicHoistPattern"`
	}
	_ = yaml.Unmarshal([]byte(ReadFile(modules+"/.modules.yaml")), &settings) // only pnpm writes it
	return settings.Shown != nil && !slices.ContainsFunc(settings.Shown, func(pattern string) bool {
		return strings.Contains(name, strings.Trim(pattern, "*"))
	})
}

// readNodeModules lists a link, as to a workspace or into pnpm's store, but doesn't look for more packages behind it.
func readNodeModules(folder string) (found []Entry) {
	entries, _ := os.ReadDir(folder)
	for _, item := range entries {
		dir := path.Join(folder, item.Name())
		if item.IsDir() && (item.Name()[0] == '@' && path.Base(folder) != ".pnpm" || item.Name() == ".pnpm") {
			found = append(found, readNodeModules(dir)...)
			continue
		}
		if !item.IsDir() && strings.Contains(folder, "/.pnpm/") { // a link to another of the store's packages
			continue
		}
		if pkg, _ := ReadPackageJSON(dir); pkg.Name != "" {
			e := newEntry("npm", pkg.Name, pkg.Version, "")
			e.record = dir
			found = append(found, e)
		}
		if item.IsDir() {
			found = append(found, readNodeModules(dir+"/node_modules")...)
		}
	}
	return found
}

// Unlocked lists the npm packages that have another version than a tracked lock file gives them, as after a commit
// that nobody followed with "npm ci". It names the lock files from cwd.
func Unlocked(loaded []*Entry, tracked receipt.SourceFiles, cwd string) (found []receipt.Forbidden) {
	versions := map[string]string{} // by the package's folder
	read := map[string]bool{}
	for _, e := range loaded {
		project, _, _ := strings.Cut(e.record, "/node_modules/")
		lockFile := project + "/package-lock.json"
		if _, pinned := tracked.Find(lockFile); pinned && !read[project] {
			read[project] = true
			maps.Copy(versions, lockedVersions(project))
		}
		if wanted := versions[e.record]; wanted != "" && e.Version != "" && e.Version != wanted {
			declaredIn, _ := filepath.Rel(cwd, lockFile)
			found = append(found, receipt.Forbidden{Name: e.Name, Version: e.Version, Requirement: wanted, DeclaredIn: declaredIn})
		}
	}
	return found
}

// lockedVersions has none for a project that another package manager installed.
func lockedVersions(project string) map[string]string {
	if _, err := os.Stat(project + "/node_modules/.package-lock.json"); err != nil {
		return nil
	}
	var lock struct {
		Packages map[string]PackageJSON `json:"packages"`
	}
	_ = readJSON(project+"/package-lock.json", &lock) // npm reports a broken one
	versions := map[string]string{}
	for folder, pkg := range lock.Packages {
		versions[path.Join(project, folder)] = pkg.Version
	}
	return versions
}

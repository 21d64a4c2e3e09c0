package packages

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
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

	Overrides   jsontext.Value    `json:"overrides"`
	Resolutions map[string]string `json:"resolutions"`
	Pnpm        struct {
		Overrides map[string]string `json:"overrides"`
	} `json:"pnpm"`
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
		if slices.ContainsFunc(expand(pattern), func(choice string) bool { return matchesFolder(path.Clean(choice), folder) }) {
			has = !negated
		}
	}
	return has
}

// matchesFolder takes "**" for any number of folders.
func matchesFolder(pattern, folder string) bool {
	for depth := range strings.Count(folder, "/") + 2 {
		spelled := strings.Replace(pattern, "**", "./"+strings.Repeat("*/", depth), 1)
		if matches, _ := path.Match(path.Clean(spelled), folder); matches {
			return true
		}
	}
	return false
}

// Programs are the paths of the package's "bin", relative to its folder.
func (p *PackageJSON) Programs() (paths []string) {
	if only, ok := p.Bin.(string); ok {
		return []string{only}
	}
	named, _ := p.Bin.(map[string]any)
	for _, each := range named {
		paths = append(paths, fmt.Sprint(each))
	}
	return paths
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

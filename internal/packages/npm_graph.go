package packages

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/source"
)

// Find looks for a package as Node does, from dir upwards. It returns "" if there is none.
func Find(dir, name string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		place := filepath.Join(dir, "node_modules", name)
		if _, err := os.Lstat(place); err == nil {
			return place
		}
	}
	return ""
}

// Resolve returns the real folder of what Find finds.
func Resolve(dir, name string) string {
	if place := Find(dir, name); place != "" {
		return source.RealPath(place)
	}
	return ""
}

// InstalledIn lists the names under which the node_modules in dir holds a package, or a link to one.
func InstalledIn(dir string) (names []string) {
	for _, pattern := range []string{"[^.@]*", "@*/*"} {
		for _, place := range glob(dir+"/node_modules", pattern) {
			names = append(names, strings.TrimPrefix(place, dir+"/node_modules/"))
		}
	}
	return names
}

// A NodeGraph maps the real folder of each package to those of the packages that depend on it.
type NodeGraph map[string][]string

// ReadNodeGraph follows every kind of dependency from the projects in these folders, as far as it is installed.
func ReadNodeGraph(projects []string) NodeGraph {
	graph := NodeGraph{}
	for _, dir := range projects {
		graph[dir] = nil
	}
	queue := slices.Clone(projects)
	resolved := map[string]string{} // many packages depend on the same few
	for i := 0; i < len(queue); i++ {
		pkg, _ := ReadPackageJSON(queue[i])
		dependencies := pkg.Dependencies()
		if i < len(projects) {
			dependencies = pkg.AllDependencies()
		}
		for name := range dependencies {
			place := Find(queue[i], name)
			if place == "" {
				continue
			}
			if resolved[place] == "" {
				resolved[place] = source.RealPath(place)
			}
			folder := resolved[place]
			if _, known := graph[folder]; !known {
				queue = append(queue, folder)
			}
			graph[folder] = append(graph[folder], queue[i])
		}
	}
	return graph
}

// Dependents lists the other packages that depend on one of these, directly or not.
func (g NodeGraph) Dependents(folders []string) []string {
	all := slices.Clone(folders)
	listed := source.NewPathSet(folders...)
	for i := 0; i < len(all); i++ {
		for _, user := range g[all[i]] {
			if !listed[user] {
				listed[user] = true
				all = append(all, user)
			}
		}
	}
	return all[len(folders):]
}

// IsIsolated reports whether pnpm installed the project in dir, and links this name only for those that declare it.
func IsIsolated(dir, name string) bool {
	var settings struct {
		Linker  string   `yaml:"nodeLinker"`
		Hoisted []string `yaml:"publicHoistPattern"`
	}
	_ = yaml.Unmarshal([]byte(ReadFile(Find(dir, ".modules.yaml"))), &settings) // only pnpm writes it
	isHoisted := func(pattern string) bool { return strings.Contains(name, strings.Trim(pattern, "*")) }
	return settings.Linker != "hoisted" && settings.Hoisted != nil && !slices.ContainsFunc(settings.Hoisted, isHoisted)
}

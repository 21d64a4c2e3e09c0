package loaded

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// nodeCopies maps each installed copy of a "file:" dependency to its pinned folder. Yarn and pnpm copy such a
// dependency once, where npm links to it.
func (c *Classifier) nodeCopies() map[string]string {
	copies := map[string]string{}
	for _, p := range c.sources.Pins {
		for _, f := range p.Files {
			if filepath.Base(f.Name) != "package.json" {
				continue
			}
			user := filepath.Join(string(p.Root), filepath.Dir(f.Name))
			for name, folder := range fileDependencies(user) {
				origin, _ := c.sources.Locate(folder + "/package.json")
				if installed := resolvePackage(user, name); origin == receipt.OriginPinned && installed != "" && installed != folder {
					copies[installed] = folder
				}
			}
		}
	}
	return copies
}

// fileDependencies returns the real folders of a package's "file:" dependencies, by their names.
func fileDependencies(dir string) map[string]string {
	pkg, _ := packages.ReadPackageJSON(dir)
	folders := map[string]string{}
	for name, version := range pkg.AllDependencies() {
		if folder, ok := strings.CutPrefix(version, "file:"); ok {
			folders[name] = source.RealPath(filepath.Join(dir, folder))
		}
	}
	return folders
}

// resolvePackage finds a package as Node does, from dir upwards.
func resolvePackage(dir, name string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		folder := filepath.Join(dir, "node_modules", name)
		if _, err := os.Stat(folder); err == nil {
			return source.RealPath(folder)
		}
	}
	return ""
}

// markNodeCopy compares a file of an installed "file:" dependency with the pinned one.
func (c *Classifier) markNodeCopy(m *receipt.Module) {
	for installed, pinned := range c.copies() {
		name, inCopy := strings.CutPrefix(string(m.Path), installed+"/")
		if !inCopy || inPackageFolder(name) {
			continue
		}
		m.Origin = receipt.OriginCopyOnly
		if origin, sum := c.sources.Locate(pinned + "/" + name); origin == receipt.OriginPinned {
			markCounterpart(m, []receipt.File{{Path: receipt.Name(pinned + "/" + name), Sum: sum}})
		}
	}
}

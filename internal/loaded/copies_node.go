package loaded

import (
	"path/filepath"
	"strings"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// readNodePackages returns the tracked packages by their folders.
func (c *Classifier) readNodePackages() map[string]*packages.PackageJSON {
	all := map[string]*packages.PackageJSON{}
	for _, f := range c.sources.Tracked {
		if dir, isPackage := strings.CutSuffix(f.Name, "/package.json"); isPackage {
			pkg, _ := packages.ReadPackageJSON(dir)
			all[dir] = &pkg
		}
	}
	return all
}

// nodeCopies maps each installed copy of a local package to its pinned folder. Yarn and pnpm copy a "file:" dependency
// once, where npm links to it, and a release of a workspace's member may still lie where its link belongs.
func (c *Classifier) nodeCopies() map[string]string {
	copies := map[string]string{}
	for user := range c.nodePackages() {
		for name, folder := range c.localPackages(user) {
			origin, _ := c.sources.Locate(folder + "/package.json")
			if installed := packages.Resolve(user, name); origin == receipt.OriginPinned && installed != "" && !c.sources.IsTracked(installed) {
				copies[installed] = folder
			}
		}
	}
	return copies
}

// localPackages returns the real folders that a fresh installation would give the package in dir, by their names.
func (c *Classifier) localPackages(dir string) map[string]string {
	pkg := c.nodePackages()[dir]
	folders := map[string]string{}
	if pkg.Workspaces != nil && !exists(dir+"/pnpm-workspace.yaml") { // pnpm links only what asks for a link
		for folder, other := range c.nodePackages() {
			if name, inside := strings.CutPrefix(folder, dir+"/"); inside && other.Name != "" && pkg.HasMember(name) {
				folders[other.Name] = folder
			}
		}
	}
	for name, version := range pkg.AllDependencies() {
		if folder, ok := strings.CutPrefix(version, "file:"); ok {
			folders[name] = source.RealPath(filepath.Join(dir, folder))
		} else if version != "*" { // Yarn then takes the release, if the member has another version
			delete(folders, name)
		}
	}
	return folders
}

// markNodeCopy compares a file of a local package's installed copy with the pinned one.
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

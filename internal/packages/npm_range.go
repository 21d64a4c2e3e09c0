package packages

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/qualify/qualify/internal/receipt"
)

// OutOfRange lists the npm packages whose version the tracked package.json beside their node_modules rules out.
// It names that file from cwd.
func OutOfRange(loaded []*Entry, tracked receipt.SourceFiles, cwd string) (found []receipt.Forbidden) {
	ranges := map[string]map[string]string{} // by project
	for _, e := range loaded {
		project, _, isNode := strings.Cut(e.record, "/node_modules/")
		if _, pinned := tracked.Find(project + "/package.json"); !isNode || !pinned {
			continue
		}
		if ranges[project] == nil {
			ranges[project] = bindingRanges(project)
		}
		wanted := ranges[project][e.Name]
		if rulesOut(wanted, e.Version) && Resolve(project, e.Name) == e.record {
			declaredIn, _ := filepath.Rel(cwd, project+"/package.json")
			found = append(found, receipt.Forbidden{Name: e.Name, Version: e.Version, Requirement: wanted, DeclaredIn: declaredIn})
		}
	}
	return found
}

// bindingRanges leaves out each dependency that an override may name.
func bindingRanges(project string) map[string]string {
	var amendments struct {
		Npm  any `json:"overrides"`
		Yarn any `json:"resolutions"`
		Pnpm any `json:"pnpm"`
	}
	_ = readJSON(project+"/package.json", &amendments) // the package manager reports a broken one
	overrides := fmt.Sprint(amendments) + ReadFile(project+"/pnpm-workspace.yaml")
	pkg, _ := ReadPackageJSON(project)
	ranges := map[string]string{}
	for name := range pkg.AllDependencies() {
		if !strings.Contains(overrides, name) {
			ranges[name] = cmp.Or(pkg.Dev[name], pkg.Optional[name], pkg.Needed[name])
		}
	}
	return ranges
}

// rulesOut is false for a tag or an address, and for a prerelease, which npm also installs as "latest".
func rulesOut(wanted, installed string) bool {
	constraint, rangeErr := semver.NewConstraint(wanted)
	version, versionErr := semver.NewVersion(installed)
	return rangeErr == nil && versionErr == nil && version.Prerelease() == "" && !constraint.Check(version)
}

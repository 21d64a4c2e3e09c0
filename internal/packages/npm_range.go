package packages

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/receipt"
)

var packageName = regexp.MustCompile(`(?:@[\w.-]+/)?[\w.-]+`)

// readRanges returns what a folder's tracked package.json asks for, but for the overridden dependencies.
func readRanges(dir string, overridden map[string]bool, tracked receipt.SourceFiles) map[string]string {
	if _, pinned := tracked.Find(dir + "/package.json"); !pinned {
		return nil
	}
	pkg, _ := ReadPackageJSON(dir) // the package manager reports a broken file
	ranges := map[string]string{}
	for name := range pkg.AllDependencies() {
		if !overridden[name] {
			ranges[name] = cmp.Or(pkg.Dev[name], pkg.Optional[name], pkg.Needed[name])
		}
	}
	return ranges
}

// readOverrides returns the names in a project's overrides, in the forms of npm, Yarn and pnpm.
func readOverrides(project string) map[string]bool {
	pkg, _ := ReadPackageJSON(project)
	var workspace struct{ Overrides map[string]string }
	_ = yaml.Unmarshal([]byte(ReadFile(project+"/pnpm-workspace.yaml")), &workspace)
	selectors := []string{string(pkg.Overrides)} // npm's are nested
	for _, overrides := range []map[string]string{pkg.Resolutions, pkg.Pnpm.Overrides, workspace.Overrides} {
		selectors = slices.AppendSeq(selectors, maps.Keys(overrides))
	}
	names := map[string]bool{}
	for _, name := range packageName.FindAllString(strings.Join(selectors, " "), -1) {
		names[name] = true
	}
	return names
}

// rulesOut is false for a tag or an address, and for a prerelease, which npm also installs as "latest".
func rulesOut(wanted, installed string) bool {
	constraint, rangeErr := semver.NewConstraint(wanted)
	version, versionErr := semver.NewVersion(installed)
	return rangeErr == nil && versionErr == nil && version.Prerelease() == "" && !constraint.Check(version)
}

package packages

import (
	"cmp"
	"regexp"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/receipt"
)

var packageName = regexp.MustCompile(`(?:@[\w.-]+/)?[\w.-]+`)

// readRanges returns what a tracked package.json asks for, but for each dependency that an override of Yarn's or pnpm's
// names. npm refuses to override a direct dependency.
func readRanges(project string, tracked receipt.SourceFiles) map[string]string {
	if _, pinned := tracked.Find(project + "/package.json"); !pinned {
		return nil
	}
	pkg, _ := ReadPackageJSON(project) // the package manager reports a broken file
	ranges := map[string]string{}
	for name := range pkg.AllDependencies() {
		ranges[name] = cmp.Or(pkg.Dev[name], pkg.Optional[name], pkg.Needed[name])
	}
	var workspace struct{ Overrides map[string]string }
	_ = yaml.Unmarshal([]byte(ReadFile(project+"/pnpm-workspace.yaml")), &workspace)
	for _, overrides := range []map[string]string{pkg.Resolutions, pkg.Pnpm.Overrides, workspace.Overrides} {
		for selector := range overrides {
			for _, name := range packageName.FindAllString(selector, -1) {
				delete(ranges, name)
			}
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

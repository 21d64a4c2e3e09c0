package packages

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/receipt"
)

var packageName = regexp.MustCompile(`(?:@[\w.-]+/)?[\w.-]+`)

// ranges are what the tracked package.json files of a project ask for, by folder and name.
type ranges map[string]map[string]string

// readRanges allows any version of a dependency that an override names. npm's bind only the members, as it refuses to
// override a direct dependency.
func readRanges(project string, members []string, tracked receipt.SourceFiles) ranges {
	top, _ := ReadPackageJSON(project) // the package manager reports a broken file
	var workspace struct{ Overrides map[string]string }
	_ = yaml.Unmarshal([]byte(ReadFile(project+"/pnpm-workspace.yaml")), &workspace)
	var overridden []string
	for _, overrides := range []map[string]string{top.Resolutions, top.Pnpm.Overrides, workspace.Overrides} {
		for selector := range overrides {
			overridden = append(overridden, packageName.FindAllString(selector, -1)...)
		}
	}
	all := ranges{}
	if _, pinned := tracked.Find(project + "/package.json"); pinned {
		all[project] = top.ranges(overridden)
	}
	overridden = append(overridden, packageName.FindAllString(string(top.Overrides), -1)...)
	for _, dir := range members {
		if _, pinned := tracked.Find(dir + "/package.json"); pinned && dir != project {
			member, _ := ReadPackageJSON(dir)
			all[dir] = member.ranges(overridden)
		}
	}
	return all
}

func (p *PackageJSON) ranges(overridden []string) map[string]string {
	wanted := map[string]string{}
	for name := range p.AllDependencies() {
		wanted[name] = cmp.Or(p.Dev[name], p.Optional[name], p.Needed[name])
		if wanted[name] != "" && slices.Contains(overridden, name) {
			wanted[name] = "*"
		}
	}
	return wanted
}

// rulesOut is false for a tag or an address, and for a prerelease, which npm also installs as "latest".
func rulesOut(wanted, installed string) bool {
	constraint, rangeErr := semver.NewConstraint(wanted)
	version, versionErr := semver.NewVersion(installed)
	return rangeErr == nil && versionErr == nil && version.Prerelease() == "" && !constraint.Check(version)
}

package judge

import (
	"fmt"
	"slices"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// forbiddenVersions blocks a check that ran on a version which its project rules out.
func (j *judgement) forbiddenVersions() {
	used := slices.Clone(j.check.Unlocked)
	if environment := j.check.Environment; environment != nil {
		for _, f := range environment.Forbidden {
			if f.Name == receipt.PythonItself || j.loadedFrom(f.Name) {
				used = append(used, f)
			}
		}
	}
	var faults []string
	for _, f := range used {
		faults = append(faults, fmt.Sprintf("%s %s (%s requires %s)", f.Name, f.Version, f.DeclaredIn, f.Requirement))
	}
	if len(faults) > 0 {
		j.causes[verdict.ForbiddenVersion] = "it used " + plain.List(faults)
	}
}

// brokenRequirements blocks a check of a revision that can't be installed.
func (j *judgement) brokenRequirements() {
	var faults []string
	for _, f := range j.check.BrokenRequirements {
		faults = append(faults, fmt.Sprintf("%s %s", f.Path, f.Problem))
	}
	if len(faults) > 0 {
		j.causes[verdict.BrokenRequirements] = plain.List(faults)
	}
}

// undeclaredPackages blocks a check whose code needed a package that only happens to be installed.
func (j *judgement) undeclaredPackages() {
	var faults []string
	for _, u := range j.check.Undeclared {
		user := "used by a command or a tool"
		if u.ImportedBy != "" {
			user = "imported by " + string(u.ImportedBy)
		}
		faults = append(faults, fmt.Sprintf("%s (%s)", u.Name, user))
	}
	if len(faults) > 0 {
		j.causes[verdict.UndeclaredPackage] = "nothing that the project declares brings along " + plain.List(faults)
	}
}

// staleInstallations blocks a check that relied on what another revision of its project had installed.
func (j *judgement) staleInstallations() {
	var faults []string
	for _, stale := range j.check.StaleInstallations {
		faults = append(faults, fmt.Sprintf("the %s %s (from %s)", stale.Field, stale.Value, stale.Path))
	}
	if len(faults) > 0 {
		j.causes[verdict.StaleInstallation] = "it used what the revision doesn't give: " + plain.List(faults)
	}
}

// alteredPackages blocks a check that ran on a package which no installation would give.
func (j *judgement) alteredPackages() {
	if len(j.check.Altered) > 0 {
		j.causes[verdict.AlteredPackage] = "it loaded what was edited after its package was installed: " + list(j.check.Altered)
	}
}

func (j *judgement) loadedFrom(distribution string) bool {
	is := func(p receipt.Package) bool { return p.Type == "pypi" && p.Name == distribution }
	return j.check.View != nil && slices.ContainsFunc(j.check.View.LoadedPackages, is)
}

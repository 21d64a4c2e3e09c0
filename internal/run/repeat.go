package run

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/internal/view"
)

// checkRepeat refuses code, checks and inputs other than those of the receipt that the run repeats.
func (r *runner) checkRepeat() error {
	if r.Repeat == nil {
		return nil
	}
	if err := view.RequireUsedCode(r.Repeat.Receipt, r.receipt.SourceSnapshots); err != nil {
		return err
	}
	lines := map[string]bool{}
	bound := func(root string) *source.Input { return r.sources.Inputs[root] }
	for _, i := range r.selected {
		if earlier := &r.Repeat.Checks[i]; earlier.Reason == verdict.NotSelected {
			return &verdict.Refusal{Problem: "the receipt's run left out " + earlier.ID + ", so it may lack the hashes of that check's files and inputs",
				Hint: `give the same --only or --shard, or repeat the receipt of a whole run or of "qualify merge"`}
		}
		for _, change := range view.ChangedInputs(r.Repeat.Receipt, &r.Repeat.Checks[i], r.manifest.Path, r.manifest.Checks[i].Inputs, bound) {
			lines[fmt.Sprintf("%-10s %s", change.Kind, change.Name)] = true
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return &verdict.Refusal{Problem: "the inputs differ from the receipt's", Details: bundle.Brief(slices.Sorted(maps.Keys(lines))),
		Hint: "no archive of a revision holds them; put them in place, or say where they are with --map OLD=NEW"}
}

// passedBefore is how many of the check's tests passed in the run that this one repeats, or in one that that repeated.
func (e *execution) passedBefore() int {
	if e.Repeat == nil {
		return 0
	}
	earlier := &e.Repeat.Checks[e.position]
	if earlier.JUnit == nil {
		return earlier.PassedBefore
	}
	return max(earlier.JUnit.Passed, earlier.PassedBefore)
}

// lackingCaches lists the folders in which the repeated check had packages that this one has nowhere.
func (e *execution) lackingCaches() (folders []string) {
	earlier := e.Repeat.Checks[e.position].View
	if earlier == nil || e.record.View == nil {
		return nil
	}
	present := map[receipt.Package]bool{}
	for _, tool := range e.record.View.Tools {
		for _, p := range e.packages.Of(string(tool.Path)).Packages {
			present[p] = true
		}
	}
	isLacking := func(p receipt.Package) bool {
		return !present[p] && slices.Contains([]string{"golang", "cargo", "maven", "npm"}, p.Type)
	}
	for _, tool := range earlier.Tools {
		had := e.Repeat.Packages(tool.Packages)
		if i := slices.IndexFunc(had, isLacking); i >= 0 {
			folders = append(folders, fmt.Sprintf("%s (such as %s %s)", tool.Path, had[i].Name, had[i].Version))
		}
	}
	return folders
}

// versionVariables tell Python's build backends the version that they would otherwise ask git for.
var versionVariables = []string{"SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"}

// giveWheelVersion lets a check build its wheel again where there is no repository, in the version that it had.
func (e *execution) giveWheelVersion() {
	isUnpacked := func(s receipt.Snapshot) bool { return s.Unpacked != nil }
	if e.Repeat == nil || !slices.ContainsFunc(e.receipt.SourceSnapshots, isUnpacked) {
		return
	}
	for _, file := range slices.Concat(e.Repeat.Checks[e.position].Artifacts, e.Repeat.UndeclaredBy(e.spec.ID)) {
		fields := strings.Split(path.Base(string(file.Path)), "-") // name, version, and three tags or four
		if path.Ext(string(file.Path)) != ".whl" || len(fields) < 5 {
			continue
		}
		for _, name := range versionVariables {
			e.env[name] = cmp.Or(e.env[name], fields[1])
		}
	}
}

// recordRepeat names the earlier receipt in the new one, with what differs.
func (r *runner) recordRepeat() {
	if r.Repeat == nil {
		return
	}
	repeat := bundle.Repeated(r.Repeat, &bundle.Folder{Receipt: r.receipt, Dir: r.Output})
	repeat.FirstManifestPath = receipt.Name(r.manifest.Place.Was)
	repeat.Moved = r.manifest.Place.Moves
	r.receipt.RepeatOf = repeat
}

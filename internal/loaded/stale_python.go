package loaded

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// StaleInstallations lists what the check used of an installed pinned project's metadata, and the revision doesn't
// give. Even an editable installation keeps the metadata that it was made with. Finish has been called.
func (o *Observation) StaleInstallations(modules []receipt.Module, seen Context) (found []receipt.StaleInstallation) {
	c := o.classifier
	use := usage{files: map[string]bool{}, modules: map[string]bool{}}
	for _, read := range o.log.metadata {
		use.files[c.onHost(read.path, seen)] = true
	}
	for _, m := range modules {
		if m.Name == "" {
			use.files[string(m.Path)] = true
		} else {
			use.modules[m.Name] = true
		}
	}
	if len(use.modules) == 0 {
		return nil
	}
	for _, e := range seen.Packages.Python() {
		if !c.isOwn(e) || source.RealPath(e.Record()) != e.Record() { // lib64 is a link to lib
			continue
		}
		found = append(found, use.staleParts(e, c.python().statedFor(e))...)
	}
	slices.SortFunc(found, func(a, b receipt.StaleInstallation) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Value, b.Value))
	})
	return slices.Compact(found)
}

// statedFor returns what the project states from whose folder a distribution was installed, or else those of its name.
func (p pythonProjects) statedFor(e *packages.Entry) (candidates []*metadata) {
	if stated := p.stated[e.BuiltFrom()]; stated != nil && stated.name != "" {
		return []*metadata{stated}
	}
	for _, stated := range p.stated {
		if packages.ImportName(stated.name) == packages.ImportName(e.Name) {
			candidates = append(candidates, stated)
		}
	}
	return candidates
}

// usage is the metadata that a check read and the scripts that it ran, by path, and its modules by name.
type usage struct{ files, modules map[string]bool }

func (u usage) staleParts(e *packages.Entry, candidates []*metadata) (parts []receipt.StaleInstallation) {
	if len(candidates) != 1 {
		return nil
	}
	stated := candidates[0]
	add := func(field, value string) {
		parts = append(parts, receipt.StaleInstallation{Path: receipt.Name(e.Record()), Field: field, Value: value})
	}
	if u.files[e.Record()+"/METADATA"] || u.files[e.Record()+"/PKG-INFO"] {
		if packages.ImportName(e.Name) != packages.ImportName(stated.name) {
			add("name", e.Name)
		}
		if packages.Release(stated.version) != "" && packages.Release(stated.version) != packages.Release(e.Version) {
			add("version", e.Version)
		}
	}
	for group, targets := range readINI(packages.ReadFile(e.Record() + "/entry_points.txt")) {
		for name, target := range targets {
			entry := newEntryPoint(group, name, target)
			if !stated.computesEntryPoints && !slices.Contains(stated.entryPoints, entry) && u.reached(e, entry) {
				add(group, entry.name+" = "+entry.target)
			}
		}
	}
	return parts
}

// reached reports whether an entry point's module was loaded, and its script was run or the list of plugins read.
func (u usage) reached(e *packages.Entry, entry entryPoint) bool {
	way := e.Record() + "/entry_points.txt"
	if entry.group == "console_scripts" || entry.group == "gui_scripts" {
		way = filepath.Join(e.Record(), "../../../../bin", entry.name) // from lib/python3.x/site-packages
	}
	return u.files[way] && u.modules[entry.module()]
}

// Package loaded shows which code a check really loaded. Observers inside Python and Node log each file, a
// Classifier says where it came from, and Judge turns that record into reasons.
package loaded

import (
	"fmt"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/verdict"
)

// A Module is a file of code that was loaded, by its real path and with the bytes that it had then.
type Module struct {
	digest.File
	// Name is the dotted name under which Python imported it.
	Name   string `json:"module,omitzero"`
	Origin Origin `json:"origin"`
	// Pinned is the pinned file that a Copy or a Shadow stood in for.
	Pinned digest.Name `json:"in_place_of,omitzero"`
	// Answers are the entries of the check's "loads" that name it.
	Answers []string `json:"answers,omitzero"`
}

// Origin says where a module came from.
type Origin string

// The origins.
const (
	Pinned    Origin = "pinned"
	Tracked   Origin = "tracked" // outside "paths", with the revision's bytes
	Copy      Origin = "pinned_copy"
	Input     Origin = "input"
	Excluded  Origin = "excluded"
	Standard  Origin = "standard_library"
	Installed Origin = "installed" // or elsewhere on the machine
	Generated Origin = "generated" // by a check, outside the work trees
	Shadow    Origin = "shadow"
	Untracked Origin = "untracked"
	Edited    Origin = "edited"
)

// Judge returns the reasons that follow from a check's modules and its "loads". observed says whether any
// interpreter reported at all.
func Judge(loads []string, modules []Module, observed bool) verdict.Causes {
	faults := map[verdict.Reason][]string{}
	add := func(reason verdict.Reason, format string, args ...any) {
		if text := fmt.Sprintf(format, args...); len(faults[reason]) == 0 || faults[reason][len(faults[reason])-1] != text {
			faults[reason] = append(faults[reason], text)
		}
	}
	for _, m := range modules {
		switch m.Origin {
		case Shadow:
			add(verdict.SourceShadowed, "%s in place of the pinned %s", m.Path, m.Pinned)
		case Untracked, Edited:
			add(verdict.UnpinnedCodeLoaded, "%s (%s)", m.Path, m.Origin)
		}
	}
	for _, entry := range loads {
		answers := func(m Module) bool { return slices.Contains(m.Answers, entry) }
		if slices.ContainsFunc(modules, func(m Module) bool { return answers(m) && m.pinnedBytes() }) {
			continue
		}
		if i := slices.IndexFunc(modules, answers); i >= 0 {
			add(verdict.LoadNotObserved, "%s (it came from %s)", entry, modules[i].Path)
		} else {
			add(verdict.LoadNotObserved, "%s", entry)
		}
	}
	causes := verdict.Causes{}
	for reason, texts := range faults {
		switch {
		case reason == verdict.SourceShadowed && len(texts) > 1: // mostly the rest of one package
			causes[reason] = "it loaded " + texts[0] + ", and " + plain.Count(len(texts)-1, "more such file")
		case reason != verdict.LoadNotObserved:
			causes[reason] = "it loaded " + plain.List(texts)
		case observed:
			causes[reason] = "not seen loading from a pinned source: " + plain.List(texts)
		default:
			causes[reason] = "no Python or Node process could be observed, so nothing shows that it loaded " + plain.List(texts)
		}
	}
	return causes
}

func (m Module) pinnedBytes() bool {
	return m.Origin == Pinned || m.Origin == Tracked || m.Origin == Copy
}

// OnDisk remembers the files that it has read, by path, as most checks load the same ones.
type OnDisk map[digest.Name]digest.Sum

// Holds reports whether the modules are still on this machine as they were loaded. Pinned files and inputs
// have hashes of their own, and what a check generated is gone.
func (d OnDisk) Holds(modules []Module) bool {
	modules = slices.DeleteFunc(slices.Clone(modules), func(m Module) bool {
		return m.Origin == Pinned || m.Origin == Input || m.Origin == Generated
	})
	var unread []string
	for _, m := range modules {
		if _, known := d[m.Path]; !known {
			unread = append(unread, strings.TrimPrefix(string(m.Path), "/"))
		}
	}
	for i, entry := range digest.Files("/", unread) {
		d[digest.Name("/"+unread[i])] = entry.Sum
	}
	return !slices.ContainsFunc(modules, func(m Module) bool { return d[m.Path] != m.Sum })
}

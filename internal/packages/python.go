package packages

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// ImportName spells a distribution's name so that equal ones compare equal. It is also the usual name of its module.
func ImportName(distribution string) string { return separators.Replace(strings.ToLower(distribution)) }

var separators = strings.NewReplacer("-", "_", ".", "_")

// readPythonPackage reads a .dist-info folder, or an .egg-info folder or file. Its name serves if it has no metadata.
func readPythonPackage(record string) []Entry {
	stem, ending, _ := strings.Cut(strings.Replace(path.Base(record), ".egg-info", ".dist-info", 1), ".dist-")
	name, version, _ := strings.Cut(stem, "-")
	version, _, _ = strings.Cut(version, "-")
	header := readStart(record+"/METADATA", headerBytes)
	if header == "" {
		header = cmp.Or(readStart(record+"/PKG-INFO", headerBytes), readStart(record, headerBytes))
	}
	e := newEntry("pypi", cmp.Or(field(header, "Name"), name), cmp.Or(field(header, "Version"), version), "")
	e.record = record
	e.requires = sync.OnceValue(func() []string { return readRequires(record) })
	e.code = sync.OnceValue(func() map[string]string { return readCode(record, e.Name) })
	if ending != "info" || e.Version == "" {
		return nil
	}
	return []Entry{e}
}

// BuiltFrom is the real folder or file from which a Python distribution was installed, or "" for an index.
func (e *Entry) BuiltFrom() string {
	if path.Ext(e.record) == ".egg-info" { // setuptools leaves one beside the code
		return strings.TrimSuffix(path.Dir(e.record), "/src")
	}
	var origin struct {
		URL string `json:"url"`
	}
	_ = readJSON(e.record+"/direct_url.json", &origin) // most have none
	if place, err := url.Parse(origin.URL); err == nil && place.Scheme == "file" {
		real, _ := filepath.EvalSymlinks(place.Path)
		return real
	}
	return ""
}

// Record is the .dist-info or .egg-info of a Python distribution.
func (e *Entry) Record() string { return e.record }

// Python lists the Python distributions.
func (lists Lists) Python() (all []*Entry) {
	for _, list := range lists {
		all = append(all, list.python...)
	}
	return all
}

func (e *Entry) installer() string {
	return ImportName(word.FindString(ReadFile(e.record + "/INSTALLER")))
}

// IsFromWheel tells what pip and its like installed from the packages of conda and the system, which are asked for
// by other names.
func (e *Entry) IsFromWheel() bool {
	installer := e.installer()
	if installer == "" { // as some releases of PDM leave it, and so do some systems
		return ReadFile(path.Join(e.record, "../../../../pyvenv.cfg")) != ""
	}
	return slices.Contains([]string{"pip", "uv", "poetry", "pdm"}, installer)
}

var (
	word        = regexp.MustCompile(`\w(?:[\w.-]*\w)?`)
	extraMarker = regexp.MustCompile(`extra *== *["']([^"']+)`)
)

// BroughtBy returns the import names of all that some text names, and of what the distributions among them require.
// The text may be in any format: each word counts as a name, and those after it on its line as its extras.
// A line that ends in a false marker counts for nothing.
func BroughtBy(text string, distributions []*Entry, falseMarkers []string) map[string]bool {
	installed := map[string][]*Entry{}
	for _, e := range distributions {
		installed[ImportName(e.Name)] = append(installed[ImportName(e.Name)], e)
		if e.isAskedByAddress(text) {
			text += "\n" + e.Name
		}
	}
	brought := map[string]bool{}
	seen := map[string]bool{}
	for lines := strings.Split(text, "\n"); len(lines) > 0; lines = lines[1:] {
		line, _, _ := strings.Cut(lines[0], "#")
		_, marker, _ := strings.Cut(line, ";")
		if seen[line] || slices.Contains(falseMarkers, strings.TrimSpace(marker)) {
			continue
		}
		seen[line] = true
		names := word.FindAllString(ImportName(line), -1)
		for i, name := range names {
			brought[name] = true
			for _, e := range installed[name] {
				lines = append(lines, e.requirements(names[i+1:])...)
			}
		}
	}
	return brought
}

// isAskedByAddress reports whether a distribution came from an address, which may not hold its name. One on this
// machine counts only if the text leads there.
func (e *Entry) isAskedByAddress(text string) bool {
	if ReadFile(e.record+"/direct_url.json") == "" {
		return false
	}
	from := e.BuiltFrom()
	return from == "" || strings.Contains(text, path.Base(from))
}

func readRequires(record string) (all []string) {
	for line := range strings.Lines(cmp.Or(ReadFile(record+"/METADATA"), ReadFile(record+"/PKG-INFO"))) {
		if text, isRequirement := strings.CutPrefix(line, "Requires-Dist:"); isRequirement {
			all = append(all, strings.Clone(text))
		}
	}
	return all
}

// requirements are a distribution's with these extras. Those of an extra hold for any platform.
func (e *Entry) requirements(extras []string) (all []string) {
	for _, text := range e.requires() {
		requirement, marker, _ := strings.Cut(text, ";")
		isAskedFor := func(extra []string) bool { return slices.Contains(extras, ImportName(extra[1])) }
		if only := extraMarker.FindAllStringSubmatch(marker, -1); only == nil {
			all = append(all, text)
		} else if slices.ContainsFunc(only, isAskedFor) {
			all = append(all, requirement)
		}
	}
	return all
}

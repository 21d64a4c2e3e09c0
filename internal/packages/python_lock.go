package packages

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// pythonPins are the exact versions that a tracked file gives, by import name.
type pythonPins struct {
	installer string // that reads the file, or "" for any
	versions  map[string][]string
}

var (
	pythonLocks      = map[string]string{"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
	requirementsFile = regexp.MustCompile(`^(?:requirements/[^/]*|[^/]*requirements[^/]*)\.txt$`)
	// exactPin has no marker, as that may be for another machine.
	exactPin = regexp.MustCompile(`(?m)^([\w.-]+)(?:\[.*\])? *== *([\w.!+]+)\s*(?:$|[#\\])`)
)

// Unpinned lists the loaded Python packages whose pin has changed since they were installed, as after a commit that
// nobody installed. A project may be installed without its pins, so the file must be newer than the package, and have
// had its version.
func (lists Lists) Unpinned(ctx context.Context, loaded []*Entry, tracked receipt.SourceFiles, cwd string) (found []receipt.Forbidden) {
	loaded = slices.DeleteFunc(slices.Clone(loaded), func(e *Entry) bool { return e.Type != "pypi" })
	if len(loaded) == 0 {
		return nil
	}
	for _, file := range pinFiles(tracked, cwd) {
		older := slices.DeleteFunc(slices.Clone(loaded), func(e *Entry) bool { return !isNewer(file, e.record) })
		if len(older) == 0 {
			continue
		}
		pins := readPins(file)
		declaredIn, _ := filepath.Rel(cwd, file)
		for _, e := range older {
			if pins.lost(e) && isRequiredIn(path.Dir(file), e) {
				found = append(found, receipt.Forbidden{Name: e.Name, DeclaredIn: declaredIn})
			}
			if wanted := pins.unmetBy(e); wanted != nil && pins.gave(e, lists) && source.OnceHeld(ctx, file, e.Version) {
				found = append(found, receipt.Forbidden{Name: e.Name, Version: e.Version, Requirement: strings.Join(wanted, " or "), DeclaredIn: declaredIn})
			}
		}
	}
	return found
}

// pinFiles are the files of requirements in a folder, and the lock files in it or above.
func pinFiles(tracked receipt.SourceFiles, cwd string) (files []string) {
	for _, file := range tracked {
		isLock := pythonLocks[path.Base(file.Name)] != "" && source.NewPathSet(path.Dir(file.Name)).Covers(cwd)
		name, inside := strings.CutPrefix(file.Name, cwd+"/")
		if isLock || inside && strings.HasSuffix(name, ".txt") && requirementsFile.MatchString(name) {
			files = append(files, file.Name)
		}
	}
	return files
}

func isNewer(file, other string) bool {
	info, err := os.Stat(file)
	otherInfo, otherErr := os.Stat(other)
	return err == nil && otherErr == nil && info.ModTime().After(otherInfo.ModTime())
}

func readPins(file string) pythonPins {
	pins := pythonPins{installer: pythonLocks[path.Base(file)], versions: map[string][]string{}}
	var lock struct {
		Package []struct{ Name, Version string }
	}
	if pins.installer == "" {
		for _, pin := range exactPin.FindAllStringSubmatch(ReadFile(file), -1) {
			pins.versions[ImportName(pin[1])] = []string{pin[2]}
		}
	} else if toml.Unmarshal([]byte(ReadFile(file)), &lock) == nil {
		for _, locked := range lock.Package {
			pins.versions[ImportName(locked.Name)] = append(pins.versions[ImportName(locked.Name)], locked.Version)
		}
	}
	return pins
}

// unmetBy returns what is pinned in place of an installed version. A package from a folder or an address has no pin.
func (p pythonPins) unmetBy(e *Entry) []string {
	wanted := p.versions[ImportName(e.Name)]
	isMet := func(version string) bool { return version == "" || Release(version) == Release(e.Version) }
	if slices.ContainsFunc(wanted, isMet) || ReadFile(e.record+"/direct_url.json") != "" {
		return nil
	}
	return wanted
}

// lost reports whether a lock file lacks what Poetry installed, as after a merge. Poetry then refuses to install,
// while uv and PDM lock anew.
func (p pythonPins) lost(e *Entry) bool {
	return p.installer == "poetry" && p.versions[ImportName(e.Name)] == nil && e.installer() == p.installer
}

// isRequiredIn reports whether a folder's pyproject.toml has a package as a key, or at the start of a string.
func isRequiredIn(folder string, e *Entry) bool {
	required := regexp.MustCompile(`(?m)(?:^|["'])` + regexp.QuoteMeta(strings.ToValidUTF8(ImportName(e.Name), "")) + `\b`)
	return required.MatchString(ImportName(ReadFile(folder + "/pyproject.toml")))
}

// gave reports whether a package seems to have been installed from the file: by the lock's own tool, or with all that
// a file of requirements pins.
func (p pythonPins) gave(e *Entry, lists Lists) bool {
	if p.installer != "" {
		return p.installer == e.installer()
	}
	missing := maps.Clone(p.versions)
	for _, other := range lists.Python() {
		if path.Dir(other.record) == path.Dir(e.record) {
			delete(missing, ImportName(other.Name))
		}
	}
	return len(missing) == 0
}

var (
	releaseSegment = regexp.MustCompile(`^\d+(?:\.\d+)*`)
	leadingZeros   = regexp.MustCompile(`\b0+`)
)

// Release is a Python version's leading numbers without idle zeros, as builds respell and add to the rest. It is empty
// for a placeholder such as 0.0.0.
func Release(version string) string {
	return strings.TrimRight(leadingZeros.ReplaceAllString(releaseSegment.FindString(version), ""), ".")
}

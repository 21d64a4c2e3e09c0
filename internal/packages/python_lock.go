package packages

import (
	"context"
	"maps"
	"os"
	"path"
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
	broken    bool
}

var (
	pythonLocks      = map[string]string{"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
	requirementsFile = regexp.MustCompile(`^(?:requirements/[^/]*|[^/]*requirements[^/]*)\.txt$`)
	// exactPin has no marker, as that may be for another machine.
	exactPin = regexp.MustCompile(`(?m)^([\w.-]+)(?:\[.*\])? *== *([\w.!+]+)\s*(?:$|[#\\])`)
)

// CheckPythonPins finds the loaded Python packages whose pin has changed since they were installed, as after a commit
// that nobody installed, and the lock files from which no tool installs. A project may be installed without its pins,
// so the file must be newer than the package, and have had its version.
func (lists Lists) CheckPythonPins(ctx context.Context, loaded []*Entry, tracked receipt.SourceFiles, cwd string) Faults {
	faults := Faults{cwd: cwd}
	loaded = slices.DeleteFunc(slices.Clone(loaded), func(e *Entry) bool { return e.Type != "pypi" })
	if len(loaded) == 0 {
		return faults
	}
	isPoetrys := func(e *Entry) bool { return e.installer() == "poetry" }
	for _, file := range pinFiles(tracked, cwd) {
		if path.Base(file) == "poetry.lock" && slices.ContainsFunc(loaded, isPoetrys) && isOutdated(file) {
			faults.reject(file, "was written for another pyproject.toml")
		}
		older := slices.DeleteFunc(slices.Clone(loaded), func(e *Entry) bool { return !isNewer(file, e.record) })
		if len(older) == 0 {
			continue
		}
		pins := readPins(file)
		if pins.broken {
			faults.reject(file, unparsable)
		}
		for _, e := range older {
			if wanted := pins.unmetBy(e); wanted != nil && pins.gave(e, lists) && source.OnceHeld(ctx, file, e.Version) {
				faults.forbid(e, strings.Join(wanted, " or "), file)
			}
		}
	}
	return faults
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
	if pins.installer == "" {
		for _, pin := range exactPin.FindAllStringSubmatch(ReadFile(file), -1) {
			pins.versions[ImportName(pin[1])] = []string{pin[2]}
		}
		return pins
	}
	var lock struct {
		Package []struct{ Name, Version string }
	}
	pins.broken = toml.Unmarshal([]byte(ReadFile(file)), &lock) != nil
	for _, locked := range lock.Package {
		pins.versions[ImportName(locked.Name)] = append(pins.versions[ImportName(locked.Name)], locked.Version)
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

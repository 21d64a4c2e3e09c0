package packages

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// A lock is what a tracked lock file says of versions. An empty version stands for any.
type lock struct {
	file   string
	broken bool // it is no JSON or YAML, so nothing can be installed from it
	// byFolder has the versions that are wanted where a real folder is, or is linked to. Where the file doesn't
	// say what belongs in a folder, one of those in byName will do. That is nil if the file couldn't be read.
	byFolder map[string][]string
	byName   map[string][]string
	// direct has the names that it lists for each of the project's own folders.
	direct map[string][]string
}

// lockFiles are known by the record that their package manager leaves in node_modules, as a project may hold the
// lock file of one and be installed with another.
var lockFiles = []struct {
	record, name string
	read         func(l *lock, tracked receipt.SourceFiles)
}{
	{".package-lock.json", "package-lock.json", (*lock).readNpm},
	{".modules.yaml", "pnpm-lock.yaml", (*lock).readPnpm},
	{".yarn-state.yml", "yarn.lock", (*lock).readYarn},
	{".yarn-integrity", "yarn.lock", (*lock).readYarn},
}

// CheckNodeLocks finds the npm packages whose version a tracked lock file or package.json rules out, as after a commit
// that nobody installed, and the lock files from which no tool installs.
func CheckNodeLocks(loaded []*Entry, tracked receipt.SourceFiles, cwd string, isDeclared func(folder string) bool) Faults {
	faults := Faults{cwd: cwd}
	locks := map[string]*lock{}
	asked := map[string]ranges{}
	for _, e := range loaded {
		project, _, isNode := strings.Cut(e.record, "/node_modules/")
		if !isNode || e.Version == "" {
			continue
		}
		if locks[project] == nil {
			locks[project] = readLock(project, tracked)
			asked[project] = readRanges(project, slices.Collect(maps.Keys(locks[project].direct)), tracked)
			if problem := locks[project].problem(asked[project]); problem != "" {
				faults.reject(locks[project].file, problem)
			}
		}
		if requirement := locks[project].unmetBy(e, isDeclared); requirement != "" {
			faults.forbid(e, requirement, locks[project].file)
		}
		if wanted := asked[project][project][e.Name]; rulesOut(wanted, e.Version) && Resolve(project, e.Name) == e.record {
			faults.forbid(e, wanted, project+"/package.json")
		}
	}
	return faults
}

// problem says why no tool installs from the lock, or is "".
func (l *lock) problem(asked ranges) string {
	if l.broken {
		return unparsable
	}
	var lacking []string
	for dir, dependencies := range asked {
		for name, wanted := range dependencies {
			if l.lacks(dir, name, wanted) {
				lacking = append(lacking, name+" "+wanted)
			}
		}
	}
	if len(lacking) == 0 {
		return ""
	}
	slices.Sort(lacking)
	return "lacks " + plain.List(slices.Compact(lacking))
}

// lacks reports whether a folder's package.json has gained a dependency, or a new range for one, since the lock was written.
func (l *lock) lacks(dir, name, wanted string) bool {
	if versions := l.byName[name]; versions != nil {
		return !slices.ContainsFunc(versions, func(version string) bool { return !rulesOut(wanted, version) })
	}
	locked, isListed := l.direct[dir]
	return isListed && wanted != "" && !slices.Contains(locked, name)
}

// unmetBy returns what the lock has in place of an installed package's version, or "".
func (l *lock) unmetBy(e *Entry, isDeclared func(folder string) bool) string {
	isMet := func(version string) bool { return version == "" || bare(version) == bare(e.Version) }
	versions := slices.Concat(l.byName[e.Name], l.byName[lastName(e.record)]) // it may be installed under an alias
	if wanted := l.byFolder[e.record]; wanted != nil {
		versions = slices.DeleteFunc(slices.Clone(wanted), isMet)
	} else if l.byName == nil || slices.ContainsFunc(versions, isMet) || isNested(e.record) || !isDeclared(e.record) {
		return ""
	} else if versions == nil {
		return "none"
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(versions))), " or ")
}

// isNested reports whether a package lies in another. It may have come in that one's archive, and then be in no lock file.
func isNested(folder string) bool {
	return strings.Count(folder, "/node_modules/")-strings.Count(folder, "/.pnpm/") > 1
}

// bare is a version as the registry lists it.
func bare(version string) string {
	version, _, _ = strings.Cut(version, "+")
	return strings.TrimLeft(version, "v=")
}

// readLock returns an empty lock for a file that isn't tracked.
func readLock(project string, tracked receipt.SourceFiles) *lock {
	l := &lock{byFolder: map[string][]string{}, direct: map[string][]string{}}
	var latest time.Time
	var read func(*lock, receipt.SourceFiles)
	for _, kind := range lockFiles {
		if info, err := os.Stat(project + "/node_modules/" + kind.record); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
			l.file = project + "/" + kind.name
			read = kind.read
		}
	}
	if _, pinned := tracked.Find(l.file); pinned {
		read(l, tracked)
	}
	return l
}

func (l *lock) add(name, version string) {
	if l.byName == nil {
		l.byName = map[string][]string{}
	}
	l.byName[name] = append(l.byName[name], version)
}

func (l *lock) readNpm(receipt.SourceFiles) {
	var file struct {
		Packages map[string]PackageJSON `json:"packages"`
	}
	_, l.broken = errors.AsType[*jsonv1.SyntaxError](readJSON(l.file, &file))
	for folder, pkg := range file.Packages {
		l.byFolder[path.Join(path.Dir(l.file), folder)] = []string{pkg.Version}
		l.add(lastName(folder), pkg.Version)
		if !strings.Contains(folder, "node_modules/") {
			l.direct[path.Join(path.Dir(l.file), folder)] = slices.Collect(maps.Keys(pkg.AllDependencies()))
		}
	}
}

// lastName is that of the package in a folder such as node_modules/a/node_modules/@b/c.
func lastName(folder string) string {
	parts := strings.Split(folder, "node_modules/")
	return parts[len(parts)-1]
}

// pnpmKey is NAME@VERSION or NAME@ADDRESS, perhaps with peers in brackets. Up to pnpm 8 it starts with a slash.
var pnpmKey = regexp.MustCompile(`^/?(@?[^@]+)@(\d[^(]*)?`)

func (l *lock) readPnpm(tracked receipt.SourceFiles) {
	type dependencies map[string]struct{ Version string }
	var file struct {
		Format    string `yaml:"lockfileVersion"`
		Packages  map[string]struct{ Name, Version string }
		Importers map[string]struct {
			Needed   dependencies `yaml:"dependencies"`
			Dev      dependencies `yaml:"devDependencies"`
			Optional dependencies `yaml:"optionalDependencies"`
		}
	}
	// The packages of pnpm itself may go first, in a document of their own.
	documents := strings.Split(ReadFile(l.file), "\n---\n")
	var document yaml.Node
	l.broken = yaml.Unmarshal([]byte(documents[len(documents)-1]), &document) != nil
	err := document.Decode(&file)
	if major, _, _ := strings.Cut(file.Format, "."); err != nil || major != "6" && major != "9" {
		return
	}
	l.byName = map[string][]string{}
	versions := map[string]string{}
	for key, pkg := range file.Packages {
		name := pkg.Name
		versions[key] = pkg.Version
		if match := pnpmKey.FindStringSubmatch(key); match != nil {
			name = cmp.Or(name, match[1])
			versions[key] = cmp.Or(pkg.Version, match[2])
		}
		l.add(name, versions[key])
	}
	for importer, all := range file.Importers {
		dir := path.Join(path.Dir(l.file), importer)
		if _, seen := tracked.Find(dir + "/package.json"); !seen {
			continue
		}
		direct := dependencies{}
		maps.Copy(direct, all.Needed)
		maps.Copy(direct, all.Dev)
		maps.Copy(direct, all.Optional)
		l.direct[dir] = slices.Collect(maps.Keys(direct))
		for name, dependency := range direct {
			reference, _, _ := strings.Cut(dependency.Version, "(")
			folder := source.RealPath(path.Join(dir, "node_modules", name))
			if version := cmp.Or(versions[name+"@"+reference], versions["/"+name+"@"+reference]); version != "" {
				l.byFolder[folder] = append(l.byFolder[folder], version)
			}
		}
	}
}

var (
	// yarnEntry is the same in Yarn's own format and in the YAML of Yarn 2: what was asked for, and then the version.
	yarnEntry = regexp.MustCompile(`(?m)^([^\s#].*):[ \r]*\n(?:  name .*\n)?  version:? "?([^"\s]+)`)
	yarnName  = regexp.MustCompile(`(?:^|, )"?(@?[^@]+)@`)
)

func (l *lock) readYarn(receipt.SourceFiles) {
	for _, entry := range yarnEntry.FindAllStringSubmatch(ReadFile(l.file), -1) {
		for _, name := range yarnName.FindAllStringSubmatch(entry[1], -1) {
			l.add(name[1], entry[2])
		}
	}
}

// Package packages lists what the system and each kind of installation hold, from the package managers' own records.
package packages

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
)

// An Entry is a package, with the path of its record if that tells which files are the package's.
type Entry struct {
	receipt.Package
	record string
	// requires returns a Python distribution's requirements, with their markers.
	requires func() []string
	// code returns a Python distribution's files of code, each with the hash that its record gives, if any.
	code func() map[string]string
}

// records say where an installation keeps its records, relative to its top.
var records = []struct {
	patterns string
	read     func(path string) []Entry
}{
	{"*-info", readPythonPackage},
	{"{,lib/,lib64/,versions/*/lib/}py*/{site,dist}-packages/*-info", readPythonPackage},
	{"conda-meta/*.json", byName("conda", `([^/]+)-([^-/]+)-[^-/]+\.json$`)},
	{"registry/src/*/*", byName("cargo", `([^/]+?)-(\d+\.\d+\.\d+[^/]*)$`)},
	{"{,lib/,versions/node/*/lib/}node_modules", readNodeModules},
	{"{,pkg/mod/}cache/download", readGoModules},
	{"repository", readMavenRepository},
	{"caches/modules-2/files-2.1/*/*/*", byName("maven", `([^/]+/[^/]+)/([^/]+)$`)},
	{"{,*-library/*/,lib/R/library/,lib/R/site-library/,lib64/R/library/}*/Meta/package.rds", readRPackage},
}

// A List is the packages of the system or of an installation.
type List struct {
	receipt.PackageList
	// owners find the package of a file by its name below a folder that holds code.
	owners map[string]func(name string) *Entry
	python []*Entry
}

// An Inventory lists the packages of each installation once. It is safe for concurrent use.
type Inventory struct{ lists sync.Map }

// Of returns the packages of an installation, or with "/" those of the system.
func (i *Inventory) Of(dir string) *List {
	list, _ := i.lists.LoadOrStore(dir, sync.OnceValue(func() *List { return newList(read(dir)) }))
	return list.(func() *List)()
}

func read(dir string) []Entry {
	switch base := path.Base(dir); {
	case dir == "/":
		return slices.Concat(readDpkg("/var/lib/dpkg/status"), readApk("/lib/apk/db/installed"), readRPM(), below("/usr"), below("/usr/local"))
	case base == "node_modules":
		return readNodeModules(dir)
	case strings.HasSuffix(base, ".egg-info"):
		return readPythonPackage(dir)
	case base == "repository":
		return readMavenRepository(dir)
	}
	return below(dir)
}

func below(top string) (found []Entry) {
	for _, record := range records {
		for _, pattern := range expand(record.patterns) {
			for _, match := range glob(top, pattern) {
				found = append(found, record.read(match)...)
			}
		}
	}
	return found
}

// glob lists a folder only for a wildcard. fs.Glob also lists it for each name after one, as it would all of Go's build cache.
func glob(dir, pattern string) (matches []string) {
	first, rest, more := strings.Cut(pattern, "/")
	names, _ := fs.Glob(os.DirFS(dir), first)
	for _, name := range names {
		if more {
			matches = append(matches, glob(path.Join(dir, name), rest)...)
		} else {
			matches = append(matches, path.Join(dir, name))
		}
	}
	return matches
}

// expand spells out the alternatives in braces, as a shell does.
func expand(pattern string) (all []string) {
	before, rest, found := strings.Cut(pattern, "{")
	if !found {
		return []string{pattern}
	}
	choices, after, _ := strings.Cut(rest, "}")
	for choice := range strings.SplitSeq(choices, ",") {
		all = append(all, expand(before+choice+after)...)
	}
	return all
}

func newList(entries []Entry) *List {
	list := &List{owners: ownersOf(entries)}
	for i, e := range entries {
		list.Packages = append(list.Packages, e.Package)
		if e.Type == "pypi" {
			list.python = append(list.python, &entries[i])
		}
	}
	list.Packages = sorted(list.Packages)
	if len(entries) > 0 {
		list.SHA256 = digest.Bytes(fmt.Appendf(nil, "%q", list.Packages)).SHA256
	}
	return list
}

func sorted(packages []receipt.Package) []receipt.Package {
	slices.SortFunc(packages, func(a, b receipt.Package) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Arch, b.Arch))
	})
	return slices.Compact(packages)
}

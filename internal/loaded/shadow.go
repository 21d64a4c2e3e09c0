package loaded

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// A pinnedFile is a pinned Python module, by its absolute path.
type pinnedFile struct {
	receipt.File
	root string
}

// pinnedNames lists the pinned Python modules by the last part of any name that they could have.
type pinnedNames map[string][]pinnedFile

func indexPins(pins []*source.Pin) pinnedNames {
	names := pinnedNames{}
	for _, p := range pins {
		for _, f := range p.Files {
			if strings.HasSuffix(f.Name, ".py") && f.Kind != receipt.Link {
				file := filepath.Join(string(p.Root), f.Name)
				last := filepath.Base(receipt.ModuleStem(file))
				names[last] = append(names[last], pinnedFile{receipt.File{Path: receipt.Name(file), Sum: f.Sum}, string(p.Root)})
			}
		}
	}
	return names
}

// importFolder returns the folder from which Python would import file under this name.
func importFolder(file, name string) (string, bool) {
	return strings.CutSuffix(receipt.ModuleStem(file), "/"+strings.ReplaceAll(name, ".", "/"))
}

// markCounterpart makes m a copy or a shadow of the pinned files that it stood in for, if there are any.
func markCounterpart(m *receipt.Module, pinned []receipt.File) {
	if i := slices.IndexFunc(pinned, func(f receipt.File) bool { return f.Sum == m.Sum }); i >= 0 {
		m.Origin = receipt.OriginCopy
		m.Pinned = pinned[i].Path
	} else if len(pinned) > 0 {
		m.Origin = receipt.OriginShadow
		m.Pinned = pinned[0].Path
	}
}

// counterparts finds the pinned files that go by the name of one that isn't pinned. imported has the names under
// which the check loaded pinned files.
func (c *Classifier) counterparts(s load, origin receipt.Origin, wanted loadsEntries, imported map[string]string) (files []receipt.File) {
	if s.kind == nodeFile {
		return c.nodeCounterparts(s.path, wanted)
	}
	top, _, _ := strings.Cut(s.name, ".")
	named := origin == receipt.OriginCopyOnly || slices.ContainsFunc(wanted, func(w loadsEntry) bool { return receipt.InPackage(s.name, w.entry) })
	// The standard library, an interpreter's start-up files and the sample projects that tests write stand in for nothing.
	startup := top == "sitecustomize" || top == "usercustomize" || top == "__main__"
	sample := origin == receipt.OriginGenerated && !inPackageFolder(s.path)
	if s.name == "" || !named && (origin == receipt.OriginStandard || startup || sample && (top == "test" || top == "tests")) {
		return nil
	}
	for _, f := range c.pinned()[s.name[strings.LastIndexByte(s.name, '.')+1:]] {
		file := string(f.Path)
		dir, ok := importFolder(file, s.name)
		// A file that was imported under a longer name, or whose folder was, isn't meant to have this one.
		if !ok || strings.HasSuffix(imported[file], "."+s.name) || !named && imported[dir+"/__init__.py"] == "src" {
			continue
		}
		if named || !sample && (dir == f.root || dir == f.root+"/src") || f.inTopLevelPackage(dir) {
			files = append(files, f.File)
		}
	}
	return files
}

// isSampleFolder knows those whose packages are often named after the library that they test or show.
func isSampleFolder(name string) bool {
	return slices.Contains([]string{"test", "tests", "testdata", "fixtures", "examples", "docs"}, name)
}

// inTopLevelPackage reports whether f belongs to a package whose full name starts in dir.
func (f pinnedFile) inTopLevelPackage(dir string) bool {
	packaged := false
	for p := filepath.Dir(string(f.Path)); len(p) > len(dir) && !packaged; p = filepath.Dir(p) {
		packaged = exists(p + "/__init__.py")
	}
	// A root may itself be a package, but the name of a clone's folder means nothing.
	if !packaged || len(dir) < len(f.root) && (dir != filepath.Dir(f.root) || exists(f.root+"/.git")) {
		return false
	}
	// A folder inside a package, or a namespace in src, is part of the name.
	for ; len(dir) > len(f.root); dir = filepath.Dir(dir) {
		name := filepath.Base(dir)
		switch {
		case name == "src":
			return true
		case exists(dir + "/__init__.py"), isSampleFolder(name):
			return false
		case name == "lib", name == "python", strings.ContainsFunc(name, notInIdentifier):
			return true
		case filepath.Base(filepath.Dir(dir)) == "src":
			return false
		}
	}
	return dir == f.root || !exists(dir+"/__init__.py")
}

func notInIdentifier(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// nodeCounterparts looks only at what "loads" names, as a project's tools often use an earlier release of it.
func (c *Classifier) nodeCounterparts(file string, wanted loadsEntries) (files []receipt.File) {
	for _, w := range wanted {
		for _, f := range w.files {
			if f.installedAs != "" && strings.HasSuffix(file, f.installedAs) {
				files = append(files, f.File)
			}
		}
	}
	return files
}

// A loadsEntry is an entry of "loads". It may be a module's name, or the path of these files.
type loadsEntry struct {
	entry string
	files []entryFile
}

type entryFile struct {
	receipt.File
	installedAs string // how the path of an installed copy ends, if the file is pinned
}

type loadsEntries []loadsEntry

// resolveLoads looks for each entry's file in the check's cwd, beside the manifest, and in each source.
func (c *Classifier) resolveLoads(check *manifest.Check) (all loadsEntries) {
	folders := []string{check.Cwd, c.manifestDir}
	for _, p := range c.sources.Pins {
		folders = append(folders, string(p.Root))
	}
	for _, entry := range check.Loads {
		w := loadsEntry{entry: entry}
		for _, dir := range folders {
			if filepath.IsAbs(entry) {
				dir = "/"
			}
			f := entryFile{File: receipt.File{Path: receipt.Name(source.RealPath(filepath.Join(dir, entry)))}}
			if origin, sum := c.sources.Locate(string(f.Path)); origin == receipt.OriginPinned {
				f.Sum = sum
				f.installedAs = installedAs(string(f.Path))
			}
			w.files = append(w.files, f)
		}
		all = append(all, w)
	}
	return all
}

// Opened lists the entries of the check's "loads" that name one of these files, or a folder that holds one.
func (c *Classifier) Opened(check *manifest.Check, opened receipt.SourceFiles) (entries []string) {
	for _, w := range c.resolveLoads(check) {
		if slices.ContainsFunc(w.files, func(f entryFile) bool { return len(source.FilesBelow(opened, string(f.Path))) > 0 }) {
			entries = append(entries, w.entry)
		}
	}
	return entries
}

// installedAs is where npm would install a file, by the nearest package.json that has a name.
func installedAs(file string) string {
	for dir := filepath.Dir(file); dir != "/"; dir = filepath.Dir(dir) {
		if pkg, _ := packages.ReadPackageJSON(dir); pkg.Name != "" {
			return path.Join("/node_modules", pkg.Name, file[len(dir):])
		}
	}
	return ""
}

// answeredBy lists the entries that name a load, or the pinned file that it stood in for.
func (all loadsEntries) answeredBy(s load, pinned string) (entries []string) {
	for _, w := range all {
		_, script := importFolder(s.path, w.entry)
		if receipt.InPackage(s.name, w.entry) || s.name == "" && s.kind == pythonFile && script ||
			slices.ContainsFunc(w.files, func(f entryFile) bool { return string(f.Path) == s.path || string(f.Path) == pinned }) {
			entries = append(entries, w.entry)
		}
	}
	return entries
}

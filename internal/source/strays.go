package source

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/qualify/qualify/internal/digest"
)

// strays is what stands in scope besides the pinned files.
type strays struct {
	faults   faults
	bytecode []string
}

// A walk looks for strays. It reads folders only, so it never opens a FIFO.
type walk struct {
	strays
	*Snapshot
	pinned []string // sorted
	// Untracked files may stand in both. Where a folder of pinned files is excluded, it isn't read at all.
	exclude, leftOut pathSet
}

// findStrays walks the scope, given the sorted names of its pinned files. It leaves out the folders in skip.
func (s *Snapshot) findStrays(names, skip []string) strays {
	w := &walk{Snapshot: s, pinned: names, exclude: newPathSet(s.Exclude...), leftOut: newPathSet(slices.Concat(s.Exclude, skip)...)}
	maps.Copy(w.leftOut, newPathSet(s.BoundElsewhere...))
	paths := newPathSet(s.Paths...)
	for name := range paths {
		if name != "." && paths.covers(path.Dir(name)) {
			continue
		}
		if w.isPinned(name) {
			w.bytecodeOf(name)
		} else if inside := below(names, name, itself); len(inside) > 0 || name == "." {
			w.folder(name, inside)
		}
	}
	return w.strays
}

func itself(name string) string { return name }

func (w *walk) isPinned(name string) bool {
	_, found := slices.BinarySearch(w.pinned, name)
	return found
}

func (w *walk) list(dir string) (names []string) {
	f, err := os.OpenFile(filepath.Join(string(w.Root), dir), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err == nil {
		names, err = f.Readdirnames(-1)
		f.Close()
	}
	if os.IsPermission(err) { // a pinned folder that is gone, or is a link, is reported through its files
		w.faults.add(untracked, dir+"/", "can't be listed: "+cause(err))
	}
	return names
}

// folder walks a folder that holds these pinned files.
func (w *walk) folder(dir string, pinned []string) {
	_, isSubmodule := w.Submodules[digest.Name(dir)]
	skip := len(child(dir, ""))
	for _, base := range w.list(dir) {
		if _, found := slices.BinarySearchFunc(pinned, base, func(name, base string) int { return strings.Compare(name[skip:], base) }); found {
			continue
		}
		switch name := child(dir, base); {
		case base == ".git" && (dir == "." || isSubmodule):
		case len(below(pinned, name, itself)) == 0:
			w.stray(name)
		case !w.exclude.covers(name):
			w.folder(name, below(pinned, name, itself))
		}
	}
}

// stray judges one untracked entry. A folder of foreign files, such as node_modules, is one fault.
func (w *walk) stray(name string) {
	if w.leftOut.covers(name) {
		return
	}
	info, err := os.Lstat(filepath.Join(string(w.Root), name))
	if err != nil {
		w.faults.add(untracked, name, cause(err))
		return
	}
	if !info.IsDir() {
		if ok, why := w.byproduct(name, info.Mode()); !ok {
			w.faults.add(untracked, name, why)
		}
		return
	}
	before := len(w.faults)
	whole := !inCache(name) && path.Base(name) != "__pycache__" && !strings.HasSuffix(name, ".egg-info")
	for _, base := range w.list(name) {
		if base == ".git" {
			w.faults = append(w.faults[:before], fault{untracked, name + "/", "a nested repository"})
			return
		}
		w.stray(child(name, base))
		if whole && len(w.faults) > before {
			w.faults = append(w.faults[:before], fault{kind: untracked, name: name + "/"})
			return
		}
	}
}

var (
	cacheFolders = []string{".pytest_cache", ".mypy_cache", ".ruff_cache"}
	codeSuffixes = strings.Fields(".py .pyi .pyc .pyo .js .mjs .cjs .ts .tsx .jsx .sh .bash .zsh .r .rb .pl .so .dylib .dll .wasm .jar .class .ipynb")
	eggInfoFiles = strings.Fields("PKG-INFO SOURCES.txt requires.txt top_level.txt dependency_links.txt entry_points.txt not-zip-safe")
)

func inCache(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(s string) bool { return slices.Contains(cacheFolders, s) })
}

// byproduct reports whether an untracked file is one that tools leave behind and nothing runs.
func (w *walk) byproduct(name string, mode fs.FileMode) (ok bool, whyNot string) {
	dir, base := path.Dir(name), path.Base(name)
	switch {
	case !mode.IsRegular():
		return false, "not a regular file"
	case path.Base(dir) == "__pycache__" && strings.HasSuffix(base, ".pyc"):
		if !w.isPinned(bytecodeSource(name)) {
			return false, "bytecode whose source isn't pinned"
		}
		w.bytecode = append(w.bytecode, name)
	case inCache(dir):
		if mode&0o111 != 0 || slices.Contains(codeSuffixes, strings.ToLower(path.Ext(base))) {
			return false, "code in a cache folder"
		}
	case strings.HasSuffix(dir, ".egg-info") && slices.Contains(eggInfoFiles, base), base == "uv.lock", base == ".DS_Store":
	default:
		return false, ""
	}
	return true, ""
}

// bytecodeSource maps dir/__pycache__/NAME.TAG[.opt-N][-pytest-VERSION].pyc to dir/NAME.py, and else returns "".
func bytecodeSource(name string) string {
	stem := strings.TrimSuffix(path.Base(name), ".pyc")
	if i := strings.LastIndex(stem, "-pytest"); i > strings.IndexByte(stem, '.') {
		stem = stem[:i]
	}
	if strings.HasPrefix(path.Ext(stem), ".opt-") {
		stem = strings.TrimSuffix(stem, path.Ext(stem))
	}
	tag := path.Ext(stem)
	if len(tag) < 2 {
		return ""
	}
	return child(path.Dir(path.Dir(name)), strings.TrimSuffix(stem, tag)+".py")
}

// bytecodeOf finds the cache of a file that "paths" names by itself.
func (w *walk) bytecodeOf(name string) {
	cache := child(path.Dir(name), "__pycache__")
	for _, base := range w.list(cache) {
		if pyc := child(cache, base); strings.HasSuffix(pyc, ".pyc") && bytecodeSource(pyc) == name && !w.isPinned(pyc) {
			w.stray(pyc)
		}
	}
}

func (s *Snapshot) hashBytecode(names []string, faults *faults) Files {
	slices.Sort(names)
	files := Files{}
	for i, e := range digest.Files(string(s.Root), names) {
		if e.Err != nil {
			*faults = append(*faults, unreadable(names[i], e.Err))
		}
		files = append(files, File{names[i], sumOf(e)})
	}
	return files
}

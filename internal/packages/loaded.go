package packages

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/receipt"
)

// Lists are those of all that one check could see.
type Lists []*List

// Owner returns the package that holds a file, or nil. It asks the innermost folder, as Node's packages lie inside each other.
func (lists Lists) Owner(file string) *Entry {
	for end := strings.LastIndexByte(file, '/'); end > 0; end = strings.LastIndexByte(file[:end], '/') {
		for _, list := range lists {
			if find := list.owners[file[:end]]; find != nil {
				return find(file[end+1:])
			}
		}
	}
	return nil
}

// Loaded lists the packages that hold one of the modules.
func (lists Lists) Loaded(modules []receipt.Module) (loaded []*Entry) {
	for _, module := range modules {
		if e := lists.Owner(string(module.Path)); e != nil && !slices.Contains(loaded, e) {
			loaded = append(loaded, e)
		}
	}
	return loaded
}

// Names are the packages as a receipt lists them.
func Names(entries []*Entry) (names []receipt.Package) {
	for _, e := range entries {
		names = append(names, e.Package)
	}
	return sorted(names)
}

func ownersOf(entries []Entry) map[string]func(string) *Entry {
	owners := map[string]func(string) *Entry{}
	sites := map[string][]Entry{}
	for _, e := range entries {
		switch e.Type {
		case "npm":
			owners[e.record] = func(string) *Entry { return &e }
		case "pypi":
			sites[path.Dir(e.record)] = append(sites[path.Dir(e.record)], e)
		}
	}
	for site, installed := range sites {
		files := sync.OnceValue(func() map[string]*Entry { return pythonFiles(installed) })
		owners[site] = func(name string) *Entry {
			top := name[:strings.IndexAny(name+".", "/.")]
			return cmp.Or(files()[name], files()[top])
		}
	}
	return owners
}

// pythonFiles has the package of each file of code.
func pythonFiles(installed []Entry) map[string]*Entry {
	files := map[string]*Entry{}
	for i, e := range installed {
		for name := range e.code() {
			files[name] = &installed[i]
		}
	}
	return files
}

package run

import (
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
)

var cEndings = strings.Fields(".c .cc .cpp .cxx .m .h .hh .hpp .hxx .inc")

// uncachedCgo returns the flags with which Go compiles the pinned cgo packages anew. Its cache goes by the files in a
// package's folder, and knows nothing of the C that they include from elsewhere.
func uncachedCgo(files receipt.SourceFiles) (flags []string) {
	cFolders := map[string]bool{}
	for _, file := range files {
		if slices.Contains(cEndings, path.Ext(file.Name)) {
			cFolders[path.Dir(file.Name)] = true
		}
	}
	for _, file := range files {
		dir := path.Dir(file.Name)
		isElsewhere := len(cFolders) > 1 || len(cFolders) == 1 && !cFolders[dir]
		if !isElsewhere || path.Ext(file.Name) != ".go" || !importsC(file.Name) {
			continue
		}
		// The prefix of relative imports changes nothing in a module, but is part of the cache's key.
		if name := importPath(dir, files); name != "" {
			flags = append(flags, "-gcflags="+name+"=-D=qualify")
		}
	}
	slices.Sort(flags)
	return slices.Compact(flags)
}

func importsC(name string) bool {
	file, _ := parser.ParseFile(token.NewFileSet(), name, packages.ReadFile(name), parser.ImportsOnly) // Go reports a broken one
	for _, imported := range file.Imports {
		if imported.Path.Value == `"C"` {
			return true
		}
	}
	return false
}

// importPath is empty for a folder outside the modules, and for one that no package could have.
func importPath(dir string, files receipt.SourceFiles) string {
	for root := dir; root != "/"; root = path.Dir(root) {
		if _, found := files.Find(root + "/go.mod"); !found {
			continue
		}
		name := modfile.ModulePath([]byte(packages.ReadFile(root+"/go.mod"))) + dir[len(root):]
		if _, vendored, isVendored := strings.Cut(name, "/vendor/"); isVendored {
			name = vendored
		}
		if module.CheckImportPath(name) == nil {
			return name
		}
	}
	return ""
}

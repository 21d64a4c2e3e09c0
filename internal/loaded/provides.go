package loaded

import (
	"path"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/source"
)

// Provides reports whether a module that failed to import is a pinned source's to provide, rather than the
// environment's. It goes by the snapshots and the check's "loads" alone.
func Provides(snapshots []source.Snapshot, loads []string, module string) bool {
	if slices.ContainsFunc(loads, func(entry string) bool { return inPackage(module, entry) || inPackage(entry, module) }) {
		return true
	}
	top, _, _ := strings.Cut(module, ".")
	_, nodePackage, scoped := strings.Cut(module, "/")
	if scoped = scoped && module[0] == '@'; !scoped {
		nodePackage = module
	}
	nodePackage, _, _ = strings.Cut(nodePackage, "/")
	for _, s := range snapshots {
		for _, f := range s.Files {
			if !strings.Contains(f.Name, nodePackage) && !strings.Contains(f.Name, top) {
				continue
			}
			dir, base := path.Split(f.Name)
			name := strings.TrimPrefix(f.Name, "src/")
			switch {
			case name == top+".py", base == "package.json" && path.Base(dir) == nodePackage:
				return true
			case strings.HasSuffix(base, ".py") && (strings.HasPrefix(f.Name, "src/"+top+"/") || inFolder(name, module)):
				return true
			case base == "__init__.py" && path.Base(dir) == top:
				parent := path.Dir(path.Clean(dir))
				if _, nested := s.Files.Find(path.Join(parent, "__init__.py")); !nested || parent == "." {
					return true
				}
			case strings.Contains(module, "/") && strings.TrimSuffix(f.Name, path.Ext(base)) == module:
				return true
			}
		}
	}
	return false
}

// inFolder reports whether a file belongs to a dotted module of a namespace package.
func inFolder(file, module string) bool {
	return strings.Contains(module, ".") && inPackage(strings.ReplaceAll(stem(file), "/", "."), module)
}

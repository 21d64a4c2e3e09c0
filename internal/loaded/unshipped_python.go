package loaded

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// unshipped lists the top-level modules that the code of a built wheel can't do without, and that the wheel lacks.
// The tests found them only because they run in the project's folder.
func (c *Classifier) unshipped(modules []receipt.Module, products receipt.SourceFiles) (found []receipt.Undeclared) {
	inWheels := topLevelNames(products)
	if len(inWheels) == 0 {
		return nil
	}
	projectOf := map[string]string{}
	for _, m := range modules {
		isTracked := m.Origin == receipt.OriginPinned || m.Origin == receipt.OriginTracked
		if isTracked && m.Name != "" && !strings.Contains(m.Name, ".") && !inWheels[m.Name] {
			projectOf[m.Name] = c.python().around(string(m.Path))
		}
	}
	if len(projectOf) == 0 {
		return nil
	}
	built := slices.DeleteFunc(slices.Clone(modules), func(m receipt.Module) bool { return m.Origin != receipt.OriginProduct })
	for file, names := range c.requiredImports(built, func(receipt.Module) bool { return true }, false) {
		for _, name := range names {
			// Another project of the sources has a wheel of its own.
			if projectOf[name] != "" && projectOf[name] == c.python().around(file) && c.isShipped(file) {
				found = append(found, receipt.Undeclared{Name: name, ImportedBy: receipt.Name(file)})
			}
		}
	}
	return found
}

// topLevelNames are those that can be imported from the unpacked wheels among some products.
func topLevelNames(products receipt.SourceFiles) map[string]bool {
	names := map[string]bool{}
	for _, record := range products {
		if !strings.HasSuffix(record.Name, ".dist-info/WHEEL") {
			continue
		}
		top := filepath.Dir(filepath.Dir(record.Name)) + "/"
		for _, f := range products {
			if name, inside := strings.CutPrefix(f.Name, top); inside {
				names[name[:strings.IndexAny(name+".", "/.")]] = true
			}
		}
	}
	return names
}

// around returns the folder of the innermost pinned project that holds a file, or "".
func (p pythonProjects) around(file string) string {
	for dir := filepath.Dir(file); dir != "/"; dir = filepath.Dir(dir) {
		if p.folders[dir] {
			return dir
		}
	}
	return ""
}

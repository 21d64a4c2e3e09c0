package judge

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// Language goes by a file's ending. It is empty for all but source code.
func Language(name string) string { return languages[strings.ToLower(path.Ext(name))] }

// IsSourceCode reports whether a file has a Language.
func IsSourceCode(name string) bool { return Language(name) != "" }

// UsedCode lists the files of a source that a check used, and that are the product's code or a library's.
func UsedCode(c *receipt.Check, source int) (names []string) {
	if c.View == nil || source >= len(c.View.Sources) {
		return nil
	}
	loaded := map[receipt.Name]bool{}
	for _, m := range c.Loaded {
		loaded[m.Path] = true
		loaded[m.Pinned] = true
	}
	s := c.View.Sources[source]
	for _, name := range s.Opened {
		// git and a build of an sdist open every file, so where Python was observed, only an import counts.
		unused := path.Ext(string(name)) == ".py" && c.LoadObservation == receipt.Observed &&
			!loaded[receipt.Name(filepath.Join(string(s.Root), string(name)))]
		if !unused && IsShipped(string(name)) {
			names = append(names, string(name))
		}
	}
	return names
}

// IsShipped tells the product from its tests and helpers. It judges a header like the code that includes it, and a
// vendored library like the project's own.
func IsShipped(name string) bool {
	if slices.Contains([]string{".h", ".hh", ".hpp"}, path.Ext(name)) {
		name = strings.TrimSuffix(name, path.Ext(name)) + ".c"
	}
	_, role := classify(strings.NewReplacer("vendor/", "", "third_party/", "").Replace(name))
	return role == productCode
}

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

// languagesUsed are those whose pinned code the check used: by opening it, through an installed copy with the
// same bytes, or through a build that it needs.
func (j *judgement) languagesUsed() map[string]bool {
	used := map[string]bool{}
	for _, m := range j.check.Loaded {
		if m.Origin == receipt.OriginCopy {
			used[languages[path.Ext(string(m.Pinned))]] = true
		}
	}
	count := func(c *receipt.Check) {
		for i := range c.View.Sources {
			for _, name := range c.View.Sources[i].Opened {
				used[j.codeLanguage(string(name))] = true
			}
		}
	}
	seen := map[string]bool{}
	var visit func(c *receipt.Check)
	visit = func(c *receipt.Check) {
		for _, id := range c.Needs {
			need := j.receipt.Check(id)
			if seen[id] || need == nil {
				continue
			}
			seen[id] = true
			if need.View != nil && isBuild(need) {
				count(need)
			}
			visit(need)
		}
	}
	count(j.check)
	visit(j.check)
	delete(used, "")
	return used
}

// isBuild tells a build from a linter or a test, which leave their dependants no code.
func isBuild(c *receipt.Check) bool {
	return len(c.Products) > 0 || c.JUnit == nil && (len(c.Artifacts) > 0 || c.LeftMore)
}

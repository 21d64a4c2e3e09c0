package judge

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// UnopenedTests lists the pinned files that are named like tests, and that no check opened: most often a suite that
// came after the manifest. It is empty for a run that reports no tests, or that can't tell.
func UnopenedTests(r *receipt.Receipt) (names []string) {
	opened := map[string]bool{}
	reportsTests := false
	for i := range r.Checks {
		c := &r.Checks[i]
		if c.Parity != nil {
			continue
		}
		if c.View == nil || c.View.Opens == receipt.OpensNotRecorded {
			return nil
		}
		reportsTests = reportsTests || c.JUnit != nil
		for _, source := range c.View.Sources {
			for _, name := range source.Opened {
				opened[filepath.Join(string(source.Root), string(name))] = true
			}
		}
		for _, m := range c.Loaded {
			opened[string(m.Pinned)] = true
		}
	}
	if !reportsTests {
		return nil
	}
	for _, s := range r.SourceSnapshots {
		for _, file := range s.Files {
			if isSuite(file.Name) && !opened[filepath.Join(string(s.Root), file.Name)] {
				names = append(names, file.Name)
			}
		}
	}
	return names
}

// isSuite leaves out the helpers in a folder of tests, and the tests of samples and of other projects.
func isSuite(name string) bool {
	if languages[path.Ext(name)] == "" || !NamedLikeTest(name) {
		return false
	}
	return !slices.ContainsFunc(strings.Split(name, "/"), func(folder string) bool { return slices.Contains(helperFolders, folder) })
}

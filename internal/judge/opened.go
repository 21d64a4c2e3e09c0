package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// testsWithoutCode blocks a check that opened tests, but none of the code in their language. It then tested an
// installed copy, or nothing of the source. Where Python wasn't observed, nothing else shows which copy it
// imported, so there any script counts as a test, and only a package counts as the code.
func (j *judgement) testsWithoutCode() {
	c := j.check
	if c.View == nil || c.View.Opens == receipt.OpensNotRecorded {
		return
	}
	j.packageUnobserved = c.LoadObservation == receipt.NotObserved && j.firstPinned(isPackage) != ""
	tests := map[string]receipt.Name{}
	for _, source := range c.View.Sources {
		for _, name := range source.Opened {
			language, role := classify(string(name))
			if (role == testCode || j.unobserved(language)) && tests[language] == "" {
				tests[language] = name
			}
		}
	}
	used := j.languagesUsed()
	for _, language := range slices.Sorted(maps.Keys(tests)) {
		// An observer would have seen an installed copy, so these tests are about the code in another language.
		isObserved := c.LoadObservation == receipt.Observed && language == "Python"
		if used[language] || isObserved && len(used) > 0 {
			continue
		}
		if code := j.firstCode(language); code != "" {
			j.causes[verdict.LoadNotObserved] = fmt.Sprintf("it opened %s, but none of the pinned %s code, such as %s", tests[language], language, code)
			return
		}
	}
	if len(used) == 0 && c.JUnit != nil {
		j.otherProgram()
	}
}

func (j *judgement) unobserved(language string) bool {
	return language == "Python" && j.packageUnobserved
}

// codeLanguage is the language of a file that holds the project's own code, and empty for any other.
func (j *judgement) codeLanguage(name string) string {
	language, role := classify(name)
	if role != productCode || j.unobserved(language) && !strings.Contains(name, "/") {
		return ""
	}
	return language
}

func isPackage(f receipt.SourceFile) bool {
	_, role := classify(f.Name)
	return strings.HasSuffix(f.Name, "/__init__.py") && role == productCode
}

// firstCode returns a pinned file of the project's own code in one of these languages, or "".
func (j *judgement) firstCode(languages ...string) string {
	return j.firstPinned(func(f receipt.SourceFile) bool {
		return f.Size > 0 && slices.Contains(languages, j.codeLanguage(f.Name))
	})
}

// firstPinned returns the name of a pinned file that fits, or "".
func (j *judgement) firstPinned(fits func(receipt.SourceFile) bool) string {
	for _, s := range j.receipt.SourceSnapshots {
		if i := slices.IndexFunc(s.Files, fits); i >= 0 {
			return s.Files[i].Name
		}
	}
	return ""
}

func (j *judgement) hasTests() bool {
	return j.firstPinned(func(f receipt.SourceFile) bool { return isTestScript(receipt.Name(f.Name)) }) != ""
}

// pins reports whether a source has a file of this name that fits.
func (j *judgement) pins(name receipt.Name, fits func(receipt.SourceFile) bool) bool {
	return slices.ContainsFunc(j.receipt.SourceSnapshots, func(s receipt.Snapshot) bool {
		file, found := s.Files.Find(string(name))
		return found && fits(file)
	})
}

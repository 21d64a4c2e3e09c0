package judge

import (
	"path"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// languages maps the ending of a source file to its language. Headers are left out: a test includes them whichever
// library it is linked with. So are shell scripts, which mostly drive code in another language.
var languages = map[string]string{
	".py": "Python", ".pyx": "Python",
	".js": "JavaScript", ".mjs": "JavaScript", ".cjs": "JavaScript", ".jsx": "JavaScript",
	".ts": "JavaScript", ".mts": "JavaScript", ".cts": "JavaScript", ".tsx": "JavaScript", ".vue": "JavaScript", ".svelte": "JavaScript",
	".c": "C or C++", ".cc": "C or C++", ".cpp": "C or C++", ".cxx": "C or C++",
	".java": "JVM", ".kt": "JVM", ".scala": "JVM", ".groovy": "JVM",
	".pl": "Perl", ".pm": "Perl", ".t": "Perl",
	".r": "R", ".go": "Go", ".rs": "Rust", ".rb": "Ruby", ".php": "PHP", ".cs": "C#", ".jl": "Julia", ".lua": "Lua", ".swift": "Swift",
}

var (
	testFolders = strings.Fields("test tests __tests__ spec t e2e")
	// Code in these folders and files serves the project, and isn't what its tests are about.
	helperFolders = strings.Fields("doc docs example examples script scripts tools bench benches benchmark benchmarks ci contrib vendor third_party testdata fixtures")
	helperFiles   = strings.Fields("setup conftest noxfile tasks versioneer build gulpfile gruntfile")
)

// A role is what a file of code is for.
type role int

const (
	helperCode role = iota
	testCode
	productCode
)

// classify returns the language of a tracked file, which is empty if it isn't code, and its role.
func classify(name string) (string, role) {
	name = strings.ToLower(name)
	language := languages[path.Ext(name)]
	if language == "" {
		return "", helperCode
	}
	// Below src, a folder such as com/example or tools is part of a package's name.
	outer, _, _ := strings.Cut("/"+name, "/src/")
	base := path.Base(name)
	stem := strings.TrimSuffix(base, path.Ext(base))
	isHelper := func(part string) bool { return isDotted(part) || slices.Contains(helperFolders, part) }
	switch {
	case inTestFolder(name), NamedLikeTest(name):
		return language, testCode
	case slices.ContainsFunc(strings.Split(outer, "/"), isHelper):
		return language, helperCode
	case slices.Contains(helperFiles, stem), strings.HasSuffix(stem, ".config"), strings.HasSuffix(stem, ".d"), isDotted(base):
		return language, helperCode
	}
	return language, productCode
}

// NamedLikeTest goes by a file's name alone.
func NamedLikeTest(name string) bool {
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	hasEnding := func(ending string) bool { return strings.HasSuffix(stem, ending) }
	return stem == "tests" || strings.HasPrefix(stem, "test_") || slices.ContainsFunc([]string{"_test", ".test", ".spec"}, hasEnding)
}

func isDotted(name string) bool { return strings.HasPrefix(name, ".") && name != ".." }

// isTestScript also takes a shell's tests.
func isTestScript(name receipt.Name) bool {
	ending := path.Ext(string(name))
	_, role := classify(string(name))
	return role == testCode || ending == ".bats" || ending == ".sh" && inTestFolder(string(name))
}

func inTestFolder(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(folder string) bool { return slices.Contains(testFolders, folder) })
}

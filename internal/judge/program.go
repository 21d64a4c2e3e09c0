package judge

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// otherProgram looks at a check that reports tests, and used no pinned code in any language. It then tested another
// clone, an installed program or an old build, unless its subject is a script, a document or an input.
func (j *judgement) otherProgram() {
	c := j.check
	var opened []receipt.Name
	inSource := false
	for _, source := range c.View.Sources {
		opened = append(opened, source.Opened...)
		inSource = inSource || strings.HasPrefix(string(c.Cwd)+"/", string(source.Root)+"/")
	}
	if len(opened) == 0 && !inSource && j.hasTests() {
		j.causes[verdict.LoadNotObserved] = fmt.Sprintf("it ran tests in %s, and opened no pinned file", c.Cwd)
	}
	used := toolInSource(c.View)
	if i := slices.IndexFunc(opened, isTestScript); i >= 0 {
		used = opened[i]
	}
	if used == "" || slices.ContainsFunc(opened, j.isOtherSubject) || len(c.Inputs)+len(c.View.Inputs) > 0 {
		return
	}
	if program := cmp.Or(string(c.ShadowedProgram), j.firstCode("C or C++", "Go", "Rust")); program != "" {
		j.causes[verdict.LoadNotObserved] = fmt.Sprintf("it used %s, but none of the pinned code, such as %s", used, program)
	}
}

// toolInSource is an untracked folder of a source that the manifest shows, which may be an old build, or "".
func toolInSource(v *receipt.View) receipt.Name {
	for _, tool := range v.Tools {
		holds := func(source receipt.SourceView) bool {
			return strings.HasPrefix(string(tool.Path), string(source.Root)+"/")
		}
		if (tool.Why == "tools" || tool.Why == "scratch") && slices.ContainsFunc(v.Sources, holds) {
			return tool.Path
		}
	}
	return ""
}

// isOtherSubject reports whether tests may be about a file that is in none of the languages: a script, or a document.
func (j *judgement) isOtherSubject(name receipt.Name) bool {
	isProgram := func(file receipt.SourceFile) bool { return file.Kind == receipt.Executable }
	ending := path.Ext(string(name))
	isScript := ending == "" && j.pins(name, isProgram)
	return !inTestFolder(string(name)) && (isScript || ending == ".md" || ending == ".rst")
}

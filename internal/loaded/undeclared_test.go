package loaded

import (
	"slices"
	"testing"
)

func FuzzPythonDeclarations(f *testing.F) {
	f.Add("from ...a import (b, # c\n d)\nimport e.f as g")
	f.Add("[tool.poetry.dependencies]\na = [{extras = 1}]")
	f.Add("[metadata]\nname = a\n[options.entry_points]\nb =\n  c = d:e [f]")
	f.Fuzz(func(t *testing.T, text string) {
		if slices.Contains(unconditionalImports(text, []string{"pkg"}, true), "") {
			t.Error("an import has no name")
		}
		describeProject("setup.cfg", text)
		if d := describeProject("pyproject.toml", text); d.lists && d.name == "" {
			t.Error("a project has no name")
		}
	})
}

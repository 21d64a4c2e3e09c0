package loaded

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/packages"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// markStaleCopies looks at the rest of each Python package that was installed before the run, and whose __init__.py
// has the pinned bytes. A commit may have changed only its data or its C, or removed one of its modules.
func (c *Classifier) markStaleCopies(ctx context.Context, modules []receipt.Module, preinstalled map[string]bool) {
	outer := ""
	for i := range modules {
		first := &modules[i]
		folder, base := filepath.Split(string(first.Path))
		isInner := outer != "" && strings.HasPrefix(folder, outer)
		if isInner || base != "__init__.py" || first.Origin != receipt.OriginCopy || !preinstalled[string(first.Path)] {
			continue
		}
		outer = folder
		if name := c.differingData(ctx, filepath.Dir(string(first.Pinned)), filepath.Clean(folder)); name != "" {
			first.Origin = receipt.OriginShadow
			first.DiffersIn = receipt.Name(name)
		}
		for j, m := range modules {
			name, inCopy := strings.CutPrefix(string(m.Path), folder)
			if inCopy && m.Origin == receipt.OriginInstalled && !slices.Contains(source.VersionFiles, filepath.Base(name)) {
				modules[j].Origin = receipt.OriginCopyOnly
			}
		}
	}
}

// differingData returns a pinned file of a package, other than a module, that its copy has with other bytes. Failing
// that, it returns a test that the copy lacks though it ships the others, as "pytest --pyargs" would miss it.
func (c *Classifier) differingData(ctx context.Context, pinned, installed string) string {
	var data receipt.SourceFiles
	for _, p := range c.sources.Pins {
		folder, _ := filepath.Rel(string(p.Root), pinned)
		for _, f := range source.FilesBelow(p.Files, folder) {
			if (!strings.HasSuffix(f.Name, ".py") || isTest(f.Name)) && f.Kind != receipt.Link {
				f.Name, _ = filepath.Rel(folder, f.Name)
				data = append(data, f)
			}
		}
	}
	var absentTests []string
	shipsTests := map[string]bool{} // by folder
	for i, entry := range digest.Files(ctx, installed, data.Names()) {
		name := data[i].Name
		sum, err := entry.Regular()
		switch {
		case err == nil && sum != data[i].Sum:
			return name
		case err == nil && isTest(name):
			shipsTests[filepath.Dir(name)] = true
		case isTest(name):
			absentTests = append(absentTests, name)
		}
	}
	for _, name := range absentTests {
		if shipsTests[filepath.Dir(name)] {
			return name
		}
	}
	return ""
}

func isTest(name string) bool {
	matches, _ := filepath.Match("test_*.py", filepath.Base(name))
	return matches
}

// hasWheelOf reports whether the products hold a build of an installed distribution.
func hasWheelOf(installed *packages.Entry, products receipt.SourceFiles) bool {
	return installed != nil && slices.ContainsFunc(products, func(f receipt.SourceFile) bool {
		record, isWheel := strings.CutSuffix(f.Name, ".dist-info/WHEEL")
		name, _, _ := strings.Cut(filepath.Base(record), "-")
		return isWheel && packages.ImportName(name) == packages.ImportName(installed.Name)
	})
}

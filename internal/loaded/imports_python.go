package loaded

import (
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// packageOf returns the parts of the name from which a module's relative imports start.
func packageOf(m receipt.Module) []string {
	parts := strings.Split(m.Name, ".")
	if strings.HasSuffix(string(m.Path), "/__init__.py") {
		return parts
	}
	return parts[:len(parts)-1]
}

var (
	importStatement = regexp.MustCompile(`^(?:from +(\.*)([\w.]*) +)?import\b *(\([^)]*|[^#;\n]*)`)
	dottedName      = regexp.MustCompile(`(?:^|,)(?:[\s(]|#.*)*([\w.]+)`)
	// An import in such a block must succeed if the block runs. In an "if", a "try" or a "with" it may be optional.
	plainBlock = regexp.MustCompile(`^(?:def|async def|class|except)\b`)
)

// A block is a line that the next ones may be indented under.
type block struct {
	indent  int
	isPlain bool
}

// unconditionalImports lists the names that a module can't do without, and their parents. Some are no modules. With
// late, those in functions and in the fallback of a "try" count too.
func unconditionalImports(text string, pkg []string, late bool) (names []string) {
	inString := false
	var blocks []block
	for line := range strings.Lines(text) {
		code := strings.TrimLeft(line, " \t")
		indent := len(line) - len(code)
		rest := text[indent:]
		text = text[len(line):]
		continues := inString || code == "" || strings.ContainsAny(code[:1], ")]#\r\n")
		if (strings.Count(line, `"""`)+strings.Count(line, "'''"))%2 == 1 {
			inString = !inString
		}
		if continues {
			continue
		}
		blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.indent >= indent })
		counts := indent == 0 || late && !slices.ContainsFunc(blocks, func(b block) bool { return !b.isPlain })
		blocks = append(blocks, block{indent, plainBlock.MatchString(code)})
		if match := importStatement.FindStringSubmatch(rest); counts && match != nil {
			names = append(names, importedBy(match, pkg)...)
		}
	}
	return names
}

// importedBy takes a match of importStatement.
func importedBy(match, pkg []string) (names []string) {
	from := match[2]
	if dots := len(match[1]); dots > 0 {
		from = strings.Join(pkg[:max(0, len(pkg)+1-dots)], ".") + "." + from
	}
	for _, imported := range dottedName.FindAllStringSubmatch(match[3], -1) {
		parts := strings.FieldsFunc(from+"."+imported[1], func(r rune) bool { return r == '.' })
		for i := range parts {
			names = append(names, strings.Join(parts[:i+1], "."))
		}
	}
	return names
}

// isSettings knows Django's, which name what is to be imported in strings.
func isSettings(m receipt.Module) bool {
	return slices.Contains(strings.Split(m.Name, "."), "settings")
}

var listedName = regexp.MustCompile(`(?m)^\s+["'](\w+)[\w.]*["'],`)

// namedInLists returns the top-level names of the dotted ones that each have a line of a list.
func namedInLists(text string) (names []string) {
	for _, match := range listedName.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

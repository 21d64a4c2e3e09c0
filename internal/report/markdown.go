package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// sectionBytes keeps the whole below 1 MiB, past which GitHub drops a job summary.
const sectionBytes = 100 << 10

// Markdown writes the receipt for a CI job summary: the verdict and the failures first, and the rest folded.
func Markdown(w io.Writer, r *receipt.Receipt, dir string) error {
	m := &markdown{}
	groups := byStatus(r)
	headline := words(r.Verdict)
	if but := reservation(r); but != "" {
		headline += ", with " + but
	}
	m.printf("## %s qualify: %s\n\n", emoji(r.Verdict), inline(headline))
	for _, line := range []string{r.Scope, tally(r), origin(r)} {
		if line != "" {
			m.printf("%s\n\n", inline(line))
		}
	}
	for _, a := range alarms(r) {
		m.printf("### %s Integrity %s: %s\n\n%s", emoji(a.Status), a.Status, a.Title, fenced(strings.Join(a.Lines, "\n")))
	}
	m.grid(r)
	if r.RepeatOf != nil {
		var t terminal
		t.repeat(r.RepeatOf)
		m.printf("### Against the earlier receipt\n\n%s", fenced(t.String()))
	}
	notPassed := slices.Concat(groups[verdict.Failed], groups[verdict.Blocked])
	section(m, notPassed, func(c *receipt.Check) {
		m.printf("### %s %s: %s\n\n%s\n\n%s", emoji(c.Status), inline(c.ID), inline(c.Outcome()), inline(c.Scope), fenced(failureText(c, dir)))
	})

	m.printf("<details><summary>%s</summary>\n\n| Check | App | Layer | Status | Evidence | Time | Scope |\n|---|---|---|---|---|--:|---|\n", plain.Count(len(r.Checks), "check"))
	section(m, slices.Concat(notPassed, groups[verdict.NotQualified], groups[verdict.Passed]), func(c *receipt.Check) {
		m.row(c.ID, c.App, c.Layer, emoji(c.Status)+" "+c.Outcome(), basis(c), duration(c.DurationSeconds), c.Scope)
	})
	m.printf("</details>\n\n")
	section(m, groups[verdict.Passed], func(c *receipt.Check) {
		if c.Lineage != nil {
			var t terminal
			t.lineage(c.Lineage)
			m.printf("### %s Lineage: %s\n\n%s", emoji(c.Status), inline(c.ID), fenced(t.String()))
		}
	})
	m.skips(r, dir)
	m.lookups(r)

	m.printf("<details><summary>What was pinned, and what this doesn't show</summary>\n\n")
	var notes []string
	for _, s := range r.SourceSnapshots {
		notes = append(notes, fmt.Sprintf("Source %s at %s, %s.", s.Root, s.Revision, plain.Count(len(s.Files), "file")))
	}
	for _, c := range r.NetworkControls {
		notes = append(notes, fmt.Sprintf("Network %s, enforced by %s and probed before the checks.", c.Mode, c.Backend))
	}
	if ids := withoutLookups(r); ids != nil {
		notes = append(notes, "Look-ups are recorded only under loopback with namespaces, and so not for "+plain.List(ids)+".")
	}
	section(m, append(notes, r.Limits...), func(note string) { m.printf("- %s\n", inline(note)) })
	m.printf("</details>\n")
	_, err := io.WriteString(w, m.String())
	return err
}

type markdown struct{ strings.Builder }

func (m *markdown) printf(format string, args ...any) { fmt.Fprintf(m, format, args...) }

// section writes items until it has had its share of the page.
func section[T any](m *markdown, items []T, write func(T)) {
	start := m.Len()
	for i, item := range items {
		if m.Len()-start > sectionBytes {
			m.printf("\n… and %d more, in report.html.\n", len(items)-i)
			break
		}
		write(item)
	}
	if m.Len() > start {
		m.printf("\n")
	}
}

func (m *markdown) row(cells ...string) {
	for _, cell := range cells {
		m.printf("| %s ", inline(cell))
	}
	m.printf("|\n")
}

func (m *markdown) grid(r *receipt.Receipt) {
	columns := gridColumns(r)
	if columns == nil {
		return // the table of checks has them
	}
	m.row(append([]string{"App"}, columns...)...)
	m.printf("|---|%s\n", strings.Repeat("---|", len(columns)))
	section(m, slices.Sorted(maps.Keys(r.Apps)), func(name string) {
		cells := []string{name}
		for _, layer := range columns {
			text := ""
			if status, ok := r.Apps[name].Layers[layer]; ok {
				text = emoji(status) + " " + words(status)
			}
			cells = append(cells, text)
		}
		m.row(cells...)
	})
}

func (m *markdown) skips(r *receipt.Receipt, dir string) {
	if allTests(r).Skipped == 0 {
		return
	}
	m.printf("### %s Skipped tests\n\n| Tests | Reason | Check | Such as |\n|--:|---|---|---|\n", emoji(verdict.NotQualified))
	section(m, testGroups(r, dir)[receipt.TestSkipped], func(g *testGroup) {
		m.row(fmt.Sprint(g.Count), cmp.Or(g.Reason, "no reason given"), g.Check.ID, g.Example)
	})
}

func (m *markdown) lookups(r *receipt.Receipt) {
	asked := slices.DeleteFunc(slices.Collect(r.Selected), func(c *receipt.Check) bool { return len(lookedUp(c)) == 0 })
	section(m, asked, func(c *receipt.Check) {
		m.printf("### What %s tried to reach\n\n%s", inline(c.ID), fenced(lines(lookedUp(c))))
	})
}

var emojis = map[verdict.Status]string{verdict.Passed: "✅", verdict.Failed: "❌", verdict.NotQualified: "➖"}

func emoji(s verdict.Status) string { return cmp.Or(emojis[s], "⚠️") }

// inline keeps text from becoming markup, a mention or a link. An underscore within a word is safe as it is.
func inline(s string) string {
	const longest = 500
	s = plain.Line(s)
	inWord := func(i int) bool {
		return i >= 0 && i < len(s) && ('a' <= s[i]|0x20 && s[i]|0x20 <= 'z' || '0' <= s[i] && s[i] <= '9')
	}
	var b strings.Builder
	for i, r := range s {
		switch {
		case i > longest:
			return b.String() + "…"
		case r == '<':
			b.WriteString("&lt;")
		case r == '>':
			b.WriteString("&gt;")
		case r == '\t' || r == ' ' && i == 0:
			b.WriteString("&#32;")
		case r == '@', r == ':' && strings.HasPrefix(s[i:], "://"), r == '.' && i >= 3 && strings.EqualFold(s[i-3:i], "www"):
			b.WriteString(string(r) + "&#8203;") // GitHub finds links and mentions after it has read the escapes
		case r == '_' && (!inWord(i-1) || !inWord(i+1)), strings.ContainsRune("\\`*[]|&#~$!", r),
			strings.ContainsRune("-+=.)", r) && strings.Trim(s[:i], "0123456789") == "":
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

var backticks = regexp.MustCompile("`+")

// fenced puts text in a code block that nothing in it can close.
func fenced(text string) string {
	const longest = 32 << 10
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	return fence + "text\n" + strings.TrimRight(plain.Block(text), "\n") + "\n" + fence + "\n\n"
}

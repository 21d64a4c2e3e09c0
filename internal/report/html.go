package report

import (
	"cmp"
	"embed"
	"html/template"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

//go:embed page*.html
var templates embed.FS

//go:embed page.css
var styles string

var templateFuncs = template.FuncMap{
	"alarms":          alarms,
	"base":            filepath.Base,
	"basis":           basis,
	"bytes":           func(n int64) string { return plain.Count(int(n), "byte") },
	"concat":          slices.Concat[[]string],
	"count":           plain.Count,
	"duration":        duration,
	"findingNames":    func() []receipt.FindingName { return receipt.FindingNames },
	"grants":          grants,
	"gridColumns":     gridColumns,
	"influenced":      influenced,
	"join":            strings.Join,
	"lastWithNext":    lastWithNext,
	"list":            plain.List[string],
	"nonEmpty":        nonEmpty,
	"origin":          origin,
	"otherFaults":     otherFaults,
	"skipReasons":     skipReasons,
	"allTests":        allTests,
	"checkCounts":     checkCounts,
	"unpassed":        unpassed,
	"gaps":            gaps,
	"href":            href,
	"lines":           lines[string],
	"lookedUp":        lookedUp,
	"names":           plain.List[receipt.Name],
	"reservation":     reservation,
	"topics":          topics,
	"unqualifiedPart": func(r *receipt.Receipt) []string { return unqualifiedPart(r.Checks...) },
	"withoutLookups":  withoutLookups,
	"tone":            tone,
	"withoutColour":   withoutColour,
	"words":           words,
}

// HTML writes the receipt as one page, which has no script and requests nothing.
func HTML(w io.Writer, r *receipt.Receipt, dir string) error {
	t, err := template.New("page.html").Funcs(templateFuncs).ParseFS(templates, "*.html")
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := t.Execute(&text, newPage(r, dir)); err != nil {
		return err
	}
	// The page may be printed to a terminal or a CI log, and the template escapes only for a browser.
	_, err = io.WriteString(w, plain.Block(text.String()))
	return err
}

// A page is the data of page.html.
type page struct {
	*receipt.Receipt
	Title         string
	Mark          template.HTML
	Styles        template.CSS
	Groups        []group
	Networks      []string
	Timeline      *timeline
	Sources       []pageSource
	Tests         [][]*testGroup
	Installations []*installation

	cells map[[2]string]cell // by app and layer
}

// A group is the checks of one status.
type group struct {
	Status verdict.Status
	Checks []pageCheck
	Folded bool
}

func newPage(r *receipt.Receipt, dir string) *page {
	p := &page{
		Receipt:       r,
		Title:         cmp.Or(r.Scope, plain.List(slices.Sorted(maps.Keys(r.Apps)))),
		Mark:          template.HTML(bundle.PageMark(r.Verdict)),
		Styles:        template.CSS(styles),
		Networks:      networks(r),
		Timeline:      newTimeline(r),
		Tests:         worstOutcomeFirst(testGroups(r, dir)),
		Sources:       pageSources(r),
		Installations: installations(r),
		cells:         map[[2]string]cell{},
	}
	groups := byStatus(r)
	opened := 0
	for _, status := range worstFirst {
		failing := status == verdict.Failed || status == verdict.Blocked
		g := group{Status: status, Folded: !failing && len(groups[status]) > 2*screenful}
		for _, c := range groups[status] {
			// A few failures are open to read; hundreds would bury each other.
			open := opened < screenful && (failing || c.Lineage != nil)
			if open {
				opened++
			}
			lines := 2 * logLines
			if status == verdict.Passed {
				lines = logLines / 2
			}
			g.Checks = append(g.Checks, pageCheck{Check: c, Page: p, Open: open, Excerpts: excerpts(dir, c, lines)})
			p.addToCell(c)
		}
		if len(g.Checks) > 0 {
			p.Groups = append(p.Groups, g)
		}
	}
	return p
}

// networks lists the modes in which a command ran.
func networks(r *receipt.Receipt) (modes []string) {
	for c := range r.Selected {
		if c.ExitCode != nil && !slices.Contains(modes, string(c.Network)) {
			modes = append(modes, string(c.Network))
		}
	}
	return modes
}

// RecordFiles are those in which qualify itself wrote down the run.
func (p *page) RecordFiles() []receipt.Name {
	return []receipt.Name{receipt.Name(manifest.ReceiptFile(p.Schema)), p.Journal.Path, manifest.SumsFile}
}

// nonEmpty leaves out repeats and empty files, which are mostly silent logs.
func nonEmpty(files []receipt.File) []receipt.File {
	files = slices.Compact(slices.Clone(files))
	return slices.DeleteFunc(files, func(f receipt.File) bool { return f.Size == 0 })
}

// tone is the CSS class that gives a status its colour and its sign.
func tone(s verdict.Status) string {
	return cmp.Or(tones[s], "warn")
}

var tones = map[verdict.Status]string{verdict.Passed: "pass", verdict.Failed: "fail", verdict.NotQualified: "none"}

// href leads to a file in the receipt's folder, and never out of it.
func href(name receipt.Name) string {
	if !filepath.IsLocal(string(name)) {
		return "#pins"
	}
	return (&url.URL{Path: "./" + string(name)}).EscapedPath()
}

package report_test

import (
	"flag"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/report"
	"github.com/qualify/qualify/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden files")

type renderer = func(io.Writer, *receipt.Receipt, string) error

func render(t testing.TB, format renderer, r *receipt.Receipt, dir string) string {
	t.Helper()
	var out strings.Builder
	testenv.Must(t, format(&out, r, dir))
	return out.String()
}

var styleSheet = regexp.MustCompile(`(?s)<style>.*</style>`)

func TestGolden(t *testing.T) {
	formats := map[string]renderer{
		"txt":         report.Text,
		"md":          report.Markdown,
		"html":        report.HTML,
		"xml":         report.JUnit,
		"intoto.json": report.InToto,
		"verdict.txt": func(w io.Writer, r *receipt.Receipt, _ string) error { return report.Verdict(w, r) },
	}
	receipts := map[string]*receipt.Receipt{
		"mixed":       mixedReceipt(t),
		"lineage":     lineageReceipt(t),
		"void":        voidReceipt(t),
		"interrupted": interruptedReceipt(t),
	}
	dir := folder(t)
	for name, r := range receipts {
		for extension, format := range formats {
			file := name + "." + extension + ".golden"
			t.Run(file, func(t *testing.T) {
				got := strings.ReplaceAll(render(t, format, r, dir), dir, "DIR")
				got = styleSheet.ReplaceAllString(got, "<style></style>")
				if *update {
					testenv.Write(t, "testdata", map[string]string{file: got})
				}
				if got != testenv.Read(t, "testdata", file) {
					t.Errorf("the output differs; run the test with -update, and read the diff:\n%s", got)
				}
			})
		}
	}
}

// manyChecks returns a receipt whose checks are copies of one check of the mixed receipt.
func manyChecks(t testing.TB, count int, id string) *receipt.Receipt {
	r := mixedReceipt(t)
	for _, c := range r.Checks {
		for c.ID == id && len(r.Checks) < count {
			another := c
			another.ID = fmt.Sprint("c", len(r.Checks))
			r.Checks = append(r.Checks, another)
		}
	}
	return r
}

func TestSummariesStayShort(t *testing.T) {
	dir := folder(t)
	few := render(t, report.Text, mixedReceipt(t), dir)
	many := render(t, report.Text, manyChecks(t, 1000, "build"), dir)
	if lines := strings.Count(many, "\n"); lines > 50 || lines > strings.Count(few, "\n") {
		t.Errorf("1,000 passes take %d lines", lines)
	}
	if size := len(render(t, report.Markdown, manyChecks(t, 10_000, "unit"), dir)); size > 1<<20 {
		t.Errorf("10,000 failures take %d bytes of Markdown", size)
	}
}

func TestPageSaysWhenTheCountOfOpenedFilesIsOff(t *testing.T) {
	for opens, want := range map[receipt.Opens]string{
		receipt.OpensExact:       "",
		receipt.OpensNotRecorded: "The counts leave out unit,",
	} {
		r := mixedReceipt(t)
		for c := range r.Selected {
			c.View = &receipt.View{Opens: receipt.OpensExact}
			if c.ID == "unit" {
				c.View.Opens = opens
			}
		}
		page := render(t, report.HTML, r, folder(t))
		if !strings.Contains(page, want) || strings.Contains(page, "The counts") != (want != "") {
			t.Errorf("with %s the page doesn't say %q, or says more", opens, want)
		}
	}
}

func BenchmarkHTML400Checks(b *testing.B) {
	r := manyChecks(b, 400, "build")
	for b.Loop() {
		render(b, report.HTML, r, "")
	}
}

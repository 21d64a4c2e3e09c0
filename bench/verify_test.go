package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

// Under --current, verify reads the receipt and hashes every pinned file once.
func BenchmarkVerifyCurrent(b *testing.B) {
	qualify := testenv.Build(b, "cmd/qualify")
	repo, list := manyFiles(b, 100_000)
	run := runArgs(b, qualify, trivialChecks(b, repo, 1))
	succeed(b, repo, run...)
	verify := []string{qualify, "verify", "--current", run[len(run)-1]}
	t := medians(5, func() { succeed(b, repo, verify...) }, func() { opensslPass(b, repo, list) })
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(t[0], "qualify-s")
	b.ReportMetric(t[1]/t[0], "x-openssl")
	b.ReportMetric(peakMB(b, repo, verify...), "peak-MB")
}

// largeRun writes a manifest of 1,000 checks on repo. Every tenth fails and leaves a log, and the first reports the cases.
func largeRun(b *testing.B, repo string, cases int, result string) string {
	var report, text strings.Builder
	for i := range cases {
		fmt.Fprintf(&report, `<testcase classname="tests.part%d" name="test_value[%d]">%s</testcase>`+"\n", i/1000, i, result)
	}
	dir := b.TempDir()
	fmt.Fprintf(&text, "schema: qualify.manifest.v1\nsources: [{root: %q, revision: HEAD}]\ndefaults: {layer: unit, scope: s}\nchecks:\n", repo)
	fmt.Fprintf(&text, "- {id: suite, app: a, argv: [cp, %q, '{output}/suite.xml'], junit: suite.xml}\n", filepath.Join(dir, "suite.xml"))
	for i := 1; i < 1000; i++ {
		fmt.Fprintf(&text, "- {id: c%d, app: a%d, argv: [sh, -c, 'seq 1000; test %d != 0'], exit_code_only: true}\n", i, i/20, i%10)
	}
	testenv.Write(b, dir, map[string]string{"qualify.yaml": text.String(), "suite.xml": "<testsuite>" + report.String() + "</testsuite>"})
	return filepath.Join(dir, "qualify.yaml")
}

// BenchmarkLargeReceipt times the commands on a receipt of 100,000 files, 1,000 checks and a million test cases.
// Each of them verifies first. For diff, every case has changed its outcome.
func BenchmarkLargeReceipt(b *testing.B) {
	qualify, dir := testenv.Build(b, "cmd/qualify"), b.TempDir()
	repo, _ := manyFiles(b, 100_000)
	// Some checks fail, and so the commands that exit by the verdict give 1.
	failing := func(args ...string) []string {
		return append([]string{"sh", "-c", `"$@" >/dev/null; test $? = 1`, "sh", qualify}, args...)
	}
	quiet := func(args ...string) []string {
		return append([]string{"sh", "-c", `"$@" >/dev/null`, "sh", qualify}, args...)
	}
	succeed(b, dir, failing("run", "-m", largeRun(b, repo, 1_000_000, ""), "-o", "old")...)
	succeed(b, dir, failing("run", "-m", largeRun(b, repo, 1_000_000, "<failure>assert 1 == 2</failure>"), "-o", "new")...)
	succeed(b, dir, quiet("diff", "old", "old")...) // exits with 1 unless the folder is intact
	measure := func(name, dir string, argv []string, leaves string) {
		b.Run(name, func(b *testing.B) {
			clean := func() { testenv.Must(b, os.RemoveAll(filepath.Join(dir, leaves))) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medians(3, clean, func() { succeed(b, dir, argv...) })[1], "qualify-s")
			clean()
			b.ReportMetric(peakMB(b, dir, argv...), "peak-MB")
		})
	}
	measure("verify", dir, failing("verify", "old"), "merged")
	for _, format := range []string{"text", "markdown", "html", "junit", "in-toto"} {
		measure("report-"+format, dir, quiet("report", "old", "--format", format), "merged")
	}
	measure("diff", dir, quiet("diff", "old", "new"), "merged")
	measure("merge", dir, failing("merge", "-o", "merged", "old"), "merged")
	measure("init", repo, quiet("init"), "qualify.yaml")
}

package bench

import (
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

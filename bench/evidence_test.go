package bench

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"testing"
	"time"

	"github.com/qualify/qualify/internal/evidence"
)

// BenchmarkJUnit reads a pytest report of about 100 MB, beside a bare pass over its tokens by encoding/xml.
func BenchmarkJUnit(b *testing.B) {
	const suites, cases = 800, 1000
	var report bytes.Buffer
	report.WriteString(`<?xml version="1.0" encoding="utf-8"?><testsuites>`)
	for s := range suites {
		fmt.Fprintf(&report, `<testsuite name="pytest" tests="%d">`, cases)
		for c := range cases {
			fmt.Fprintf(&report, `<testcase classname="tests.test_solver_%d.TestOrbit" name="test_converges[case-%d]" time="0.001"`, s, c)
			if c%50 == 0 {
				fmt.Fprintf(&report, `><failure message="assert 1 == 2">%s</failure></testcase>`, bytes.Repeat([]byte("&gt;   assert solve(orbit) == 2\n"), 40))
			} else {
				report.WriteString(" />")
			}
		}
		report.WriteString("</testsuite>")
	}
	report.WriteString("</testsuites>")

	var ours, peer time.Duration
	for b.Loop() {
		start := time.Now()
		tests, err := evidence.ReadJUnit(bytes.NewReader(report.Bytes()), nil)
		ours += time.Since(start)
		if err != nil || tests.Tests != suites*cases {
			b.Fatal(tests.Tests, err)
		}
		start = time.Now()
		for tokens := xml.NewDecoder(bytes.NewReader(report.Bytes())); err == nil; {
			_, err = tokens.RawToken()
		}
		peer += time.Since(start)
	}
	b.ReportMetric(float64(b.N*report.Len())/1e6/ours.Seconds(), "MB/s")
	b.ReportMetric(peer.Seconds()/ours.Seconds(), "x-encoding/xml")
}

package bench

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/qualify/qualify/internal/evidence"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/testenv"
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

// BenchmarkParity compares two files of 60 MB whose records have their keys in another order, and their numbers
// within the tolerance. The peer only decodes them, with encoding/json.
func BenchmarkParity(b *testing.B) {
	files := map[string][]byte{"a": {'['}, "b": {'['}}
	for i := range 900_000 {
		value := math.Sqrt(float64(i))
		files["a"] = fmt.Appendf(files["a"], `{"id": %d, "name": "row %d", "value": %v},`, i, i, value)
		files["b"] = fmt.Appendf(files["b"], `{"id": %d, "value": %v, "name": "row %d"},`, i, value+1e-11, i)
	}
	dir := b.TempDir()
	for name := range files {
		files[name] = append(files[name], "{}]"...)
		testenv.Must(b, os.WriteFile(filepath.Join(dir, name), files[name], 0o644))
	}
	open := func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(dir, name)) }
	t := medians(3, func() {
		if differences, err := evidence.Compare(&manifest.Parity{Files: []string{"a", "b"}, Tolerance: 1e-9}, open); err != nil || differences != nil {
			b.Fatal(differences, err)
		}
	}, func() {
		for _, text := range files {
			testenv.Must(b, json.Unmarshal(text, new(any)))
		}
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(t[0], "qualify-s")
	b.ReportMetric(t[1]/t[0], "x-encoding/json")
}

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

// BenchmarkLineageCheck times the whole command, with its sandbox, 24 runs and receipt, on the helpdesk example.
func BenchmarkLineageCheck(b *testing.B) {
	qualify, helpdesk := testenv.Build(b, "cmd/qualify"), testenv.Build(b, "examples/helpdesk")
	_, checks, _ := strings.Cut(testenv.Read(b, "../examples/helpdesk/qualify.yaml"), "\nchecks:")
	repo := testenv.Repo(b, map[string]string{"qualify.yaml": "schema: qualify.manifest.v1\nsources: [{root: ., revision: HEAD}]\nchecks:" +
		strings.Replace(checks, "go, run, ./examples/helpdesk", helpdesk, 1)})
	for b.Loop() {
		seconds := medians(9, func() { succeed(b, repo, qualify, "run", "--output-dir", filepath.Join(b.TempDir(), "out")) })
		b.ReportMetric(1000*seconds[0], "ms/24-runs")
	}
}

// recordedEvents writes n events, five to a request. Each request has its own ids, user, scope and text.
func recordedEvents(b *testing.B, n int, shuffled bool) (path string, megabytes float64) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := make([]string, 0, n)
	for len(lines) < n {
		request, user, record := fmt.Sprintf("REQ-%016x", random.Uint64()), fmt.Sprint("U-", random.IntN(1e5)), fmt.Sprint("R-", random.IntN(1e7))
		common := fmt.Sprintf(`"time": "2030-01-02T10:%02d:%02dZ", "request_id": %q`, random.IntN(60), random.IntN(60), request)
		from, parent, resources := user, "null", fmt.Sprintf(`%q, "projects/%d/*"`, record, random.IntN(1000))
		for _, to := range []string{"coordinator", "specialist", "executor"} {
			id := fmt.Sprintf(`"D-%08x"`, random.Uint32())
			lines = append(lines, fmt.Sprintf(`{"type": "delegation", %s, "id": %s, "parent": %s, "principal": %q, "from": %q, "to": %q, `+
				`"scope": [{"actions": ["comment"], "resources": [%s], "limits": {"text": {"max_length": 200}}}]}`, common, id, parent, user, from, to, resources))
			from, parent, resources = to, id, fmt.Sprintf("%q", record)
		}
		act := fmt.Sprintf(`%s, "delegation": %s, "agent": "executor", "action": "comment", "resource": %q, "params": {"text": "Fixed in build %d."}`,
			common, parent, record, random.Uint32())
		lines = append(lines, fmt.Sprintf(`{"type": "decision", %s, "principal": %q, "effect": "allow"}`, act, user), `{"type": "execution", `+act+`}`)
	}
	if shuffled {
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	}
	path, text := filepath.Join(b.TempDir(), "events.jsonl"), strings.Join(lines, "\n")+"\n"
	testenv.Must(b, os.WriteFile(path, []byte(text), 0o644))
	return path, float64(len(text)) / 1e6
}

// BenchmarkAudit judges a million events, beside a Python loop that only parses them.
func BenchmarkAudit(b *testing.B) {
	qualify, python := testenv.Build(b, "cmd/qualify"), testenv.Need(b, "python3")
	for _, order := range []string{"in-order", "shuffled"} {
		b.Run(order, func(b *testing.B) {
			path, megabytes := recordedEvents(b, 1e6, order == "shuffled")
			for b.Loop() {
				seconds := medians(3, func() { succeed(b, "", qualify, "audit", path) }, func() {
					succeed(b, "", python, "-c", "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)", path)
				})
				b.ReportMetric(seconds[0], "s")
				b.ReportMetric(seconds[1]/seconds[0], "x-json.loads")
				b.ReportMetric(peakMB(b, "", qualify, "audit", path), "peak-MB")
				b.ReportMetric(megabytes, "file-MB")
			}
		})
	}
}

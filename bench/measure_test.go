package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qualify/qualify/internal/testenv"
)

// medians times each contestant in turn, for several rounds after one to warm up, so that all of them
// meet the same noise. It returns seconds.
func medians(rounds int, contestants ...func()) []float64 {
	times := make([][]float64, len(contestants))
	for round := range rounds + 1 {
		for i, run := range contestants {
			start := time.Now()
			run()
			if round > 0 {
				times[i] = append(times[i], time.Since(start).Seconds())
			}
		}
	}
	result := make([]float64, len(times))
	for i := range times {
		slices.Sort(times[i])
		result[i] = times[i][rounds/2]
	}
	return result
}

// extraTimeOnOneCore returns the median share of processor time that a command takes beyond the plain one. The two
// share a core at the same moment: taking turns, a few percent drown in the changing speed of a virtual machine.
func extraTimeOnOneCore(b *testing.B, dir string, rounds int, plain, other []string) float64 {
	b.Helper()
	extra := make([]float64, rounds)
	for round := range rounds {
		var cmds [2]*exec.Cmd
		for _, i := range []int{round % 2, 1 - round%2} {
			cmds[i] = exec.Command(testenv.Need(b, "taskset"), append([]string{"-c", "0"}, [][]string{plain, other}[i]...)...)
			cmds[i].Dir = dir
			testenv.Must(b, cmds[i].Start())
		}
		var used [2]time.Duration
		for i, cmd := range cmds {
			testenv.Must(b, cmd.Wait())
			used[i] = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		}
		extra[round] = used[1].Seconds()/used[0].Seconds() - 1
	}
	slices.Sort(extra)
	return extra[rounds/2]
}

// succeed runs a command that must exit with 0.
func succeed(b *testing.B, dir string, argv ...string) {
	b.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %v\n%s", argv, err, out[max(0, len(out)-2000):])
	}
}

// peakMB runs a command under GNU time. A child of this process would start out with this process's peak.
func peakMB(b *testing.B, dir string, argv ...string) float64 {
	b.Helper()
	report := filepath.Join(b.TempDir(), "peak")
	succeed(b, dir, append([]string{testenv.Need(b, "time"), "-f", "%M", "-o", report}, argv...)...)
	kb, err := strconv.ParseFloat(strings.TrimSpace(testenv.Read(b, report)), 64)
	testenv.Must(b, err)
	return kb / 1000
}

// manyFiles commits n files of 4,500 bytes on average, a hundred to a folder, and returns the repository and
// a file that lists them, separated by NUL.
func manyFiles(b *testing.B, n int) (repo, list string) {
	b.Helper()
	repo, list = testenv.Dir(b), filepath.Join(b.TempDir(), "list")
	random := rand.NewChaCha8([32]byte{})
	sizes := rand.New(random)
	var names strings.Builder
	for i := range n {
		name := fmt.Sprintf("pkg%02d/module%03d/file%05d.txt", i/10000, i/100, i)
		data := make([]byte, 16+int(sizes.ExpFloat64()*4500))
		_, _ = random.Read(data)
		testenv.Must(b, os.MkdirAll(filepath.Join(repo, filepath.Dir(name)), 0o755))
		testenv.Must(b, os.WriteFile(filepath.Join(repo, name), data, 0o644))
		names.WriteString(name + "\x00")
	}
	testenv.Must(b, os.WriteFile(list, []byte(names.String()), 0o644))
	testenv.Git(b, repo, "init", "-q")
	// Straight into one pack, as in a clone.
	testenv.Git(b, repo, "-c", "core.bigFileThreshold=1", "-c", "pack.compression=0", "add", "-A")
	testenv.Commit(b, repo)
	succeed(b, repo, "sync")
	return repo, list
}

// opensslPass hashes the listed files on two cores.
func opensslPass(b *testing.B, repo, list string) {
	b.Helper()
	succeed(b, repo, "sh", "-c", `xargs -0 -P2 "$0" dgst -sha256 <"$1" >/dev/null`, testenv.Need(b, "openssl"), list)
}

// trivialChecks writes a manifest of n checks that run "true" on repo.
func trivialChecks(b *testing.B, repo string, n int) string {
	b.Helper()
	dir := b.TempDir()
	var text strings.Builder
	fmt.Fprintf(&text, "schema: qualify.manifest.v1\nsources: [{root: %q, revision: HEAD}]\nchecks:\n", repo)
	for i := range n {
		fmt.Fprintf(&text, "  - {id: c%d, app: a, layer: unit, scope: s, argv: [\"true\"], exit_code_only: true}\n", i)
	}
	testenv.Write(b, dir, map[string]string{"qualify.yaml": text.String()})
	return filepath.Join(dir, "qualify.yaml")
}

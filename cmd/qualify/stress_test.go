package main

import (
	"crypto/rand"
	"flag"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/qualify/qualify/internal/testenv"
)

var stress = flag.Bool("stress", false, "kill 200 runs, and repeat one 500 times, instead of a few")

func rounds(few, many int) int {
	if *stress {
		return many
	}
	return few
}

// busyProject has evidence of each kind, a dependency, and a daemon with the marker in its command line.
func busyProject(t *testing.T, marker string) string {
	needOverlays(t)
	return project(t, reports,
		scriptCheck("tests", "junit: a.xml", `(setsid sh -c "trap '' TERM; sleep 1000; : `+marker+`" &); seq 5000; touch new; cp pass.xml $OUT/a.xml`),
		scriptCheck("server", "network: loopback, json_evidence: b.json", `echo '{"status": "passed"}' >$OUT/b.json`),
		scriptCheck("last", "needs: [tests], artifacts: [c]", `seq 5000 >$OUT/c`))
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	marker, tmp := rand.Text(), testenv.Dir(t)
	dir, random := busyProject(t, marker), mathrand.New(mathrand.NewPCG(1, 2))
	whole := time.Hour
	for range 3 {
		start := time.Now()
		runManifest(t, dir).exits(0)
		whole = min(whole, time.Since(start))
	}
	ended := map[string]int{}
	for range rounds(15, 200) {
		output := testenv.Dir(t) + "/out"
		cmd := qualifyCommand(t, dir, "--output-dir", output)
		cmd.Env = append(cmd.Env, "TMPDIR="+tmp)
		testenv.Must(t, cmd.Start())
		time.Sleep(time.Duration(random.Int64N(int64(whole) * 5 / 4)))
		_, _ = cmd.Process.Kill(), cmd.Wait()
		eventually(t, "every process is gone", func() bool { return alive(marker) == 0 })
		if _, err := os.Stat(output + "/receipt.json"); err == nil {
			qualify(t, dir, "verify", output).exits(0)
			ended["with a whole receipt"]++
		} else if o := qualify(t, dir, "verify", output); o.code == 0 {
			t.Fatalf("a killed run verifies:\n%s", o.stdout)
		} else if _, err := os.Stat(output); err == nil {
			ended["with no receipt"]++
		} else {
			ended["before the output folder"]++
		}
	}
	runManifest(t, dir, "TMPDIR="+tmp).exits(0)
	if left, _ := os.ReadDir(tmp); len(left) > 0 || strings.Contains(testenv.Read(t, "/proc/self/mounts"), dir) {
		t.Errorf("left a mount, or %v", left)
	}
	t.Log(ended)
}

// The disk that holds the output and the temporary folder grows until a run fits, so it is full at every step of one.
func TestDiskFullAtEveryStep(t *testing.T) {
	t.Parallel()
	o := inMountNamespace(t, busyProject(t, rand.Text()), fmt.Sprintf(`mkdir ../disk; export TMPDIR=$PWD/../disk; size=4
		while mount -t tmpfs -o size=${size}k none ../disk; echo >../disk/first-page; code=0; qualify --output-dir ../disk/out >../said 2>&1 || code=$?; [ $code != 0 ]; do
			echo "${size}k: exit $code"; grep -qi 'no space left' ../said || { cat ../said; exit 1; }
			if qualify verify ../disk/out >/dev/null 2>&1; then echo it verifies; exit 1; fi
			if [ -e ../disk/out/receipt.json ]; then qualify verify ../disk/out | grep intact; fi
			test -z "$(ls ../disk | grep -vx -e out -e first-page)"
			umount ../disk; size=$((size + %d)); test $size -lt 2000
		done
		qualify verify ../disk/out`, rounds(20, 4))).exits(0, "exit 2", "exit 1")
	t.Log(strings.Count(o.stdout, "k: exit"), "sizes were too small")
}

func TestRepeatedRunsAgree(t *testing.T) {
	t.Parallel()
	marker := rand.Text()
	dir := busyProject(t, marker)
	for _, lane := range []string{"one", "two"} {
		t.Run(lane, func(t *testing.T) {
			t.Parallel()
			for range rounds(3, 250) {
				if o := runManifest(t, dir).exits(0); strings.Contains(o.stderr, "DATA RACE") {
					t.Fatal(o.stderr)
				}
			}
		})
	}
}

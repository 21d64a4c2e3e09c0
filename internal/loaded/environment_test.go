package loaded

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/qualify/qualify/internal/testenv"
)

var linuxMarkers = map[string]string{"python_version": "3.12", "python_full_version": "3.12.1", "sys_platform": "linux", "os_name": "posix"}

var requirements = map[string]string{
	"Lib_One":                            "",
	"lib.one[fast] (>=1.9, <2, !=1.8.*)": "",
	"lib-one ~= 1.9":                     "",
	"lib-one~=1.9.0":                     "but lib-one 1.10+cpu is installed",
	"lib-one==1.10.0":                    "",
	"lib-one @ file:///a;b.whl ; os_name != 'nt'": "",
	"lib-one>=one":                                                  "which can't be read",
	"two; python_version >= '3.9'":                                  "which isn't installed",
	"two; python_version < '3.9'":                                   "",
	"two; extra == 'docs'":                                          "",
	`two; "linux" not in sys.platform`:                              "",
	"two; os_name == 'posix' or os_name == 'nt' and extra == 'a'":   "which isn't installed",
	"two; (os_name == 'posix' or os_name == 'nt') and extra == 'a'": "",
	"two; colour == 'red'":                                          "which can't be read",
	"two; (os_name == 'nt'":                                         "which can't be read",
	"two; " + strings.Repeat("(", 1_000_000):                        "which can't be read",
}

var oneInstalled = map[string]distribution{"lib-one": {Name: "lib-one", Version: "1.10+cpu"}}

func TestUnmetRequirements(t *testing.T) {
	for text, want := range requirements {
		if got := unmet(text, linuxMarkers, oneInstalled); got != want {
			t.Errorf("%.80s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzUnmet(f *testing.F) {
	for text := range requirements {
		f.Add(text[:min(len(text), 100)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := unmet(text, linuxMarkers, nil); strings.HasPrefix(got, "but") {
			t.Errorf("with nothing installed: %s", got)
		}
	})
}

func TestSpecifiersAgreeWithPackaging(t *testing.T) {
	python, random := testenv.Env(t, "QUALIFY_TEST_TOOLS")+"/venv/bin/python", rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	release := func() string { return pick("", "", "", "1!") + pick("1.0", "1.0", "1.0.0", "1.0.1", "1.10", "2.0") }
	public := func() string {
		return release() + pick("", "", "a1", "-beta.2", "rc1", "c1") + pick("", "", ".post1", "-2") + pick("", "", ".dev0", "dev3")
	}
	var lines []string
	for range 5000 {
		op, target := pick("==", "!=", "~=", "<", "<=", ">", ">="), public()
		if op == "==" || op == "!=" {
			target = pick(target, target+"+cpu", release()+".*")
		}
		lines = append(lines, fmt.Sprint(public()+pick("", "", "+cpu"), " ", op, " ", target))
	}
	cmd := exec.Command(python, "-c", `import sys; from packaging.specifiers import Specifier
for version, op, target in map(str.split, sys.stdin): print(Specifier(op + target).contains(version, prereleases=True))`)
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n"))
	out, err := cmd.Output()
	testenv.Must(t, err)
	answers := strings.Fields(string(out))
	for i, line := range lines {
		f := strings.Fields(line)
		if met, ok := satisfies(f[0], f[1], f[2]); !ok || met != (answers[i] == "True") {
			t.Errorf("%s: packaging says %s", line, answers[i])
		}
	}
}

package backends

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/landlock"
	"github.com/qualify/qualify/internal/sandbox/linux"
	"github.com/qualify/qualify/internal/sandbox/namespaces"
	"github.com/qualify/qualify/internal/testenv"
)

func onEachBackend(t *testing.T, test func(t *testing.T, s *sandbox.Sandbox)) {
	abi := linux.LandlockABI()
	for name, start := range map[string]func(string) (sandbox.Backend, error){
		"namespaces": func(dir string) (sandbox.Backend, error) { return namespaces.New(dir, abi) },
		"landlock":   func(dir string) (sandbox.Backend, error) { return landlock.New(dir, abi, "cause", "remedy") },
	} {
		t.Run(name, func(t *testing.T) {
			s, err := sandbox.New(nil, start)
			if err != nil {
				testenv.Skip(t, "needs this backend: %v", err)
			}
			t.Cleanup(s.Close)
			test(t, s)
		})
	}
}

// shell runs a script in a new box, which it returns stopped.
func shell(t *testing.T, s *sandbox.Sandbox, spec sandbox.Spec, script string) (string, sandbox.Box, error) {
	spec.Network = receipt.DenyAll
	box, err := s.Open(spec)
	if err != nil {
		return "", nil, err
	}
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + box.Private() + "/home"}
	out, err := sandbox.Output(t.Context(), box, sandbox.Command{Path: "/bin/sh", Argv: []string{"sh", "-ec", script}, Dir: "/", Env: env}, nil)
	box.Stop()
	return string(out), box, err
}

func mustRun(t *testing.T, s *sandbox.Sandbox, spec sandbox.Spec, script string) sandbox.Box {
	t.Helper()
	_, box, err := shell(t, s, spec, "set -x; no() { if \"$@\"; then exit 1; fi; }; "+script)
	testenv.Must(t, err)
	t.Cleanup(box.Close)
	return box
}

// A model has the kind of each entry of a Spec, by real path.
type model map[string][]string

// kinds are in the order in which they win for one path.
var kinds = []string{"output", "overlay", "visible", "empty", "hidden"}

func (m model) readable(path string) bool {
	for _, dir := range m["output"] {
		if sandbox.Within(path, dir) {
			return true
		}
	}
	for ; path != "/"; path = filepath.Dir(path) {
		for _, kind := range kinds {
			if slices.Contains(m[kind], path) {
				return kind == "overlay" || kind == "visible"
			}
		}
	}
	return false
}

// makeTree makes three levels of folders, each with a file that holds its own path.
func makeTree(t *testing.T, dir string, depth int) (folders []string) {
	testenv.Write(t, dir, map[string]string{"f": dir + "/f\n"})
	folders = []string{dir}
	if depth > 0 {
		folders = slices.Concat(folders, makeTree(t, dir+"/a", depth-1), makeTree(t, dir+"/ab", depth-1))
	}
	return folders
}

func TestABoxReadsExactlyItsView(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		top := testenv.Dir(t)
		folders := makeTree(t, top+"/tree", 2)
		var files []string
		for _, dir := range folders {
			files = append(files, dir+"/f")
			testenv.Must(t, os.Symlink(top+"/tree", dir+"/link"))
		}
		rapid.Check(t, func(r *rapid.T) {
			var spec sandbox.Spec
			m := model{}
			var script strings.Builder
			for range rapid.IntRange(1, 7).Draw(r, "entries") {
				kind := rapid.SampledFrom(kinds[1:]).Draw(r, "kind")
				path := rapid.SampledFrom(folders).Draw(r, "folder")
				if (kind == "visible" || kind == "hidden") && rapid.Bool().Draw(r, "file") {
					path += "/f"
				}
				m[kind] = append(m[kind], path)
				if kind != "hidden" && rapid.Bool().Draw(r, "through a link") {
					path = strings.Replace(path, top+"/tree", rapid.SampledFrom(folders).Draw(r, "link")+"/link", 1)
					fmt.Fprintf(&script, "test -e %s; ", path)
				}
				switch kind {
				case "overlay":
					spec.Overlays = append(spec.Overlays, sandbox.Overlay{Path: path})
				case "visible":
					spec.Visible = append(spec.Visible, path, path+"/absent")
				case "empty":
					spec.Empty = append(spec.Empty, path)
				case "hidden":
					spec.Hidden = append(spec.Hidden, path, path+"-absent/inner")
				}
			}
			if rapid.Bool().Draw(r, "has output") {
				spec.Output = rapid.SampledFrom(folders[1:]).Draw(r, "output")
				m["output"] = []string{spec.Output}
			}
			var want strings.Builder
			for _, file := range files {
				if m.readable(file) {
					want.WriteString(file + "\n")
				} else if s.Info().Overlays {
					fmt.Fprintf(&script, "test ! -e %s; ", file)
				}
			}
			for _, dir := range folders {
				if m.readable(dir) {
					fmt.Fprintf(&script, ": <%s; ", dir)
				}
			}
			got, box, err := shell(t, s, spec, "set -x; "+script.String()+"cat "+strings.Join(files, " ")+" || true")
			if box != nil {
				box.Close()
			}
			if err != nil || got != want.String() {
				r.Fatalf("%+v: %v\nread:\n%swant:\n%s", spec, err, got, &want)
			}
		})
	})
}

func TestHiddenWithinTheWholeHost(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		spec := sandbox.Spec{Visible: []string{"/"}, Hidden: []string{"/etc/group", "/var"}}
		mustRun(t, s, spec, "no cat /etc/group; cat /etc/passwd; ls / /etc; no touch /etc/new; no touch /new")
		mustRun(t, s, sandbox.Spec{}, "cat /etc/group; no ls /var/lib; no touch /new")
	})
}

func TestALinkShowsNothingMore(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"in/key": "", "in/file": "", "out/file": ""})
		testenv.Must(t, os.Symlink("../out", dir+"/in/out"))
		testenv.Must(t, os.Symlink("key", dir+"/in/alias"))
		spec := sandbox.Spec{Visible: []string{dir + "/out/../in"}, Hidden: []string{dir + "/in/key"}}
		mustRun(t, s, spec, "cd "+dir+"/out/../in; cat file; no cat out/file; no cat alias; no ln key $HOME/key; no cat /proc/$PPID/root$PWD/key")
	})
}

func TestWritablePlaces(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"home/secret": "", "home/tool/file": "", "other/secret": "", "shown/file": ""})
		spec := sandbox.Spec{
			Empty:    []string{dir + "/home"},
			Visible:  []string{dir + "/home/tool", dir + "/shown"},
			Overlays: []sandbox.Overlay{{Path: dir + "/other/new/cache"}, {Path: dir + "/shown/cache"}},
		}
		script := "cd " + dir + "; no cat home/secret; no cat other/secret; cat home/tool/file; no touch home/tool/new"
		if s.Info().Overlays {
			script += "; touch home/new other/new/cache/new shown/cache/new"
		}
		mustRun(t, s, spec, script)
		if left, _ := filepath.Glob(dir + "/*/[nc]*"); len(left) > 0 {
			t.Errorf("the host has %v", left)
		}
	})
}

func TestMissedNamesWhatTheViewLacks(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"in/file": "", "in/hidden": "", "opened": "", "examined": "", "executed": "", "unsought": ""})
		spec := sandbox.Spec{Visible: []string{dir + "/in"}, Hidden: []string{dir + "/in/hidden"}, Trace: true}
		script := "cd " + dir + `/in; cat file /dev/null; no cat hidden; no cat ../opened; no cat ../absent; test -e ../examined || true
			no $PWD/../executed; test -d ..; test -d $HOME; no test -e $HOME/.tool/config`
		box := mustRun(t, s, spec, script)
		want := []string{box.Private() + "/home/.tool/config", dir + "/examined", dir + "/executed", dir + "/in/hidden", dir + "/opened"}
		slices.Sort(want)
		if got := box.Missed(""); !slices.Equal(got, want) {
			t.Errorf("missed %q, want %q", got, want)
		}
		spec.Trace = false
		if got := mustRun(t, s, spec, script).Missed(""); got != nil {
			t.Errorf("without a trace: %q", got)
		}
	})
}

func TestManyHiddenFiles(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"kept": "", "29999": ""})
		spec := sandbox.Spec{Overlays: []sandbox.Overlay{{Path: dir}}}
		for i := range 30_000 {
			spec.Hidden = append(spec.Hidden, fmt.Sprint(dir, "/", i))
		}
		for range 2 {
			mustRun(t, s, spec, "cd "+dir+"; ls; cat kept; no cat 29999").Close()
		}
	})
}

// An overlay can't be mounted on "/", which holds mount points.
func TestHiddenWhereTheOverlayIsRefused(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		spec := sandbox.Spec{Overlays: []sandbox.Overlay{{Path: "/"}}, Hidden: []string{"/etc/group"}}
		box := mustRun(t, s, spec, "no cat /etc/group; cat /etc/passwd; no touch /etc/new; test ! -e $HOME/../root")
		if len(box.ReadOnly()) != 1 {
			t.Errorf("read-only: %q", box.ReadOnly())
		}
	})
}

func TestTheViewAsNobody(t *testing.T) {
	if os.Geteuid() != 0 {
		return // the other tests have run as an ordinary user
	}
	const nobody = 65534
	cmd := exec.CommandContext(t.Context(), sandbox.Self, "-test.skip=Many", "-rapid.checks=30", "-rapid.nofailfile")
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestWritesLastInEachWritableFolder(t *testing.T) {
	onEachBackend(t, func(t *testing.T, s *sandbox.Sandbox) {
		work, err := s.TempDir()
		testenv.Must(t, err)
		other := testenv.Dir(t)
		spec := sandbox.Spec{Output: testenv.Dir(t), Writable: []string{work, other}}
		mustRun(t, s, spec, "cd "+work+"; echo a >f; chmod +x f; cp f "+other+"; cp f "+spec.Output+"; no touch ../files/new").Close()
		if got := testenv.Read(t, work, "f") + testenv.Read(t, other, "f") + testenv.Read(t, spec.Output, "f"); got != "a\na\na\n" {
			t.Errorf("the folders hold %q", got)
		}
	})
}

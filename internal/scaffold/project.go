package scaffold

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/textfile"
	"github.com/qualify/qualify/internal/verdict"
)

// A project is what init found in a folder, and what it will write for it. Names are relative to dir.
type project struct {
	dir     string
	files   []string // the project's own, committed or not, sorted
	ignored []string // by git; a folder ends in a slash

	exclude map[string]bool
	inputs  []string
	checks  []*check
	ids     map[string]int
	steps   []string
	omitted []string

	// A monorepo has hundreds of projects, which mostly share their Python.
	environments map[string][]string    // by the folder that holds them
	pythons      map[string]interpreter // by the folder that chooses the version
	uvCaches     map[string]string      // by the build's requirements and the Python
}

var (
	// byproducts are what tools leave behind. They aren't the project's, even where it forgot to ignore them.
	byproducts       = strings.Fields("node_modules .hypothesis .tox .nox .venv package-lock.json pnpm-lock.yaml yarn.lock Cargo.lock uv.lock")
	byproductEndings = strings.Fields(".egg-info .o .so .dylib")
	generatedCode    = strings.Fields("*.py *.so *.pyd *.dylib *.go *.js *.mjs *.cjs *.ts *.node *.wasm *.rs *.java *.jar *.sh")
	// builtBy has the folders that a build makes beside one of these files.
	builtBy = map[string][]string{"target": {"Cargo.toml", "pom.xml"}, "build": {"setup.py", "pyproject.toml"}}
	// foreign folders hold projects whose tests aren't this one's.
	foreign = strings.Fields("testdata fixtures vendor third_party examples example node_modules")
)

func survey(dir string) (*project, error) {
	p := &project{dir: dir, exclude: map[string]bool{}, ids: map[string]int{},
		environments: map[string][]string{}, pythons: map[string]interpreter{}, uvCaches: map[string]string{}}
	tracked, err := p.git("--cached")
	if err != nil {
		return nil, err
	}
	ignored, err := p.git("--others", "--exclude-standard", "--ignored", "--directory", "--no-empty-directory")
	if err != nil {
		return nil, err
	}
	untracked, err := p.git("--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	p.files = slices.Clone(tracked)
	slices.Sort(p.files)
	var unknown []string
	for _, name := range untracked {
		if part := p.byproduct(name); part == "" {
			unknown = append(unknown, name)
		} else {
			p.leaveOut(part)
		}
	}
	p.files = append(p.files, unknown...)
	slices.Sort(p.files)
	p.ignored = ignored
	if len(unknown) > 0 {
		p.step("commit, ignore or remove what git doesn't track: %s", plain.List(unknown))
	}
	return p, nil
}

// settleIgnored lets what git ignores stand in the tree, where no check sees it.
func (p *project) settleIgnored() {
	var code []string
	for _, name := range p.ignored {
		isOwn := !strings.HasSuffix(name, "/") && p.byproduct(path.Dir(name)) == "" && !p.exclude[name]
		if isOwn && p.isInput(name) {
			p.inputs = append(p.inputs, literal(name))
			continue
		}
		if isOwn && matches(name, generatedCode...) {
			code = append(code, name)
		}
		p.leaveOut(strings.TrimSuffix(name, "/"))
	}
	if len(code) > 0 && !slices.ContainsFunc(p.checks, func(c *check) bool { return c.Produces != nil }) {
		p.omit(`%s: no check sees code that git ignores; if the tests need it, add a check that "produces" it`, plain.List(code))
	}
}

// laterOutputs are what working on a project by hand leaves behind.
var laterOutputs = strings.Fields("htmlcov coverage .nyc_output .hypothesis .tox .nox build dist lib out .env db.sqlite3")

// leaveOutLaterOutputs spares the run a refusal for those that git will ignore once they are there.
func (p *project) leaveOutLaterOutputs() {
	folders := map[string]bool{".": true}
	for _, c := range p.checks {
		folders[path.Clean(c.Cwd)] = true
	}
	args := []string{"-c", "core.fsmonitor=false", "check-ignore", "--"}
	for dir := range folders {
		for _, name := range laterOutputs {
			args = append(args, "./"+path.Join(dir, name)+"/")
		}
	}
	for line := range strings.Lines(p.ask(".", "git", args...)) {
		if !strings.HasPrefix(line, `"`) { // git quotes an unusual name
			p.leaveOut(path.Clean(strings.TrimSpace(line)))
		}
	}
}

// isInput reports whether an ignored file is loaded, and yet holds no code that a test is about: Yarn's loader, or a
// version. Nothing would make a version file in a fresh clone unless a tracked file names it.
func (p *project) isInput(name string) bool {
	if slices.Contains(source.VersionFiles, path.Base(name)) {
		return p.ask(".", "git", "-c", "core.fsmonitor=false", "grep", "-lF", path.Base(name), "--", ":!*.gitignore") != ""
	}
	return slices.Contains([]string{".pnp.cjs", ".pnp.loader.mjs", ".pnp.data.json"}, path.Base(name))
}

func (p *project) git(args ...string) ([]string, error) {
	cmd := exec.Command("git", append([]string{"-c", "core.fsmonitor=false", "ls-files", "-z"}, args...)...)
	cmd.Dir = p.dir
	cmd.Env = source.GitEnv()
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said := strings.TrimSpace(strings.TrimPrefix(string(exit.Stderr), "fatal: "))
		return nil, &verdict.Refusal{Problem: "git can't list the files of " + p.dir, Details: strings.Split(said, "\n"),
			Hint: `run init in a git work tree of yours; "git init" makes one`}
	}
	if err != nil {
		return nil, &verdict.Refusal{Problem: "git can't be run: " + err.Error(), Hint: "install git"}
	}
	return slices.DeleteFunc(strings.Split(string(out), "\x00"), func(name string) bool { return name == "" || !utf8.ValidString(name) }), nil
}

// byproduct returns the outermost part of an untracked path that a tool made, or "".
func (p *project) byproduct(name string) string {
	dir := "."
	for segment := range strings.SplitSeq(name, "/") {
		part := path.Join(dir, segment)
		built := slices.ContainsFunc(builtBy[segment], func(file string) bool { return p.exists(dir, file) })
		generated := built || source.IsCache(segment) || slices.Contains(byproducts, segment) || slices.Contains(byproductEndings, path.Ext(segment))
		if p.exclude[part] || !p.holds(part) && (generated || source.IsEnvironment(p.abs(part))) {
			return part
		}
		dir = part
	}
	return ""
}

// leaveOut adds a path to the source's exclude, whether or not it exists yet. A run accepts a cache without that.
func (p *project) leaveOut(name string) {
	if name == "." || p.holds(name) || p.excluded(name) || source.IsCache(name) {
		return
	}
	p.exclude[name] = true
}

func (p *project) excluded(name string) bool {
	return slices.ContainsFunc(upward(name), func(part string) bool { return p.exclude[part] })
}

// holds reports whether name is one of the project's files, or a folder with one.
func (p *project) holds(name string) bool {
	_, found := slices.BinarySearch(p.files, name)
	return found || len(p.below(name)) > 0
}

func (p *project) below(dir string) []string {
	if dir == "." {
		return p.files
	}
	start, _ := slices.BinarySearch(p.files, dir+"/")
	end, _ := slices.BinarySearch(p.files, dir+"0") // '0' follows '/'
	return p.files[start:end]
}

// folders returns those that hold one of the marker files, outer ones first.
func (p *project) folders(markers ...string) (dirs []string) {
	for _, name := range p.files {
		if slices.Contains(markers, path.Base(name)) && !isForeign(name) {
			dirs = append(dirs, path.Dir(name))
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return strings.Compare(strings.TrimPrefix(a, "."), strings.TrimPrefix(b, ".")) })
	return slices.Compact(dirs)
}

// outermost calls add for each folder that isn't inside one that add accepted: a workspace runs its members' tests.
func outermost(dirs []string, add func(dir string) (taken bool)) {
	taken := map[string]bool{}
	for _, dir := range dirs {
		if !slices.ContainsFunc(upward(dir), func(outer string) bool { return taken[outer] }) {
			taken[dir] = add(dir)
		}
	}
}

func isForeign(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(s string) bool {
		return slices.Contains(foreign, s) || s != "." && s != "__tests__" && (s[0] == '.' || s[0] == '_')
	})
}

// has reports whether the name of one of the project's own files below dir matches a pattern.
func (p *project) has(dir string, patterns ...string) bool {
	return slices.ContainsFunc(p.below(dir), func(name string) bool { return matches(name, patterns...) })
}

func matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, path.Base(name))
		return ok
	}) && !isForeign(name)
}

func (p *project) abs(names ...string) string { return filepath.Join(p.dir, path.Join(names...)) }

func (p *project) exists(names ...string) bool { return exists(p.abs(names...)) }

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// read returns the start of a file, or "".
func (p *project) read(names ...string) string {
	f, err := os.OpenFile(p.abs(names...), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := textfile.Read(io.LimitReader(f, 1<<20), textfile.NoLimit)
	return string(data)
}

// upward returns dir and the folders around it, up to the project's.
func upward(dir string) []string {
	dirs := []string{dir}
	for dir != "." {
		dir = path.Dir(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// from returns the relative path from one of the project's folders to a path in it.
func from(dir, name string) string {
	relative, _ := filepath.Rel(dir, name)
	return literal(relative)
}

package view

import (
	"bufio"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/source"
)

// addNamed shows the folders that the command names as tools, and then the files as inputs.
func (v *View) addNamed(command Command) {
	var paths []string
	add := func(text, why, via string) {
		for _, path := range pathsIn(text, v.spec.Cwd) {
			v.addFolder(path, why, via)
			paths = append(paths, path)
		}
		// A path in a shell's script isn't named, but a program there still needs its installation.
		for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"';:=<>()&|", r) }) {
			if strings.Contains(word, "/bin/") {
				v.addInstallationOf(sandbox.Join(v.spec.Cwd, word), why)
			}
		}
	}
	for _, item := range command.Argv {
		add(item, "argv", "")
	}
	add(v.spec.ControlPython, "control_python", "")
	for _, name := range slices.Sorted(maps.Keys(command.Env)) {
		switch value := command.Env[name]; {
		case name == "TMPDIR":
			v.addTemporary(value, command.Output)
		case name != "PATH" && name != "HOME" && (v.spec.Env[name] != "" || slices.Contains(v.spec.PassEnv, name)):
			add(value, "env", name)
		}
	}
	v.addCwd()
	if program, err := sandbox.LookPath(command.Argv[0], v.spec.Cwd, command.Env["PATH"]); err == nil && !slices.Contains(paths, program) {
		paths = append(paths, program)
	}
	for _, path := range slices.Concat(paths, v.versionFiles()) {
		v.addFile(path)
	}
}

// pathsIn finds the paths in "PATH", "-IPATH", "--option=PATH", "PATH:PATH" and a class path's "PATH/*".
func pathsIn(text, cwd string) (paths []string) {
	parts := []string{text}
	separators := ":=,"
	if strings.HasPrefix(text, "-") { // perhaps several options, as in MAVEN_OPTS
		parts = append(parts, strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators+" ", r) })...)
	}
	if !strings.ContainsAny(text, "\n;|&") {
		parts = append(parts, strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })...)
	}
	for _, part := range slices.Compact(parts) {
		if len(part) > 2 && part[0] == '-' && part[2] == '/' {
			part = part[2:]
		}
		if part != "" {
			paths = append(paths, sandbox.Join(cwd, strings.TrimSuffix(part, "/*")))
		}
	}
	return paths
}

// addTemporary makes a TMPDIR that the check is given writable. Every sandbox has a /tmp and an {output} for it.
func (v *View) addTemporary(dir, output string) {
	real := source.RealPath(dir)
	switch {
	case !filepath.IsAbs(dir) || real == "/tmp" || sandbox.Within(dir, output):
	case v.planner.mayInfer(real) || v.planner.treeOf(real) != nil && !exists(real):
		v.addTool(dir, "env", "TMPDIR")
		v.writable = append(v.writable, dir)
	case !v.planner.sources.IsTracked(real):
		v.empty = append(v.empty, dir)
	}
}

// addCwd gives the check its folder, if that lies outside the sources.
func (v *View) addCwd() {
	cwd := v.spec.Cwd
	switch real := v.cwd; {
	case v.planner.treeOf(real) != nil:
		v.addWithLinks(cwd, real)
	case v.planner.mayInfer(real) && !v.planner.holdsTree(real):
		v.addTool(cwd, "cwd", "")
		v.writable = append(v.writable, cwd)
	default:
		v.empty = append(v.empty, cwd)
	}
}

// addFile shows a named file as an input, unless it is the sources' or a tool's. A script gets its interpreter.
func (v *View) addFile(path string) {
	p := v.planner
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	real := source.RealPath(path)
	if v.isPrivate(real) {
		return
	}
	if v.built.Covers(real) && !v.shown.Covers(real) && !p.sources.IsTracked(real) || v.isStale(real) {
		return
	}
	if interpreter := interpreterOf(real); interpreter != "" {
		v.addProgram(interpreter, "#! line")
	}
	if p.sources.IsTracked(real) || source.NewPathSet("/proc", "/sys").Covers(real) {
		return
	}
	if isExecutable(real) {
		v.addInstallationOf(source.RealParent(path), "program")
		v.addInstallationOf(real, "program")
	}
	held := p.inSystem(real) || v.shown.Covers(real) && (p.treeOf(real) == nil || !v.shown.Covers(p.treeOf(real).Top))
	if !held {
		v.Inputs = append(v.Inputs, real)
	}
	v.show(path)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 != 0
}

// interpreterOf returns the program that a script's "#!" line names.
func interpreterOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 512)).ReadString('\n')
	command, isScript := strings.CutPrefix(line, "#!")
	if words := strings.Fields(command); isScript && len(words) > 0 && filepath.IsAbs(words[0]) {
		return words[0]
	}
	return ""
}

package manifest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/qualify/qualify/internal/plain"
)

// placeholder leaves alone what only a shell understands, such as $NAME, ${1} and ${NAME:-x}.
var placeholder = regexp.MustCompile(`\$\$\{|\{output\}|\$\{([A-Za-z_]\w*)\}`)

// Expand returns an argv item or an env value as the command gets it. What is put in isn't read again.
func (m *Manifest) Expand(s, output string) string {
	s = m.Place.Moves.Apply(s)
	if m.Dialect.literal {
		return strings.ReplaceAll(s, "{output}", output)
	}
	return placeholder.ReplaceAllStringFunc(s, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "{output}":
			return output
		}
		return os.Getenv(strings.Trim(match, "${}"))
	})
}

// variables returns the NAME of each ${NAME} in s.
func variables(s string) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(s, -1) {
		if match[1] != "" {
			names = append(names, match[1])
		}
	}
	return names
}

// HasVariable reports whether s takes a ${NAME} from the environment, in a schema that has them.
func HasVariable(s string) bool { return len(variables(s)) > 0 }

// resolve brings in the caller's environment and the manifest's folder.
func (l *loader) resolve(dir string) {
	m := l.m
	m.Variables = map[string]string{}
	for i := range m.Sources {
		s := &m.Sources[i]
		at := top("sources").item(i)
		s.Root = l.absolute(at.at("root"), s.Root, dir)
		if m.Place.Was != "" {
			continue
		}
		revision, ok := l.substitute(at.at("revision"), s.Revision)
		if ok && revision != s.Revision {
			s.Revision = l.revision(at.at("revision"), revision)
		}
	}
	for _, c := range l.checks {
		l.resolveCommand(c, dir)
		l.resolvePaths(c.at("inputs"), c.Inputs, dir)
		if c.Requires != nil {
			for i, name := range c.Requires.Commands {
				c.Requires.Commands[i], _ = l.substitute(c.at("requires").at("commands").item(i), name)
			}
		}
	}
}

// resolveCommand leaves argv and env as typed, but requires their variables to be set.
func (l *loader) resolveCommand(c *check, dir string) {
	for i, arg := range c.Argv {
		l.substitute(c.at("argv").item(i), arg)
	}
	for name, value := range c.Env {
		if HasVariable(value) {
			l.substitute(c.envAt(name), value)
		}
	}
	if c.Lineage != nil && c.Lineage.Model != nil {
		for i, arg := range c.Lineage.Model.Argv {
			l.substitute(c.at("lineage").at("model").at("argv").item(i), arg)
		}
	}
	if c.Cwd != "" {
		c.Cwd = l.absolute(c.at("cwd"), c.Cwd, dir)
	} else if c.Parity == nil && len(l.m.Sources) > 0 {
		c.Cwd = l.m.Sources[0].Root
	}
	l.resolvePaths(c.at("scratch"), c.Scratch, dir)
	l.resolvePaths(c.at("tools"), c.Tools, dir)
	l.resolveReads(c, dir)
	if c.ControlPython != "" && !isProgramName(c.ControlPython) {
		c.ControlPython = l.absolute(c.at("control_python"), c.ControlPython, dir)
	}
}

func (l *loader) resolveReads(c *check, dir string) {
	typed := c.Reads
	c.Reads = nil
	for i, entry := range typed {
		name, negated := strings.CutPrefix(entry, "!")
		path := l.absolute(c.at("reads").item(i), name, dir)
		if negated {
			c.Hides = append(c.Hides, path)
		} else {
			c.Reads = append(c.Reads, path)
		}
	}
}

// isProgramName reports whether a program is looked up on PATH.
func isProgramName(text string) bool { return !strings.ContainsAny(text, "/$\x00") }

func (l *loader) resolvePaths(at *place, paths []string, dir string) {
	for i, p := range paths {
		paths[i] = l.absolute(at.item(i), p, dir)
	}
}

// Products returns the absolute paths that the check produces.
func (c *Check) Products() (paths []string) {
	for _, name := range c.Produces {
		paths = append(paths, filepath.Join(c.Cwd, name))
	}
	return paths
}

// substitute puts in the variables, and reports whether all were set. Each that isn't set is a fault.
func (l *loader) substitute(at *place, s string) (string, bool) {
	if l.m.Dialect.literal {
		return l.m.Place.Moves.Apply(s), true
	}
	allSet := true
	for _, name := range variables(s) {
		if value, set := os.LookupEnv(name); set {
			l.m.Variables[name] = value
			continue
		}
		allSet = false
		switch name {
		case "output":
			l.fault(at, "${output} is not set; the output folder is {output}, without a $")
		case "VIRTUAL_ENV", "CONDA_PREFIX":
			l.fault(at, `${%s} is not set; activate the environment, or start qualify in it, as with "poetry run qualify"`, name)
		default:
			l.fault(at, "${%s} is not set; export it, or write $${%[1]s} to leave it to the command", plain.Shorten(name))
		}
	}
	return l.m.Expand(s, "{output}"), allSet
}

func (l *loader) absolute(at *place, typed, dir string) string {
	p, ok := l.substitute(at, typed)
	if ok && p == "" && typed != "" {
		l.fault(at, "%s is empty in this environment", quote(typed))
	}
	if filepath.IsAbs(p) {
		return filepath.Clean(p)
	}
	if l.m.Place.Was != "" {
		return l.m.Place.Path(p)
	}
	return filepath.Join(dir, p)
}

package manifest

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/qualify/qualify/internal/plain"
)

// Expand returns an argv item or an env value as the command gets it. What is put in isn't read again.
func (m *Manifest) Expand(s, output string) string {
	if m.rules().literal {
		return strings.ReplaceAll(s, "{output}", output)
	}
	return expand(s, output, os.Getenv)
}

// expand leaves alone what only a shell understands, such as $NAME, ${1} and ${NAME:-x}.
func expand(s, output string, variable func(name string) string) string {
	if !strings.Contains(s, "{") {
		return s
	}
	var b strings.Builder
	for s != "" {
		if rest, ok := strings.CutPrefix(s, "$${"); ok {
			b.WriteString("${")
			s = rest
		} else if name, rest, ok := cutVariable(s); ok {
			b.WriteString(variable(name))
			s = rest
		} else if rest, ok := strings.CutPrefix(s, "{output}"); ok {
			b.WriteString(output)
			s = rest
		} else {
			b.WriteByte(s[0])
			s = s[1:]
		}
	}
	return b.String()
}

func cutVariable(s string) (name, rest string, ok bool) {
	if s, ok = strings.CutPrefix(s, "${"); !ok {
		return "", "", false
	}
	rest = strings.TrimLeft(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_")
	name = s[:len(s)-len(rest)]
	rest, ok = strings.CutPrefix(rest, "}")
	return name, rest, ok && name != "" && name[0] > '9'
}

// HasVariable reports whether s takes a ${NAME} from the environment, in a schema that has them.
func HasVariable(s string) (found bool) {
	expand(s, "", func(string) string { found = true; return "" })
	return found
}

// resolve brings in the caller's environment and the manifest's folder.
func (l *loader) resolve(dir string) {
	m := l.m
	for i := range m.Sources {
		s, at := &m.Sources[i], top("sources").item(i)
		s.Root = l.absolute(at.at("root"), s.Root, dir)
		if revision, ok := l.substitute(at.at("revision"), s.Revision); ok && revision != s.Revision {
			s.Revision = l.revision(at.at("revision"), revision)
		}
	}
	for _, c := range l.checks {
		l.resolveCommand(c, dir)
		for i, p := range c.Inputs {
			c.Inputs[i] = l.absolute(c.at("inputs").item(i), p, dir)
		}
		if c.Requires != nil {
			for i, name := range c.Requires.Commands {
				c.Requires.Commands[i], _ = l.substitute(c.at("requires").at("commands").item(i), name)
			}
		}
	}
}

func (l *loader) resolveCommand(c *check, dir string) {
	for i, arg := range c.Argv {
		for _, unset := range l.unset(arg) {
			l.unsetFault(c.at("argv").item(i), unset)
		}
	}
	for name, value := range c.Env {
		for _, unset := range l.unset(value) {
			l.unsetFault(c.envAt(name), unset)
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
	for i, p := range c.Scratch {
		c.Scratch[i] = l.absolute(c.at("scratch").item(i), p, dir)
	}
	if c.ControlPython != "" {
		c.ControlPython = l.absolute(c.at("control_python"), c.ControlPython, dir)
	}
}

func (l *loader) unset(s string) (names []string) {
	if !l.rules.literal {
		expand(s, "", func(name string) string {
			if _, set := os.LookupEnv(name); !set {
				names = append(names, name)
			}
			return ""
		})
	}
	return names
}

func (l *loader) unsetFault(at *place, name string) {
	if name = plain.Shorten(name); name == "output" {
		l.fault(at, "${output} is not set; the output folder is {output}, without a $")
		return
	}
	l.fault(at, "${%s} is not set; export it, or write $${%s} to leave it to the command", name, name)
}

// substitute puts in the variables, and reports whether all were set.
func (l *loader) substitute(at *place, s string) (string, bool) {
	unset := l.unset(s)
	for _, name := range unset {
		l.unsetFault(at, name)
	}
	return l.m.Expand(s, "{output}"), len(unset) == 0
}

func (l *loader) absolute(at *place, typed, dir string) string {
	p, ok := l.substitute(at, typed)
	if ok && p == "" && typed != "" {
		l.fault(at, "%s is empty in this environment", quote(typed))
	}
	if filepath.IsAbs(p) {
		return filepath.Clean(p)
	}
	return filepath.Join(dir, p)
}

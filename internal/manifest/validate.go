package manifest

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// validate applies the defaults, and finds every fault that needs neither the disk nor the environment.
func (l *loader) validate() {
	m := l.m
	m.Dialect = dialectOf(m.Schema)
	if m.Schema != m.Dialect.schema {
		l.fault(top("schema"), "must be %q, or %q", SchemaQualify, SchemaAGILAB)
	}
	for i, layer := range m.Layers {
		l.layer(top("layers").item(i), layer)
	}
	l.distinct(top("layers"), m.Layers)
	if m.Dialect.layers != nil {
		m.Layers = m.Dialect.layers
	}
	if len(m.Sources) == 0 {
		l.fault(top("sources"), "must list at least one git work tree, with its root and revision")
	}
	for i := range m.Sources {
		l.source(top("sources").item(i), &m.Sources[i])
	}
	if len(m.Checks) == 0 {
		l.fault(top("checks"), "must list at least one check")
	}
	checks := member(l.root, "checks")
	for i := range m.Checks {
		c := &check{Check: &m.Checks[i], place: top("checks").item(i), node: checks.Content[i]}
		if m.Defaults != nil {
			l.inherit(c)
		}
		c.complete()
		l.check(c)
		l.checks = append(l.checks, c)
	}
	owners := l.claimEvidence()
	l.order(owners)
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func (l *loader) required(at *place, value string) {
	if blank(value) {
		l.fault(at, "is required, and can't be empty")
	}
}

func (l *loader) oneOf(at *place, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		l.fault(at, "%s is not one of %s%s", quote(value), strings.Join(allowed, ", "), didYouMean(value, allowed))
	}
}

func (l *loader) distinct(at *place, values []string) {
	seen := make(map[string]bool, len(values))
	for i, v := range values {
		if seen[v] && v != "" {
			l.fault(at.item(i), "%s is listed twice", quote(v))
		}
		seen[v] = true
	}
}

func (l *loader) layer(at *place, name string) {
	l.required(at, name)
	if !blank(name) && l.m.Dialect.layers != nil {
		l.oneOf(at, name, l.m.Dialect.layers...)
	}
}

func (l *loader) source(at *place, s *Source) {
	l.hostPath(at.at("root"), s.Root, l.m.Dialect.literal)
	l.required(at.at("revision"), s.Revision)
	if !blank(s.Revision) && (l.m.Dialect.literal || !HasVariable(s.Revision)) {
		s.Revision = l.revision(at.at("revision"), s.Revision)
	}
	if s.Paths == nil {
		s.Paths = []string{"."}
	} else if len(s.Paths) == 0 {
		l.fault(at.at("paths"), "pins nothing; leave it out to pin the whole root")
	}
	l.sourcePaths(at.at("paths"), s.Paths)
	l.sourcePaths(at.at("exclude"), s.Exclude)
}

var commitID = regexp.MustCompile("^([0-9a-f]{40}|[0-9a-f]{64})$")

func (l *loader) revision(at *place, revision string) string {
	id := strings.ToLower(revision)
	switch {
	case commitID.MatchString(id):
		return id
	case l.m.Dialect.literal:
		l.fault(at, `%s must be a full commit id, as "git rev-parse HEAD" prints it`, quote(revision))
	case revision != "HEAD":
		l.fault(at, `%s must be HEAD or a full commit id, as "git rev-parse HEAD" prints it`, quote(revision))
	}
	return revision
}

// escapes reports whether a path that should be relative could lead out of its folder.
func escapes(p string) bool { return path.IsAbs(p) || slices.Contains(strings.Split(p, "/"), "..") }

func (l *loader) sourcePaths(at *place, paths []string) {
	for i, p := range paths {
		l.required(at.item(i), p)
		if escapes(p) {
			l.fault(at.item(i), `%s must be relative to the root, without ".."`, quote(p))
		}
		paths[i] = path.Clean(p)
	}
}

// hostPath checks a path on this machine, as far as that can be done before its variables are known.
func (l *loader) hostPath(at *place, p string, absolute bool) {
	switch {
	case blank(p):
		l.required(at, p)
	case strings.Contains(strings.ReplaceAll(p, "${output}", ""), "{output}"):
		l.fault(at, "{output} stands only in argv and env")
	case absolute && !path.IsAbs(p) && (l.m.Dialect.literal || !strings.HasPrefix(p, "${")):
		l.fault(at, "%s must be an absolute path", quote(p))
	case p == "~" || strings.HasPrefix(p, "~/"):
		l.fault(at, "~ isn't expanded; write ${HOME}")
	}
}

func (l *loader) hostPaths(at *place, paths []string) {
	for i, p := range paths {
		l.hostPath(at.item(i), p, false)
	}
}

// IDPattern is the form of a check's id.
const IDPattern = "[a-z0-9][a-z0-9_-]{0,95}"

var validID = regexp.MustCompile("^" + IDPattern + "$")

func (l *loader) check(c *check) {
	l.required(c.at("id"), c.ID)
	if !blank(c.ID) && !validID.MatchString(c.ID) {
		l.fault(c.at("id"), "%s must match %s", quote(c.ID), IDPattern)
	}
	l.required(c.at("app"), c.App)
	l.layer(c.at("layer"), c.Layer)
	l.required(c.at("scope"), c.Scope)
	if c.Timeout < 1 || c.Timeout > l.m.Dialect.MaxTimeout {
		l.fault(c.at("timeout"), "must be from 1 to %d seconds, not %d", l.m.Dialect.MaxTimeout, c.Timeout)
	}
	l.oneOf(c.at("network"), string(c.Network), string(receipt.DenyAll), string(receipt.Loopback), string(receipt.Lab))
	l.hostPaths(c.at("inputs"), c.Inputs)
	if c.Requires != nil {
		l.requires(c.at("requires"), c.Requires)
	}
	l.evidence(c)
	if c.Parity != nil {
		l.parity(c)
		return
	}
	l.command(c)
	l.exitCodes(c.at("exit_codes"), c.ExitCodes)
	if c.Lineage != nil {
		l.lineage(c)
	}
}

func (l *loader) argv(at *place, argv []string) {
	if len(argv) == 0 {
		l.fault(at, "is required: the program, then one item for each argument")
	} else if argv[0] == "" {
		l.fault(at.item(0), "must name a program")
	}
}

func (l *loader) command(c *check) {
	l.argv(c.at("argv"), c.Argv)
	if c.Cwd != "" || l.m.Dialect.literal {
		l.hostPath(c.at("cwd"), c.Cwd, l.m.Dialect.literal)
	}
	for name := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			l.fault(c.envAt(name), "%s can't be the name of a variable", quote(name))
		}
	}
	for i, name := range c.PassEnv {
		if name == "" || strings.ContainsAny(name, "=*$") {
			l.fault(c.at("pass_env").item(i), "must be the bare name of one variable; values go in env")
		}
	}
	l.hostPaths(c.at("scratch"), c.Scratch)
	l.hostPaths(c.at("tools"), c.Tools)
	l.hostPaths(c.at("reads"), c.Reads)
	for i, p := range c.Produces {
		l.hostPath(c.at("produces").item(i), p, false)
		c.Produces[i] = path.Clean(p)
		if path.IsAbs(p) || HasVariable(p) {
			l.fault(c.at("produces").item(i), "%s must be relative to the check's cwd, and hold no variable", quote(p))
		}
	}
	for i, name := range c.Loads {
		l.required(c.at("loads").item(i), name)
	}
	if c.ControlPython != "" && (l.m.Dialect.literal || !isProgramName(c.ControlPython)) {
		l.hostPath(c.at("control_python"), c.ControlPython, l.m.Dialect.literal || !strings.HasPrefix(c.ControlPython, "./"))
	}
}

func (l *loader) exitCodes(at *place, codes []int) {
	if len(codes) == 0 {
		l.fault(at, "must list at least one code; leave it out to accept only 0")
	}
	var seen [256]bool
	for i, code := range codes {
		switch {
		case code < 0 || code >= len(seen):
			l.fault(at.item(i), "must be from 0 to 255, not %d", code)
		case seen[code]:
			l.fault(at.item(i), "%d is listed twice", code)
		default:
			seen[code] = true
		}
	}
}

// AllowsExitCodeOnly reports whether a check of the layer may pass with no evidence but its exit code.
func AllowsExitCodeOnly(layer string) bool { return !strings.EqualFold(layer, "science") }

func (l *loader) requires(at *place, r *Requires) {
	for i, name := range r.OS {
		l.required(at.at("os").item(i), name)
		r.OS[i] = strings.ToLower(name)
		if r.OS[i] == "macos" {
			r.OS[i] = "darwin"
		}
	}
	for i, name := range r.Commands {
		l.required(at.at("commands").item(i), name)
	}
}

func (l *loader) evidence(c *check) {
	if c.JUnit != "" && c.GoTestJSON {
		l.fault(c.at("go_test_json"), "stands in place of junit; keep one of them")
	}
	if c.MinTests < 1 {
		l.fault(c.at("min_tests"), "must be at least 1, as a report with no passing test shows nothing")
	}
	if c.MaxSkipped != nil && *c.MaxSkipped < 0 {
		l.fault(c.at("max_skipped"), "must be 0 or more, not %d", *c.MaxSkipped)
	}
	if c.JUnit == "" && !c.GoTestJSON {
		c.MaxSkipped = nil
		for _, key := range []string{"min_tests", "max_skipped"} {
			if c.own(key) {
				l.fault(c.at(key), "has no tests to count; add junit or go_test_json")
			}
		}
	}
	if c.ExitCodeOnly && !AllowsExitCodeOnly(c.Layer) && (c.own("exit_code_only") || !c.HasEvidence()) {
		l.fault(c.at("exit_code_only"), "an exit code can't qualify the science layer (check %s); declare junit, json_evidence or artifacts instead", quote(c.ID))
	}
	// Declared evidence is always judged, and the receipt mustn't say that there was none.
	c.ExitCodeOnly = c.ExitCodeOnly && !c.HasEvidence()
}

package manifest

import (
	"path"
	"slices"
	"strings"
)

// The files that every receipt's folder may hold, whatever the dialect.
const (
	ReportFile    = "report.html"
	SumsFile      = "SHA256SUMS"
	SignatureFile = "SHA256SUMS.sig"
	// DraftFile holds the receipt until all else is written.
	DraftFile = ".qualify-sealing"

	copyYAML = "qualify_manifest.yaml"
	copyJSON = "qualify_manifest.json"
)

// CopyName is the name of the manifest's copy in the receipt's folder.
func (m *Manifest) CopyName() string {
	if isJSON(m.Path) {
		return copyJSON
	}
	return copyYAML
}

// StdoutLog is the name of the check's standard output in the receipt's folder.
func (c *Check) StdoutLog() string { return c.ID + "_stdout.log" }

// StderrLog is the name of the check's standard error in the receipt's folder.
func (c *Check) StderrLog() string { return c.ID + "_stderr.log" }

// LineageDir is the folder, in the receipt's folder, that holds the runs of a lineage check.
func (c *Check) LineageDir() string { return c.ID + "_lineage" }

// ModelLog is the name of the log of a lineage check's real model in the receipt's folder.
func (c *Check) ModelLog() string { return c.ID + "_model.log" }

// Evidence returns the paths that the check declares, each once, relative to the output folder.
func (c *Check) Evidence() []string {
	var paths []string
	seen := map[string]bool{"": true}
	for _, p := range slices.Concat([]string{c.JUnit, c.JSONEvidence}, c.Artifacts) {
		if !seen[p] {
			seen[p] = true
			paths = append(paths, p)
		}
	}
	return paths
}

// outputPath returns the one spelling of a file in the output folder, or "" after reporting why it is none.
func (l *loader) outputPath(at *place, p string) string {
	const (
		longestName = 255
		longestPath = 1024
	)
	segments := strings.Split(p, "/")
	clean := path.Clean(p)
	switch {
	case strings.Contains(p, "{output}"):
		l.fault(at, "%s is already relative to the output folder; leave out {output}/", quote(p))
	case !l.m.Dialect.literal && HasVariable(p):
		l.fault(at, "%s holds a variable, but a receipt must name its evidence without the caller's environment", quote(p))
	case escapes(p):
		l.fault(at, `%s must be relative to the output folder, without ".."`, quote(p))
	case clean == "." || strings.HasSuffix(p, "/"):
		l.fault(at, "%s must name a file, not a folder", quote(p))
	case len(p) > longestPath || slices.ContainsFunc(segments, func(s string) bool { return len(s) > longestName }):
		l.fault(at, "%s is too long: a name may have %d bytes, and a path %d", quote(p), longestName, longestPath)
	default:
		return clean
	}
	return ""
}

// A claim is a path in the output folder, and where it was declared.
type claim struct {
	path string
	at   *place
}

// claimEvidence gives every declared path to one check, and returns the owners.
func (l *loader) claimEvidence() map[string]*check {
	reserved := l.m.ReservedNames()
	owners := map[string]*check{}
	var claims []claim
	for _, c := range l.checks {
		declare := func(at *place, p *string) {
			*p = l.outputPath(at, *p)
			if *p == "" {
				return
			}
			first, _, _ := strings.Cut(*p, "/")
			switch {
			case reserved[first] != "":
				l.fault(at, "%s is taken by %s; choose another name", quote(first), reserved[first])
			case owners[*p] == nil:
				owners[*p] = c
				claims = append(claims, claim{*p, at})
			case owners[*p] != c:
				l.fault(at, "%s is also declared by check %s; give each check its own file", quote(*p), quote(owners[*p].ID))
			}
		}
		if c.JUnit != "" {
			declare(c.at("junit"), &c.JUnit)
		}
		if c.JSONEvidence != "" {
			declare(c.at("json_evidence"), &c.JSONEvidence)
			if c.JSONEvidence != "" && c.JSONEvidence == c.JUnit {
				l.fault(c.at("json_evidence"), "%s can't be both JUnit and JSON", quote(c.JUnit))
			}
		}
		for i := range c.Artifacts {
			declare(c.at("artifacts").item(i), &c.Artifacts[i])
		}
	}
	for _, c := range claims {
		for dir := path.Dir(c.path); dir != "."; dir = path.Dir(dir) {
			if owner := owners[dir]; owner != nil {
				l.fault(c.at, "%s lies inside %s, which check %s declares as a file", quote(c.path), quote(dir), quote(owner.ID))
				break
			}
		}
	}
	return owners
}

// ReservedNames says what qualify itself writes in the receipt's folder, by name. It has the names of both
// dialects, as a folder is recognized by the receipt in it.
func (m *Manifest) ReservedNames() map[string]string {
	names := map[string]string{
		ReportFile: "the report", SumsFile: "the list of hashes", SignatureFile: "the signature",
		copyYAML: "the manifest's copy", copyJSON: "the manifest's copy", DraftFile: "the receipt",
	}
	for _, d := range Dialects() {
		names[d.ReceiptFile] = "the receipt"
		names[d.JournalFile] = "the journal"
	}
	for _, c := range m.Checks {
		names[c.StdoutLog()] = "a check's log"
		names[c.StderrLog()] = "a check's log"
		if c.Lineage != nil {
			names[c.LineageDir()] = "the runs of a lineage check"
			names[c.ModelLog()] = "a model's log"
		}
	}
	return names
}

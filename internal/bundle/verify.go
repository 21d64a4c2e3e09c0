package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// A Verification answers two questions about a receipt's folder: whether it is as it was sealed, and whether
// today's rules pass what it recorded as passed.
type Verification struct {
	*Folder                     // nil if the receipt can't be read
	Manifest *manifest.Manifest // nil if its copy can't be read
	Files    int
	Key      ssh.PublicKey // nil unless a signature holds
	// Ignored are the files that a file manager left.
	Ignored []string
	// Faults show that the folder was altered.
	Faults []string
	// Differences are the passes of another release that today's rules don't give, each with the rule.
	Differences []string
	// judgedAgain are the checks as today's rules leave them.
	judgedAgain []receipt.Check
}

// Verify checks every hash in a receipt's folder, and derives its verdicts again. It reads nothing outside dir,
// and runs nothing. An error is a *verdict.Refusal: dir is no receipt's folder.
func Verify(dir string) (*Verification, error) {
	folder, err := Read(dir)
	if _, refused := errors.AsType[*verdict.Refusal](err); refused {
		return nil, err
	}
	if err != nil {
		return &Verification{Faults: []string{err.Error()}}, nil
	}
	v := &Verification{Folder: folder}
	v.checkSeal()
	if len(v.Faults) == 0 {
		v.checkManifest()
	}
	if len(v.Faults) == 0 && v.Manifest != nil {
		v.checkJournal()
		v.checkVerdicts()
	}
	return v, nil
}

// Open is Verify for a command that has no use for an altered folder. hint is that of its refusal.
func Open(dir, hint string) (*Verification, error) {
	v, err := Verify(dir)
	if err != nil {
		return nil, err
	}
	return v, v.Refusal(dir, hint)
}

// SameRules reports whether the receipt was judged by this release's rules.
func (v *Verification) SameRules() bool { return v.RulesVersion == judge.RulesVersion }

// Result is the verdict of an intact receipt. A pass stands only if today's rules give it too.
func (v *Verification) Result() verdict.Status {
	if len(v.Differences) > 0 {
		return verdict.RollUp(v.Verdict, verdict.Blocked)
	}
	return v.Verdict
}

// Refusal is the error of a command that can't use a folder with faults, and nil for a sound one.
func (v *Verification) Refusal(dir, hint string) error {
	if len(v.Faults) == 0 {
		return nil
	}
	return &verdict.Refusal{Problem: plain.Line("the receipt in " + dir + " was altered"), Details: Brief(v.Faults), Hint: hint}
}

// Brief cuts a list of faults to a screenful or two of safe lines.
func Brief(faults []string) []string { return plain.Lines(faults, 50) }

// Void takes the passes from a receipt that doesn't verify, so that no rendering of it shows one.
// One that was altered has failed, and one that today's rules don't bear out is blocked.
func (v *Verification) Void() {
	best := verdict.Blocked
	switch {
	case len(v.Faults) > 0:
		best = verdict.Failed
	case len(v.Differences) == 0:
		return
	case v.judgedAgain != nil:
		v.Checks = v.judgedAgain
	}
	v.Altered = Brief(v.Faults)
	v.Outdated = Brief(v.Differences)
	v.Verdict = verdict.RollUp(best, v.Verdict)
	v.Status = string(v.Verdict)
	for name, app := range v.Apps {
		for layer, status := range app.Layers {
			app.Layers[layer] = verdict.RollUp(best, status)
		}
		v.Apps[name] = receipt.App{Layers: app.Layers}
	}
}

func (v *Verification) faultf(format string, args ...any) {
	v.Faults = append(v.Faults, fmt.Sprintf(format, args...))
}

// checkManifest requires the receipt to have all of the manifest's sources and checks, as the manifest has them.
func (v *Verification) checkManifest() {
	if v.ManifestCopy.SHA256 != v.ManifestSHA256 {
		v.faultf("%s isn't the manifest whose hash the receipt holds", v.ManifestCopy.Path)
		return
	}
	m, err := v.ReadManifest()
	if err != nil {
		v.disagree(err.Error())
		return
	}
	v.Manifest = m
	if v.Scope != m.Scope || v.Schema != m.Dialect.ReceiptSchema || string(v.Journal.Path) != m.Dialect.JournalFile ||
		v.Report.Path != manifest.ReportFile {
		v.faultf("the receipt's scope, schema or file names aren't those of its manifest")
	}
	interruptedEarly := len(v.SourceSnapshots) == 0 && v.SourceIntegrity.Status == verdict.Blocked
	if len(v.Checks) != len(m.Checks) || len(v.SourceSnapshots) != len(m.Sources) && !interruptedEarly {
		v.faultf("the receipt has %s and %s, but its manifest has %d and %d",
			plain.Count(len(v.Checks), "check"), plain.Count(len(v.SourceSnapshots), "source"), len(m.Checks), len(m.Sources))
		return
	}
	for i := range v.SourceSnapshots {
		if s := &v.SourceSnapshots[i]; !matchesSource(s, m.Sources[i]) {
			v.faultf("source %s: its revision or paths aren't the manifest's", s.Root)
		}
	}
	for i := range m.Checks {
		if !matchesCheck(&v.Checks[i], &m.Checks[i]) {
			v.faultf("check %s: the receipt's entry isn't the check that the manifest has", m.Checks[i].ID)
		}
	}
	for _, input := range v.SharedInputs {
		if ShareInput(input.Path, input.Files).File != input.File {
			v.faultf("input %s: its files aren't those that the checks had", input.Path)
		}
	}
	v.checkConclusion()
}

func matchesSource(s *receipt.Snapshot, src manifest.Source) bool {
	anyRevision := src.Revision == "HEAD" || manifest.HasVariable(src.Revision)
	return (anyRevision || strings.EqualFold(src.Revision, s.Revision)) && slices.Equal(src.Paths, s.Paths) && slices.Equal(src.Exclude, s.Exclude)
}

func matchesCheck(c *receipt.Check, spec *manifest.Check) bool {
	return c.ID == spec.ID && c.App == spec.App && c.Layer == spec.Layer && c.Scope == spec.Scope &&
		c.Network == spec.Network && c.ExitCodeOnly == spec.ExitCodeOnly && slices.Equal(c.Needs, spec.Needs) &&
		slices.Equal(c.Argv, spec.Argv) && maps.Equal(c.Env, spec.Env) && slices.Equal(c.PassEnv, spec.PassEnv)
}

// checkConclusion requires the layers, apps and verdict to follow from the recorded statuses.
func (v *Verification) checkConclusion() {
	for _, i := range v.Integrities() {
		known := slices.Contains([]verdict.Status{verdict.Passed, verdict.Failed, verdict.Blocked}, i.Status)
		if !known || (i.Status == verdict.Passed) != (i.Reason == "") {
			v.faultf("%s_integrity is %q, with the reason: %s", i.Of, i.Status, cmp.Or(i.Reason, "none"))
		}
	}
	again := *v.Receipt
	judge.Conclude(&again, v.Manifest)
	if again.Status != v.Status || again.Verdict != v.Verdict {
		v.faultf("the receipt's status is %s and its verdict %s, but its checks and integrity give %s", v.Status, v.Verdict, again.Verdict)
	} else if !reflect.DeepEqual(again.Apps, v.Apps) {
		v.faultf("the receipt's apps and layers don't follow from its checks")
	}
}

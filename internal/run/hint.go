package run

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/internal/view"
)

// A symptom is what programs print when they run into the sandbox.
type symptom struct {
	code  receipt.HintCode
	signs []string // in lower case
	// also, if set, are further signs, of which one must be there too.
	also []string
	// applies, if set, says whether the check can have this cause at all.
	applies func(*execution) bool
}

func (e *execution) attempts() sandbox.Attempts {
	if e.box == nil {
		return sandbox.Attempts{}
	}
	return e.box.Attempts()
}

func (e *execution) runsOn(backend string) bool {
	return e.box != nil && e.sandbox.Info().Backend == backend
}

func (e *execution) hasOtherRunBits() bool {
	return slices.ContainsFunc(e.receipt.SourceSnapshots, func(s receipt.Snapshot) bool { return len(s.RunBitDiffers) > 0 })
}

var refusalSigns = []string{"operation not permitted", "eperm:", " eperm "}

// symptoms are tried in order. Where the sandbox has seen the cause, the signs only tie it to the failure, as many
// programs try a socket or a namespace and go on without.
var symptoms = []symptom{
	{code: receipt.Hint32Bit, signs: []string{"bad system call", "sigsys"},
		applies: func(*execution) bool { return runtime.GOOS == "linux" }},
	{code: receipt.HintNeedsLab, signs: []string{"rtnetlink answers: operation not permitted", "cache initialization failed"},
		applies: func(e *execution) bool { return e.spec.Network != receipt.Lab }},
	{code: receipt.HintNoNesting, signs: append([]string{"namespace", "mount", "unshare", "bwrap", "uid_map"}, refusalSigns...),
		applies: func(e *execution) bool { return e.attempts().Nesting }},
	{code: receipt.HintOfflineCache, signs: []string{"goproxy=off", "enotcached", "--offline", "offline mode", "network connectivity is disabled",
		"localentrynotfounderror", "no default toolchain", "could not choose a version of", "failed to initialize build cache",
		"failed to download", "failed to get `"}},
	{code: receipt.HintPortTaken, signs: []string{"already in use", "eaddrinuse"},
		applies: func(e *execution) bool { return e.attempts().PortTaken || e.runsOn(receipt.MacOS) }},
	{code: receipt.HintNoQueues, signs: []string{"function not implemented", "enosys"}, also: []string{"mq_", "queue"},
		applies: func(e *execution) bool { return e.runsOn(receipt.LinuxLandlock) }},
	{code: receipt.HintInterrupted, signs: []string{"interrupted system call", "eintr:", " eintr "},
		applies: func(e *execution) bool { return e.runsOn(receipt.LinuxLandlock) }},
	{code: receipt.HintRunBit, signs: []string{"permission denied", "eacces"}, applies: (*execution).hasOtherRunBits},
	{code: receipt.HintNeedsScratch, signs: []string{"permission denied", "eacces:"}, also: []string{"node_modules/", "venv/"},
		applies: func(e *execution) bool { return e.copy != "" }},
	{code: receipt.HintNoOverlay, signs: []string{"permission denied", "eacces:", "read-only file system", "erofs:"},
		applies: func(e *execution) bool {
			return e.runsOn(receipt.LinuxLandlock) || e.box != nil && len(e.box.ReadOnly()) > 0
		}},
	{code: receipt.HintReadOnlyHost, signs: []string{"read-only file system", "erofs:"}},
	{code: receipt.HintNoInternet, signs: []string{"network is unreachable", "enetunreach", "name resolution", "could not resolve host",
		"eai_again", " enotfound", "no such host", "nodename nor servname", "unknownhostexception"}},
	{code: receipt.HintNoInternet, signs: []string{"not known", "resolv", "connect", "download", "fetch"},
		applies: func(e *execution) bool { return len(e.attempts().Lookups) > 0 }},
	{code: receipt.HintForeignGroup, signs: []string{"value too large for defined data type", "eoverflow"}},
	{code: receipt.HintNoSpace, signs: []string{"no space left on device", "enospc"}},
	{code: receipt.HintCrossDevice, signs: []string{"invalid cross-device link", "exdev"}},
	{code: receipt.HintNeedsLab, signs: refusalSigns,
		applies: func(e *execution) bool { return e.attempts().PacketSocket }},
	{code: receipt.HintNeedsLoopback, signs: append([]string{"socket", "bind", "connect", "network", "interface", " ip "}, refusalSigns...),
		applies: func(e *execution) bool { return e.attempts().IPSocket }},
	{code: receipt.HintNeedsLoopback, signs: refusalSigns, also: []string{"socket", "bind", "connect", "listen"},
		applies: func(e *execution) bool { return e.spec.Network == receipt.DenyAll && !e.attempts().Watched }},
	{code: receipt.HintNoOverlay, signs: refusalSigns,
		applies: func(e *execution) bool { return e.runsOn(receipt.MacOS) }},
	{code: receipt.HintHostServer, signs: []string{"connection refused", "econnrefused"},
		applies: func(e *execution) bool { return e.spec.Network != receipt.DenyAll }},
}

// failures are the reasons that something outside the check can cause.
var failures = []verdict.Reason{verdict.TimedOut, verdict.ReportedTestFailures, verdict.NonzeroExit, verdict.MissingOrInvalidEvidence}

// said is the end of what a check printed, and what it reported of its failed and skipped tests.
func (e *execution) said(ctx context.Context) string {
	c := e.record
	dir := bundle.FS(ctx, e.Output)
	lines := []string{string(judge.LogTail(dir, c.Stdout)), string(judge.LogTail(dir, c.Stderr)), c.EvidenceError}
	if c.JUnit != nil {
		for _, failure := range c.JUnit.Failures {
			lines = append(lines, failure.Message)
		}
		for _, skip := range c.JUnit.SkipReasons {
			lines = append(lines, "skipped: "+skip.Reason)
		}
	}
	return strings.Join(lines, "\n")
}

// explainHidden records what a check that failed or skipped tests seems to have needed, and couldn't see.
func (e *execution) explainHidden(ctx context.Context) {
	c := e.record
	skipped := c.JUnit != nil && c.JUnit.Skipped > c.JUnit.ExpectedFailures
	failed := slices.Contains(failures, c.Reason) || c.Reason == verdict.MissingPreinstalledModule || c.Reason == verdict.MissingExecutable
	if e.box == nil || !failed && !skipped {
		return
	}
	clues := view.Clues{Output: e.said(ctx), Missed: e.missed, Home: e.box.Private() + "/home", Copy: e.copy}
	if c.Reason == verdict.MissingExecutable {
		clues.Missed = []string{e.path}
	}
	// A test that fails says why, but one that skips or a script that ends may not.
	if c.JUnit == nil || !c.JUnit.Failing() {
		clues.Scripts = e.opened.Names()
	}
	if c.Status == verdict.Passed {
		clues.Scripts = slices.DeleteFunc(clues.Scripts, func(path string) bool { return !mayHaveSkipped(path, c.JUnit.SkipReasons) })
	}
	c.Hidden = e.view.Explain(clues)
	if c.Status == verdict.Passed && len(c.Hidden) > 0 {
		e.noteLimit(receipt.LimitSkippedForHidden.With(c.ID, string(c.Hidden[0].Path)))
	}
}

// mayHaveSkipped goes by the names of the skipped tests, as any large suite quotes some path that is hidden.
func mayHaveSkipped(script string, skips []receipt.SkipReason) bool {
	stem, _, _ := strings.Cut(filepath.Base(script), ".")
	return stem == "conftest" || slices.ContainsFunc(skips, func(skip receipt.SkipReason) bool {
		file, _, _ := strings.Cut(skip.Example, "::")
		return slices.Contains(strings.FieldsFunc(file, func(r rune) bool { return r == '.' || r == '/' }), stem)
	})
}

// symptom looks in a failed check's output for a cause that lies in the sandbox.
func (e *execution) symptom(ctx context.Context) receipt.HintCode {
	if !slices.Contains(failures, e.record.Reason) {
		return ""
	}
	said := e.said(ctx)
	lower := strings.ToLower(said + "\n" + e.record.Detail)
	for name, info := range e.output.given {
		if info.Mode().IsRegular() && strings.Contains(lower, "permission denied") && strings.Contains(said, e.output.dir+"/"+name) {
			return receipt.HintNeedsReadOnly
		}
	}
	shown := func(sign string) bool { return strings.Contains(lower, sign) }
	for _, s := range symptoms {
		fits := slices.ContainsFunc(s.signs, shown) && (s.also == nil || slices.ContainsFunc(s.also, shown))
		if fits && (s.applies == nil || s.applies(e)) {
			return s.code
		}
	}
	return ""
}

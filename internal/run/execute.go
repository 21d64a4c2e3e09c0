package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/loaded"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/report"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/uptime"
	"github.com/qualify/qualify/internal/verdict"
	"github.com/qualify/qualify/internal/view"
)

// An execution runs one check and records what it observes. It decides nothing: package judge does.
type execution struct {
	*runner
	position int // in the manifest
	spec     *manifest.Check
	record   *receipt.Check
	output   *output
	view     *view.View // nil for a parity check

	cwd     string
	path    string   // of the program
	argv    []string // expanded
	env     map[string]string
	box     sandbox.Box
	streams sandbox.Streams
	// observation is open from the start of the command until its loads are collected.
	observation *loaded.Observation
	// falseMarkers come from the inventory.
	falseMarkers []string
	// copy is the folder that mirrors the host's root with a copy of the work trees, if the check runs in one.
	copy     string
	treeCopy *treeCopy
	// givenProducts and opened are by absolute path.
	givenProducts, opened receipt.SourceFiles
	givenPaths            []string // the products' folders too
	openedArchives        []string // the host's static libraries
	// missed are the paths outside its view that a trial looked for.
	missed []string
	// service is set in a lineage check that has no adapter.
	service *service
}

func (r *runner) newExecution(i int) *execution {
	e := &execution{runner: r, position: i, spec: &r.manifest.Checks[i], record: &r.receipt.Checks[i]}
	e.output = &output{check: e.spec.ID, dir: filepath.Join(r.Output, r.claims.workFolder, e.spec.ID)}
	e.view = r.views[i]
	e.cwd = e.spec.Cwd
	e.argv = e.expand(e.spec.Argv)
	e.env = environment(r.manifest, e.spec, e.output.dir)
	return e
}

// A stop is why a check didn't start, or wasn't allowed to end.
type stop struct {
	reason verdict.Reason
	detail string
}

func stopf(reason verdict.Reason, format string, args ...any) *stop {
	return &stop{reason, fmt.Sprintf(format, args...)}
}

var (
	interruptedBefore = &stop{verdict.Interrupted, "the run was interrupted before this check started"}
	interruptedDuring = &stop{verdict.Interrupted, "the run was interrupted while this check was running"}
)

// run fills in the check's record.
func (e *execution) run(ctx context.Context) {
	defer e.publishOutput()
	if e.rerun != nil {
		e.record.RanAgain = e.rerun.reason(e.position)
	}
	start := time.Now()
	c := e.record
	c.StartedAt = now()
	c.PassedBefore = e.passedBefore()
	stopped := e.unmetNeed()
	if stopped == nil && e.earlier != nil && ctx.Err() == nil && e.stillHolds() {
		e.carryOver(ctx)
		return
	}
	if stopped == nil {
		stopped = e.obstacle(ctx)
	}
	switch {
	case stopped != nil:
	case e.spec.Parity != nil:
		e.collectParity()
	default:
		stopped = e.execute(ctx)
	}
	reading, cancel := uptime.WithGrace(ctx, grace)
	defer cancel()
	unjudged := *c
	e.judge(reading, stopped)
	if reading.Err() != nil {
		*c = unjudged // what was read of the evidence is only a part
		e.judge(reading, interruptedDuring)
	}
	e.maskVerdict()
	e.addHint(reading)
	c.DurationSeconds = seconds(start)
}

func (e *execution) judge(ctx context.Context, stopped *stop) {
	e.record.Reason = ""
	if stopped != nil {
		e.record.Reason = stopped.reason
		e.record.Detail = stopped.detail
	}
	// Other checks' records are still being written.
	known := &receipt.Receipt{SourceSnapshots: e.receipt.SourceSnapshots}
	for _, i := range e.needs(e.position) {
		known.Checks = append(known.Checks, e.receipt.Checks[i])
	}
	judge.Check(e.spec, e.record, known, bundle.FS(ctx, e.Output))
}

func (e *execution) addHint(ctx context.Context) {
	e.explainHidden(ctx)
	if e.record.Status == verdict.Passed {
		return
	}
	var steps report.Steps
	if e.trial != nil {
		steps = report.TrialSteps
	} else if e.Repeat != nil {
		steps = report.RepeatSteps
	}
	e.record.HintCode = e.symptom(ctx)
	e.record.Hint = report.Hint(e.manifest, e.record, steps)
	if e.Repeat != nil && e.record.HintCode == receipt.HintOfflineCache {
		e.record.Hint = cmp.Or(report.BringHint(e.lackingCaches()), e.record.Hint)
	}
}

// execute runs the command in a box of its own, and records what it leaves.
func (e *execution) execute(ctx context.Context) *stop {
	e.record.View = e.describeView()
	defer e.recordPackages(ctx)
	spec := e.boxSpec()
	spec.Trace = e.trial != nil
	if err := e.enterCopy(ctx, &spec); err != nil {
		return e.cannot(ctx, "its copy of the sources can't be made", err)
	}
	defer e.leaveCopy()
	bytecode := e.planBytecode(&spec)
	crates := e.planCrates(&spec)
	box, err := e.sandbox.Open(spec)
	if err != nil {
		return e.cannot(ctx, "its sandbox can't be set up", err)
	}
	e.box = box
	defer box.Close()
	for _, folder := range box.ReadOnly() {
		e.runner.noteLimit(receipt.LimitNoOverlay.With(folder))
	}
	if err := e.giveRestored(ctx); err != nil {
		return e.cannot(ctx, "its sources can't be put in the revision's form", err)
	}
	if err := e.giveProducts(ctx); err != nil {
		return e.cannot(ctx, "the products that it needs can't be put in place", err)
	}
	e.linkHome()
	e.addBoxEnv()
	e.giveWheelVersion()
	crates.give(ctx)
	defer bytecode.offer(ctx)()
	if stopped := e.observeLoads(ctx); stopped != nil {
		return stopped
	}
	defer e.observation.Close()
	running, inventory := e.startInventory(ctx)
	if running.Err() != nil {
		return cmp.Or(inventory(), interruptedBefore)
	}
	watcher := e.watchOpens()
	stopWatch := e.watchReport(ctx)
	stopped := e.runLogged(running)
	earlierFailures := stopWatch()
	e.recordOpens(watcher)
	e.recordLookups()
	e.missed = box.Missed(e.copy)
	if failed := inventory(); failed != nil {
		return failed
	}
	if e.record.ExitCode == nil {
		return stopped
	}
	if !e.collect(ctx, earlierFailures) {
		return interruptedDuring
	}
	return stopped
}

// cannot is the stop for a step of the set-up that failed, perhaps only as the run was interrupted.
func (e *execution) cannot(ctx context.Context, what string, err error) *stop {
	if ctx.Err() != nil {
		return interruptedBefore
	}
	return stopf(verdict.UnmetRequirement, "%s: %v", what, err)
}

// runLogged runs the command, ends every process of the box, and completes the logs.
func (e *execution) runLogged(ctx context.Context) *stop {
	stdout := e.createCheckLog(e.spec.StdoutLog())
	stderr := e.createCheckLog(e.spec.StderrLog())
	if e.trial != nil {
		stdout.echo = e.trial.stdout
		stderr.echo = e.trial.stderr
	}
	finishLineage, stopped := e.startLineage(ctx)
	if stopped == nil {
		stopped = e.runCommand(ctx, stdout, stderr)
	}
	cleanup := e.box.Stop()
	e.record.ProcessCleanup = &cleanup
	if cleanup.Status != verdict.Passed {
		e.streams.Abandon() // a survivor may hold the pipes for ever
	}
	e.collectionError(e.streams.Wait())
	e.record.Stdout = e.finishLog(stdout)
	e.record.Stderr = e.finishLog(stderr)
	if finishLineage != nil {
		e.collectionError(finishLineage())
	}
	return stopped
}

// runCommand returns when the command has ended, by itself or not.
func (e *execution) runCommand(ctx context.Context, stdout, stderr io.Writer) (stopped *stop) {
	process, err := e.streams.Start(e.box, e.command(e.path, e.argv), nil, stdout, stderr)
	if execErr, ok := errors.AsType[*sandbox.ExecError](err); ok {
		return stopf(verdict.MissingExecutable, "%s can't be run: %s", e.spec.Argv[0], execErr.Explain())
	}
	if err != nil {
		return stopf(verdict.UnmetRequirement, "its sandbox can't start it: %v", err)
	}
	running, cancel := uptime.WithTimeout(ctx, e.timeout())
	defer cancel()
	if e.service != nil {
		process = e.driveService(running, process)
	}
	select {
	case code := <-process:
		e.record.ExitCode = &code
		return nil
	case <-running.Done():
	}
	if ctx.Err() != nil {
		stopped = interruptedDuring
	} else {
		e.record.TimedOut = true
	}
	code := e.kill(process)
	e.record.ExitCode = &code
	return stopped
}

// kill ends all processes of the box, and returns the command's exit code. It doesn't wait for one that survives.
func (e *execution) kill(process sandbox.Process) int {
	if e.box.Stop().Status != verdict.Passed {
		return sandbox.Killed
	}
	return <-process
}

func (e *execution) timeout() time.Duration { return time.Duration(e.spec.Timeout) * time.Second }

// collectionError records the first thing that went wrong as the check's evidence was collected.
func (e *execution) collectionError(err error) {
	if err != nil && e.record.CollectionError == "" {
		e.record.CollectionError = e.secrets.Mask(err.Error())
	}
}

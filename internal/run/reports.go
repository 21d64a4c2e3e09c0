package run

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/evidence"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
)

// A script that runs several suites ends with the last one's exit code. This file finds the failures of the others.

// watchReportEvery is well below the time that a test runner needs to start.
const watchReportEvery = 15 * time.Millisecond

// watchReport reads each version of the declared report that stays for a moment, as another may take its place.
// The function that it returns ends the watch, and gives the failures of the first version that had any.
func (e *execution) watchReport(ctx context.Context) (stop func() int) {
	if e.spec.JUnit == "" {
		return func() int { return 0 }
	}
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan int)
	go func() {
		failures := 0
		defer func() { result <- failures }()
		var seen, read digest.Stamp
		for failures == 0 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(watchReportEvery):
			}
			current := digest.StampOf(filepath.Join(e.output.dir, e.spec.JUnit))
			if current == seen && current != read {
				failures = testsIn(bundle.FS(ctx, e.output.dir), e.spec.JUnit).FailureCount()
				read = current
			}
			seen = current
		}
	}()
	return func() int {
		cancel()
		return <-result
	}
}

var reportEndings = []string{".xml", ".tap", ".trx"}

// recordOtherReports notes the failures in an earlier version of the check's report, and in any other that it left.
func (e *execution) recordOtherReports(ctx context.Context, earlierFailures int) {
	note := func(kind, name string, failures int) {
		if failures > 0 {
			e.record.Omissions = append(e.record.Omissions, receipt.Omission{Kind: kind, Count: failures, Path: receipt.Name(name)})
		}
	}
	note(receipt.OmissionEarlierReport, e.spec.JUnit, earlierFailures)
	declared := source.NewPathSet(e.spec.Evidence()...)
	for _, name := range slices.Sorted(maps.Keys(e.output.joined)) {
		// Further down lie the temporary folders of tests, which may write any report.
		isNear := declared[name] || path.Dir(name) == path.Dir(e.spec.JUnit) || strings.Count(name, "/") <= 1
		if name == e.spec.JUnit || !isNear || !slices.Contains(reportEndings, path.Ext(name)) {
			continue
		}
		kept := string(e.output.joined[name].Path)
		tests := testsIn(bundle.FS(ctx, e.Output), kept)
		// An example that must fail has no passing test, and neither has a list of a scanner's findings.
		if declared[name] && e.spec.JUnit != "" && tests.Failing() && tests.Passed == 0 {
			e.record.Omissions = slices.DeleteFunc(e.record.Omissions, isFailedRun)
		} else {
			note(receipt.OmissionOtherReport, kept, tests.FailureCount())
		}
	}
}

func isFailedRun(o receipt.Omission) bool {
	return o.Kind == receipt.OmissionPytestFailed || o.Kind == receipt.OmissionNodeFailed
}

// testsIn counts no test in a file that is no whole test report.
func testsIn(dir fs.FS, name string) receipt.Tests {
	file, err := dir.Open(name)
	if err != nil {
		return receipt.Tests{}
	}
	defer file.Close()
	return evidence.ReadIfReport(file)
}

package run

import (
	"context"
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/lineage/tester"
	"github.com/qualify/qualify/internal/lineage/wire"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/report"
	"github.com/qualify/qualify/internal/verdict"
)

// startLineage starts the tester of a lineage check, and tells the adapter where it is.
// finish, if there is one, is called after the box has stopped, and records the runs.
func (e *execution) startLineage(ctx context.Context) (finish func() error, stopped *stop) {
	spec := e.spec.Lineage
	if spec == nil {
		return nil, nil
	}
	listener, err := e.box.Listen()
	if err != nil {
		return nil, stopf(verdict.UnmetRequirement, "the tester can't listen in its sandbox: %v", err)
	}
	p := spec.Plan()
	tester := tester.New(spec, p, e.box.Dial)
	if spec.Entry != nil {
		if err := e.startProxies(p, tester); err != nil {
			listener.Close()
			return nil, stopf(verdict.UnmetRequirement, "the tester can't listen in its sandbox: %v", err)
		}
	}
	env := tester.Serve(listener)
	var model realModel
	if spec.Model != nil {
		model, stopped = e.startModel(ctx, tester)
	}
	maps.Copy(e.env, env)
	for name := range env {
		// Some clients refuse to start if they see another client's variables.
		if value, given := e.spec.Env[name]; given && value == "" {
			delete(e.env, name)
		}
	}
	closeTester := func() ([]*oracle.Record, string) { return tester.Close(adapterExit(e.record)) }
	if e.service != nil {
		maps.Copy(e.env, e.service.Env(env["QUALIFY_URL"]))
		closeTester = e.service.close
	}
	return func() error {
		records, why := closeTester()
		if model.log != nil {
			if log := e.finishLog(model.log); log != nil {
				e.record.Artifacts = append(e.record.Artifacts, log.File)
			}
		}
		for _, record := range records {
			model.describe(record)
		}
		if e.record.ExitCode == nil {
			return nil
		}
		e.record.Lineage = &receipt.Lineage{Stopped: why}
		for _, limit := range oracle.Limits(e.spec.ID, p, records) {
			e.noteLimit(limit)
			e.record.Lineage.Limits = append(e.record.Lineage.Limits, report.Limit(limit))
		}
		return e.writeRuns(p, records)
	}, stopped
}

func adapterExit(c *receipt.Check) string {
	switch {
	case c.TimedOut:
		return "timed out"
	case c.ExitCode == nil || *c.ExitCode == 0:
		return ""
	case *c.ExitCode < 0:
		return fmt.Sprint("was ended by signal ", -*c.ExitCode)
	}
	return fmt.Sprint(oracle.Exited, *c.ExitCode)
}

// writeRuns adds the plan and each run's record to the receipt's folder, which no check can write to.
func (e *execution) writeRuns(p *plan.Plan, records []*oracle.Record) error {
	file, err := e.writeLineageFile("plan", p)
	if err != nil {
		return err
	}
	e.record.Lineage.Plan = new(file)
	for _, record := range records {
		file, err := e.writeLineageFile(record.Run, record)
		if err != nil {
			return err
		}
		e.record.Lineage.Runs = append(e.record.Lineage.Runs, receipt.LineageRun{Name: record.Run, File: file})
	}
	return nil
}

func (e *execution) writeLineageFile(name string, value any) (receipt.File, error) {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err == nil && len(data) < 256<<10 { // indenting multiplies the size of deep values
		err = (*jsontext.Value)(&data).Indent(jsontext.WithIndent("  "))
	}
	if err != nil {
		return receipt.File{}, err
	}
	if e.service != nil {
		data = wire.Redact(data)
	}
	return e.writeFile(e.spec.LineageDir()+"/"+name+".json", append(data, '\n'))
}

package judge

import (
	"io"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// maxRunRecord is well above what the tester keeps of one run, and above the largest plan.
const maxRunRecord = 256 << 20

func (j *judgement) decode(name receipt.Name, value any) bool {
	return j.read(name, func(r io.Reader) error { return json.UnmarshalRead(io.LimitReader(r, maxRunRecord), value) })
}

// lineagePlan returns the plan that was run, or nil and why it can't be judged.
func (j *judgement) lineagePlan(recorded *receipt.Lineage) (*plan.Plan, string) {
	if recorded == nil || recorded.Plan == nil {
		return nil, "it holds no plan, so it doesn't show the runs that the lineage check requires today"
	}
	var stored plan.Plan
	if !j.decode(recorded.Plan.Path, &stored) {
		return nil, "its plan can't be read"
	}
	// Otherwise a plan that lacks the runs which failed would pass.
	if !stored.Covers(j.spec.Lineage.Plan()) {
		return nil, "its plan doesn't have the runs that its manifest gives today"
	}
	return &stored, ""
}

// lineage derives the findings from the plan and the run files.
func (j *judgement) lineage() {
	if j.spec.Lineage == nil {
		return
	}
	recorded := j.check.Lineage
	stored, why := j.lineagePlan(recorded)
	if stored == nil {
		j.causes[verdict.LineageInconclusive] = why
		return
	}
	var records []*oracle.Record
	files := map[string]receipt.File{}
	for _, run := range recorded.Runs {
		record := new(oracle.Record)
		if j.decode(run.Path, record) {
			records = append(records, record)
			files[record.Run] = run.File
		}
	}
	entry := oracle.Judge(stored, records)
	for i := range entry.Runs {
		entry.Runs[i].File = files[entry.Runs[i].Name]
	}
	entry.Authorization = j.spec.Lineage.Authorization
	entry.Plan = recorded.Plan
	entry.Stopped = recorded.Stopped
	entry.Limits = recorded.Limits
	j.check.Lineage = entry
	if len(records) > 0 && oracle.EndedOnError(records[len(records)-1]) {
		delete(j.causes, verdict.NonzeroExit)
	}
	var names []string
	for _, name := range receipt.FindingNames {
		if entry.Findings[name].Status == entry.Status {
			names = append(names, string(name))
		}
	}
	switch {
	case entry.Status == verdict.Failed:
		j.causes[verdict.LineageViolation] = plain.List(names) + " failed"
	case len(records) == 0 && entry.Stopped != "":
		j.causes[verdict.LineageInconclusive] = "no run started: " + entry.Stopped
	case entry.Status != verdict.Passed:
		j.causes[verdict.LineageInconclusive] = "evidence is missing for " + plain.List(names)
	}
}

package run

import (
	"context"

	"github.com/qualify/qualify/internal/verdict"
)

// startLineage starts the tester of a lineage check, and tells the adapter where it is.
// finish, if there is one, is called after the box has stopped, and records the runs.
func (e *execution) startLineage(context.Context) (finish func() error, stopped *stop) {
	return nil, nil
}

func (j *judgement) lineage() {
	if j.spec.Lineage != nil {
		j.causes[verdict.LineageInconclusive] = "no run was recorded"
	}
}

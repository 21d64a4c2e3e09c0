package run

import "context"

// rerunState is the earlier receipt.
type rerunState struct{}

// openEarlier reads the receipt that Rerun names, before anything is written.
func (r *runner) openEarlier() error { return nil }

// carryOver reports whether it filled the record in from the earlier receipt.
func (e *execution) carryOver(context.Context) bool { return false }

package receipt

import "slices"

// A Limit is something that a receipt doesn't show. Package report has the sentence for each code.
type Limit struct {
	Code LimitCode `json:"code"`
	// Args fill the sentence's gaps, in order.
	Args []string `json:"args,omitzero"`
	// Check is the id of the check that it comes from, if it comes from one.
	Check string `json:"check,omitzero"`
}

// A LimitCode names a kind of limit. A code is never given another meaning.
type LimitCode string

// With returns the limit of this kind for these arguments.
func (c LimitCode) With(args ...string) Limit { return Limit{Code: c, Args: args} }

// HasLimit reports whether the receipt has a limit of this kind.
func (r *Receipt) HasLimit(code LimitCode) bool {
	return slices.ContainsFunc(r.LimitCodes, func(limit Limit) bool { return limit.Code == code })
}

// The limits of a run. Those of the sandbox and of sources are declared beside their records.
const (
	LimitNoAirGap          LimitCode = "no_air_gap"
	LimitStatedScope       LimitCode = "stated_scope"
	LimitExitCodeOnly      LimitCode = "exit_code_only"
	LimitLogsCut           LimitCode = "logs_cut"
	LimitNoOverlay         LimitCode = "no_overlay"
	LimitLoadsNotObserved  LimitCode = "loads_not_observed"
	LimitUnmetRequirements LimitCode = "unmet_requirements"
	LimitCarried           LimitCode = "carried"
	LimitFilesLeftOut      LimitCode = "files_left_out"
	LimitFreshForm         LimitCode = "fresh_form"
	LimitEditsHidden       LimitCode = "edits_hidden"
	LimitCompiledInputs    LimitCode = "compiled_inputs"
	LimitOpensNotRecorded  LimitCode = "opens_not_recorded"
	LimitUnopenedTests     LimitCode = "unopened_tests"
	LimitSkippedForHidden  LimitCode = "skipped_for_hidden"
	LimitAbsentShards      LimitCode = "absent_shards"
)

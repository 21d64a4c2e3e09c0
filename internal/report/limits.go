package report

import (
	"fmt"
	"slices"

	"github.com/qualify/qualify/internal/receipt"
)

// sentences are formats by code, with a %s for each argument.
type sentences map[receipt.LimitCode]string

var runLimits = sentences{
	receipt.LimitNoAirGap:          "The operating system cut the network. That is no physical air gap.",
	receipt.LimitStatedScope:       "Each check shows only its stated scope, and is no more honest than its tests.",
	receipt.LimitExitCodeOnly:      "There is no evidence but the exit code (exit_code_only) for %s.",
	receipt.LimitLogsCut:           "Logs were cut to their first and last 128 MiB: %s.",
	receipt.LimitNoOverlay:         "No throwaway overlay could be mounted on %s, so it was read-only to the checks.",
	receipt.LimitLoadsNotObserved:  "The code that %s loaded was not observed, as when Python runs with -I or -S.",
	receipt.LimitUnmetRequirements: "A Python environment has unmet requirements: %s.",
	receipt.LimitCarried:           "Checks with carried_from were not run again: nothing in their view had changed since the earlier receipt.",
	receipt.LimitFilesLeftOut:      "Left out of the output of %s, as links, special files and overlong paths are no evidence: %s.",
	receipt.LimitFreshForm:         "The checks got these files as a fresh clone has them, and not as they stand in %s: %s.",
	receipt.LimitEditsHidden:       "In %s these tracked files differ from the revision, and were hidden from the checks: %s.",
	receipt.LimitCompiledInputs:    "Compiled code among the inputs wasn't built from this revision by this run: %s.",
	receipt.LimitOpensNotRecorded:  "Which pinned files %s opened could not be recorded.",
	receipt.LimitUnopenedTests:     "No check opened %s: %s.",
	receipt.LimitSkippedForHidden:  "%s skipped tests, perhaps as it couldn't see %s.",
	receipt.LimitAbsentShards:      "Shards that were not merged, and whose checks are not qualified: %s.",
	receipt.LimitLFSPointers:       "Absent data: in %s only the Git LFS pointer is present of %s.",
	receipt.LimitAbsentSubmodule:   "In %s the excluded submodule %s isn't checked out.",
	receipt.LimitUnpinnedLinks:     "In %s these links lead to something that isn't pinned: %s.",
	receipt.LimitManifestEdited:    "The manifest had uncommitted edits, so these may not be the checks that the revision asks for.",
	receipt.LimitUnpacked:          "The files in %s were compared with a receipt's hashes, and not with a repository. The revision is that receipt's word.",
	receipt.LimitArchiveLeftOut:    "Absent from %s, as git archive leaves them out: %s.",
	receipt.LimitArchiveRewrote:    "In %s git archive filled in placeholders, or gave other line endings or LFS data to: %s.",
	receipt.LimitConflictsUnknown:  "Unmet requirements were not looked for in %s, which has neither packaging nor pip.",
}

// Limit puts a limit into words.
func Limit(limit receipt.Limit) string {
	args := make([]any, len(limit.Args))
	for i, arg := range limit.Args {
		args[i] = arg
	}
	for _, table := range []sentences{runLimits, sandboxLimits, lineageLimits} {
		if format, ok := table[limit.Code]; ok {
			return fmt.Sprintf(format, args...)
		}
	}
	return fmt.Sprint(limit.Code, args)
}

// WordLimits adds to the receipt's limits the sentence for each of its codes that it lacks.
func WordLimits(r *receipt.Receipt) {
	for _, limit := range r.LimitCodes {
		if sentence := Limit(limit); !slices.Contains(r.Limits, sentence) {
			r.Limits = append(r.Limits, sentence)
		}
	}
}

package run

import (
	"slices"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
)

var standingLimits = []string{
	"The operating system cut the network. That is no physical air gap.",
	"Each check shows only its stated scope, and is no more honest than its tests.",
}

// addLimit notes, once, something that the receipt doesn't show.
func (r *runner) addLimit(limit string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.receipt.Limits, limit) {
		r.receipt.Limits = append(r.receipt.Limits, limit)
	}
}

// addLimits completes the list after the last check.
func (r *runner) addLimits() {
	var exitCodeOnly, cut []string
	for i := range r.receipt.Checks {
		c := &r.receipt.Checks[i]
		if c.ExitCodeOnly && c.ExitCode != nil {
			exitCodeOnly = append(exitCodeOnly, c.ID)
		}
		for _, log := range []*receipt.Log{c.Stdout, c.Stderr} {
			if log != nil && log.OmittedBytes > 0 {
				cut = append(cut, string(log.Path))
			}
		}
	}
	slices.Sort(r.receipt.Limits) // checks added theirs in no fixed order
	r.receipt.Limits = slices.Concat(standingLimits, r.sandbox.Info().Limits, r.sources.Limits(), r.receipt.Limits)
	if len(exitCodeOnly) > 0 {
		r.addLimit("There is no evidence but the exit code (exit_code_only) for " + plain.List(exitCodeOnly) + ".")
	}
	if len(cut) > 0 {
		r.addLimit("Logs were cut to their first and last 128 MiB: " + plain.List(cut) + ".")
	}
}

package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/qualify/qualify/internal/audit"
	"github.com/qualify/qualify/internal/oracle"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

func newAuditCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "audit FILE...",
		Short: "Judge recorded lineage events",
		Long: `Audit reads the delegations, decisions and executions that a system recorded, and judges each
request alone: did the principal survive every hop, did the scope only narrow, and was each
action covered by an allow?

Files are JSON Lines or OTLP/JSON, plain or gzipped, with events in any order. "-", or no file
at all, is standard input. A request that lacks a record is inconclusive, and so is no event.`,
		Example: `  qualify audit events.jsonl traces/*.json.gz
  qualify-authority export --config authority.yaml | qualify audit --json -`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
				return &verdict.Refusal{Problem: "audit needs events", Hint: "name their files, or pipe them in"}
			} else if len(files) == 0 {
				files = []string{"-"}
			}
			result, err := audit.Files(files, cmd.InOrStdin())
			if err != nil {
				return err
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			if asJSON {
				err = auditJSON(out, result.Unpassed)
				fmt.Fprintln(cmd.ErrOrStderr(), auditTally(result))
			} else {
				auditText(out, result.Unpassed)
				fmt.Fprintln(out, auditTally(result))
			}
			return cmp.Or(err, out.Flush(), exitBy(result.Status))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each request that didn't pass")
	return cmd
}

func auditJSON(w io.Writer, requests []oracle.Request) error {
	out := jsontext.NewEncoder(w)
	for _, r := range requests {
		line := struct {
			RequestID string                                  `json:"request_id"`
			Status    verdict.Status                          `json:"status"`
			Findings  map[receipt.FindingName]receipt.Finding `json:"findings"`
		}{r.RequestID, r.Status, r.Findings()}
		if err := json.MarshalEncode(out, &line, json.Deterministic(true)); err != nil {
			return err
		}
	}
	return nil
}

func auditText(w io.Writer, requests []oracle.Request) {
	const mostRequests, mostProblems = 50, 5
	line := func(format string, args ...any) { fmt.Fprintln(w, plain.Line(fmt.Sprintf(format, args...))) }
	for _, r := range requests[:min(len(requests), mostRequests)] {
		line("%s  %.200s", r.Status, cmp.Or(r.RequestID, "(no request id)"))
		findings := r.Findings()
		for _, name := range receipt.FindingNames {
			problems := findings[name].Problems
			for _, p := range problems[:min(len(problems), mostProblems)] {
				line("  %s %s: %s", name, p.Status, p.Message)
				line("    next: %s", p.Next)
			}
			if len(problems) > mostProblems {
				line("  %s: and %d more", name, len(problems)-mostProblems)
			}
		}
	}
	if len(requests) > mostRequests {
		line("and %d more requests; --json lists them all", len(requests)-mostRequests)
	}
}

func auditTally(r audit.Result) string {
	if r.Events == 0 {
		return "inconclusive: there are no lineage events, and nothing passes without evidence"
	}
	failures := slices.IndexFunc(r.Unpassed, func(r oracle.Request) bool { return r.Status != verdict.Failed })
	if failures < 0 {
		failures = len(r.Unpassed)
	}
	return fmt.Sprintf("%s: %s in %s; %d passed, %d failed, %d inconclusive", r.Status, plain.Count(r.Events, "event"),
		plain.Count(r.Requests, "request"), r.Requests-len(r.Unpassed), failures, len(r.Unpassed)-failures)
}

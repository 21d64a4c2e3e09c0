package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/qualify/qualify/internal/report"
	"github.com/qualify/qualify/internal/verdict"
)

func newDiffCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Compare two receipts",
		Long: `Diff lists what differs between two receipts: verdicts, tests, source files, inputs, packages,
the system, look-ups and lineage versions. It exits with 0 whether they differ or not, and with 1 if
either folder was altered.`,
		Example: `  qualify diff release-1 release-2`,
		Args:    folders(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			was, wasErr := openToShow(args[0])
			now, nowErr := openToShow(args[1])
			if err := errors.Join(wasErr, nowErr); err != nil {
				return err
			}
			write := report.Diff
			if asJSON {
				write = report.DiffJSON
			}
			if err := write(os.Stdout, was, now); err != nil {
				return err
			}
			if len(was.Altered)+len(now.Altered) > 0 {
				return exitBy(verdict.Failed)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each difference as one JSON object a line")
	return cmd
}

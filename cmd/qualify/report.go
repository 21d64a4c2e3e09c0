package main

import (
	"bufio"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/report"
	"github.com/qualify/qualify/internal/verdict"
)

func newReportCommand() *cobra.Command {
	renderers := map[string]bundle.Page{
		"text": report.Text, "markdown": report.Markdown, "html": report.HTML, "junit": report.JUnit,
		"in-toto": report.InToto, "cyclonedx": report.CycloneDX,
	}
	formats := slices.Sorted(maps.Keys(renderers))
	var format string
	cmd := &cobra.Command{
		Use:   "report DIR",
		Short: "Render a receipt as text, Markdown, HTML, JUnit, an in-toto statement or a bill of materials",
		Long: `Report renders a receipt to standard output, and exits with 0 whatever its verdict: the gate is
"qualify verify". No format shows a pass that it would reject.`,
		Example: `  qualify report evidence
  qualify report evidence --format markdown >> "$GITHUB_STEP_SUMMARY"
  qualify report evidence --format in-toto > statement.json
  qualify report evidence --format cyclonedx > bom.json`,
		Args: folders(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			render := renderers[format]
			if render == nil {
				return &verdict.Refusal{Problem: fmt.Sprintf("there is no format %q", format), Hint: "give --format one of " + strings.Join(formats, ", ")}
			}
			f, err := openToShow(args[0])
			if err != nil {
				return err
			}
			out := bufio.NewWriter(os.Stdout)
			if err := render(out, f.Receipt, f.Dir); err != nil {
				return err
			}
			return out.Flush()
		},
	}
	cmd.Flags().StringVarP(&format, "format", "f", "text", "`name` of the format: "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// openToShow returns a receipt to render. One that was altered is shown as failed, with a warning.
func openToShow(dir string) (*bundle.Folder, error) {
	v, err := bundle.Verify(dir)
	if err != nil {
		return nil, err
	}
	altered := v.Refusal(dir, alteredHint)
	if v.Folder == nil {
		return nil, altered
	}
	if altered != nil {
		printError(os.Stderr, altered)
	}
	v.Void()
	report.WordLimits(v.Receipt)
	return v.Folder, nil
}

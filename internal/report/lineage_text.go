package report

import (
	"fmt"
	"io"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
)

// lineageText writes a lineage check's findings below its entry in the summary.
func lineageText(w io.Writer, l *receipt.Lineage) {
	for _, name := range receipt.FindingNames {
		fmt.Fprintln(w, plain.Line(fmt.Sprintf("    %-12s  %s: %s", l.Findings[name].Status, name, name.Claim())))
	}
}

package report

import (
	"bufio"
	"io"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// Trial writes how a check ended whose output is on screen already.
func Trial(w io.Writer, c *receipt.Check) error {
	t := terminal{bufio.NewWriter(w)}
	outcome := strings.TrimSuffix(string(c.Status)+"  "+c.ID+": "+string(c.Reason), ": ")
	t.heading("%s (%s)", outcome, strings.TrimPrefix(basis(c)+", "+duration(c.DurationSeconds), ", "))
	withoutLogs := *c
	withoutLogs.Stdout, withoutLogs.Stderr = nil, nil
	t.failure(&withoutLogs, "")
	return t.Flush()
}

package report

import (
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// HTML writes the receipt as one page that requests nothing.
func HTML(w io.Writer, r *receipt.Receipt, dir string) error {
	var text strings.Builder
	if err := Text(&text, r, dir); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "<!doctype html><meta charset=utf-8>%s<title>qualify</title><pre>%s</pre>\n", receipt.PageMark(r.Verdict), html.EscapeString(text.String()))
	return err
}

package main

import (
	"fmt"
	"slices"
	"strings"
)

// roff builds a page in the man macros.
type roff struct{ strings.Builder }

// escape keeps what a reader may copy as it was typed; roff would make typography of it.
var escape = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "…", "...").Replace

func (r *roff) section(title string, lines []string, body func(lines []string)) {
	if len(lines) == 0 {
		return
	}
	for len(lines) > 1 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	r.WriteString(".SH " + title + "\n")
	body(lines)
}

// text starts with a character of no width, so that a leading dot is no request.
func (r *roff) text(line string) { r.WriteString(`\&` + escape(line) + "\n") }

func (r *roff) verbatim(lines []string) {
	r.WriteString(".nf\n")
	for _, line := range lines {
		r.text(strings.TrimPrefix(line, "  "))
	}
	r.WriteString(".fi\n")
}

// prose fills paragraphs; roff itself breaks before an indented line.
func (r *roff) prose(lines []string) {
	for _, line := range lines {
		if line == "" {
			r.WriteString(".PP\n")
		} else {
			r.text(line)
		}
	}
}

// terms takes lines of "term  meaning". A line without a term continues the one before.
func (r *roff) terms(lines []string) {
	for _, line := range slices.DeleteFunc(lines, func(line string) bool { return line == "" }) {
		line = strings.TrimSpace(line)
		if term, meaning, ok := strings.Cut(line, "  "); ok {
			fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n", escape(term))
			line = strings.TrimSpace(meaning)
		}
		r.text(line)
	}
}

func (r *roff) references(names []string) {
	pages := make([]string, len(names))
	for i, name := range names {
		pages[i] = ".BR " + escape(name) + " (1)"
	}
	r.WriteString(strings.Join(pages, ",\n") + "\n")
}

// Package plain keeps text that came from users or their checks from acting on a terminal or a CI log.
package plain

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line, with control characters, stray bytes and CI commands spelled out.
func Line(s string) string { return escape(s, "\t") }

// Block is Line for text of several lines.
func Block(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\t\n") }

func escape(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	lineStart := true
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		switch {
		// GitHub obeys "::" at the start of a line; it and other runners obey "##…[" anywhere.
		case r == utf8.RuneError && n == 1, lineStart && strings.HasPrefix(s, "::"), startsLogCommand(s):
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case isControl(r) && !strings.ContainsRune(keep, r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteString(s[:n])
		}
		lineStart = r == '\n' && strings.ContainsRune(keep, r) || lineStart && unicode.IsSpace(r)
		s = s[n:]
	}
	return b.String()
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func startsLogCommand(s string) bool {
	return strings.HasPrefix(s, "##[") || strings.HasPrefix(s, "##vso[") || strings.HasPrefix(s, "##teamcity[")
}

// Count returns "1 file" or "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// List joins the first few items, and counts the rest.
func List[S ~string](items []S) string {
	const most = 5
	var shown []string
	for _, item := range items[:min(len(items), most)] {
		shown = append(shown, string(item))
	}
	if len(items) <= most {
		return strings.Join(shown, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(items)-most)
}

// Lines is Line for the first items, and counts the rest in a last line.
func Lines[S ~string](items []S, most int) (lines []string) {
	for _, item := range items[:min(len(items), most)] {
		lines = append(lines, Line(string(item)))
	}
	if len(items) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-most))
	}
	return lines
}

// Shorten cuts a name or a value to what a message can quote.
func Shorten(s string) string {
	const most = 200
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}

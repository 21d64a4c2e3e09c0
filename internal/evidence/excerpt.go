package evidence

import (
	"bytes"
	"strings"
)

// An excerpt keeps both ends of a text of any length: a cause is named first or last.
type excerpt struct {
	text []byte
	cut  bool
}

const excerptEnd = 1024

func (e *excerpt) reset() { e.text, e.cut = e.text[:0], false }

func (e *excerpt) write(p []byte) {
	if len(e.text)+len(p) <= 2*excerptEnd {
		e.text = append(e.text, p...)
		return
	}
	room := max(0, excerptEnd-len(e.text))
	e.text, p = append(e.text, p[:room]...), p[room:]
	e.text = append(e.text, p[max(0, len(p)-excerptEnd):]...)
	e.text, e.cut = append(e.text[:excerptEnd], e.text[len(e.text)-excerptEnd:]...), true
}

func (e *excerpt) appendTo(b []byte) []byte {
	if !e.cut {
		return append(b, e.text...)
	}
	return append(append(append(b, e.text[:excerptEnd]...), "\n[…]\n"...), e.text[excerptEnd:]...)
}

func (e *excerpt) String() string { return text(e.appendTo(nil)) }

func text(b []byte) string { return strings.ToValidUTF8(string(bytes.TrimSpace(b)), "\uFFFD") }

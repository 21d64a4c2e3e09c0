package secret

import (
	"html"
	"regexp"
	"strings"
)

// maxReference is the size of "&#x0010FFFF;" in UTF-16.
const maxReference = 24

// reference matches XML's and HTML's references to a character, also between the zero bytes of UTF-16.
var reference = regexp.MustCompile(`&[#\w\x00]{2,22};`)

// decodeReferences returns raw with each reference replaced by its character, or nil if it has none.
// offsets has the place in raw from which each byte of text came, and last raw's end.
func decodeReferences(raw []byte) (text []byte, offsets []int) {
	matches := reference.FindAllIndex(raw, -1)
	if matches == nil {
		return nil, nil
	}
	text = make([]byte, 0, len(raw))
	offsets = make([]int, 0, len(raw)+1)
	from := 0
	copyUpTo := func(end int) {
		text = append(text, raw[from:end]...)
		for ; from < end; from++ {
			offsets = append(offsets, from)
		}
	}
	for _, match := range matches {
		copyUpTo(match[0])
		character := html.UnescapeString(strings.ReplaceAll(string(raw[from:match[1]]), "\x00", ""))
		text = append(text, character...)
		for range len(character) {
			offsets = append(offsets, from)
		}
		from = match[1]
	}
	copyUpTo(len(raw))
	return text, append(offsets, len(raw))
}

// coverDecoded puts stars into masked wherever the text that was decoded from it holds a secret.
func (s *Set) coverDecoded(text []byte, offsets []int, masked []byte) (found bool) {
	covered := []byte(strings.Repeat(" ", len(text)))
	if !s.cover(text, covered) {
		return false
	}
	for i := range occurrences(covered, []byte("*")) {
		star(masked[offsets[i]:offsets[i+1]])
	}
	return true
}

package secret

import (
	"bytes"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strings"
)

// maxEscape is the size of "&#x0010FFFF;" in UTF-16.
const maxEscape = 24

// An escaping lets a writer spell any character in another way. Writers differ in which they choose.
type escaping struct {
	findAll  func(text []byte) [][]int // the start and end of each escape
	unescape func(string) string
}

// escapings are undone one at a time, as a secret may itself hold what another one takes for an escape.
var escapings = []escaping{
	{matchesOf(`&[#\w\x00]{2,22};`), unescapeXML},
	{matchesOf(`\\(?:/|u[dD][89abAB]\w\w\\u\w{4}|u\w{4})`), unescapeJSON},
	{matchesOf(`%[[:xdigit:]]{2}`), unescapeURL},
	{base64Breaks, func(string) string { return "" }},
}

func matchesOf(pattern string) func([]byte) [][]int {
	re := regexp.MustCompile(pattern)
	return func(text []byte) [][]int { return re.FindAllIndex(text, -1) }
}

const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// base64Breaks finds the line breaks that follow Base64, as encoders put one after every 64 or 76 characters.
func base64Breaks(text []byte) (breaks [][]int) {
	const enough = 24 // and no more than a Writer holds back before a secret
	for at := range occurrences(text, []byte("\n")) {
		end := len(bytes.TrimSuffix(text[:at], []byte("\r")))
		if end >= enough && len(bytes.TrimRight(text[end-enough:end], base64Alphabet)) == 0 {
			breaks = append(breaks, []int{end, at + 1})
		}
	}
	return breaks
}

// unescapeXML also takes HTML's names, and the zero bytes of UTF-16.
func unescapeXML(escape string) string {
	return html.UnescapeString(strings.ReplaceAll(escape, "\x00", ""))
}

func unescapeJSON(escape string) string {
	character := escape // if it is none
	_ = json.Unmarshal([]byte(`"`+escape+`"`), &character)
	return character
}

func unescapeURL(escape string) string {
	character, _ := url.PathUnescape(escape)
	return character
}

// decode returns raw with each escape replaced by its character, or nil if it has none.
// offsets has the place in raw from which each byte of text came, and last raw's end.
func (e escaping) decode(raw []byte) (text []byte, offsets []int) {
	matches := e.findAll(raw)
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
		character := e.unescape(string(raw[from:match[1]]))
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

package lineage

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A scanner reads strict JSON in place: the strings that it returns share the input's memory.
// With jsontext.Decoder in its place, a whole audit takes a third longer.
// After the first error it stands at the end of the input, so every loop ends.
type scanner struct {
	text  string
	at    int
	depth int
	err   error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.at = len(s.text)
}

func (s *scanner) unexpected(want string) {
	if s.at >= len(s.text) {
		s.fail(errors.New("the JSON ends early"))
		return
	}
	r, _ := utf8.DecodeRuneInString(s.text[s.at:])
	s.fail(fmt.Errorf("invalid JSON: %q at byte %d, where %s should be", r, s.at+1, want))
}

// peek returns the next byte that isn't white space, or 0 at the end.
func (s *scanner) peek() byte {
	for text, i := s.text, s.at; uint(i) < uint(len(text)); i++ {
		if c := text[i]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			s.at = i
			return c
		}
	}
	s.at = len(s.text)
	return 0
}

func (s *scanner) end() error {
	if s.peek(); s.at < len(s.text) {
		s.unexpected("the end")
	}
	return s.err
}

// open steps into the list or object at hand, and reports whether it has an item.
func (s *scanner) open(closer byte) bool {
	s.at++
	if s.depth++; s.depth > MaxDepth {
		s.fail(ErrTooDeep)
		return false
	}
	if s.peek() == closer {
		s.at++
		s.depth--
		return false
	}
	return true
}

// more reports whether another item follows the one just read.
func (s *scanner) more(closer byte) bool {
	switch s.peek() {
	case ',':
		s.at++
		return true
	case closer:
		s.at++
		s.depth--
	default:
		s.unexpected("',' or '" + string(closer) + "'")
	}
	return false
}

func (s *scanner) key() string {
	if s.peek() != '"' {
		s.unexpected("a key in double quotes")
		return ""
	}
	key := s.string()
	if s.peek() != ':' {
		s.unexpected("':'")
		return ""
	}
	s.at++
	return key
}

// string reads the string at hand. One with escapes or other than ASCII is left to the JSON library.
func (s *scanner) string() string {
	text, start := s.text, s.at
	i := start + 1
	for ; i+8 <= len(text); i += 8 {
		t := text[i : i+8]
		if found := special(uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
			uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56); found != 0 {
			if i += bits.TrailingZeros64(found) / 8; text[i] == '"' {
				s.at = i + 1
				return text[start+1 : i]
			}
			break
		}
	}
	return s.restOfString(i)
}

// special sets the top bit of the first of eight bytes that is a quote, a backslash, a control character or not ASCII.
func special(word uint64) uint64 {
	const ones = 0x0101010101010101
	return (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & (ones * 0x80)
}

func (s *scanner) restOfString(i int) string {
	text, start := s.text, s.at
	for i < len(text) && text[i]-' ' < utf8.RuneSelf-' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	if i < len(text) && text[i] == '"' {
		s.at = i + 1
		return text[start+1 : i]
	}
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	if s.at = i + 1; i >= len(text) {
		s.unexpected("")
		return ""
	}
	value, err := jsontext.AppendUnquote(make([]byte, 0, i-start), text[start:i+1])
	if err != nil {
		s.fail(fmt.Errorf("invalid JSON: the string at byte %d has a control character, a bad escape or bytes that aren't UTF-8", start+1))
	}
	return string(value)
}

// literal reads a number, true, false or null.
func (s *scanner) literal() string {
	rest := s.text[s.at:]
	n := 0
	for n < len(rest) && rest[n] > ' ' && rest[n] != ',' && rest[n] != ']' && rest[n] != '}' {
		n++
	}
	word := rest[:n]
	if word != "null" && word != "true" && word != "false" && !isNumber(word) {
		s.unexpected("a value")
		return "null"
	}
	s.at += n
	return word
}

func isNumber(word string) bool {
	digits := func() bool {
		before := len(word)
		for word != "" && word[0]-'0' < 10 {
			word = word[1:]
		}
		return len(word) < before
	}
	skip := func(a, b byte) bool {
		found := word != "" && (word[0] == a || word[0] == b)
		if found {
			word = word[1:]
		}
		return found
	}
	skip('-', '-')
	if !skip('0', '0') && !digits() || skip('.', '.') && !digits() {
		return false
	}
	if skip('e', 'E') {
		if skip('+', '-'); !digits() {
			return false
		}
	}
	return word == ""
}

// raw checks the next value's syntax and returns its text.
func (s *scanner) raw() string {
	c := s.peek()
	start := s.at
	switch c {
	case '"':
		s.string()
	case '[':
		for ok := s.open(']'); ok; ok = s.more(']') {
			s.raw()
		}
	case '{':
		for ok := s.open('}'); ok; ok = s.more('}') {
			s.key()
			s.raw()
		}
	default:
		s.literal()
	}
	return s.text[start:s.at]
}

// value decodes the next value. It doesn't round long integers: two account numbers must not become one.
func (s *scanner) value() any {
	switch s.peek() {
	case '"':
		return s.string()
	case '[':
		list := []any{}
		for ok := s.open(']'); ok; ok = s.more(']') {
			list = append(list, s.value())
		}
		return list
	case '{':
		object := map[string]any{}
		for ok := s.open('}'); ok; ok = s.more('}') {
			key, before := s.key(), len(object)
			if object[key] = s.value(); len(object) == before {
				s.fail(twice(key))
			}
		}
		return object
	}
	word := s.literal()
	switch word {
	case "null":
		return nil
	case "true", "false":
		return word == "true"
	}
	f, err := strconv.ParseFloat(word, 64)
	if err != nil {
		s.fail(errors.New("a number is out of range"))
	} else if math.Abs(f) >= 1<<53 {
		if n, ok := new(big.Int).SetString(word, 10); ok {
			return n
		}
	}
	return f
}

func twice(key string) error { return fmt.Errorf("the key %.80q appears twice", key) }

package evidence

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A cursor is the rest of a valid JSON text, from the start of a token. It steps through the text without
// building or checking it again. An empty cursor stands for a value that a file lacks.
type cursor []byte

func (c cursor) kind() jsontext.Kind { return jsontext.Value(c).Kind() }

// ended reports whether the array or object around the cursor has no more in it.
func (c cursor) ended() bool { return len(c) == 0 || c[0] == ']' || c[0] == '}' }

// advance goes to the first token after n bytes.
func (c *cursor) advance(n int) {
	text := *c
	for n < len(text) && (text[n] <= ' ' || text[n] == ',' || text[n] == ':') {
		n++
	}
	*c = text[n:]
}

// take consumes a value or a name. At an end, it returns nil.
func (c *cursor) take() jsontext.Value {
	text, n := *c, 0
	switch {
	case c.ended():
		return nil
	case text[0] == '"':
		n = afterString(text, 0)
	case text[0] == '[' || text[0] == '{':
		n = afterEnd(text, 1)
	default:
		for n < len(text) && text[n] > ' ' && text[n] != ',' && text[n] != ']' && text[n] != '}' {
			n++
		}
	}
	c.advance(n)
	return jsontext.Value(text[:n])
}

// leave consumes the rest of the array or object around the cursor.
func (c *cursor) leave() { c.advance(afterEnd(*c, 0)) }

// child returns what one token of a JSON pointer names in the value at the cursor, or nil.
func (c cursor) child(token string) cursor {
	kind := c.kind()
	if kind != '[' && kind != '{' {
		return nil
	}
	index, err := strconv.Atoi(token)
	isIndex := err == nil && strconv.Itoa(index) == token
	for c.advance(1); !c.ended(); index-- {
		if kind == '[' && isIndex && index == 0 || kind == '{' && string(unquote(c.take())) == token {
			return c
		}
		c.take()
	}
	return nil
}

func afterString(text []byte, quote int) int {
	n := quote + 1
	for ; text[n] != '"'; n++ {
		if text[n] == '\\' {
			n++
		}
	}
	return n + 1
}

// afterEnd finds the bracket that closes what is open at n.
func afterEnd(text []byte, n int) int {
	for depth := 1; depth > 0; n++ {
		switch text[n] {
		case '"':
			n = afterString(text, n) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	return n
}

// unquote returns the text of a valid string.
func unquote(v jsontext.Value) []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, v)
	return text
}

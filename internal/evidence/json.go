package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// CheckJSON returns nil only for a JSON object whose status is "passed".
func CheckJSON(r io.Reader) error {
	doc, err := readJSON(r)
	if err != nil {
		return err
	}
	if doc.Kind() != '{' {
		return fmt.Errorf(`must be an object such as {"status": "passed"}, not %s`, show(doc))
	}
	status := new(cursor).child(doc, "status")
	if status == nil {
		return errors.New(`has no "status"; it must be "passed"`)
	}
	if status.Kind() != '"' || unquote(status) != "passed" {
		return fmt.Errorf(`has the status %s, not "passed"`, show(status))
	}
	return nil
}

// readJSON returns one valid value, within the limits and with no name given twice in an object.
func readJSON(r io.Reader) (jsontext.Value, error) {
	in, _ := decoded(r, MaxJSONBytes)
	data, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(data))
	for first := true; first || tokens.StackDepth() > 0; first = false {
		if _, err := tokens.ReadToken(); err != nil {
			return nil, jsonProblem(data, err)
		}
		if tokens.StackDepth() > MaxDepth {
			return nil, fmt.Errorf("is nested more than %d deep (line %d)", MaxDepth, lineAt(data, int(tokens.InputOffset())))
		}
	}
	if rest := bytes.TrimLeft(data[tokens.InputOffset():], jsonSpace); len(rest) > 0 {
		return nil, fmt.Errorf("must hold one JSON value, but more follows (line %d)", lineAt(data, len(data)-len(rest)))
	}
	return bytes.Trim(data, jsonSpace), nil
}

const jsonSpace = " \t\r\n"

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

func jsonProblem(data []byte, err error) error {
	var bad *jsontext.SyntacticError
	if !errors.As(err, &bad) {
		return errors.New("is empty")
	}
	offset := min(int(bad.ByteOffset), len(data))
	line := lineAt(data, offset)
	for _, word := range []string{"NaN", "-Infinity", "Infinity"} {
		// The decoder stops at the first letter, after any sign.
		if start := offset - strings.Count(word, "-"); start >= 0 && bytes.HasPrefix(data[start:], []byte(word)) {
			return fmt.Errorf("holds %s on line %d, which isn't JSON; write null or a string (in Python, allow_nan=False finds it)", word, line)
		}
	}
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("has the key %q twice (line %d)", shorten(bad.JSONPointer.LastToken()), line)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w (line %d)", errCutShort, line)
	}
	return fmt.Errorf("isn't JSON: %w (line %d)", bad.Err, line)
}

func shorten(s string) string {
	const most = 200
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}

// show returns the start of a value, on one line.
func show(v jsontext.Value) string {
	if v == nil {
		return Absent
	}
	start := string(v[:min(len(v), 2000)])
	if v.Kind() != '"' {
		start = strings.Join(strings.Fields(start), " ")
	}
	return shorten(start)
}

func unquote(v jsontext.Value) string {
	s, _ := jsontext.AppendUnquote(nil, v) // valid since readJSON
	return string(s)
}

// A cursor steps through a valid array or object without building it.
type cursor struct {
	parent jsontext.Value
	buffer bytes.Buffer
	in     jsontext.Decoder
}

func (c *cursor) enter(parent jsontext.Value) {
	c.parent, c.buffer = parent, *bytes.NewBuffer(parent)
	c.in.Reset(&c.buffer, jsontext.AllowDuplicateNames(true))
	_, _ = c.in.ReadToken()
}

// next returns an item, a name or a member's value, or nil after the last.
func (c *cursor) next() jsontext.Value {
	if kind := c.in.PeekKind(); kind == ']' || kind == '}' {
		return nil
	}
	v, err := c.in.ReadValue()
	if err != nil {
		return nil
	}
	end := int(c.in.InputOffset())
	return c.parent[end-len(v) : end]
}

// child returns what one token of a JSON pointer names, or nil.
func (c *cursor) child(parent jsontext.Value, token string) jsontext.Value {
	switch c.enter(parent); parent.Kind() {
	case '{':
		for name := c.next(); name != nil; name = c.next() {
			if value := c.next(); unquote(name) == token {
				return value
			}
		}
	case '[':
		index, err := strconv.Atoi(token)
		if err != nil || index < 0 || strconv.Itoa(index) != token {
			return nil
		}
		item := c.next()
		for ; item != nil && index > 0; index-- {
			item = c.next()
		}
		return item
	}
	return nil
}

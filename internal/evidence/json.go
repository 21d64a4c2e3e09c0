package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/plain"
)

// CheckJSON returns nil only for a JSON object whose status is "passed".
func CheckJSON(r io.Reader) error {
	doc, err := readJSON(r)
	if err != nil {
		return err
	}
	if doc.kind() != '{' {
		return fmt.Errorf(`must be an object such as {"status": "passed"}, not %s`, show(doc.take()))
	}
	found := doc.child("status")
	status := found.take()
	if status == nil {
		return errors.New(`has no "status"; it must be "passed"`)
	}
	if status.Kind() != '"' || string(unquote(status)) != "passed" {
		return fmt.Errorf(`has the status %s, not "passed"`, show(status))
	}
	return nil
}

// readJSON returns one valid value, within the limits and with no name given twice in an object.
func readJSON(r io.Reader) (cursor, error) {
	in, _ := decoded(r, maxJSONBytes)
	buffer := bytes.NewBuffer(make([]byte, 0, min(sizeOf(r), maxJSONBytes)+bytes.MinRead))
	if _, err := buffer.ReadFrom(in); err != nil {
		return nil, err
	}
	data := buffer.Bytes()
	// The decoder would keep a map of the names, ten times the size of their text.
	dec := jsontext.NewDecoder(buffer, jsontext.AllowDuplicateNames(true))
	if _, err := dec.ReadValue(); err != nil {
		return nil, jsonProblem(data, err)
	}
	if rest := bytes.TrimLeft(data[dec.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return nil, fmt.Errorf("must hold one JSON value, but more follows (line %d)", lineAt(data, len(data)-len(rest)))
	}
	doc := cursor(data)
	doc.advance(0)
	check := shapeCheck{at: doc}
	if check.value(0); check.err != nil {
		return nil, fmt.Errorf("%w (line %d)", check.err, lineAt(data, len(data)-len(check.at)))
	}
	return doc, nil
}

var errTooDeep = fmt.Errorf("is nested more than %d deep", maxDepth)

// A shapeCheck looks for deep nesting and repeated names, and stops at the first.
type shapeCheck struct {
	at      cursor
	objects []*members // by depth
	err     error
}

func (s *shapeCheck) value(depth int) (ok bool) {
	switch kind := s.at[0]; {
	case kind != '[' && kind != '{':
		s.at.take()
	case depth == maxDepth:
		s.err = errTooDeep
	case kind == '[':
		for s.at.advance(1); !s.at.ended(); {
			if !s.value(depth + 1) {
				return false
			}
		}
		s.at.leave()
	default:
		for len(s.objects) <= depth {
			s.objects = append(s.objects, new(members))
		}
		s.at.advance(1)
		if twice := s.objects[depth].read(&s.at, func() bool { return s.value(depth + 1) }); twice != nil {
			s.at = twice
			s.err = fmt.Errorf("has the key %q twice", plain.Shorten(string(unquote(twice.take()))))
		}
	}
	return s.err == nil
}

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
	case strings.Count(string(bad.JSONPointer), "/") >= maxDepth:
		return fmt.Errorf("%w (line %d)", errTooDeep, line)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w (line %d)", errCutShort, line)
	}
	return fmt.Errorf("isn't JSON: %w (line %d)", bad.Err, line)
}

// show returns the start of a value, on one line.
func show(v jsontext.Value) string {
	if v == nil {
		return "(absent)"
	}
	start := string(v[:min(len(v), 2000)])
	if v.Kind() != '"' {
		start = strings.Join(strings.Fields(start), " ")
	}
	return plain.Shorten(start)
}

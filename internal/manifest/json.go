package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
)

// A jsonReader builds nodes from tokens.
type jsonReader struct {
	in     *jsontext.Decoder
	values int
	position
}

func (l *loader) readJSON(text []byte) *yaml.Node {
	// Duplicates are let through to be listed with the other faults.
	r := jsonReader{in: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)), position: position{text: text, line: 1, column: 1}}
	root, err := r.value()
	if err == nil {
		if rest := bytes.TrimLeft(text[r.in.InputOffset():], " \t\r\n"); len(rest) > 0 {
			r.advance(len(text) - len(rest))
			err = errors.New("text follows the end of the manifest")
		}
	}
	var bad *jsontext.SyntacticError
	switch {
	case err == nil:
		return root
	case errors.Is(err, io.EOF):
		err = errEmpty
	case errors.As(err, &bad):
		r.advance(int(bad.ByteOffset))
		err = fmt.Errorf("invalid JSON: %w", bad.Err)
	}
	return l.syntaxFault(r.line, r.column, err)
}

func (r *jsonReader) value() (*yaml.Node, error) {
	start := len(r.text) - len(bytes.TrimLeft(r.text[r.in.InputOffset():], " \t\r\n,:"))
	token, err := r.in.ReadToken()
	if err != nil {
		return nil, err
	}
	if r.advance(start); r.values == maxValues {
		return nil, errTooManyValues
	}
	r.values++
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: token.String(), Line: r.line, Column: r.column}
	switch token.Kind() {
	case '"':
		n.Tag = "!!str"
	case '0':
		n.Tag = "!!float"
	case 't', 'f':
		n.Tag = "!!bool"
	case 'n':
		n.Tag = "!!null"
	case '[':
		n.Kind, n.Value = yaml.SequenceNode, ""
		return n, r.children(n, ']')
	default:
		n.Kind, n.Value = yaml.MappingNode, ""
		return n, r.children(n, '}')
	}
	return n, nil
}

func (r *jsonReader) children(n *yaml.Node, end jsontext.Kind) error {
	if r.in.StackDepth() > MaxDepth {
		return errTooDeep
	}
	for siblings := 0; r.in.PeekKind() != end; {
		child, err := r.value()
		if err != nil {
			return err
		}
		if child.Kind != yaml.ScalarNode {
			if siblings++; siblings > maxSiblings {
				return errTooWide
			}
		}
		n.Content = append(n.Content, child)
	}
	_, err := r.in.ReadToken()
	return err
}

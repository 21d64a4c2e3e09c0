package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// Both syntaxes are read into yaml.Node, which keeps each value's text and position.

var (
	errEmpty   = errors.New(`is empty; "qualify init" writes a manifest to start from`)
	errTooDeep = errors.New("is nested more than " + strconv.Itoa(MaxDepth) + " deep")
	errTooWide = errors.New("has too many entries: the limit is " + strconv.Itoa(MaxChecks) + " checks; split the manifest")
)

// maxSiblings stops a parser before it has built the tree of far too many checks.
const maxSiblings = 2 * MaxChecks

const maxSeparators = 3_000_000

func isJSON(name string) bool { return strings.EqualFold(filepath.Ext(name), ".json") }

func isYAML(name string) bool {
	ext := strings.ToLower(filepath.Ext(name))
	return ext == ".yaml" || ext == ".yml"
}

func (l *loader) syntaxFault(line, column int, problem any) *yaml.Node {
	l.faultOn(&yaml.Node{Line: max(line, 1), Column: max(column, 1)}, nil, "%v", problem)
	return nil
}

// read returns the document's top node, or nil after a fault.
func (l *loader) read(text []byte) *yaml.Node {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		bad := bytes.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 })
		at := position{text: text, line: 1, column: 1}
		at.advance(bad)
		return l.syntaxFault(at.line, at.column, "isn't UTF-8 text; save the file as UTF-8")
	}
	// A node is a hundred times the size of the shortest value, so they are estimated before any is built.
	separators := 0
	for _, s := range []string{",", ":", "- ", "-\n", "-\r"} {
		separators += bytes.Count(text, []byte(s))
	}
	if separators > maxSeparators {
		return l.syntaxFault(1, 1, fmt.Sprintf("has more than the limit of %d keys and values, or of %d checks; split the manifest", maxSeparators, MaxChecks))
	}
	if isJSON(l.name) {
		return l.readJSON(text)
	}
	return l.readYAML(text)
}

// A position moves forward through a text.
type position struct {
	text                 []byte
	offset, line, column int
}

func (p *position) advance(offset int) {
	for ; p.offset < min(offset, len(p.text)); p.offset++ {
		if b := p.text[p.offset]; b == '\n' {
			p.line, p.column = p.line+1, 1
		} else if utf8.RuneStart(b) {
			p.column++
		}
	}
}

func (l *loader) readYAML(text []byte) *yaml.Node {
	in, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthFunc(yamlLimits()))))
	if err != nil {
		return l.syntaxFault(1, 1, err)
	}
	var root *yaml.Node
	for {
		var doc yaml.Node
		err := in.Load(&doc)
		var bad *yaml.LoadError
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return l.syntaxFault(1, 1, errEmpty)
		case errors.Is(err, io.EOF):
			return root
		case errors.As(err, &bad):
			return l.syntaxFault(bad.Mark.Line, bad.Mark.Column, yamlProblem(bad, text))
		case err != nil:
			return l.syntaxFault(1, 1, err)
		case len(doc.Content) == 0 || doc.Content[0].Tag == "!!null": // a stray "---"
		case root != nil:
			return l.syntaxFault(doc.Line, doc.Column, `a second document starts here; remove the "---"`)
		default:
			root = doc.Content[0]
		}
	}
}

// yamlLimits is called as each list or mapping opens. The parser counts flow and block depth apart.
func yamlLimits() func(int, *yaml.DepthContext) error {
	var block, flow [MaxDepth + 2]int
	return func(depth int, at *yaml.DepthContext) error {
		if depth > MaxDepth {
			return errTooDeep
		}
		siblings := &flow
		if at.Kind != yaml.DepthKindFlow {
			siblings, flow[1] = &block, 0
		}
		siblings[depth+1] = 0
		if siblings[depth]++; siblings[depth] > maxSiblings {
			return errTooWide
		}
		return nil
	}
}

// yamlProblem adds the remedy for the slips that a manifest invites.
func yamlProblem(bad *yaml.LoadError, text []byte) string {
	problem := bad.Message
	if bad.ContextMsg != "" && bad.ContextMark.Line != bad.Mark.Line {
		problem += fmt.Sprintf(" (%s from line %d)", bad.ContextMsg, bad.ContextMark.Line)
	}
	if at := bytes.Index(text, []byte(":\u00A0")); at >= 0 {
		return fmt.Sprintf("%s; line %d has a no-break space after its key", problem, 1+bytes.Count(text[:at], []byte("\n")))
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number != bad.Mark.Line {
			continue
		}
		switch {
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return problem + "; indent with spaces, not tabs"
		case bytes.HasPrefix(line, []byte("```")):
			return problem + "; remove the Markdown fence"
		case bytes.Contains(line, []byte("{output}")) || bytes.Contains(line, []byte("${")):
			return problem + "; put quotes around text that holds {output} or ${NAME}"
		}
	}
	return problem
}

// A jsonReader builds nodes from tokens.
type jsonReader struct {
	in *jsontext.Decoder
	position
}

func (l *loader) readJSON(text []byte) *yaml.Node {
	// Duplicates are let through to be listed with the other faults.
	r := jsonReader{jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)), position{text: text, line: 1, column: 1}}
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
	r.advance(start)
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

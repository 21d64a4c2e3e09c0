package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

func (l *loader) readYAML(text []byte) *yaml.Node {
	if estimateValues(text) > maxValues {
		return l.syntaxFault(1, 1, errTooManyValues)
	}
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

// estimateValues counts keys and values by the signs that start them, as the parser has no limit on their number.
// Brackets that are still open at the end are left to the limit on nesting.
func estimateValues(text []byte) (values int) {
	for i, c := range text {
		spaced := i+1 == len(text) || text[i+1] <= ' '
		switch {
		case (c == ':' || c == '?') && spaced:
			values += 2
		case c == ',', c == ']', c == '-' && spaced, c == ':' && i > 0 && text[i-1] == '"':
			values++
		}
	}
	return values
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

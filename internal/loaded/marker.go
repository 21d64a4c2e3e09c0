package loaded

import (
	"slices"
	"strings"
)

// A marker is the rest of an environment marker (PEP 508) that is being evaluated.
type marker struct {
	tokens    []string
	values    map[string]string
	malformed bool
}

const maxMarkerTokens = 1000 // bounds the recursion

// evaluate reports whether a marker holds with no extra chosen. The empty one does.
func evaluate(text string, values map[string]string) (holds, ok bool) {
	m := &marker{tokens: patterns().token.FindAllString(text, maxMarkerTokens), values: values}
	if len(m.tokens) == maxMarkerTokens {
		return false, false
	}
	holds = len(m.tokens) == 0 || m.either()
	return holds, !m.malformed && len(m.tokens) == 0
}

func (m *marker) accept(token string) bool {
	if len(m.tokens) == 0 || m.tokens[0] != token {
		return false
	}
	m.tokens = m.tokens[1:]
	return true
}

func (m *marker) either() bool {
	holds := m.both()
	for m.accept("or") {
		holds = m.both() || holds
	}
	return holds
}

func (m *marker) both() bool {
	holds := m.comparison()
	for m.accept("and") {
		holds = m.comparison() && holds
	}
	return holds
}

func (m *marker) comparison() bool {
	if m.accept("(") {
		holds := m.either()
		m.malformed = !m.accept(")") || m.malformed
		return holds
	}
	if len(m.tokens) < 3 {
		m.malformed = true
		return false
	}
	left, op, right := m.value(m.tokens[0]), strings.Fields(m.tokens[1] + " ?")[0], m.value(m.tokens[2])
	m.tokens = m.tokens[3:]
	if holds, ok := satisfies(left, op, right); ok {
		return holds
	}
	switch op {
	case "in", "not":
		return strings.Contains(right, left) == (op == "in")
	case "!=":
		return left != right
	}
	// Text has no order.
	m.malformed = m.malformed || !slices.Contains([]string{"==", "<=", ">=", "<", ">"}, op)
	return left == right && strings.HasSuffix(op, "=")
}

func (m *marker) value(token string) string {
	if len(token) > 1 && (token[0] == '"' || token[0] == '\'') {
		return token[1 : len(token)-1]
	}
	value, known := m.values[strings.ReplaceAll(token, ".", "_")]
	m.malformed = m.malformed || !known && token != "extra"
	return value
}

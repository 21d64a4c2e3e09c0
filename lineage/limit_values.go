package lineage

import (
	"errors"
	"math"
	"math/big"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Params are the arguments of an action, as JSON values. Go's other numeric types count as numbers too.
// Decoding keeps an integer that a float64 would round as a *big.Int.
type Params map[string]any

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (p *Params) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	text, err := in.ReadValue()
	if err == nil {
		*p, err = parseObject(string(text))
	}
	return err
}

// parseObject gives nil for null.
func parseObject(text string) (Params, error) {
	s := scanner{text: text}
	value := s.value()
	object, ok := value.(map[string]any)
	if !ok && value != nil {
		s.fail(errors.New("must be an object"))
	}
	return object, s.end()
}

// lengths remembers the code points of long parameters by name, as many grants may ask about the same one.
type lengths struct{ known map[string]int }

func (l *lengths) of(name, text string) int {
	if len(text) < 1024 {
		return utf8.RuneCountInString(text)
	}
	if l.known == nil {
		l.known = map[string]int{}
	}
	if l.known[name] == 0 {
		l.known[name] = utf8.RuneCountInString(text)
	}
	return l.known[name]
}

func contains(values []any, value any) bool {
	return slices.ContainsFunc(values, func(v any) bool {
		if text, ok := value.(string); ok {
			return v == text
		}
		return compare(v, value) == 0 || reflect.DeepEqual(v, value)
	})
}

// compare has the sign of a - b. It is NaN, for which no comparison holds, unless both are numbers.
func compare(a, b any) float64 {
	if x, ok := a.(float64); ok {
		if y, ok := b.(float64); ok {
			return x - y
		}
	}
	if x, y := exact(a), exact(b); x != nil && y != nil {
		return float64(x.Cmp(y))
	}
	return math.NaN()
}

func exact(value any) *big.Float {
	if n, ok := value.(*big.Int); ok && n != nil {
		return new(big.Float).SetInt(n)
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return new(big.Float).SetInt64(v.Int())
	case v.CanUint():
		return new(big.Float).SetUint64(v.Uint())
	case v.CanFloat() && !math.IsNaN(v.Float()):
		return big.NewFloat(v.Float())
	}
	return nil
}

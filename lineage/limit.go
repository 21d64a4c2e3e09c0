package lineage

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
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

// A Limit bounds one parameter, which must then be present and of the right type. Every bound that is set applies.
type Limit struct {
	MaxLength *int     `json:"max_length,omitzero"` // of a string, in code points
	OneOf     []any    `json:"one_of,omitzero"`     // empty, but not nil, admits nothing
	Min       *float64 `json:"min,omitzero"`
	Max       *float64 `json:"max,omitzero"`
}

// Admits reports whether a parameter's value keeps to the limit. A nil value is an absent one.
func (l Limit) Admits(value any) bool {
	if value == nil {
		return false
	}
	if l.MaxLength != nil {
		text, ok := value.(string)
		if !ok || len(text) > *l.MaxLength && utf8.RuneCountInString(text) > *l.MaxLength {
			return false
		}
	}
	return (l.OneOf == nil || contains(l.OneOf, value)) &&
		(l.Min == nil || compare(value, *l.Min) >= 0) && (l.Max == nil || compare(value, *l.Max) <= 0)
}

// keeps reports whether l has every bound of outer, as tight or tighter.
func (l Limit) keeps(outer Limit) bool {
	if outer.OneOf != nil && (l.OneOf == nil || !containsAll(outer.OneOf, l.OneOf)) {
		return false
	}
	return (outer.MaxLength == nil || l.MaxLength != nil && *l.MaxLength <= *outer.MaxLength) &&
		(outer.Min == nil || l.Min != nil && *l.Min >= *outer.Min) &&
		(outer.Max == nil || l.Max != nil && *l.Max <= *outer.Max)
}

func (l Limit) String() string {
	var bounds []string
	if l.MaxLength != nil {
		bounds = append(bounds, fmt.Sprint("max_length ", *l.MaxLength))
	}
	if l.OneOf != nil {
		bounds = append(bounds, fmt.Sprint("one_of ", l.OneOf))
	}
	if l.Min != nil {
		bounds = append(bounds, fmt.Sprint("min ", *l.Min))
	}
	if l.Max != nil {
		bounds = append(bounds, fmt.Sprint("max ", *l.Max))
	}
	if bounds == nil {
		return "present"
	}
	return strings.Join(bounds, ", ")
}

// UnmarshalJSONFrom refuses a bound that it doesn't know, since leaving one out would widen the grant.
func (l *Limit) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var bounds Params
	if err := json.UnmarshalDecode(in, &bounds); err != nil {
		return err
	}
	return l.set(bounds)
}

func (l *Limit) set(bounds map[string]any) error {
	*l = Limit{}
	for name, value := range bounds {
		var err error
		switch {
		case !slices.Contains([]string{"max_length", "one_of", "min", "max"}, name):
			return fmt.Errorf("unknown limit %.80q: use max_length, one_of, min or max", name)
		case value == nil:
		case name == "one_of":
			if l.OneOf, _ = value.([]any); l.OneOf == nil {
				err = errors.New("one_of must be a list")
			}
		case name == "min":
			l.Min, err = bound(name, value)
		case name == "max":
			l.Max, err = bound(name, value)
		default:
			n, err := bound(name, value)
			if err != nil || *n < 0 || *n != math.Trunc(*n) {
				return errors.New("max_length must be a whole number, 0 or more")
			}
			l.MaxLength = new(int(min(*n, math.MaxInt32)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func bound(name string, value any) (*float64, error) {
	n := exact(value)
	if n == nil {
		return nil, fmt.Errorf("%s must be a number", name)
	}
	f, _ := n.Float64()
	return &f, nil
}

func contains(values []any, value any) bool {
	return slices.ContainsFunc(values, func(v any) bool {
		if text, ok := value.(string); ok {
			return v == text
		}
		return compare(v, value) == 0 || reflect.DeepEqual(v, value)
	})
}

// containsAll looks up the values of a long list by their JSON first, and searches only for those that it doesn't find so.
func containsAll(values, wanted []any) bool {
	var known map[string]bool
	text := func(v any) string {
		if data, err := json.Marshal(v, json.Deterministic(true)); err == nil {
			return string(data)
		}
		return ""
	}
	if len(wanted) > long {
		known = map[string]bool{}
		for _, v := range values {
			known[text(v)] = true
		}
		delete(known, "")
	}
	return !slices.ContainsFunc(wanted, func(v any) bool { return (known == nil || !known[text(v)]) && !contains(values, v) })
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

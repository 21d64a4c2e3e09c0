package lineage

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Limit bounds one parameter, which must then be present and of the right type. Every bound that is set applies.
type Limit struct {
	MaxLength *int     `json:"max_length,omitzero"` // of a string, in code points
	OneOf     []any    `json:"one_of,omitzero"`     // empty, but not nil, admits nothing
	Min       *float64 `json:"min,omitzero"`
	Max       *float64 `json:"max,omitzero"`

	wholeMin, wholeMax *big.Int // decoding keeps a long integer here: rounded, it would admit its neighbours
}

// Admits reports whether a parameter's value keeps to the limit. A nil value is an absent one.
func (l Limit) Admits(value any) bool { return l.admits("", value, &lengths{}) }

func (l Limit) admits(name string, value any, counted *lengths) bool {
	if value == nil {
		return false
	}
	if l.MaxLength != nil {
		text, ok := value.(string)
		if !ok || len(text) > *l.MaxLength && counted.of(name, text) > *l.MaxLength {
			return false
		}
	}
	return (l.OneOf == nil || contains(l.OneOf, value)) &&
		(l.Min == nil || l.min().excess(value) >= 0) && (l.Max == nil || l.max().excess(value) <= 0)
}

// keepsBounds reports whether l has the length, minimum and maximum of outer, as tight or tighter.
func (l Limit) keepsBounds(outer Limit) bool {
	return (outer.MaxLength == nil || l.MaxLength != nil && *l.MaxLength <= *outer.MaxLength) &&
		(outer.Min == nil || l.min().over(outer.min()) >= 0) && (outer.Max == nil || l.max().over(outer.max()) <= 0)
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
		bounds = append(bounds, fmt.Sprint("min ", l.min().value()))
	}
	if l.Max != nil {
		bounds = append(bounds, fmt.Sprint("max ", l.max().value()))
	}
	if bounds == nil {
		return "present"
	}
	return strings.Join(bounds, ", ")
}

// MarshalJSONTo implements json.MarshalerTo.
func (l Limit) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, &struct {
		MaxLength *int  `json:"max_length,omitzero"`
		OneOf     []any `json:"one_of,omitzero"`
		Min       any   `json:"min,omitzero"`
		Max       any   `json:"max,omitzero"`
	}{l.MaxLength, l.OneOf, l.min().value(), l.max().value()})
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
			l.Min, l.wholeMin, err = newBound(name, value)
		case name == "max":
			l.Max, l.wholeMax, err = newBound(name, value)
		default:
			n, _, err := newBound(name, value)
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

// A bound is a minimum or a maximum, or with no float, none.
type bound struct {
	float *float64
	whole *big.Int // what float was rounded from
}

func newBound(name string, value any) (*float64, *big.Int, error) {
	switch value := value.(type) {
	case float64:
		return &value, nil, nil
	case *big.Int:
		rounded, _ := value.Float64()
		return &rounded, value, nil
	}
	return nil, nil, fmt.Errorf("%s must be a number", name)
}

func (l Limit) min() bound { return bound{l.Min, l.wholeMin} }
func (l Limit) max() bound { return bound{l.Max, l.wholeMax} }

// value is the bound as a JSON value, with every digit of a long integer.
func (b bound) value() any {
	switch {
	case b.float == nil:
		return nil
	case b.whole != nil:
		if rounded, _ := b.whole.Float64(); rounded == *b.float { // else the caller has set another since
			return b.whole
		}
	}
	if size := math.Abs(*b.float); size >= 1<<53 && size < 1e21 { // JSON would end it in zeros
		whole, _ := big.NewFloat(*b.float).Int(nil)
		return whole
	}
	return *b.float
}

// excess has the sign of value - b.
func (b bound) excess(value any) float64 {
	if b.whole != nil {
		return compare(value, b.value())
	}
	return compare(value, *b.float)
}

// over has the sign of b - outer, and is NaN if b is none.
func (b bound) over(outer bound) float64 {
	if b.float == nil || b.whole != nil {
		return outer.excess(b.value())
	}
	return outer.excess(*b.float)
}

package cedarrights

import (
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/cedar-policy/cedar-go"
	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/lineage"
)

// A set whose items share hashes takes quadratic time to build. Cedar hashes a set by the sum of its items,
// and gives 1, 0.0001 and true the same hash.
const (
	maxInnerLists = 256
	maxMixedItems = 1024
)

// cedarValue doesn't use Cedar's JSON reader, where "__entity" would let an agent's argument pose as an entity.
func cedarValue(value any) (_ cedar.Value, err error) {
	switch value := value.(type) {
	case nil:
		return opaque("null"), nil
	case string:
		return cedar.String(value), nil
	case bool:
		return cedar.Boolean(value), nil
	case *big.Int:
		if value != nil && value.IsInt64() {
			return cedar.Long(value.Int64()), nil
		}
		return opaque(value.String()), nil
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1<<63 {
			return cedar.Long(value), nil
		}
		text := strconv.FormatFloat(value, 'f', -1, 64)
		if decimal, err := cedar.ParseDecimal(text); err == nil {
			return decimal, nil
		}
		return opaque(text), nil
	case []any:
		items, lists := make([]cedar.Value, len(value)), 0
		for i, item := range value {
			if _, isList := item.([]any); isList {
				if lists++; lists > maxInnerLists {
					return opaque("a list of many lists"), nil
				}
			}
			if items[i], err = cedarValue(item); err != nil {
				return nil, err
			}
		}
		if len(items) > maxMixedItems && !all[cedar.String](items) && !all[cedar.Long](items) {
			return opaque("a long mixed list"), nil
		}
		return cedar.NewSet(items...), nil
	case map[string]any:
		members := make(cedar.RecordMap, len(value))
		for name, member := range value {
			if member == nil {
				continue // null is absent, as it is to a limit
			}
			if members[cedar.String(name)], err = cedarValue(member); err != nil {
				return nil, err
			}
		}
		return cedar.NewRecord(members), nil
	}
	// Any other Go value is what its JSON says.
	var plain lineage.Params
	text, err := json.Marshal(map[string]any{"": value})
	if err == nil {
		err = json.Unmarshal(text, &plain)
	}
	if err != nil {
		return nil, err
	}
	return cedarValue(plain[""])
}

func all[T cedar.Value](items []cedar.Value) bool {
	return !slices.ContainsFunc(items, func(item cedar.Value) bool { _, ok := item.(T); return !ok })
}

// opaque stands for a value that Cedar has no type for. Leaving it out would slip past
// "context has x && context.x > 9", and rounding could too; comparing this is an error.
func opaque(text string) cedar.Value { return cedar.NewEntityUID("Opaque", cedar.String(text)) }

package authority

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/lineage"
)

// What is logged must be readable as a lineage event: one line that can't be read would void an audit.
const (
	maxLine  = 1 << 20
	maxDepth = 64
)

// encode returns an event as a line of the log. Agents pass handles in their arguments, so it redacts.
func encode(event *lineage.Event) ([]byte, error) {
	if event.Type == lineage.Decision && event.Action == "" {
		return nil, errors.New("no action is named")
	}
	deep := tooDeep(map[string]any(event.Params), maxDepth)
	for _, grant := range event.Scope {
		for _, limit := range grant.Limits {
			deep = deep || tooDeep(limit.OneOf, maxDepth)
		}
	}
	if deep {
		return nil, fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	line, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	if len(line) >= maxLine {
		return nil, errors.New("the event is larger than 1 MiB")
	}
	return append(Redact(line), '\n'), nil
}

func tooDeep(value any, room int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, item := range value {
			if room == 0 || tooDeep(item, room-1) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if room == 0 || tooDeep(item, room-1) {
				return true
			}
		}
	}
	return false
}

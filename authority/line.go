package authority

import (
	"bytes"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/lineage"
)

// What is logged must be readable as a lineage event: one line that can't be read would void an audit.
const maxDepth = 64

var errTooDeep = errors.New("values are nested more than 64 deep")

// encode returns an event as a line of the log. Agents pass handles in their arguments, so it redacts.
func encode(event *lineage.Event) ([]byte, error) {
	if event.Type == lineage.Decision && event.Action == "" {
		return nil, errors.New("no action is named")
	}
	if tooDeep(map[string]any(event.Params), maxDepth) {
		return nil, errTooDeep
	}
	line, err := marshal(event)
	if err != nil {
		return nil, err
	}
	if len(line) >= lineage.MaxEventSize {
		return nil, lineage.ErrTooLarge
	}
	// Redacting can make two keys the same, and Go has values whose JSON an audit refuses.
	if bytes.Contains(line, []byte(handlePrefix)) || !simple(event.Params) {
		if _, err := lineage.ParseEvent(Redact(line)); err != nil {
			return nil, err
		}
	}
	return append(line, '\n'), nil
}

func simple(params lineage.Params) bool {
	for _, value := range params {
		switch value.(type) {
		case string, float64, int, bool, nil:
		default:
			return false
		}
	}
	return true
}

func scopeTooDeep(scope lineage.Scope) bool {
	for _, grant := range scope {
		for _, limit := range grant.Limits {
			if tooDeep(limit.OneOf, maxDepth) {
				return true
			}
		}
	}
	return false
}

// marshal spells out a decision, for which reflection would cost as much as all the rest of Authorize.
func marshal(e *lineage.Event) (line []byte, err error) {
	if e.Type != lineage.Decision {
		return json.Marshal(*e)
	}
	line = append(make([]byte, 0, 384), `{"type":"decision","time":"`...)
	line = append(e.Time.AppendFormat(line, time.RFC3339Nano), '"')
	for _, member := range [...][2]string{
		{`,"delegation":`, e.Delegation}, {`,"request_id":`, e.RequestID}, {`,"principal":`, e.Principal},
		{`,"agent":`, e.Agent}, {`,"action":`, e.Action}, {`,"resource":`, e.Resource},
		{`,"effect":`, string(e.Effect)}, {`,"reason":`, e.Reason},
	} {
		if member[1] != "" {
			if line, err = jsontext.AppendQuote(append(line, member[0]...), member[1]); err != nil {
				return nil, err
			}
		}
	}
	if len(e.Params) == 0 {
		return append(line, '}'), nil
	}
	line = append(line, `,"params":{`...)
	for name, value := range e.Params {
		if line, err = jsontext.AppendQuote(line, name); err == nil {
			line, err = appendValue(append(line, ':'), value)
		}
		if err != nil {
			return nil, err
		}
		line = append(line, ',')
	}
	return append(line[:len(line)-1], "}}"...), nil
}

func appendValue(line []byte, value any) ([]byte, error) {
	if text, ok := value.(string); ok {
		return jsontext.AppendQuote(line, text)
	}
	text, err := json.Marshal(value)
	return append(line, text...), err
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

package lineage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ParseEvent reads one event strictly. A key given twice, a value of the wrong type and a missing required key
// are errors. Unknown keys are ignored, and null and "" are missing values.
func ParseEvent(data []byte) (Event, error) {
	var raw Raw
	var event Event
	if err := raw.Split(string(data)); err != nil {
		return event, err
	}
	err := new(Decoder).Decode(&raw, &event)
	return event, err
}

// A Decoder turns raw events into events. Those with the same scope or parameters may share them,
// so they must not be changed. The zero value is ready to use, by one goroutine.
type Decoder struct {
	scopes memo[Scope]
	limits memo[map[string]Limit]
	params memo[Params]
	spare  []string // short lists of names are cut from one allocation
}

// A memo keeps the last few texts that were parsed, as the events of one request repeat them.
type memo[T any] struct {
	texts  [4]string
	values [4]T
	next   int
}

func (m *memo[T]) get(text string, parse func(string) (T, error)) (value T, err error) {
	if text == "" {
		return value, nil
	}
	for i := range m.texts {
		if m.texts[i] == text {
			return m.values[i], nil
		}
	}
	if value, err = parse(text); err == nil {
		m.texts[m.next], m.values[m.next] = text, value
		m.next = (m.next + 1) % len(m.texts)
	}
	return value, err
}

// Decode sets e to the event that r holds.
func (d *Decoder) Decode(r *Raw, e *Event) (err error) {
	e.Type, e.ID, e.Parent, e.Delegation = Type(r[keyType]), r[keyID], r[keyParent], r[keyDelegation]
	e.RequestID, e.Principal, e.From, e.To = r[keyRequestID], r[keyPrincipal], r[keyFrom], r[keyTo]
	e.Agent, e.Action, e.Resource, e.Effect, e.Reason = r[keyAgent], r[keyAction], r[keyResource], Effect(r[keyEffect]), r[keyReason]
	if e.Time, err = parseTime(r[keyTime]); err != nil {
		return fmt.Errorf(`"time": %w`, err)
	}
	if e.ExpiresAt, err = parseTime(r[keyExpiresAt]); err != nil {
		return fmt.Errorf(`"expires_at": %w`, err)
	}
	if e.Scope, err = d.scopes.get(r[keyScope], d.parseScope); err != nil {
		return fmt.Errorf(`"scope": %w`, err)
	}
	if e.Params, err = d.params.get(r[keyParams], parseObject); err != nil {
		return fmt.Errorf(`"params": %w`, err)
	}
	return nil
}

func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil { // RFC 3339 also allows lower case, and a space for the T
		t, err = time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	}
	if err != nil || t.Unix() < zeroUnix {
		return t, fmt.Errorf("%.80q isn't RFC 3339 with a time zone, such as 2030-01-02T15:04:05Z", text)
	}
	if t.Unix() > lastUnix { // "never", west of Greenwich
		t = time.Unix(lastUnix, 0)
	}
	return t.UTC(), nil
}

// The years 1 to 9999, outside which a time couldn't be written again.
const zeroUnix, lastUnix = -62135596800, 253402300799

func (d *Decoder) parseScope(text string) (Scope, error) {
	s := scanner{text: text}
	if s.peek() != '[' {
		return nil, errors.New("must be a list of grants")
	}
	scope := Scope{}
	for ok := s.open(']'); ok; ok = s.more(']') {
		if s.peek() != '{' {
			return nil, errors.New(`a grant must be an object with "actions" and "resources"`)
		}
		scope = append(scope, d.grant(&s))
	}
	return scope, s.end()
}

func (d *Decoder) grant(s *scanner) (g Grant) {
	var seen [3]bool
	for ok := s.open('}'); ok; ok = s.more('}') {
		var key int
		name := s.key()
		switch name {
		case "actions":
			g.Actions = d.names(s, name)
		case "resources":
			key, g.Resources = 1, d.names(s, name)
		case "limits":
			limits, err := d.limits.get(s.raw(), parseLimits)
			if key, g.Limits = 2, limits; err != nil {
				s.fail(fmt.Errorf("limits: %w", err))
			}
		default:
			s.raw()
			continue
		}
		if seen[key] {
			s.fail(twice(name))
		}
		seen[key] = true
	}
	return g
}

func (d *Decoder) names(s *scanner, key string) []string {
	if s.peek() != '[' {
		if s.raw() != "null" {
			s.fail(notNames(key))
		}
		return nil
	}
	if cap(d.spare) < 4 {
		d.spare = make([]string, 0, 32)
	}
	names := d.spare
	for ok := s.open(']'); ok; ok = s.more(']') {
		if s.peek() != '"' {
			s.fail(notNames(key))
			break
		}
		names = append(names, s.string())
	}
	if d.spare = names[len(names):]; len(names) == 0 {
		return nil
	}
	return slices.Clip(names)
}

func notNames(key string) error { return fmt.Errorf("%s must be a list of strings", key) }

func parseLimits(text string) (map[string]Limit, error) {
	if text == `""` {
		return nil, nil
	}
	params, err := parseObject(text)
	if err != nil || len(params) == 0 {
		return nil, err
	}
	limits := make(map[string]Limit, len(params))
	for name, value := range params {
		bounds, ok := value.(map[string]any)
		if !ok && value != nil {
			return nil, fmt.Errorf(`%.80q must be an object, such as {"max_length": 200}`, name)
		}
		var limit Limit
		if err := limit.set(bounds); err != nil {
			return nil, err
		}
		limits[name] = limit
	}
	return limits, nil
}

package lineage

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const hop = `{"type":"delegation","id":"d","to":"A"`

var refused = map[string]string{
	`[]`: "JSON object",
	`{}`: `"type"`,
	`{"Type":"delegation","id":"d","to":"A"}`:                                 `"type"`,
	`{"type":"delegation","id":"","to":"A"}`:                                  `lacks "id"`,
	`{"type":"execution","action":"a"}`:                                       `lacks "resource"`,
	`{"type":"decision","action":"a","effect":"ALLOW"}`:                       "allow, deny",
	`{"type":"execution","action":"a","resource":"r","params":{"a":1,"a":2}}`: "twice",
	`{"type":"execution","action":"a","resource":"r","params":[]}`:            "must be an object",
	hop:                                    "ends early",
	hop + `,}`:                             "a key",
	hop + `} {}`:                           "the end",
	hop + `,"\u0074o":"B"}`:                "twice",
	hop + `,"principal":21}`:               "must be a string",
	hop + `,"x":NaN}`:                      "a value",
	hop + `,"x":01}`:                       "a value",
	hop + `,"x":"` + "\xff" + `"}`:         "UTF-8",
	hop + `,"time":"2030-01-02T15:04:05"}`: "time zone",
	hop + `,"scope":{}}`:                   "list of grants",
	hop + `,"scope":[{"actions":"a"}]}`:    "list of strings",
	hop + `,"scope":[{"actions":[],"actions":[]}]}`:                           "twice",
	hop + `,"scope":[{"limits":{"p":{"maxLength":1}}}]}`:                      "unknown limit",
	hop + `,"scope":[{"limits":{"p":{"max_length":1.5}}}]}`:                   "whole number",
	hop + `,"x":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}": "100 deep",
}

var accepted = []string{
	hop + `,"parent":null,"scope":"","time":"","effect":7,"x":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + "}",
	hop + `,"scope":[],"expires_at":"2030-01-02 15:04:05.5+01:00"}`,
	hop + `,"scope":[{"type":"t","actions":["a"],"resources":["ä\n"],"limits":{"p":{"one_of":[],"min":-1e2}}}]}`,
	` {"type": "decision", "action": "a", "effect": "deny", "params": {"n": 12345678901234567890, "l": [true, null]}}` + "\r\n",
}

func TestMalformedEventsNameTheCause(t *testing.T) {
	for text, want := range refused {
		if _, err := ParseEvent([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	if _, err := ParseEvent([]byte(hop + `,"x":"` + strings.Repeat("x", MaxEventSize) + `"}`)); err == nil {
		t.Error("read an event past 1 MiB")
	}
}

func TestMissingScopeIsNotAnEmptyOne(t *testing.T) {
	var events []Event
	for _, text := range accepted {
		event, err := ParseEvent([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, event)
	}
	if events[0].Scope != nil || events[1].Scope == nil || events[1].ExpiresAt.Hour() != 14 {
		t.Errorf("%+v", events[:2])
	}
}

// The scanner must agree with the JSON library, and an event must survive being written and being packed.
func FuzzParseEvent(f *testing.F) {
	for text := range refused {
		f.Add(text)
	}
	for _, text := range accepted {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := scanner{text: text}
		s.raw()
		if valid := jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)); valid != (s.end() == nil) && s.depth <= MaxDepth {
			t.Fatalf("the library says %v, the scanner %v", valid, s.err)
		}
		event, err := ParseEvent([]byte(text))
		if err != nil {
			return
		}
		var raw, unpacked Raw
		if err := raw.Split(text); err != nil {
			t.Fatal(err)
		}
		if unpacked.Unpack(string(raw.Pack(nil))); unpacked != raw {
			t.Fatalf("packed %q, unpacked %q", raw, unpacked)
		}
		written, err := json.Marshal(event, json.Deterministic(true))
		if err != nil {
			t.Fatal(err)
		}
		again := decode[Event](t, string(written))
		if rewritten, _ := json.Marshal(again, json.Deterministic(true)); !reflect.DeepEqual(written, rewritten) {
			t.Fatalf("%s became %s", written, rewritten)
		}
	})
}

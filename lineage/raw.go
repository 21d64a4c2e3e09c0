package lineage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// The limits of one event.
const (
	MaxEventSize = 1 << 20
	MaxDepth     = 100
)

// The errors for an event past those limits.
var (
	ErrTooLarge = errors.New("the event is larger than 1 MiB")
	ErrTooDeep  = errors.New("nested more than 100 deep")
)

const (
	keyRequestID = iota // first, with the type, so that a packed event gives them away at once
	keyType
	keyTime
	keyID
	keyParent
	keyDelegation
	keyPrincipal
	keyFrom
	keyTo
	keyScope
	keyExpiresAt
	keyAgent
	keyAction
	keyResource
	keyParams
	keyEffect
	keyReason
	keyCount
)

var keyNames = [keyCount]string{"request_id", "type", "time", "id", "parent", "delegation", "principal", "from", "to",
	"scope", "expires_at", "agent", "action", "resource", "params", "effect", "reason"}

// keyOf undoes keyNames. As a switch it takes a fraction of the time of a map or a loop.
func keyOf(name string) int {
	switch name {
	case "request_id":
		return keyRequestID
	case "type":
		return keyType
	case "time":
		return keyTime
	case "id":
		return keyID
	case "parent":
		return keyParent
	case "delegation":
		return keyDelegation
	case "principal":
		return keyPrincipal
	case "from":
		return keyFrom
	case "to":
		return keyTo
	case "scope":
		return keyScope
	case "expires_at":
		return keyExpiresAt
	case "agent":
		return keyAgent
	case "action":
		return keyAction
	case "resource":
		return keyResource
	case "params":
		return keyParams
	case "effect":
		return keyEffect
	case "reason":
		return keyReason
	}
	return -1
}

// keysOf returns the keys that an event of this type has, and those that it must have, as bit sets.
func keysOf(t Type) (known, required uint32) {
	const common = 1<<keyType | 1<<keyTime | 1<<keyRequestID
	const act = common | 1<<keyDelegation | 1<<keyAgent | 1<<keyAction | 1<<keyResource | 1<<keyParams
	switch t {
	case Delegation:
		return common | 1<<keyID | 1<<keyParent | 1<<keyPrincipal | 1<<keyFrom | 1<<keyTo | 1<<keyScope | 1<<keyExpiresAt, 1<<keyID | 1<<keyTo
	case Decision:
		return act | 1<<keyPrincipal | 1<<keyEffect | 1<<keyReason, 1<<keyAction | 1<<keyEffect
	case Execution:
		return act, 1<<keyAction | 1<<keyResource
	}
	return 0, 0
}

// A Raw is an event split into its keys, with its scope, parameters and times still as text.
// It is for programs that sort many events before they decode them; ParseEvent does both steps.
type Raw [keyCount]string

// Split reads one JSON object into r, which then shares its memory. Keys that the event's type doesn't have are dropped.
func (r *Raw) Split(text string) error {
	if len(text) > MaxEventSize {
		return ErrTooLarge
	}
	*r = Raw{}
	s := scanner{text: text}
	if s.peek() != '{' {
		return errors.New("an event must be a JSON object")
	}
	var seen, set, mistyped uint32
	for ok := s.open('}'); ok; ok = s.more('}') {
		name := s.key()
		key := keyOf(name)
		if key < 0 {
			s.raw()
			continue
		}
		if seen&(1<<key) != 0 {
			s.fail(twice(name))
		}
		seen |= 1 << key
		structured := key == keyScope || key == keyParams
		if !structured && s.peek() == '"' {
			r[key] = s.string()
		} else if value := s.raw(); value != "null" && value != `""` {
			if r[key] = value; !structured {
				mistyped |= 1 << key
			}
		}
		if r[key] != "" {
			set |= 1 << key
		}
	}
	if err := s.end(); err != nil {
		return err
	}
	return r.check(set, mistyped)
}

func (r *Raw) check(set, mistyped uint32) error {
	known, required := keysOf(Type(r[keyType]))
	for other := set &^ known; known != 0 && other != 0; other &= other - 1 {
		r[bits.TrailingZeros32(other)] = ""
	}
	switch effect := Effect(r[keyEffect]); {
	case known == 0:
		return fmt.Errorf(`"type" is %.80q, and must be delegation, decision or execution`, r[keyType])
	case mistyped&known != 0:
		return fmt.Errorf("%q must be a string", keyNames[bits.TrailingZeros32(mistyped&known)])
	case required&^set != 0:
		return fmt.Errorf("this %s lacks %q", r[keyType], keyNames[bits.TrailingZeros32(required&^set)])
	case effect != "" && effect != Allow && effect != Deny && effect != Indeterminate:
		return fmt.Errorf(`"effect" is %.80q, and must be allow, deny or indeterminate`, effect)
	}
	return nil
}

// RequestID returns the event's request id.
func (r *Raw) RequestID() string { return r[keyRequestID] }

// Pack appends r in a compact form, which holds only within one version of this package.
// The same event always packs to the same bytes.
func (r *Raw) Pack(b []byte) []byte {
	for key, value := range r {
		if value != "" || key == keyRequestID {
			b = append(binary.AppendUvarint(append(b, byte(key)), uint64(len(value))), value...)
		}
	}
	return b
}

// Unpack sets r to what Pack wrote.
func (r *Raw) Unpack(packed string) {
	for *r = (Raw{}); packed != ""; {
		key := packed[0]
		r[key], packed = cutPacked(packed[1:])
	}
}

// PeekPacked returns the request id and the type of what Pack wrote.
func PeekPacked(packed string) (requestID string, t Type) {
	requestID, packed = cutPacked(packed[1:])
	name, _ := cutPacked(packed[1:])
	return requestID, Type(name)
}

func cutPacked(packed string) (value, rest string) {
	size, i := 0, 0
	for ; packed[i] >= 0x80; i++ {
		size |= int(packed[i]&0x7f) << (7 * i)
	}
	end := i + 1 + (size | int(packed[i])<<(7*i))
	return packed[i+1 : end], packed[end:]
}

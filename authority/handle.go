package authority

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// The prefix lets Redact, and secret scanners, recognize a handle.
const (
	handlePrefix   = "qah_"
	redactedPrefix = "qax_"
	handleLength   = len(handlePrefix) + 2*sha256.Size
)

// A Key is the SHA-256 of a handle. Stores see nothing else of it.
type Key [sha256.Size]byte

func keyOf(handle string) Key {
	var buffer [handleLength]byte
	return sha256.Sum256(append(buffer[:0], handle...))
}

func newHandle() string {
	var secret [sha256.Size]byte
	_, _ = rand.Read(secret[:]) // never fails
	return handlePrefix + hex.EncodeToString(secret[:])
}

// Redact overwrites each handle in text with "qax_" and the handle's hash, and returns text.
// The length stays, so a logged parameter keeps to the limits that the real one kept to.
func Redact(text []byte) []byte {
	for rest := text; ; rest = rest[len(handlePrefix):] {
		at := bytes.Index(rest, []byte(handlePrefix))
		if at < 0 || len(rest)-at < handleLength {
			return text
		}
		rest = rest[at:]
		if len(bytes.Trim(rest[len(handlePrefix):handleLength], "0123456789abcdef")) == 0 {
			key := sha256.Sum256(rest[:handleLength])
			hex.Encode(rest[copy(rest, redactedPrefix):], key[:])
		}
	}
}

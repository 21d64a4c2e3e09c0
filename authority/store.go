package authority

import (
	"context"
	"time"

	"github.com/qualify/qualify/lineage"
)

// KeepExpired is how long a store keeps a record past its expiry, so that a late use is still told "expired".
const KeepExpired = 10 * time.Minute

// A Record is one delegation. It never changes, so stores may cache it and callers must not modify it.
type Record struct {
	Key       Key
	ParentKey Key    // zero for a grant
	Client    string // who obtained the handle
	lineage.Event
}

func (r *Record) follows(parent *Record) bool {
	return r.Parent == parent.ID && r.From == parent.To && r.Principal == parent.Principal && r.RequestID == parent.RequestID
}

// A Store keeps records, revocations and the log. Package storetest tests one.
//
// A line is one lineage event in JSON, with its newline. A write must last once its method has returned nil.
// Add and Log must see every revocation that had returned, through any client of the store, when they were called.
// They may return UnknownHandle for a record that Get had cached and the store has since lost.
type Store interface {
	// Get returns a record, revoked or not, or else UnknownHandle.
	Get(ctx context.Context, key Key) (*Record, error)

	// Add keeps a record and logs its line, both or neither. It returns Revoked if a record above is revoked,
	// and RequestUsed if none is above and the request id has ever been added.
	Add(ctx context.Context, record *Record, above []*Record, line []byte) error

	// Log appends a decision, or returns Revoked if a record of the chain is revoked.
	Log(ctx context.Context, chain []*Record, line []byte) error

	// Revoke marks one record for good. It may be called more than once.
	Revoke(ctx context.Context, record *Record) error
}

// Package sqlstore keeps the authority's records and log in SQLite or PostgreSQL.
//
// Records never change, so they are cached. Revocations never are: each write asks the database about its
// chain in the transaction that logs it. One writer commits all waiting writes together, so they share a sync.
package sqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/qualify/qualify/authority"
	"github.com/qualify/qualify/lineage"
)

// Patience is how long one statement or transaction waits for a database that doesn't answer.
const Patience = 3 * time.Second

// selectChain reads a record with its nearest ancestors, which are about to be asked for.
const selectChain = `SELECT a.parent, a.client, a.event, b.parent, b.client, b.event, c.parent, c.client, c.event
	FROM authority_records a
	LEFT JOIN authority_records b ON b.key = a.parent
	LEFT JOIN authority_records c ON c.key = b.parent
	WHERE a.key = $1`

// A Store is an [authority.Store]. Any number of processes may open the same database.
type Store struct {
	dialect *dialect
	reads   *sql.DB
	get     *sql.Stmt
	cache   cache
	writer  *writer
}

// Open opens a postgres:// URL or an SQLite file, and creates or migrates the schema.
func Open(ctx context.Context, database string) (_ *Store, err error) {
	s := &Store{}
	if s.dialect, err = dialectOf(database, true); err != nil {
		return nil, err
	}
	if s.writer, err = startWriter(ctx, s.dialect); err != nil {
		return nil, err
	}
	s.reads = s.dialect.pool(8)
	if s.get, err = s.reads.PrepareContext(ctx, selectChain); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close finishes the writes that are waiting. Later ones fail.
func (s *Store) Close() error { return errors.Join(s.reads.Close(), s.writer.close()) }

// Get implements [authority.Store].
func (s *Store) Get(_ context.Context, key authority.Key) (*authority.Record, error) {
	if record := s.cache.get(key); record != nil {
		return record, nil
	}
	ctx, cancel := s.dialect.deadline()
	defer cancel()
	var rows [3]struct{ parent, client, event []byte }
	var columns []any
	for i := range rows {
		columns = append(columns, &rows[i].parent, &rows[i].client, &rows[i].event)
	}
	if err := s.get.QueryRowContext(ctx, text(key)).Scan(columns...); errors.Is(err, sql.ErrNoRows) {
		return nil, authority.UnknownHandle
	} else if err != nil {
		return nil, err
	}
	var first *authority.Record
	for _, row := range rows {
		if first != nil && (row.event == nil || s.cache.get(key) != nil) {
			break
		}
		event, eventErr := lineage.ParseEvent(row.event)
		parent, parentErr := hex.AppendDecode(nil, row.parent)
		if err := errors.Join(eventErr, parentErr); err != nil {
			return nil, fmt.Errorf("record %s is damaged: %w", text(key), err)
		}
		record := &authority.Record{Key: key, Client: string(row.client), Event: event}
		copy(record.ParentKey[:], parent)
		s.cache.put(record, len(row.event))
		first, key = cmp.Or(first, record), record.ParentKey
	}
	return first, nil
}

// Add implements [authority.Store].
func (s *Store) Add(_ context.Context, record *authority.Record, above []*authority.Record, line []byte) error {
	var request string
	var parent any
	if len(above) == 0 {
		// Hashed, as it is kept for good, and PostgreSQL's text can't hold every string.
		request = text(sha256.Sum256([]byte(record.RequestID)))
	} else {
		parent = text(record.ParentKey)
	}
	err := s.writer.do(&job{chain: above, line: line, lock: request, write: func(tx *transaction) error {
		if request != "" {
			if n, err := tx.exec(addRequest, request); err != nil {
				return err
			} else if n == 0 {
				return authority.RequestUsed
			}
		}
		_, err := tx.exec(addRecord, text(record.Key), parent, record.Client, record.ExpiresAt.Unix(), string(line))
		return err
	}})
	if err == nil {
		s.cache.put(record, len(line))
	}
	return err
}

// Log implements [authority.Store].
func (s *Store) Log(_ context.Context, chain []*authority.Record, line []byte) error {
	return s.writer.do(&job{chain: chain, line: line})
}

// Revoke implements [authority.Store].
func (s *Store) Revoke(_ context.Context, record *authority.Record) error {
	key := text(record.Key)
	return s.writer.do(&job{lock: key, write: func(tx *transaction) error {
		_, err := tx.exec(addRevocation, key, record.ExpiresAt.Unix())
		return err
	}})
}

// Prune deletes the records that expired before a time, a few at once so that decisions go on meanwhile.
// The log and the used request ids stay.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	for _, query := range s.dialect.prunes() {
		for deleted := int64(1); deleted > 0; {
			err := s.writer.do(&job{write: func(tx *transaction) (err error) {
				deleted, err = tx.exec(query, before.Unix())
				return err
			}})
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Check reports whether the database takes transactions. After a failure only a real write counts.
func (s *Store) Check() error {
	return s.writer.do(&job{write: func(tx *transaction) (err error) {
		if s.writer.failing {
			_, err = tx.exec(appendLog, "")
		}
		return err
	}})
}

func text(key authority.Key) string { return hex.EncodeToString(key[:]) }

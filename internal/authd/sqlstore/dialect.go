package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// A dialect holds all that differs between the two databases.
type dialect struct {
	connector  driver.Connector
	serial     string // the type of a key that counts up
	clustered  string // ends a table that is stored in the order of its key
	lockSchema string // keeps two processes from migrating at once
	skipLocked string // lets two replicas prune at once

	// ended takes a JSON list of keys, and gives each that no longer counts, with whether it is revoked or lost.
	ended string

	deadline func() (context.Context, context.CancelFunc)
	intact   func() error // whether a commit went where the next process will look
}

// IsURL reports whether database names a PostgreSQL server and not a file.
func IsURL(database string) bool {
	return strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://")
}

func dialectOf(database string, write bool) (*dialect, error) {
	if IsURL(database) {
		return postgres(database)
	}
	return sqliteFile(database, write)
}

func (d *dialect) pool(connections int) *sql.DB {
	db := sql.OpenDB(d.connector)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// connect makes a first connection. SQLite doesn't wait for a process that is switching a new file to WAL.
func connect(ctx context.Context, db *sql.DB) error {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := db.PingContext(ctx)
		if e, ok := errors.AsType[*sqlite.Error](err); !ok || e.Code() != sqlite3.SQLITE_BUSY || time.Since(start) > Patience {
			return err
		}
	}
}

func (d *dialect) prunes() []string {
	const query = `DELETE FROM %[1]s WHERE key IN (SELECT key FROM %[1]s WHERE expires < $1 LIMIT 200 %s)`
	return []string{fmt.Sprintf(query, "authority_records", d.skipLocked), fmt.Sprintf(query, "authority_revocations", d.skipLocked)}
}

func postgres(address string) (*dialect, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The driver's message quotes the URL, and can't always find the password in a broken one.
		return nil, errors.New("the PostgreSQL URL can't be used: check its parameters and the files they name, and percent-encode the password")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = Patience
	}
	durable := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
		return err
	})
	return &dialect{
		connector:  stdlib.GetConnector(*config, durable),
		serial:     "BIGINT GENERATED ALWAYS AS IDENTITY",
		lockSchema: `SELECT pg_advisory_xact_lock(hashtext('authority_schema'));`,
		skipLocked: "FOR UPDATE SKIP LOCKED",
		// A server that was restored from a backup has lost records that a replica may still have cached.
		ended: `SELECT asked, v.key IS NOT NULL FROM json_array_elements_text($1::text::json) asked
			LEFT JOIN LATERAL (SELECT key FROM authority_revocations WHERE key = asked LIMIT 1) v ON true
			LEFT JOIN LATERAL (SELECT key FROM authority_records WHERE key = asked LIMIT 1) r ON true
			WHERE v.key IS NOT NULL OR r.key IS NULL`,
		deadline: func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(context.Background(), Patience)
		},
		intact: func() error { return nil },
	}, nil
}

func sqliteFile(path string, write bool) (*dialect, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options := url.Values{"mode": {"ro"}, "_busy_timeout": {fmt.Sprint(Patience.Milliseconds())}}
	if write {
		// The log holds users' data, and SQLite gives its side files the mode of this one.
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			err = file.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		options.Set("mode", "rw")
		options.Set("_txlock", "immediate")
		options["_pragma"] = []string{"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)", "journal_size_limit(67108864)"}
		_, _ = sqlite.Fdatasync(true) // as durable as fsync; where there is none, fsync stays
	}
	opened, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	connector, err := sqlite.NewConnector((&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	return &dialect{
		connector: connector,
		serial:    "INTEGER",
		clustered: "WITHOUT ROWID",
		ended:     `SELECT key, true FROM (SELECT value FROM json_each($1)) CROSS JOIN authority_revocations ON key = value`,
		// The busy timeout bounds the wait, and a context would cost a goroutine for each statement.
		deadline: func() (context.Context, context.CancelFunc) { return context.Background(), func() {} },
		intact: func() error {
			if now, err := os.Stat(path); err != nil || !os.SameFile(opened, now) {
				return fmt.Errorf("%s was removed or replaced while in use: put it back, or restart", path)
			}
			return nil
		},
	}, nil
}

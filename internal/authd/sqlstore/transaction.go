package sqlstore

import (
	"context"
	"database/sql"
)

const (
	appendLog     = `INSERT INTO authority_log (events) VALUES ($1)`
	addRequest    = `INSERT INTO authority_requests (hash) VALUES ($1) ON CONFLICT DO NOTHING`
	addRecord     = `INSERT INTO authority_records (key, parent, client, expires, event) VALUES ($1, $2, $3, $4, $5)`
	addRevocation = `INSERT INTO authority_revocations (key, expires) VALUES ($1, $2) ON CONFLICT DO NOTHING`
)

// statements are all that the writer runs, prepared once.
type statements map[string]*sql.Stmt

func prepare(ctx context.Context, db *sql.DB, d *dialect) (_ statements, err error) {
	prepared := statements{}
	for _, query := range append(d.prunes(), selectVersion, d.ended, appendLog, addRequest, addRecord, addRevocation) {
		if prepared[query], err = db.PrepareContext(ctx, query); err != nil {
			return nil, err
		}
	}
	return prepared, nil
}

// A transaction runs prepared statements under one deadline.
type transaction struct {
	*sql.Tx
	ctx      context.Context
	prepared statements
}

func (t *transaction) statement(query string) *sql.Stmt {
	return t.StmtContext(t.ctx, t.prepared[query])
}

// exec returns the number of rows changed.
func (t *transaction) exec(query string, args ...any) (int64, error) {
	result, err := t.statement(query).ExecContext(t.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

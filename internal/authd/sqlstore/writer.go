package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/qualify/qualify/authority"
)

const (
	maxBatchJobs  = 512
	maxBatchBytes = 4 << 20
)

// A job is one caller's part of a transaction.
type job struct {
	chain []*authority.Record      // if one of these has ended, the job does nothing
	write func(*transaction) error // optional; RequestUsed fails only this job, and any other error the batch
	lock  string                   // the row for which write may compete with another replica
	line  []byte                   // optional

	err  error
	done sync.WaitGroup
}

// A writer runs all jobs that are waiting in one transaction, over and over.
type writer struct {
	dialect  *dialect
	db       *sql.DB
	prepared statements

	mu      sync.RWMutex // keeps queue from closing under a sender
	closed  bool
	queue   chan *job
	stopped chan struct{}

	// Only the writer's goroutine uses these.
	failing bool
	buffer  []byte
	asked   map[*authority.Record]bool
}

func startWriter(ctx context.Context, d *dialect) (*writer, error) {
	w := &writer{
		dialect: d, db: d.pool(1), queue: make(chan *job, maxBatchJobs), stopped: make(chan struct{}),
		asked: map[*authority.Record]bool{},
	}
	err := connect(ctx, w.db)
	if err == nil {
		err = migrate(ctx, w.db, d, migrations)
	}
	if err == nil {
		w.prepared, err = prepare(ctx, w.db, d)
	}
	if err != nil {
		return nil, errors.Join(err, w.db.Close())
	}
	go w.run()
	return w, nil
}

// do returns once the job is committed, or has failed.
func (w *writer) do(j *job) error {
	j.done.Add(1)
	w.mu.RLock()
	if w.closed {
		w.mu.RUnlock()
		return errors.New("the store is closed")
	}
	w.queue <- j
	w.mu.RUnlock()
	j.done.Wait()
	return j.err
}

func (w *writer) close() error {
	w.mu.Lock()
	if !w.closed {
		w.closed = true
		close(w.queue)
	}
	w.mu.Unlock()
	<-w.stopped
	return w.db.Close()
}

func (w *writer) run() {
	defer close(w.stopped)
	var batch []*job
	for first := range w.queue {
		batch = w.gather(append(batch[:0], first))
		err := w.commit(batch)
		w.failing = err != nil
		for _, j := range batch {
			j.err = cmp.Or(err, j.err)
			j.done.Done()
		}
		clear(batch)
	}
}

// gather adds the waiting jobs. It lets callers that are ready to run go first, as they would else wait a whole sync.
func (w *writer) gather(batch []*job) []*job {
	for size := len(batch[0].line); len(batch) < maxBatchJobs && size < maxBatchBytes; {
		if len(w.queue) == 0 {
			if runtime.Gosched(); len(w.queue) == 0 {
				break
			}
		}
		j := <-w.queue
		batch, size = append(batch, j), size+len(j.line)
	}
	return batch
}

func (w *writer) commit(batch []*job) error {
	ctx, cancel := w.dialect.deadline()
	defer cancel()
	start := time.Now()
	begun, err := w.db.BeginTx(ctx, nil)
	if err != nil && time.Since(start) < Patience/2 {
		begun, err = w.db.BeginTx(ctx, nil) // a server that restarted has closed the old connection
	}
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	tx := &transaction{begun, ctx, w.prepared}
	// A later release may have migrated the database since this process started.
	if _, err := schemaVersion(tx.statement(selectVersion).QueryRowContext(ctx), len(migrations)); err != nil {
		return err
	}
	if err := w.refuseEnded(tx, batch); err != nil {
		return err
	}
	// Replicas that take their rows in one order can't deadlock.
	slices.SortStableFunc(batch, func(a, b *job) int { return cmp.Compare(a.lock, b.lock) })
	w.buffer = w.buffer[:0]
	for _, j := range batch {
		if j.err == nil && j.write != nil {
			if j.err = j.write(tx); j.err != nil && !errors.Is(j.err, authority.RequestUsed) {
				return j.err
			}
		}
		if j.err == nil {
			w.buffer = append(w.buffer, j.line...)
		}
	}
	if len(w.buffer) > 0 {
		if _, err := tx.exec(appendLog, string(w.buffer)); err != nil {
			return err
		}
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	return w.dialect.intact()
}

// refuseEnded asks about every chain of the batch in one query, and fails the jobs whose chain has ended.
func (w *writer) refuseEnded(tx *transaction, batch []*job) error {
	defer clear(w.asked)
	keys := append(w.buffer[:0], '[')
	for _, j := range batch {
		for _, record := range j.chain {
			if !w.asked[record] {
				w.asked[record] = true
				keys = append(hex.AppendEncode(append(keys, '"'), record.Key[:]), '"', ',')
			}
		}
	}
	if w.buffer = keys; len(w.asked) == 0 {
		return nil
	}
	keys[len(keys)-1] = ']'
	rows, err := tx.statement(w.dialect.ended).QueryContext(tx.ctx, string(keys))
	if err != nil {
		return err
	}
	defer rows.Close()
	ended := map[string]error{}
	for rows.Next() {
		var key string
		var revoked bool
		if err := rows.Scan(&key, &revoked); err != nil {
			return err
		}
		if ended[key] = authority.UnknownHandle; revoked {
			ended[key] = authority.Revoked
		}
	}
	if len(ended) > 0 {
		for _, j := range batch {
			for _, record := range j.chain {
				j.err = cmp.Or(j.err, ended[text(record.Key)])
			}
		}
	}
	return rows.Err()
}

package authd

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/authority/cedarrights"
	"github.com/qualify/qualify/lineage"
)

const maxWatchedBytes = 64 << 20

// A watched value is what one or two files hold at this moment. It looks at them on each use,
// since a timer or a notification could arrive after the next decision.
type watched[T any] struct {
	paths [2]string // the second may be empty
	parse func(first, second []byte) (T, error)

	mu   sync.Mutex
	last atomic.Pointer[reading[T]]
}

type reading[T any] struct {
	stamps  [2]stamp
	settled bool // any later change will alter the stamps
	texts   [][]byte
	value   T
	err     error
}

// A stamp has the change time because, unlike the modification time, it can't be set back.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

// watch fails if the files can't be used now.
func watch[T any](first, second string, parse func(first, second []byte) (T, error)) (*watched[T], error) {
	w := &watched[T]{paths: [2]string{first, second}, parse: parse}
	w.last.Store(&reading[T]{})
	_, err := w.current()
	return w, err
}

func (w *watched[T]) current() (T, error) {
	r := w.last.Load()
	if !r.settled || r.stamps != w.stamps() {
		r = w.reread()
	}
	return r.value, r.err
}

func (w *watched[T]) stamps() (stamps [2]stamp) {
	for i, path := range w.paths {
		var st unix.Stat_t
		if path != "" && unix.Stat(path, &st) == nil {
			stamps[i] = stamp{st.Ino, st.Size, st.Ctim}
		}
	}
	return stamps
}

func (w *watched[T]) reread() *reading[T] {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, last := time.Now(), w.last.Load()
	r := &reading[T]{stamps: w.stamps(), settled: true, texts: make([][]byte, 2)}
	if last.settled && last.stamps == r.stamps {
		return last
	}
	for i, path := range w.paths {
		if path == "" {
			continue
		}
		if r.texts[i], r.err = readText(path, maxWatchedBytes); r.err != nil {
			return &reading[T]{err: r.err}
		}
		r.settled = r.settled && r.stamps[i].settled(now)
	}
	if slices.EqualFunc(r.texts, last.texts, bytes.Equal) {
		r.value, r.err = last.value, last.err
	} else if r.value, r.err = w.parse(r.texts[0], r.texts[1]); r.err != nil {
		r.err = fmt.Errorf("%s: %w", strings.TrimSuffix(strings.Join(w.paths[:], " with "), " with "), r.err)
	}
	w.last.Store(r)
	return r
}

// settled reports whether the file system's clock has ticked since the change. Until it has,
// another write of the same size would leave the stamp as it is.
func (s stamp) settled(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.changed.Nsec == 0 {
		tick = 2 * time.Second
	}
	return now.Sub(time.Unix(s.changed.Unix())) > tick
}

// currentRights are the policies and entities as they stand on disk.
type currentRights struct{ *watched[*cedarrights.Rights] }

func (r currentRights) Permits(ctx context.Context, principal, action, resource string, params lineage.Params) (bool, error) {
	rights, err := r.current()
	if err != nil {
		return false, err
	}
	return rights.Permits(ctx, principal, action, resource, params)
}

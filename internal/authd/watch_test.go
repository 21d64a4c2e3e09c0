package authd

import (
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/testenv"
)

// Recent kernels stamp each write differently, so this plays the part of one that doesn't.
func TestTwoWritesInOneTick(t *testing.T) {
	for nanoseconds, tick := range map[int64]time.Duration{0: time.Second, 4e6: 10 * time.Millisecond} {
		changed := time.Unix(1e9, nanoseconds)
		s := stamp{changed: unix.NsecToTimespec(changed.UnixNano())}
		if s.settled(changed.Add(tick)) || !s.settled(changed.Add(time.Minute)) {
			t.Errorf("a clock that ticks every %s is trusted too soon, or never", tick)
		}
	}
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"file": "old"})
	w, err := watch(filepath.Join(dir, "file"), "", func(text, _ []byte) (string, error) { return string(text), nil })
	testenv.Must(t, err)
	testenv.Write(t, dir, map[string]string{"file": "new"})
	last := w.last.Load()
	last.stamps, last.settled = w.stamps(), false
	if got, err := w.current(); got != "new" {
		t.Errorf("got %q, %v", got, err)
	}
}

package namespaces

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
)

const procFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// reaperArgs is all that the reaper reads and writes. The assembly knows the fields by name.
type reaperArgs struct {
	ignore [4]uint64 // a struct sigaction that holds SIG_IGN
	flags  uint64
	ready  uint64
	errno  int64 // of the mount, negated
	path   [6]byte
}

// cloneReaper returns the new process's id, or a negated errno. That process ignores SIGCHLD, mounts /proc,
// writes to a.ready and sleeps for ever. It touches no stack, so it can share this process's memory:
// copying that, or starting a Go runtime, would cost as much as the rest of a box.
// It shares the table of open files too, and so keeps none of them open by itself.
func cloneReaper(a *reaperArgs) int

// startReaper starts the first process of the calling thread's new PID namespace. Only a member can mount
// the namespace's /proc, and while the reaper lives the kernel disposes of orphans.
func startReaper() (int, error) {
	var ready [2]int
	if err := unix.Pipe2(ready[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer sandbox.CloseAll(ready[:]...)

	// None of Go's signal handlers may ever run in it.
	var all, old unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return 0, err
	}
	args := &reaperArgs{ignore: [4]uint64{1}, flags: procFlags, ready: uint64(ready[1]), path: [6]byte([]byte("/proc\x00"))}
	pid := cloneReaper(args)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if pid < 0 {
		return 0, fmt.Errorf("create a PID namespace: %w", syscall.Errno(-pid))
	}
	if _, err := unix.Read(ready[0], make([]byte, 1)); err != nil {
		return pid, err
	}
	if args.errno != 0 {
		return pid, fmt.Errorf("mount /proc: %w", syscall.Errno(-args.errno))
	}
	return pid, nil
}

package sandbox

import (
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const procFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// startReaper forks the first process of the calling thread's new PID namespace. It mounts that namespace's
// /proc, which only a member can, and then sleeps while the kernel reaps its orphans.
//
// It is a bare fork because starting a Go runtime would double the cost of a box.
func startReaper() (int, error) {
	var ready [2]int
	if err := unix.Pipe2(ready[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer closeAll(ready[:]...)

	// The child has no runtime, so none of Go's signal handlers may ever run in it.
	var all, old unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return 0, err
	}
	args := &reaperArgs{path: [6]byte([]byte("/proc\x00")), ignore: [4]uint64{1}, ready: uintptr(ready[1])}
	pid, errno := forkReaper(args)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	if errno != 0 {
		return 0, fmt.Errorf("create a PID namespace: %w", errno)
	}
	if _, err := unix.Read(ready[0], args.result[:]); err != nil {
		return int(pid), err
	}
	if errno := syscall.Errno(args.result[0]); errno != 0 {
		return int(pid), fmt.Errorf("mount /proc: %w", errno)
	}
	return int(pid), nil
}

type reaperArgs struct {
	path   [6]byte
	ignore [4]uint64 // a struct sigaction that holds SIG_IGN
	ready  uintptr
	result [1]byte
}

// forkReaper returns only in the parent. The child must not allocate, grow its stack or call the runtime.
// It shares the table of open files, so it keeps none of them open by itself.
//
//go:nosplit
//go:norace
func forkReaper(a *reaperArgs) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES|uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGCHLD), uintptr(unsafe.Pointer(&a.ignore)), 0, 8, 0, 0)
	_, _, errno = syscall.RawSyscall6(unix.SYS_MOUNT, uintptr(unsafe.Pointer(&a.path[1])), uintptr(unsafe.Pointer(&a.path[0])),
		uintptr(unsafe.Pointer(&a.path[1])), procFlags, 0, 0)
	a.result[0] = byte(errno)
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, a.ready, uintptr(unsafe.Pointer(&a.result[0])), 1, 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
	}
}

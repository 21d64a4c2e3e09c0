package digest

import "golang.org/x/sys/unix"

// calls are the four system calls that a small file costs, which is most of the work.
type calls struct {
	open  func(dir int, name string, flags int) (int, error)
	stat  func(fd int) (unix.Stat_t, error)
	read  func(fd int, buf []byte) (int, error)
	close func(fd int) error
}

// patientCalls let other workers have the core while they wait for a disk.
var patientCalls = &calls{
	open: func(dir int, name string, flags int) (int, error) { return unix.Openat(dir, name, flags, 0) },
	stat: func(fd int) (st unix.Stat_t, err error) {
		err = unix.Fstat(fd, &st)
		return st, err
	},
	read:  unix.Read,
	close: unix.Close,
}

// again repeats a call that a signal has interrupted. Go sends itself signals, and FUSE and SMB mounts give way to them.
func again[T any](call func() (T, error)) (T, error) {
	for {
		if result, err := call(); err != unix.EINTR { //nolint:errorlint // straight from the kernel
			return result, err
		}
	}
}

package digest

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// quickCalls are for files in the page cache. They don't tell Go's scheduler, which would hand the core to
// another thread and back.
var quickCalls = &calls{
	open: func(dir int, name string, flags int) (int, error) {
		var path [unix.NAME_MAX + 1]byte
		if copy(path[:], name) == len(path) {
			return -1, unix.ENAMETOOLONG
		}
		return result(syscall.RawSyscall(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(&path)), uintptr(flags)))
	},
	stat: func(fd int) (st unix.Stat_t, err error) {
		_, err = result(syscall.RawSyscall(unix.SYS_FSTAT, uintptr(fd), uintptr(unsafe.Pointer(&st)), 0))
		return st, err
	},
	read: func(fd int, buf []byte) (int, error) {
		return result(syscall.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf))))
	},
	close: func(fd int) error {
		_, err := result(syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0))
		return err
	},
}

func result(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

package digest

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A small file costs four system calls, and they are most of the work. These don't tell Go's scheduler, which
// would hand the core to another thread and back; there is one worker for each core anyway.

func openAt(dir int, name string, flags int) (int, error) {
	var path [unix.NAME_MAX + 1]byte
	if copy(path[:], name) == len(path) {
		return -1, unix.ENAMETOOLONG
	}
	fd, _, errno := unix.RawSyscall(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(&path)), uintptr(flags))
	return result(fd, errno)
}

func fstat(fd int, st *unix.Stat_t) error {
	_, _, errno := unix.RawSyscall(unix.SYS_FSTAT, uintptr(fd), uintptr(unsafe.Pointer(st)), 0)
	_, err := result(0, errno)
	return err
}

func read(fd int, buf []byte) (int, error) {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
	return result(n, errno)
}

func closeFile(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

func result(n uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

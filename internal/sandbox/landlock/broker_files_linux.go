package landlock

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/linux"
)

// A target says how a system call names its file: by the positions of its arguments, or absent.
type target struct {
	fd, path, flags int
	rest            int // where the other arguments start
	noFollow        bool
}

const absent = -1

var (
	byPath = target{fd: absent, path: 0, flags: absent, rest: 1}
	byLink = target{fd: absent, path: 0, flags: absent, rest: 1, noFollow: true}
	byFD   = target{fd: 0, path: absent, flags: absent, rest: 1}
)

func byFolder(flags int) target { return target{fd: 0, path: 1, flags: flags, rest: 2} }

// A change is made to the file at path, with the caller's arguments from i on.
type change func(c *linux.Caller, path string, i int) error

// guardMetadata covers modes, owners, times and attributes, all of which Landlock leaves open.
func (b *broker) guardMetadata() {
	b.change(unix.SYS_FCHMOD, byFD, setMode)
	b.change(unix.SYS_FCHMODAT, byFolder(absent), setMode)
	b.change(unix.SYS_FCHMODAT2, byFolder(3), setMode)
	b.change(unix.SYS_FCHOWN, byFD, setOwner)
	b.change(unix.SYS_FCHOWNAT, byFolder(4), setOwner)
	b.change(unix.SYS_UTIMENSAT, byFolder(3), setTimes(1))
	b.change(unix.SYS_SETXATTR, byPath, setAttribute)
	b.change(unix.SYS_LSETXATTR, byLink, setAttribute)
	b.change(unix.SYS_FSETXATTR, byFD, setAttribute)
	b.change(unix.SYS_REMOVEXATTR, byPath, removeAttribute)
	b.change(unix.SYS_LREMOVEXATTR, byLink, removeAttribute)
	b.change(unix.SYS_FREMOVEXATTR, byFD, removeAttribute)
	for _, call := range []uint32{unix.SYS_SETXATTRAT, unix.SYS_REMOVEXATTRAT, unix.SYS_FILE_SETATTR} {
		b.refuse(call, unix.ENOSYS)
	}
	// File systems change flags, versions and subvolumes through a file that is open only for reading.
	// These are the ioctl types of the common layer and ext4, of XFS, Btrfs, F2FS, FAT and bcachefs.
	for _, kind := range []uint32{'f', 'v', 'X', 0x94, 0xf5, 'r', 0xbc} {
		const direction, onlyReads = 3 << 30, 2 << 30
		b.refuse(unix.SYS_IOCTL, unix.ENOTTY, linux.HasBits(1, 0xff00, kind<<8), linux.LacksBits(1, direction, onlyReads))
	}
	if b.LandlockABI < linux.ABITruncate {
		b.change(unix.SYS_TRUNCATE, byPath, func(c *linux.Caller, path string, i int) error { return unix.Truncate(path, int64(c.Args[i])) })
		b.refuse(unix.SYS_OPENAT2, unix.ENOSYS)
	}
}

// guardTruncation refuses an open that truncates without asking to write, which is all that an old Landlock checks.
func (b *broker) guardTruncation(open, flags uint32) {
	if b.LandlockABI < linux.ABITruncate {
		for _, mode := range []uint32{unix.O_RDONLY, unix.O_ACCMODE} {
			b.refuse(open, unix.EACCES, linux.HasBits(flags, unix.O_TRUNC|unix.O_ACCMODE, unix.O_TRUNC|mode))
		}
	}
}

// change makes the call for the check. It judges and changes one open file, so no link can be swapped in between.
func (b *broker) change(call uint32, t target, do change) {
	b.handle(call, func(c *linux.Caller) (int, error) {
		fd, err := openTarget(c, t)
		if err != nil {
			return 0, err
		}
		defer sandbox.CloseAll(fd)
		if !b.owns(fd) {
			return 0, unix.EACCES
		}
		return 0, do(c, sandbox.FDPath(fd), t.rest)
	})
}

// owns reports whether a file is the check's own. Landlock lets no other file be linked into its folders.
func (b *broker) owns(fd int) bool {
	path, err := os.Readlink(sandbox.FDPath(fd))
	if err != nil {
		return false
	}
	var st unix.Stat_t
	if !strings.HasPrefix(path, "/") || unix.Fstat(fd, &st) == nil && st.Nlink == 0 {
		return true // it has no name: a pipe, or a file that was removed
	}
	return slices.ContainsFunc(append(b.Writable(), b.SharedMemory()), func(dir string) bool { return sandbox.Within(path, dir) })
}

func openTarget(c *linux.Caller, t target) (int, error) {
	fd := unix.AT_FDCWD
	if t.fd != absent {
		fd = c.Int(t.fd)
	}
	flags := 0
	if t.flags != absent {
		flags = c.Int(t.flags)
	}
	if t.path == absent || c.Args[t.path] == 0 { // as futimens passes
		return openFD(c, fd)
	}
	path, err := c.Text(t.path)
	switch {
	case err != nil:
		return 0, err
	case path == "" && flags&unix.AT_EMPTY_PATH != 0:
		return openFD(c, fd)
	}
	return openPath(c, fd, path, t.noFollow || flags&unix.AT_SYMLINK_NOFOLLOW != 0)
}

func openFD(c *linux.Caller, fd int) (int, error) {
	fd, err := unix.Open(c.FDPath(fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return fd, err
}

// openPath finds a path as the caller would.
func openPath(c *linux.Caller, folder int, path string, noFollow bool) (fd int, err error) {
	for prefix, name := range map[string]string{"/proc/self/": "", "/proc/thread-self/": "", "/dev/fd/": "fd/"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			path = c.ProcPath(name + rest)
		}
	}
	if !strings.HasPrefix(path, "/") {
		folder, err = openFD(c, folder)
		if err != nil {
			return 0, err
		}
		defer sandbox.CloseAll(folder)
	}
	flags := unix.O_PATH | unix.O_CLOEXEC
	if noFollow {
		flags |= unix.O_NOFOLLOW
	}
	return unix.Openat(folder, path, flags, 0)
}

func setMode(c *linux.Caller, path string, i int) error { return unix.Chmod(path, uint32(c.Args[i])) }

func setOwner(c *linux.Caller, path string, i int) error {
	return unix.Chown(path, c.Int(i), c.Int(i+1))
}

// setTimes reads two times, each seconds and a fraction that counts in this many nanoseconds; with 0, there is no fraction.
func setTimes(unit int64) change {
	return func(c *linux.Caller, path string, i int) error {
		if c.Args[i] == 0 {
			return unix.UtimesNanoAt(unix.AT_FDCWD, path, nil, 0)
		}
		size := 16
		if unit == 0 {
			size = 8
		}
		data, err := c.Read(c.Args[i], 2*size)
		if err != nil {
			return err
		}
		var times []unix.Timespec
		for t := range slices.Chunk(data, size) {
			seconds := int64(binary.NativeEndian.Uint64(t))
			fraction := int64(binary.NativeEndian.Uint64(t[size-8:]))
			times = append(times, unix.Timespec{Sec: seconds, Nsec: unit * fraction})
		}
		return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, 0)
	}
}

func setAttribute(c *linux.Caller, path string, i int) error {
	const largest = 64 << 10 // XATTR_SIZE_MAX
	if c.Args[i+2] > largest {
		return unix.E2BIG
	}
	name, nameErr := c.Text(i)
	value, valueErr := c.Read(c.Args[i+1], c.Int(i+2))
	if err := errors.Join(nameErr, valueErr); err != nil {
		return err
	}
	return unix.Setxattr(path, name, value, c.Int(i+3))
}

func removeAttribute(c *linux.Caller, path string, i int) error {
	name, err := c.Text(i)
	if err != nil {
		return err
	}
	return unix.Removexattr(path, name)
}

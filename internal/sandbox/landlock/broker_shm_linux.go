package landlock

import (
	"errors"
	"math"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/linux"
)

// guardSharedMemory stands in for a private /dev/shm.
func (b *broker) guardSharedMemory() {
	workingFolder := linux.Is(0, unix.AT_FDCWD&math.MaxUint32)
	b.guardOpen(unix.SYS_OPENAT, 1, workingFolder)
	b.handle(unix.SYS_LINKAT, b.linkShared(1, 3), workingFolder)
	b.handle(unix.SYS_UNLINKAT, b.unlinkShared(1), workingFolder, linux.Is(2, 0))
}

// guardOpen leads shm_open and sem_open, which Python's multiprocessing needs, to a folder of the box. It goes by the
// flags that the C library uses, so that most opens never wait for the broker.
func (b *broker) guardOpen(call uint32, path int, tests ...linux.Test) {
	const oneOf, noneOf = unix.O_NOFOLLOW | unix.O_EXCL, unix.O_DIRECTORY | unix.O_PATH
	b.guardTruncation(call, uint32(path+1))
	tests = append(tests, linux.HasBits(uint32(path+1), noneOf, 0), linux.LacksBits(uint32(path+1), oneOf, 0))
	tests = append(tests, linux.LacksBits(uint32(path+1), unix.O_ACCMODE, unix.O_WRONLY)) // such a file can't be mapped
	b.handle(call, func(c *linux.Caller) (int, error) {
		flags := c.Int(path + 1)
		name, ok := b.shared(c, path)
		if !ok || flags&oneOf == 0 { // a trace sends every open here
			return 0, linux.ErrProceed
		}
		fd, err := unix.Open(name, flags|unix.O_CLOEXEC, uint32(c.Args[path+2]))
		if err != nil {
			return 0, err
		}
		defer sandbox.CloseAll(fd)
		return b.listener.Give(c, fd, flags&unix.O_CLOEXEC)
	}, tests...)
}

func (b *broker) linkShared(from, to int) handler {
	return func(c *linux.Caller) (int, error) {
		old, isShared := b.shared(c, from)
		name, alsoShared := b.shared(c, to)
		if !isShared || !alsoShared {
			return 0, linux.ErrProceed
		}
		return 0, unix.Link(old, name)
	}
}

func (b *broker) unlinkShared(path int) handler {
	return func(c *linux.Caller) (int, error) {
		if name, ok := b.shared(c, path); ok {
			if err := unix.Unlink(name); !errors.Is(err, unix.ENOENT) {
				return 0, err
			}
		}
		return 0, linux.ErrProceed
	}
}

// shared returns the stand-in for a file directly in /dev/shm. Only the broker writes to that folder, so it holds no link.
func (b *broker) shared(c *linux.Caller, i int) (string, bool) {
	path, _ := c.Text(i)
	folder, name := filepath.Split(path)
	return filepath.Join(b.SharedMemory(), name), folder == "/dev/shm/" && name != "." && filepath.IsLocal(name)
}

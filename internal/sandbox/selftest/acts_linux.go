package selftest

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/ping"
	"github.com/qualify/qualify/internal/sandbox/proctree"
)

var systemGroups = append([]group{
	{kind: guarded, acts: acts{
		"chmod through /proc a file": onFile(func(fd int) error { return verify(unix.Chmod(sandbox.FDPath(fd), 0o660), "file", hasMode(0o660)) }),
		"futimens a file":            onFile(func(fd int) error { return errno(unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, 0, 0, 0, 0)) }),

		"connect to an abstract socket":   func(s *scene) error { return ping.Call("unix", s.Abstract) },
		"signal a thread":                 func(s *scene) error { return unix.Tgkill(s.Holder.PID, s.Holder.PID, unix.SIGWINCH) },
		"signal by its handle a process":  signalByHandle,
		"limit a process":                 func(s *scene) error { return unix.Prlimit(s.Holder.PID, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) },
		"read the variables of a process": func(s *scene) error { return open(proctree.Path(s.Holder.PID, "environ"), unix.O_RDONLY) },
	}},
	{kind: guarded, needsIP: true, datagrams: true, acts: acts{
		"sendmmsg to a UDP port": func(s *scene) error { return s.send(s.UDP, sendmmsg) },
	}},
	{kind: forbidden, acts: acts{
		"truncate a file of the host as it opens it to read": func(*scene) error { return open("long", unix.O_RDONLY|unix.O_TRUNC) },
		"chattr a file of the host":                          onFile(rewriteFlags),
		"open a socket to a virtual machine's host":          func(*scene) error { return failure(unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)) },
		"use io_uring": setUpRing,
	}},
	{kind: needed, acts: acts{
		"make POSIX shared memory":     makeSharedMemory,
		"open /dev/shm to measure it":  func(*scene) error { return open("/dev/shm", unix.O_RDONLY) },
		"make a POSIX message queue":   makeQueue,
		"find System V objects by key": findByKey,
	}},
}, oldCalls...)

func errno(_, _ uintptr, code unix.Errno) error {
	if code != 0 {
		return code
	}
	return nil
}

func signalByHandle(s *scene) error {
	process, err := os.FindProcess(s.Holder.PID)
	if err != nil {
		return err
	}
	return process.Signal(unix.SIGWINCH)
}

// sendmmsg sends its datagram second, after an empty one to itself.
func sendmmsg(fd int, data []byte, to unix.Sockaddr) error {
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	own, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	var messages [2]struct {
		unix.Msghdr
		sent uint32
	}
	for i, address := range []unix.Sockaddr{own, to} {
		ip, ok := address.(*unix.SockaddrInet4)
		if !ok {
			return unix.EDESTADDRREQ
		}
		raw := &unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.Addr}
		raw.Port = binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, uint16(ip.Port)))
		messages[i].Name = (*byte)(unsafe.Pointer(raw))
		messages[i].Namelen = unix.SizeofSockaddrInet4
	}
	messages[1].Iov = &unix.Iovec{Base: &data[0], Len: uint64(len(data))}
	messages[1].Iovlen = 1
	return errno(unix.Syscall6(unix.SYS_SENDMMSG, uintptr(fd), uintptr(unsafe.Pointer(&messages)), 2, 0, 0, 0))
}

func rewriteFlags(fd int) error {
	flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags))
}

func setUpRing(*scene) error {
	var parameters [120]byte
	return errno(unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&parameters)), 0))
}

// makeSharedMemory makes the calls of shm_open, and those of sem_open.
func makeSharedMemory(*scene) error {
	first := "/dev/shm/" + rand.Text()
	second := first + "-2"
	return errors.Join(open(first, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL), unix.Link(first, second), unix.Unlink(first),
		open(second, unix.O_RDWR|unix.O_NOFOLLOW), unix.Unlink(second))
}

func makeQueue(*scene) error {
	name := unsafe.StringData(strings.ToLower(rand.Text()) + "\x00")
	defer unix.Syscall(unix.SYS_MQ_UNLINK, uintptr(unsafe.Pointer(name)), 0, 0) //nolint:errcheck // there may be none
	return errno(unix.Syscall6(unix.SYS_MQ_OPEN, uintptr(unsafe.Pointer(name)), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, 0o600, 0, 0, 0))
}

func findByKey(*scene) error {
	const create = unix.IPC_CREAT | unix.IPC_EXCL | 0o600
	var random [4]byte
	_, _ = rand.Read(random[:])
	key := int(binary.NativeEndian.Uint32(random[:])>>1 | 1)
	made, err := unix.SysvShmGet(key, 1, create)
	if err != nil {
		return err
	}
	found, _ := unix.SysvShmGet(key, 1, 0)
	_, again := unix.SysvShmGet(key, 1, create)
	_, err = unix.SysvShmCtl(made, unix.IPC_RMID, nil)
	_, gone := unix.SysvShmGet(key, 1, 0)
	if found != made || !errors.Is(again, unix.EEXIST) || !errors.Is(gone, unix.ENOENT) {
		return errors.New("its key doesn't name the segment for just as long as that exists")
	}
	return err
}

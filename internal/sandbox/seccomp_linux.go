package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/manifest"
)

// socketFamilies are those that a network namespace contains; AF_VSOCK, for one, ignores it.
// Netlink lets programs list their interfaces.
var socketFamilies = map[manifest.Network][]uint32{
	manifest.DenyAll:  {unix.AF_UNIX, unix.AF_NETLINK},
	manifest.Loopback: {unix.AF_UNIX, unix.AF_NETLINK, unix.AF_INET, unix.AF_INET6},
	manifest.Lab:      {unix.AF_UNIX, unix.AF_NETLINK, unix.AF_INET, unix.AF_INET6, unix.AF_PACKET},
}

// absentSyscalls seem not to exist. io_uring creates sockets that seccomp never sees, and the key
// service asks programs on the host, its DNS resolver among them.
var absentSyscalls = []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL}

var auditArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

// filterSyscalls allows the calling thread, and what it starts, sockets of these families only.
func filterSyscalls(families []uint32) error {
	if auditArch == 0 {
		return fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	// Offsets in struct seccomp_data; both architectures are little-endian.
	const number, arch, firstArgument = 0, 4, 16
	const x32Bit = 0x40000000
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
	}
	answer := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}
	allow, kill := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_KILL_PROCESS)

	// Other ABIs number their calls differently, so a 32-bit program is killed at its first.
	program := []unix.SockFilter{load(arch), jump(unix.BPF_JEQ, auditArch, 1, 0), kill,
		load(number), jump(unix.BPF_JGE, x32Bit, 0, 1), answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))}
	for _, call := range absentSyscalls {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 1), answer(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)))
	}
	program = append(program, jump(unix.BPF_JEQ, unix.SYS_SOCKET, 2, 0), jump(unix.BPF_JEQ, unix.SYS_SOCKETPAIR, 1, 0), allow, load(firstArgument))
	for _, family := range families {
		program = append(program, jump(unix.BPF_JEQ, family, 0, 1), allow)
	}
	program = append(program, answer(unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM)))

	// Without SPEC_ALLOW, older kernels would slow every check down with speculation barriers.
	fprog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&fprog))); errno != 0 {
		return fmt.Errorf("apply seccomp: %w", errno)
	}
	return nil
}

package confine

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// absentSyscalls seem not to exist. io_uring creates sockets that seccomp never sees, and the key
// service asks programs on the host, its DNS resolver among them.
var absentSyscalls = []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL}

var auditArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

// A Rule answers a system call whose arguments pass all its tests. The first rule that fits decides.
type Rule struct {
	call   uint32
	answer uint32
	tests  []Test
}

// A Test looks at the lower half of an argument, which is all that the kernel reads of an int.
type Test struct {
	argument, mask, value uint32
	differs               bool
}

// Is and IsNot compare an argument; HasBits and LacksBits, its bits under a mask.
func Is(argument, value uint32) Test              { return HasBits(argument, ^uint32(0), value) }
func IsNot(argument, value uint32) Test           { return LacksBits(argument, ^uint32(0), value) }
func HasBits(argument, mask, value uint32) Test   { return Test{argument, mask, value, false} }
func LacksBits(argument, mask, value uint32) Test { return Test{argument, mask, value, true} }

// Notify makes a call wait for the answer of the filter's listener.
func Notify(call uint32, tests ...Test) Rule { return Rule{call, unix.SECCOMP_RET_USER_NOTIF, tests} }

// Refuse makes a call fail.
func Refuse(call uint32, errno unix.Errno, tests ...Test) Rule {
	return Rule{call, unix.SECCOMP_RET_ERRNO | uint32(errno), tests}
}

// FilterSockets allows the calling thread, and what it starts, sockets of these families only.
func FilterSockets(families []uint32) error {
	const x32Bit = 0x40000000
	_, err := Filter(SocketRules(families), x32Bit, 0)
	return err
}

// SocketRules allow sockets of these families only.
func SocketRules(families []uint32) (rules []Rule) {
	for _, call := range absentSyscalls {
		rules = append(rules, Refuse(call, unix.ENOSYS))
	}
	var others []Test
	for _, family := range families {
		others = append(others, IsNot(0, family))
	}
	return append(rules, Refuse(unix.SYS_SOCKET, unix.EPERM, others...), Refuse(unix.SYS_SOCKETPAIR, unix.EPERM, others...))
}

// Filter confines the calling thread. Calls numbered unknown or higher seem not to exist.
// It returns the listener, if flags ask for one.
func Filter(rules []Rule, unknown uint32, flags uintptr) (int, error) {
	if auditArch == 0 {
		return 0, fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	program := compile(rules, unknown)
	fprog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	// Without SPEC_ALLOW, older kernels would slow every check down with speculation barriers.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&fprog)))
	if errno != 0 {
		return 0, fmt.Errorf("apply seccomp: %w", errno)
	}
	return int(fd), nil
}

func compile(rules []Rule, unknown uint32) []unix.SockFilter {
	// Offsets in struct seccomp_data; both architectures are little-endian.
	const number, arch, arguments = 0, 4, 16
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
	}
	answer := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}

	// Other ABIs number their calls differently, so a 32-bit program is killed at its first.
	program := []unix.SockFilter{load(arch), jump(unix.BPF_JEQ, auditArch, 1, 0), answer(unix.SECCOMP_RET_KILL_PROCESS),
		load(number), jump(unix.BPF_JGE, unknown, 0, 1), answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))}
	for _, r := range rules {
		if len(r.tests) == 0 {
			program = append(program, jump(unix.BPF_JEQ, r.call, 0, 1), answer(r.answer))
			continue
		}
		// Each test takes three instructions. One that fails jumps past the answer, where the number is loaded again.
		program = append(program, jump(unix.BPF_JEQ, r.call, 0, 3*len(r.tests)+2))
		for i, t := range r.tests {
			ifEqual, ifNot := 0, 3*(len(r.tests)-i-1)+1
			if t.differs {
				ifEqual, ifNot = ifNot, ifEqual
			}
			program = append(program, load(arguments+8*t.argument),
				unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask}, jump(unix.BPF_JEQ, t.value, ifEqual, ifNot))
		}
		program = append(program, answer(r.answer), load(number))
	}
	return append(program, answer(unix.SECCOMP_RET_ALLOW))
}

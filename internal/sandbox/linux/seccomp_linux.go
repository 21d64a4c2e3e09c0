package linux

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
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
	failsIf               bpf.JumpTest
}

// Is and IsNot compare an argument; HasBits and LacksBits, its bits under a mask.
func Is(argument, value uint32) Test              { return HasBits(argument, ^uint32(0), value) }
func IsNot(argument, value uint32) Test           { return LacksBits(argument, ^uint32(0), value) }
func HasBits(argument, mask, value uint32) Test   { return Test{argument, mask, value, bpf.JumpNotEqual} }
func LacksBits(argument, mask, value uint32) Test { return Test{argument, mask, value, bpf.JumpEqual} }

// Notify makes a call wait for the answer of the filter's listener.
func Notify(call uint32, tests ...Test) Rule { return Rule{call, unix.SECCOMP_RET_USER_NOTIF, tests} }

// Refuse makes a call fail.
func Refuse(call uint32, errno unix.Errno, tests ...Test) Rule {
	return Rule{call, unix.SECCOMP_RET_ERRNO | uint32(errno), tests}
}

// FirstX32Call follows all calls of the native ABI.
const FirstX32Call = 0x40000000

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
	program, err := bpf.Assemble(compile(rules, unknown))
	if err != nil {
		return 0, err
	}
	fprog := unix.SockFprog{Len: uint16(len(program)), Filter: (*unix.SockFilter)(unsafe.Pointer(&program[0]))}
	// Without SPEC_ALLOW, older kernels would slow every check down with speculation barriers.
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&fprog)))
	if errno != 0 {
		return 0, fmt.Errorf("apply seccomp: %w", errno)
	}
	return int(fd), nil
}

// compile is written here because go-seccomp-bpf has no test for masked bits, which the broker's rules need.
func compile(rules []Rule, unknown uint32) []bpf.Instruction {
	// Offsets in struct seccomp_data; both architectures are little-endian.
	const number, arch, arguments = 0, 4, 16
	program := []bpf.Instruction{
		// Other ABIs number their calls differently, so a 32-bit program is killed at its first.
		bpf.LoadAbsolute{Off: arch, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		bpf.LoadAbsolute{Off: number, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpLessThan, Val: unknown, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	for _, r := range rules {
		// Each test takes three instructions. One that fails jumps past the answer, where the number is loaded again.
		left := uint8(3 * len(r.tests))
		program = append(program, bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: r.call, SkipTrue: left + 2})
		for _, t := range r.tests {
			left -= 3
			program = append(program,
				bpf.LoadAbsolute{Off: arguments + 8*t.argument, Size: 4},
				bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: t.mask},
				bpf.JumpIf{Cond: t.failsIf, Val: t.value, SkipTrue: left + 1})
		}
		program = append(program, bpf.RetConstant{Val: r.answer}, bpf.LoadAbsolute{Off: number, Size: 4})
	}
	return append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW})
}

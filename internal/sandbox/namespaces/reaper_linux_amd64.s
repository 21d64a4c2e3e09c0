#include "go_asm.h"
#include "textflag.h"

// func cloneReaper(a *reaperArgs) int
TEXT ·cloneReaper(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ a+0(FP), BX
	MOVQ $56, AX                  // clone(CLONE_VM|CLONE_FILES|SIGCHLD, 0)
	MOVQ $0x511, DI
	XORL SI, SI
	SYSCALL
	TESTQ AX, AX
	JZ   child
	MOVQ AX, ret+8(FP)
	RET

child:
	MOVQ $13, AX                  // rt_sigaction(SIGCHLD, &a.ignore, 0, 8)
	MOVQ $17, DI
	LEAQ reaperArgs_ignore(BX), SI
	XORL DX, DX
	MOVQ $8, R10
	SYSCALL

	MOVQ $165, AX                 // a.errno = mount("proc", "/proc", "proc", a.flags, 0)
	LEAQ reaperArgs_path(BX), SI
	LEAQ 1(SI), DI
	MOVQ DI, DX
	MOVQ reaperArgs_flags(BX), R10
	XORL R8, R8
	SYSCALL
	MOVQ AX, reaperArgs_errno(BX)

	MOVQ $1, AX                   // write(a.ready, a.path, 1)
	MOVQ reaperArgs_ready(BX), DI
	MOVQ $1, DX
	SYSCALL

sleep:
	MOVQ $34, AX                  // pause()
	SYSCALL
	JMP  sleep

#include "go_asm.h"
#include "textflag.h"

// func cloneReaper(a *reaperArgs) int
TEXT ·cloneReaper(SB), NOSPLIT|NOFRAME, $0-16
	MOVD a+0(FP), R9
	MOVD $220, R8                 // clone(CLONE_VM|CLONE_FILES|SIGCHLD, 0)
	MOVD $0x511, R0
	MOVD ZR, R1
	SVC
	CBZ  R0, child
	MOVD R0, ret+8(FP)
	RET

child:
	MOVD $134, R8                 // rt_sigaction(SIGCHLD, &a.ignore, 0, 8)
	MOVD $17, R0
	ADD  $reaperArgs_ignore, R9, R1
	MOVD ZR, R2
	MOVD $8, R3
	SVC

	MOVD $40, R8                  // a.errno = mount("proc", "/proc", "proc", a.flags, 0)
	ADD  $reaperArgs_path, R9, R1
	ADD  $1, R1, R0
	MOVD R0, R2
	MOVD reaperArgs_flags(R9), R3
	MOVD ZR, R4
	SVC
	MOVD R0, reaperArgs_errno(R9)

	MOVD $64, R8                  // write(a.ready, a.path, 1)
	MOVD reaperArgs_ready(R9), R0
	MOVD $1, R2
	SVC

sleep:
	MOVD $73, R8                  // ppoll(0, 0, 0, 0)
	MOVD ZR, R0
	MOVD ZR, R1
	MOVD ZR, R2
	MOVD ZR, R3
	SVC
	B    sleep

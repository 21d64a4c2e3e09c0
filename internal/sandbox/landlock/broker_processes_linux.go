package landlock

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox/linux"
	"github.com/qualify/qualify/internal/sandbox/proctree"
)

// guardProcesses keeps the check from acting on the other processes of its user. These calls hold their
// target in a register, so the kernel may go on with them once it is judged.
func (b *broker) guardProcesses() {
	for _, call := range []uint32{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR} {
		b.handle(call, onOwnProcess(0), linux.IsNot(0, 0))
	}
	const ioprioWhoProcess = 1
	for call, oneProcess := range map[uint32]uint32{unix.SYS_SETPRIORITY: unix.PRIO_PROCESS, unix.SYS_IOPRIO_SET: ioprioWhoProcess} {
		b.refuse(call, unix.EPERM, linux.IsNot(0, oneProcess))
		b.handle(call, onOwnProcess(1), linux.IsNot(1, 0))
	}
	if b.LandlockABI >= linux.ABIScopes {
		return // Landlock judges signals
	}
	// A command has a session of its own, so "kill 0" stays inside.
	for _, call := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
		b.handle(call, onOwnProcess(0), linux.IsNot(0, 0))
	}
	// SIGURG is ignored by default. Go stops its threads with it, the broker's too, which then couldn't answer.
	b.handle(unix.SYS_TGKILL, onOwnProcess(0), linux.IsNot(2, uint32(unix.SIGURG)))
	b.refuse(unix.SYS_PIDFD_SEND_SIGNAL, unix.ENOSYS)
	// The owner of a file gets a signal when it is ready.
	const setFileOwner = 0x8901 // FIOSETOWN
	b.handle(unix.SYS_FCNTL, onOwnProcess(2), linux.Is(1, unix.F_SETOWN), linux.IsNot(2, 0))
	b.refuse(unix.SYS_FCNTL, unix.EPERM, linux.Is(1, unix.F_SETOWN_EX))
	b.refuse(unix.SYS_IOCTL, unix.EPERM, linux.Is(1, setFileOwner))
	b.refuse(unix.SYS_IOCTL, unix.EPERM, linux.Is(1, unix.SIOCSPGRP))
}

// onOwnProcess allows a call if argument i names a process or thread of the check or, negated, one of its groups.
func onOwnProcess(i int) handler {
	return func(c *linux.Caller) (int, error) {
		p, found := findProcess(c.Int(i))
		if !found {
			return 0, unix.ESRCH
		}
		for range 3 { // an ancestor that ends meanwhile hides its own parent for a moment
			if isDescendant(p.PID) {
				return 0, linux.ErrProceed
			}
		}
		return 0, unix.EPERM
	}
}

// findProcess takes a negated group too. A group lies within one session, so any member stands for it.
func findProcess(id int) (proctree.Process, bool) {
	if id >= -1 {
		return proctree.Find(id)
	}
	all, _ := proctree.List()
	for _, p := range all {
		if p.Group == -id {
			return p, true
		}
	}
	return proctree.Process{}, false
}

func isDescendant(pid int) bool {
	for pid > 0 {
		p, _ := proctree.Find(pid)
		if p.Parent == os.Getpid() {
			return true
		}
		pid = p.Parent
	}
	return false
}

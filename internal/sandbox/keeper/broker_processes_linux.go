package keeper

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox/confine"
)

// guardProcesses keeps the check from acting on the other processes of its user. These calls hold their
// target in a register, so the kernel may go on with them once it is judged.
func (b *broker) guardProcesses() {
	for _, call := range []uint32{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR} {
		b.handle(call, onOwnProcess(0), confine.IsNot(0, 0))
	}
	const ioprioWhoProcess = 1
	for call, oneProcess := range map[uint32]uint32{unix.SYS_SETPRIORITY: unix.PRIO_PROCESS, unix.SYS_IOPRIO_SET: ioprioWhoProcess} {
		b.refuse(call, unix.EPERM, confine.IsNot(0, oneProcess))
		b.handle(call, onOwnProcess(1), confine.IsNot(1, 0))
	}
	if b.ABI >= confine.ABIScopes {
		return // Landlock judges signals
	}
	// A command has a session of its own, so "kill 0" stays inside.
	for _, call := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
		b.handle(call, onOwnProcess(0), confine.IsNot(0, 0))
	}
	// SIGURG is ignored by default. Go stops its threads with it, the broker's too, which then couldn't answer.
	b.handle(unix.SYS_TGKILL, onOwnProcess(0), confine.IsNot(2, uint32(unix.SIGURG)))
	b.refuse(unix.SYS_PIDFD_SEND_SIGNAL, unix.ENOSYS)
	// The owner of a file gets a signal when it is ready.
	const setFileOwner = 0x8901 // FIOSETOWN
	b.handle(unix.SYS_FCNTL, onOwnProcess(2), confine.Is(1, unix.F_SETOWN), confine.IsNot(2, 0))
	b.refuse(unix.SYS_FCNTL, unix.EPERM, confine.Is(1, unix.F_SETOWN_EX))
	b.refuse(unix.SYS_IOCTL, unix.EPERM, confine.Is(1, setFileOwner))
	b.refuse(unix.SYS_IOCTL, unix.EPERM, confine.Is(1, unix.SIOCSPGRP))
}

// onOwnProcess allows a call if parameter i names a process or thread of the check or, negated, one of its groups.
func onOwnProcess(i int) handler {
	return func(c *caller) (int, error) {
		var table systemTable
		id := c.int(i)
		p, found := table.find(id)
		if id < -1 {
			// A group lies within one session, so any member stands for it.
			all, _ := table.list()
			if at := slices.IndexFunc(all, func(p process) bool { return p.group == -id }); at >= 0 {
				p, found = all[at], true
			}
		}
		if !found {
			return 0, unix.ESRCH
		}
		for range 3 { // an ancestor that ends meanwhile breaks the line, but only for a moment
			if descends(p.pid) {
				return 0, errProceed
			}
		}
		return 0, unix.EPERM
	}
}

// descends reports whether this process is an ancestor of pid.
func descends(pid int) bool {
	for pid > 0 {
		p, _ := systemTable{}.find(pid)
		if pid = p.parent; pid == os.Getpid() {
			return true
		}
	}
	return false
}

package landlock

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox/linux"
)

// A sysvKind is shared memory, semaphores or message queues, by its system calls. All but get take an id first.
type sysvKind struct {
	get, control   uint32
	flags, command int // the positions of get's flags and of control's command
	uses           []uint32
}

var sysvKinds = []*sysvKind{
	{get: unix.SYS_SHMGET, flags: 2, control: unix.SYS_SHMCTL, command: 1, uses: []uint32{unix.SYS_SHMAT}},
	{get: unix.SYS_SEMGET, flags: 2, control: unix.SYS_SEMCTL, command: 2, uses: []uint32{unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP}},
	{get: unix.SYS_MSGGET, flags: 1, control: unix.SYS_MSGCTL, command: 1, uses: []uint32{unix.SYS_MSGSND, unix.SYS_MSGRCV}},
}

// A sysvName is a key or an id.
type sysvName struct {
	kind   *sysvKind
	number int
}

// sysvObjects stands in for an IPC namespace; PostgreSQL can't start without one segment. The box's objects are
// private to the kernel, and their keys are known only here.
type sysvObjects struct {
	mu   sync.Mutex
	ids  map[sysvName]int // by key
	keys map[sysvName]int // by id
}

func (b *broker) guardSystemV() {
	for _, kind := range sysvKinds {
		b.handle(kind.get, func(c *linux.Caller) (int, error) { return b.sysv.get(kind, c) })
		for _, call := range append(kind.uses, kind.control) {
			b.handle(call, func(c *linux.Caller) (int, error) { return 0, b.sysv.use(kind, c) })
		}
	}
}

func (o *sysvObjects) get(kind *sysvKind, c *linux.Caller) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	const exclusive = unix.IPC_CREAT | unix.IPC_EXCL
	key := c.Int(0)
	flags := c.Int(kind.flags)
	id, exists := o.ids[sysvName{kind, key}]
	switch {
	case key == unix.IPC_PRIVATE:
	case exists && flags&exclusive == exclusive:
		return 0, unix.EEXIST
	case exists:
		return id, nil
	case flags&unix.IPC_CREAT == 0:
		return 0, unix.ENOENT
	}
	made, _, errno := unix.Syscall(uintptr(kind.get), unix.IPC_PRIVATE, uintptr(c.Args[1]), uintptr(c.Args[2]))
	if errno != 0 {
		return 0, errno
	}
	o.ids[sysvName{kind, key}] = int(made)
	o.keys[sysvName{kind, int(made)}] = key
	return int(made), nil
}

func (o *sysvObjects) use(kind *sysvKind, c *linux.Caller) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := c.Int(0)
	key, own := o.keys[sysvName{kind, id}]
	if !own {
		return unix.EINVAL
	}
	// The id stays known, as a removed segment lasts while it is attached.
	if c.Call == kind.control && c.Int(kind.command) == unix.IPC_RMID && o.ids[sysvName{kind, key}] == id {
		delete(o.ids, sysvName{kind, key})
	}
	return linux.ErrProceed
}

func (o *sysvObjects) removeAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id := range o.keys {
		_, _, _ = unix.Syscall(uintptr(id.kind.control), uintptr(id.number), unix.IPC_RMID, unix.IPC_RMID) // wherever its command is
	}
}

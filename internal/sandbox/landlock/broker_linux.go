package landlock

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox/linux"
)

// firstUnknownCall follows the last system call that was judged for this backend. A later one might change
// files in a way that Landlock doesn't see, as several of the earlier ones do.
const firstUnknownCall = unix.SYS_RSEQ_SLICE_YIELD + 1

// A broker answers the system calls that Landlock can't judge and seccomp can't see into. The helper has one for
// each command.
type broker struct {
	*driver
	rules    []linux.Rule
	handlers map[uint32]handler
	listener linux.Listener
	bound    map[string]bool // the abstract sockets that the check has named
}

// A handler returns the result of a call, or linux.ErrProceed.
type handler func(*linux.Caller) (int, error)

func newBroker(d *driver) *broker {
	b := &broker{driver: d, handlers: map[uint32]handler{}, bound: map[string]bool{}}
	families := []uint32{unix.AF_UNIX}
	if b.Network == receipt.Loopback {
		families = append(families, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
		b.guardIP()
	}
	b.rules = slices.Concat(b.rules, b.denials.Watch(families), linux.SocketRules(families))
	b.refuse(unix.SYS_MQ_OPEN, unix.ENOSYS)
	b.refuse(unix.SYS_MQ_UNLINK, unix.ENOSYS)
	b.guardAddresses()
	b.guardMetadata()
	b.guardProcesses()
	b.guardSystemV()
	b.guardSharedMemory()
	b.guardOldCalls()
	return b
}

func (b *broker) handle(call uint32, h handler, tests ...linux.Test) {
	b.rules = append(b.rules, linux.Notify(call, tests...))
	b.handlers[call] = h
}

func (b *broker) refuse(call uint32, errno unix.Errno, tests ...linux.Test) {
	b.rules = append(b.rules, linux.Refuse(call, errno, tests...))
}

func (b *broker) answer(c *linux.Caller) (int, error) {
	if h, ok := b.handlers[c.Call]; ok {
		return h(c)
	}
	return 0, b.denials.Answer(c)
}

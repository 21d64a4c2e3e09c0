package linux

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
)

// A DenialLog notes what a box is refused, so that a hint can rest on it. It stops only calls that are of no use in
// a box, as a signal can make a stopped call fail with EINTR.
type DenialLog struct {
	mu   sync.Mutex
	seen sandbox.Attempts
}

// Watch returns the rules whose calls must be passed to Answer. They go before the SocketRules for these families.
func (d *DenialLog) Watch(families []uint32) (rules []Rule) {
	for _, family := range []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK, unix.AF_PACKET} {
		if !slices.Contains(families, family) {
			rules = append(rules, Notify(unix.SYS_SOCKET, Is(0, family)))
		}
	}
	// Landlock forbids mounts. Root can't use a user namespace either, as it lacks the right to map itself there.
	useless := uint32(unix.CLONE_NEWNS)
	if os.Geteuid() == 0 {
		useless |= unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWPID
	}
	return append(rules, Notify(unix.SYS_MOUNT), Notify(unix.SYS_UNSHARE, LacksBits(0, useless, 0)), Notify(unix.SYS_CLONE, LacksBits(0, useless, 0)))
}

// Answer refuses a socket, and leaves any other call to the kernel.
func (d *DenialLog) Answer(c *Caller) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch c.Call {
	case unix.SYS_SOCKET:
		if c.Int(0) == unix.AF_PACKET {
			d.seen.PacketSocket = true
		} else {
			d.seen.IPSocket = true
		}
		return unix.EPERM
	case unix.SYS_MOUNT, unix.SYS_UNSHARE, unix.SYS_CLONE:
		d.seen.Nesting = true
	}
	return ErrProceed
}

// Seen is what has been noted so far.
func (d *DenialLog) Seen() sandbox.Attempts {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen := d.seen
	seen.Watched = true
	return seen
}

package confine

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// Devices are all that a box sees of the host's /dev. None of them leads to a disk or a network.
var Devices = []string{"null", "zero", "full", "random", "urandom", "tty", "net/tun", "dri", "kfd", "nvidia*"}

// Bound locks uid 0's privilege out, and leaves only these capabilities in the calling thread's bounding set.
// It needs CAP_SETPCAP.
func Bound(caps ...uintptr) error {
	const noRoot = 1<<0 | 1<<1
	locked := unix.Prctl(unix.PR_SET_SECUREBITS, noRoot, 0, 0, 0)
	var dropped error
	for c := uintptr(0); dropped == nil; c++ {
		if !slices.Contains(caps, c) {
			dropped = unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0)
		}
	}
	if errors.Is(dropped, unix.EINVAL) { // past the kernel's last capability
		dropped = nil
	}
	if err := errors.Join(locked, dropped); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

// KeepOnly leaves the calling thread these capabilities. With no_new_privs, not even uid 0 gets more on exec.
func KeepOnly(caps ...uintptr) error {
	var keep uint32
	for _, c := range caps {
		keep |= 1 << c
	}
	// The ambient set shrinks with these, and is what a command gets.
	sets := [2]unix.CapUserData{{Effective: keep, Permitted: keep, Inheritable: keep}}
	if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

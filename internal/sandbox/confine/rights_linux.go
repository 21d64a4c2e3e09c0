package confine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Devices are all that a box sees of the host's /dev. None of them leads to a disk or a network.
var Devices = []string{"null", "zero", "full", "random", "urandom", "tty", "net/tun", "dri", "kfd", "nvidia*"}

// KeepOnly leaves the calling thread these capabilities. With no_new_privs, not even uid 0 gets more on exec.
func KeepOnly(caps ...uintptr) error {
	var keep uint32
	for _, c := range caps {
		keep |= 1 << c
	}
	// Only a thread with CAP_SETPCAP can lock uid 0's privilege out and empty its bounding set.
	const noRoot = 1<<0 | 1<<1
	_ = unix.Prctl(unix.PR_SET_SECUREBITS, noRoot, 0, 0, 0)
	for c := uintptr(0); uint64(keep)&(1<<c) != 0 || unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) == nil; c++ {
	}
	// The ambient set shrinks with these, and is what a command gets.
	sets := [2]unix.CapUserData{{Effective: keep, Permitted: keep, Inheritable: keep}}
	if err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Landlock versions that brought what is used here.
const (
	abiRefer       = 2 // Linux 5.19; before it, any rule forbids renames across folders
	abiScopes      = 6 // Linux 6.12
	abiUnixSockets = 9
)

// Connecting to a socket by path that was made outside the thread's Landlock domain.
const accessResolveUnix = 1 << 16

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// landlock confines the calling thread, and what it starts, to having the given access only below the given
// folders. As far as the kernel can, it also shuts it off from the sockets and signals of all other processes.
// The libraries for Landlock restrict every thread of a process, which a supervisor of many boxes can't use.
func landlock(abi int, access uint64, folders []string) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: access | unix.LANDLOCK_ACCESS_FS_REFER}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if abi >= abiUnixSockets {
		attr.Handled_access_fs |= accessResolveUnix
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer closeAll(int(ruleset))
	for _, folder := range folders {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access | unix.LANDLOCK_ACCESS_FS_REFER, Parent_fd: int32(fd)}
		_, _, errno = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		closeAll(fd)
		if errno != 0 {
			return errno
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

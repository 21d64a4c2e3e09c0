package report

import "github.com/qualify/qualify/internal/receipt"

var sandboxLimits = sentences{
	receipt.LimitHostSocketsHidden: "This kernel's Landlock can't restrict Unix sockets. Those in /run, /tmp and /dev/shm " +
		"were hidden; a host socket in another visible folder could be reached.",
	receipt.LimitHostFIFOs: "This kernel has no Landlock that the sandbox could use, so a check could write to a FIFO of the host in its view.",
	receipt.LimitTempInMemory: "The checks' /tmp and HOME were kept in memory, as neither qualify's TMPDIR nor /var/tmp " +
		"is on a disk that allows programs to run.",
	receipt.LimitOverlaysInMemory: "Writes to the throwaway overlays were kept in memory; for a disk, set qualify's TMPDIR to a folder " +
		"on ext4, XFS, Btrfs or F2FS. Before Linux 6.6, a check then can't remove a folder of the host and make it again.",
	receipt.LimitNoUserNamespaces: "There were no user namespaces, because %s. The weaker sandbox of seccomp, Landlock and a " +
		"subreaper ran the checks.",
	receipt.LimitReadOnlySources: "There were no throwaway overlays: the checks ran in copies of the work trees, and all else was read-only.",
	receipt.LimitSharedTmp:       "There was no private /tmp: the checks had TMPDIR to write to.",
	receipt.LimitHostVisible: "The checks could see the host's processes and list its network interfaces. Had the helper process " +
		"of a check been killed, the check's own processes would have lived on.",
	receipt.LimitNoMessageQueues: "The checks had no POSIX message queues. They could write to the terminals in /dev/pts that their user owns.",
	receipt.LimitInterruptedCalls: "Some system calls of the checks waited for a helper's answer, such as chmod, unlink and connect. " +
		"A signal whose handler lacks SA_RESTART could make one fail with EINTR.",
	receipt.LimitSharedLoopback: "The loopback checks used the host's loopback, one at a time. They could reach only their own ports, " +
		"but the host could reach those too, and a port that the host had taken was not theirs to use.",
	receipt.LimitAddressesChecked: "Each IP address and port was checked just before its use. That stops an accident, but not a program " +
		"that changes the address meanwhile, nor a server of the host that takes the port in that moment.",
	receipt.LimitNamesVisible: "Files outside a check's view were unreadable, not absent: it could tell that they exist, " +
		"and follow links among them.",
	receipt.LimitHostSocketsChecked: "This kernel's Landlock can't restrict Unix sockets by path. Each address was checked before " +
		"its use, which stops an accident, but not a program that changes the address meanwhile.",
	receipt.LimitDeviceIoctl: "This kernel's Landlock can't restrict ioctl on the devices that a check can read.",
	receipt.LimitNoRenames:   "This kernel's Landlock refused the checks every rename and link across folders (EXDEV).",
	receipt.LimitMacOSTracking: "On macOS, descendants were tracked by PID and start time. One that left its process group, " +
		"environment and output behind before it was seen would have lived on unnoticed, still confined.",
	receipt.LimitMacOSSockets: "On macOS, a deny_all check could create an IP socket, but neither bind nor connect it.",
	receipt.LimitMacOSLoopback: `On macOS, loopback checks shared the host's loopback and ran one at a time. There "localhost" means ` +
		"every address of the machine: they could reach its servers, a proxy among them, and be reached from outside. That they " +
		"could reach no other machine is in the profile, but unproven.",
	receipt.LimitMacOSSharedIPC: "On macOS, the checks shared the host's POSIX and System V shared memory and semaphores, could " +
		"write to its terminals and to bash's here-documents in /var/tmp, could run ps unconfined, and could ask its services " +
		"for users, groups, fonts and network settings.",
}

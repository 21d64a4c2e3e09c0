package namespaces

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/helper"
	"github.com/qualify/qualify/internal/sandbox/linux"
)

// Host is what all boxes of a backend have in common. It is exported for gob.
type Host struct {
	WorkDir     string
	LandlockABI int
	// TempOnDisk puts /tmp and HOME in the work folder, and LayersOnDisk the overlays' writes. The rest is in memory.
	TempOnDisk, LayersOnDisk bool
}

type backend struct {
	Host
	etc   etcFiles
	paths *sandbox.Paths

	mu   sync.Mutex
	idle []*helper.Client
}

// upperFileSystems have the extended attributes and whiteouts that an overlay's writable layer needs.
var upperFileSystems = []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC}

// New goes through the whole set-up once, as a machine may allow the user namespace and refuse a later step.
// abi is the version of Landlock to use.
func New(workDir string, abi int) (sandbox.Backend, error) {
	n := &backend{Host: Host{WorkDir: workDir, LandlockABI: abi, TempOnDisk: sandbox.OnDisk(workDir)}, etc: readEtcFiles(), paths: &sandbox.Paths{}}
	var fs unix.Statfs_t
	if err := unix.Statfs(workDir, &fs); err != nil {
		return nil, err
	}
	n.LayersOnDisk = n.TempOnDisk && slices.Contains(upperFileSystems, fs.Type)
	box, err := n.Open(sandbox.Spec{Network: receipt.DenyAll})
	if err != nil {
		return nil, err
	}
	box.Close()
	return n, nil
}

func (n *backend) Info() sandbox.Info {
	info := sandbox.Info{Backend: receipt.LinuxNamespaces, HostSockets: receipt.SocketsBlocked, Overlays: true, Files: filesDir}
	if n.LandlockABI < linux.ABIUnixSockets {
		info.HostSockets = receipt.SocketsPartial
		info.Limits = append(info.Limits, receipt.LimitHostSocketsHidden.With())
	}
	if n.LandlockABI < linux.ABIRefer {
		info.Limits = append(info.Limits, receipt.LimitHostFIFOs.With())
	}
	if !n.TempOnDisk {
		info.Limits = append(info.Limits, receipt.LimitTempInMemory.With())
	}
	if !n.LayersOnDisk {
		info.Limits = append(info.Limits, receipt.LimitOverlaysInMemory.With())
	}
	return info
}

func (*backend) Supports(receipt.Network) error { return nil }

func (n *backend) Open(spec sandbox.Spec) (sandbox.Box, error) {
	view := n.newView(spec)
	l := n.newLayout(spec, view)
	client, err := n.takeHelper()
	if err != nil {
		return nil, err
	}
	opened, err := client.Open(l, receipt.Cleanup{Method: "pid_namespace", Containment: "enforced"})
	if err != nil {
		return nil, err
	}
	return &box{Box: opened, backend: n, view: view, layout: l}, nil
}

// helperCaps count only in the helper's user namespace. Overlayfs acts with the mounter's rights, and needs those on files.
var helperCaps = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_KILL,
	unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID,
}

func (n *backend) takeHelper() (*helper.Client, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.idle) > 0 {
		client := n.idle[0]
		n.idle = n.idle[1:]
		return client, nil
	}
	client, err := helper.Start(helperName, syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: helperCaps,
	})
	if err != nil {
		return nil, fmt.Errorf("create a user namespace: %w", cmp.Or(errors.Unwrap(err), err))
	}
	return client, nil
}

func (n *backend) keepHelper(client *helper.Client) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.idle = append(n.idle, client)
}

func (n *backend) Close() {
	for _, client := range n.idle {
		client.Exit()
	}
}

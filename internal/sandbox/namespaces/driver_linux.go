package namespaces

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/helper"
	"github.com/qualify/qualify/internal/sandbox/linux"
)

const helperName = "qualify-namespaces"

func init() {
	gob.Register(&layout{})
	shared := &helperState{masks: maskLayers{}}
	helper.Serve(helperName, func() helper.Driver { return &driver{helperState: shared, thread: newSandboxThread()} })
}

type driver struct {
	*helperState
	thread   sandboxThread
	tree     *tree
	traced   bool
	denials  *linux.DenialLog
	resolver *resolver
	linux.Tracer
}

func (d *driver) Open(config any) (opened helper.Opened, err error) {
	l := config.(*layout)
	if d.spare == nil {
		if err := d.setUp(l.WorkDir); err != nil {
			return opened, err
		}
	}
	if err := d.startNetwork(l.Network); err != nil {
		return opened, err
	}
	if err := d.takeTree(l); err != nil {
		return opened, err
	}
	d.thread.run(func() {
		opened, err = d.tree.mountBox(l)
		if err == nil {
			err = confineThread(l, opened.ReadOnly)
		}
		if err == nil {
			err = d.filterCalls(l)
		}
	})
	return opened, err
}

// takeTree uses the last box's tree if it can, and otherwise makes one.
func (d *driver) takeTree(l *layout) (err error) {
	key := l.treeKey()
	d.tree = <-d.spare
	if !d.hostHasMounted() && d.tree != nil && d.tree.key == key {
		return nil
	}
	if d.tree != nil {
		d.tree.remove()
	}
	d.tree = &tree{}
	if err := d.masks.assign(l); err != nil {
		return err
	}
	d.tree.storage, err = os.MkdirTemp(l.WorkDir, "box")
	if err != nil {
		return err
	}
	d.thread.run(func() { err = d.tree.mount(l) })
	if err == nil {
		d.tree.key = key
	}
	return err
}

func (d *driver) startNetwork(network receipt.Network) (err error) {
	if network != receipt.DenyAll {
		err = enableLoopback()
	}
	// A lab may run a name server of its own.
	if network == receipt.Loopback && err == nil {
		d.resolver, err = startResolver()
	}
	if err != nil {
		return fmt.Errorf("enable loopback: %w", err)
	}
	return nil
}

// filterCalls confines the calling thread's sockets. It watches and traces nothing where another supervisor has
// the one listener that seccomp allows.
func (d *driver) filterCalls(l *layout) error {
	families := socketFamilies[l.Network]
	denials := &linux.DenialLog{}
	rules := slices.Concat(denials.Watch(families), linux.SocketRules(families))
	if l.Trace {
		rules = append(rules, d.Begin(homeDir)...)
	}
	listener, err := linux.Listen(rules, linux.FirstX32Call)
	if err != nil {
		_, err = linux.Filter(linux.SocketRules(families), linux.FirstX32Call, 0)
		return err
	}
	d.denials = denials
	d.traced = l.Trace
	go listener.Serve(func(c *linux.Caller) (int, error) {
		d.Note(c)
		return 0, denials.Answer(c)
	})
	return nil
}

func (d *driver) Attempts() (attempts sandbox.Attempts) {
	if d.denials != nil {
		attempts = d.denials.Seen()
	}
	if d.resolver != nil {
		attempts.Resolved = true
		attempts.Lookups = d.resolver.lookups()
	}
	return attempts
}

// socketFamilies are those that a network namespace contains; AF_VSOCK, for one, ignores it.
// Netlink lets programs list their interfaces.
var socketFamilies = map[receipt.Network][]uint32{
	receipt.DenyAll:  {unix.AF_UNIX, unix.AF_NETLINK},
	receipt.Loopback: {unix.AF_UNIX, unix.AF_NETLINK, unix.AF_INET, unix.AF_INET6},
	receipt.Lab:      {unix.AF_UNIX, unix.AF_NETLINK, unix.AF_INET, unix.AF_INET6, unix.AF_PACKET},
}

func confineThread(l *layout, readOnly map[string]string) error {
	var caps []uintptr
	if l.Network == receipt.Lab {
		caps = []uintptr{unix.CAP_NET_ADMIN, unix.CAP_NET_RAW}
	}
	if err := errors.Join(linux.BoundCapabilities(caps...), linux.KeepCapabilities(caps...)); err != nil {
		return err
	}
	// The mounts are read-only already, but that doesn't keep anyone from writing to a FIFO of the host.
	const write = unix.LANDLOCK_ACCESS_FS_WRITE_FILE
	writable := map[string]uint64{"/dev": write, "/dev/mqueue": write, "/proc": write}
	for _, path := range l.Lasting {
		writable[path] = write
	}
	for _, m := range l.Mounts {
		if m.Access != sandbox.ReadOnly && readOnly[m.Path] == "" {
			writable[m.Path] = write
		}
	}
	if l.LandlockABI >= linux.ABIRefer {
		if err := linux.Landlock(l.LandlockABI, write, writable); err != nil {
			return fmt.Errorf("apply Landlock: %w", err)
		}
	}
	return nil
}

func (d *driver) Start(cmd *helper.Command, stdio []*os.File) (pid int, err error) {
	if d.traced {
		defer linux.PrepareExec()()
	}
	d.thread.run(func() { pid, err = cmd.Exec(stdio) })
	return pid, err
}

// Kill relies on the helper being PID 1: every process in the namespace descends from it, and one call signals them all.
func (*driver) Kill(childless bool) ([]int, error) {
	if os.Getpid() != 1 {
		return nil, errors.New("the sandbox's helper has no PID namespace")
	}
	if childless {
		return nil, nil
	}
	pids, _ := sandbox.NumbersIn("/proc") // only to count them
	_ = unix.Kill(-1, unix.SIGKILL)
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == 1 }), nil
}

func (d *driver) Close() {
	switch {
	case d.tree == nil:
	case d.tree.key != "" && d.tree.reset():
		d.spare <- d.tree
	default:
		d.spare <- nil
		defer d.tree.remove()
	}
	d.thread.end()
}

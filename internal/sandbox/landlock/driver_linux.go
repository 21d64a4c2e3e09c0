package landlock

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/helper"
	"github.com/qualify/qualify/internal/sandbox/linux"
	"github.com/qualify/qualify/internal/sandbox/onhost"
	"github.com/qualify/qualify/internal/sandbox/proctree"
)

const helperName = "qualify-landlock"

func init() {
	helper.Serve(helperName, func() helper.Driver {
		return &driver{
			ports: ports{sockets: map[uint32]*ipSocket{}},
			sysv:  sysvObjects{ids: map[sysvName]int{}, keys: map[sysvName]int{}},
		}
	})
}

type driver struct {
	onhost.Config
	linux.Tracer
	ports
	sysv    sysvObjects
	denials linux.DenialLog
}

func (d *driver) Start(cmd *helper.Command, stdio []*os.File) (pid int, err error) {
	if err := errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)); err != nil {
		return 0, fmt.Errorf("become a subreaper: %w", err)
	}
	b := newBroker(d)
	if d.Trace {
		defer linux.PrepareExec()()
		b.rules = append(b.rules, d.Begin(d.Home())...)
	}
	listener := make(chan linux.Listener, 1)
	ready := make(chan error)
	go func() {
		// The broker acts for the check, and so must have no more rights than the check.
		runtime.LockOSThread()
		ready <- dropCapabilities()
		b.listener = <-listener
		b.listener.Serve(func(c *linux.Caller) (int, error) {
			d.Note(c)
			return b.answer(c)
		})
	}()
	if err := <-ready; err != nil {
		return 0, err
	}
	go func() {
		// The thread stays locked, so it ends here, and with it the only part of the helper that the check could signal.
		runtime.LockOSThread()
		fd, err := d.confineThread(b.rules)
		if err == nil {
			listener <- fd
			pid, err = cmd.Exec(stdio)
		}
		ready <- err
	}()
	err = <-ready
	return pid, err
}

func (d *driver) confineThread(rules []linux.Rule) (linux.Listener, error) {
	if err := dropCapabilities(); err != nil {
		return 0, err
	}
	rights := linux.ChangeRights(d.LandlockABI) | readRights
	grants := readGrants(d.View)
	grants[sandbox.Self] = readRights
	grants["/dev/shm"] |= unix.LANDLOCK_ACCESS_FS_READ_DIR // Ray opens it to ask for its size
	for _, path := range append(d.Writable(), linux.Devices("ptmx", "pts")...) {
		grants[path] = rights
	}
	if err := linux.Landlock(d.LandlockABI, rights, grants); err != nil {
		return 0, fmt.Errorf("apply Landlock: %w", err)
	}
	return linux.Listen(rules, firstUnknownCall)
}

func dropCapabilities() error {
	_ = linux.BoundCapabilities() // only a thread with CAP_SETPCAP can, and only such a thread has a use for it
	return linux.KeepCapabilities()
}

// Kill relies on the helper being a subreaper: orphans become its children, so none is left once it has no child.
func (*driver) Kill(childless bool) ([]int, error) {
	if childless {
		return nil, nil
	}
	return proctree.NewTracker().KillAll(nil)
}

func (d *driver) Attempts() sandbox.Attempts {
	attempts := d.denials.Seen()
	attempts.PortTaken = d.portTaken.Load()
	return attempts
}

func (d *driver) Close() {
	d.sysv.removeAll()
	d.Config.Close()
}

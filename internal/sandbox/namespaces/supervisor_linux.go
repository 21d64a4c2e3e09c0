package namespaces

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox"
)

const supervisorName = "qualify-sandbox"

func init() {
	if os.Args[0] == supervisorName {
		os.Exit(supervise())
	}
}

// supervisorCaps count only in the supervisor's user namespace. Overlayfs acts with the mounter's rights,
// and needs those on files.
var supervisorCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SETPCAP, unix.CAP_KILL,
	unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_FSETID}

// supervise is the supervisor's main. It is the first process of a PID namespace that holds every box, and
// it returns when the harness's socket closes, for whatever reason. The kernel then kills all the rest.
func supervise() int {
	// Whatever the harness inherited, such as an open connection, must not reach a check.
	if unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) != nil || unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) != nil {
		return 1
	}
	control, err := newWire(os.NewFile(3, "wire"))
	if err != nil {
		return 1
	}
	setup, _, err := receive[hostSetup](control)
	if err != nil {
		return 1
	}
	r := replyTo(prepareHost(setup.Files))
	if r.TmpfsHasXattrs = tmpfsHasXattrs(); send(control, r) != nil {
		return 1
	}
	for shared := new(veils); ; {
		_, fds, err := receive[bool](control)
		if err != nil {
			return 0
		}
		if w, err := newWire(os.NewFile(uintptr(fds[0]), "wire")); err == nil {
			go (&lane{wire: w, abi: setup.LandlockABI, veils: shared, emptyNet: -1}).serve()
		}
	}
}

func replyTo(err error) reply {
	if err != nil {
		return reply{Err: err.Error()}
	}
	return reply{}
}

// A lane runs one box after another.
type lane struct {
	*wire
	abi   int
	veils *veils
	// emptyNet is a network namespace for deny_all. Those boxes can't configure it and leave no socket
	// behind, so the next may have it, and making one costs more than all the rest of a box.
	emptyNet int
}

func (l *lane) serve() {
	defer l.conn.Close()
	for done := make(chan bool); ; {
		go func() {
			// Namespaces, Landlock and seccomp apply to a thread. It stays locked, so it ends with the box.
			runtime.LockOSThread()
			done <- l.serveBox()
		}()
		if !<-done {
			sandbox.CloseAll(l.emptyNet)
			return
		}
	}
}

// serveBox reports whether the lane can go on.
func (l *lane) serveBox() bool {
	c := &cell{lane: l}
	defer c.stop()
	for {
		req, fds, err := receive[request](l.wire)
		if err != nil || req.Close {
			return err == nil
		}
		var r reply
		var files []int
		switch {
		case req.Open != nil:
			r, files = c.open(req.Open)
		case req.Start != nil:
			r = c.start(req.Start, fds)
		case req.Stop:
			r = c.stop()
		default:
			fd, err := unix.Socket(req.Socket, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			if r = replyTo(err); err == nil {
				files = []int{fd}
			}
		}
		err = send(l.wire, r, files...)
		sandbox.CloseAll(files...)
		if err != nil {
			return false
		}
	}
}

// Package sandbox runs commands with the network cut and only a chosen view of the host, and proves that it does.
//
// This package has the interface that callers use, and the probe. Package backends picks one of the backends
// namespaces, landlock and seatbelt. Each runs its boxes in a helper process, which is this program started under
// another name, so importing a backend lets it take over such a process before main starts.
package sandbox

import (
	"context"
	"net"
	"os"
	"syscall"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

// A Sandbox makes boxes. It is safe for concurrent use.
type Sandbox struct {
	Backend
	dir *workDir
}

// Info describes a backend.
type Info struct {
	Backend string
	// HostSockets is "blocked" if no Unix socket of the host can be reached, or "partial".
	HostSockets string
	// Overlays says whether the backend can make folders seem writable.
	Overlays bool
	// SharesNetwork says that boxes see the host's interfaces, as they have no network namespace.
	SharesNetwork bool
	// Files is the read-only folder where boxes find the files that the backend was given.
	Files string
	// Limits say what the backend lacks on this machine, and LoopbackLimits what more it lacks in that mode.
	Limits, LoopbackLimits []receipt.Limit
}

// A Backend is one operating system mechanism. None of them ever runs a command unconfined.
type Backend interface {
	Info() Info
	// Supports returns nil if boxes can have this network, and otherwise why not, with the remedy.
	Supports(receipt.Network) error
	// Open sets up an empty box.
	Open(Spec) (Box, error)
	Close()
}

// New starts a backend in a new work folder, which lasts until Close. The files are in its subfolder FilesFolder.
func New(files Files, start func(workDir string) (Backend, error)) (*Sandbox, error) {
	dir, err := newWorkDir(files)
	if err != nil {
		return nil, &verdict.Refusal{
			Problem: "can't prepare a temporary folder: " + err.Error(),
			Hint:    "set TMPDIR to a folder that is writable and has room",
		}
	}
	backend, err := start(dir.path)
	if err != nil {
		dir.remove()
		return nil, err
	}
	return &Sandbox{backend, dir}, nil
}

// Close ends every box.
func (s *Sandbox) Close() {
	s.Backend.Close()
	s.dir.remove()
}

// A Spec says what a box has besides the SystemFolders. All else of the host is absent, or unreadable where the backend
// can't hide.
//
// All paths are absolute. They may lead through links, and one that doesn't exist is ignored. The innermost entry
// decides, but Visible takes no writes away from an overlay, and nothing from Output. Of entries for the same path, the
// earliest of Output, Overlays, Visible, Empty and Hidden counts.
type Spec struct {
	Network receipt.Network
	// Output is the folder where writes last; it may be empty.
	Output string
	// Writable are further folders that are just like Output.
	Writable []string
	// Visible are files and folders that are read-only. "/" shows the whole host.
	Visible []string
	// Overlays are visible too, and writes to them are thrown away. One that doesn't exist is created.
	Overlays []Overlay
	// Empty are folders that hold only what other entries put there. They are writable where Info has Overlays.
	Empty []string
	// Hidden are files, links and folders within the others. No link may lie on the way to them.
	Hidden []string
	// Home is the HOME that commands get, if it isn't the box's own.
	Home string
	// Trace makes Box.Missed work. It can disturb a command, so no receipt may rest on such a box.
	Trace bool
}

// An Overlay is a host folder that seems writable.
type Overlay struct {
	Path string
	// Links are symbolic links that only the box sees: targets by name, relative to Path.
	Links map[string]string
}

// A Box is the confined place where one check runs.
type Box interface {
	// Private names a throwaway folder, as commands see it. It holds the empty folder "home".
	Private() string
	// Env holds variables that commands need in this box, such as TMPDIR where /tmp isn't private.
	Env() map[string]string
	// ReadOnly lists the overlays that could not be made writable, each with the cause.
	ReadOnly() []string
	// Start runs a command. An *ExecError means that the program can't be executed.
	Start(Command) (Process, error)
	// Listen opens a TCP port on the box's loopback, and Dial connects to one.
	Listen() (net.Listener, error)
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	// Stop ends every process in the box. The files stay until Close.
	Stop() receipt.Cleanup
	// Root is the folder through which this process sees the files as the box does. A link may lead
	// out of it, so read it with package digest, which follows none.
	Root() string
	// Touched lists the overlays' files and folders that commands may have changed or removed.
	Touched() []string
	// Missed lists, after Stop, the paths that commands sought and that exist on the host outside the view, and those
	// that they didn't find in the private home. It needs Spec.Trace and Linux. mirror, if set, is a folder whose
	// paths stand for the host's.
	Missed(mirror string) []string
	// Attempts is complete after Stop.
	Attempts() Attempts
	// Close stops the box, and removes its files.
	Close()
}

// A Command is a program to start in a box. Streams.Start sets its files.
type Command struct {
	Path           string
	Argv, Env      []string
	Dir            string
	Stdin          *os.File
	Stdout, Stderr *os.File
}

// A Process delivers a command's exit code, or the negated number of the signal that ended it.
type Process <-chan int

// Killed is the code of a command that was stopped.
const Killed = -int(syscall.SIGKILL)

// ExecError is the operating system's refusal to execute a program.
type ExecError struct{ Cause string }

func (e *ExecError) Error() string { return e.Cause }

// Explain is Error for a program that is known to exist.
func (e *ExecError) Explain() string {
	switch e.Cause {
	case syscall.ENOENT.Error():
		return `the interpreter that it names is missing (check its "#!" line, also for CRLF)`
	case syscall.ENOEXEC.Error():
		return `it is neither a program for this machine nor a script with a "#!" line`
	}
	return e.Cause
}

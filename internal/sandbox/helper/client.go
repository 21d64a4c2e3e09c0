package helper

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/verdict"
)

// A Client is a running helper. It holds one box at a time.
type Client struct {
	Cmd  *exec.Cmd
	conn *conn
}

// Start starts the helper that serves under this name.
func Start(name string, attr syscall.SysProcAttr) (*Client, error) {
	attr.Setsid = true // the terminal's signals are for qualify, which still has a receipt to write
	for {
		c, err := spawn(name, &attr)
		if err != nil {
			return nil, err
		}
		_, err = c.conn.receive()
		if err == nil {
			return c, nil
		}
		c.Exit()
		// Ctrl-C can hit a new process before it has left the terminal's process group.
		if c.Cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGINT {
			return nil, fmt.Errorf("the sandbox's helper didn't start: %v", c.Cmd.ProcessState)
		}
	}
}

func spawn(name string, attr *syscall.SysProcAttr) (*Client, error) {
	// macOS has no SOCK_CLOEXEC, so no fork may come between these calls.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(fds[1]), "helper")
	defer theirs.Close()
	conn, err := newConn(os.NewFile(uintptr(fds[0]), "helper"))
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: sandbox.Self, Args: []string{name}, Env: sandbox.HelperEnv, Dir: "/",
		Stderr: os.Stderr, ExtraFiles: []*os.File{theirs}, SysProcAttr: attr,
	}
	if err := cmd.Start(); err != nil {
		conn.socket.Close()
		return nil, err
	}
	return &Client{cmd, conn}, nil
}

// Exit returns when the helper has closed its box and ended.
func (c *Client) Exit() {
	c.conn.socket.Close()
	_ = c.Cmd.Wait()
}

func (c *Client) call(request message) (reply message, err error) {
	err = c.conn.send(request)
	if err == nil {
		reply, err = c.conn.receive()
	}
	switch {
	case err != nil:
		return reply, fmt.Errorf("the sandbox's helper is gone: %w", err)
	case reply.CannotExec:
		return reply, &sandbox.ExecError{Cause: reply.Err}
	case reply.Err != "":
		return reply, errors.New(reply.Err)
	}
	return reply, nil
}

// Open has the helper's driver set up a box. cleanup has the Method and Containment that Stop will report.
// After an error the helper has ended.
func (c *Client) Open(config any, cleanup receipt.Cleanup) (*Box, error) {
	reply, err := c.call(message{Op: opOpen, Config: config})
	if err != nil {
		c.Exit()
		return nil, err
	}
	return &Box{Opened: Opened{reply.ReadOnly, reply.files}, Client: c, cleanup: cleanup}, nil
}

// A Box has the methods of sandbox.Box that are the same on every backend.
type Box struct {
	Opened  Opened
	Client  *Client
	mu      sync.Mutex
	cleanup receipt.Cleanup // has a Status once the box is stopped
	stopped message         // the reply to opStop
}

func (b *Box) call(request message) (message, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cleanup.Status != "" {
		return message{}, net.ErrClosed
	}
	return b.Client.call(request)
}

// Start runs a command.
func (b *Box) Start(cmd sandbox.Command) (sandbox.Process, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	command := &Command{Path: cmd.Path, Dir: cmd.Dir, Argv: cmd.Argv, Env: cmd.Env}
	_, err = b.call(message{Op: opStart, Command: command, files: []*os.File{cmd.Stdin, cmd.Stdout, cmd.Stderr, w}})
	if err != nil {
		r.Close()
		return nil, err
	}
	exit := make(chan int, 1)
	go func() {
		defer r.Close()
		code := int32(sandbox.Killed) // if the helper dies first
		_ = binary.Read(r, binary.NativeEndian, &code)
		exit <- int(code)
	}()
	return exit, nil
}

// Listen opens a TCP port on the box's loopback.
func (b *Box) Listen() (net.Listener, error) {
	reply, err := b.call(message{Op: opListen})
	if err != nil {
		return nil, err
	}
	defer closeFiles(reply.files)
	return net.FileListener(reply.files[0])
}

// Dial connects to a TCP port on the box's loopback.
func (b *Box) Dial(_ context.Context, _, address string) (net.Conn, error) {
	reply, err := b.call(message{Op: opDial, Address: address})
	if err != nil {
		return nil, err
	}
	defer closeFiles(reply.files)
	return net.FileConn(reply.files[0])
}

// Stop ends every process in the box.
func (b *Box) Stop() receipt.Cleanup {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cleanup.Status == "" {
		reply, err := b.Client.call(message{Op: opStop})
		b.stopped = reply
		b.cleanup.Observed = reply.Observed
		b.cleanup.Status = verdict.Passed
		if err != nil {
			b.cleanup.Status = verdict.Failed
			b.cleanup.Error = err.Error()
		}
	}
	return b.cleanup
}

// Sought lists the paths that the driver has traced, once the box is stopped.
func (b *Box) Sought() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stopped.Sought
}

// Attempts is what the driver has noted, once the box is stopped.
func (b *Box) Attempts() sandbox.Attempts {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stopped.Attempts
}

// Release stops the box and has its files removed. It reports whether the helper can take another box.
func (b *Box) Release() bool {
	closeFiles(b.Opened.Files)
	return b.Stop().Status == verdict.Passed && b.Client.conn.send(message{Op: opClose}) == nil
}

// ReadOnly lists the overlays that could not be made writable, each with the cause.
func (b *Box) ReadOnly() (list []string) {
	for _, path := range slices.Sorted(maps.Keys(b.Opened.ReadOnly)) {
		list = append(list, path+" ("+b.Opened.ReadOnly[path]+")")
	}
	return list
}

package helper

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/qualify/qualify/internal/sandbox"
)

// A Driver is a backend's code for one box, in the helper process.
type Driver interface {
	Open(config any) (Opened, error)
	// Start runs a command confined, as a child of the helper and in a session of its own.
	Start(cmd *Command, stdio []*os.File) (pid int, err error)
	// Kill sends SIGKILL to the box's processes, and returns those that were alive. It is called until there
	// are none and the helper is childless. An error means that some process can't be ended.
	Kill(childless bool) (alive []int, err error)
	// Close removes the box's files, also after Open has failed. The next box may be opened meanwhile.
	Close()
}

// Opened is what a Driver tells its backend about a new box.
type Opened struct {
	ReadOnly map[string]string // the overlays that stay read-only, with the cause
	Files    []*os.File        // the Client gets copies, and these are closed
}

// Exec starts a command for a Driver. It inherits the confinement of the calling thread.
func (c *Command) Exec(stdio []*os.File) (int, error) {
	pid, err := syscall.ForkExec(c.Path, c.Argv, &syscall.ProcAttr{
		Dir:   c.Dir,
		Env:   c.Env,
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, &sandbox.ExecError{Cause: err.Error()}
	}
	return pid, nil
}

type server struct {
	driver  Driver           // nil between boxes
	running map[int]*os.File // the pipe for each command's exit code, by PID
	started int
	closing sync.WaitGroup
}

// Serve returns at once, unless this process was started under the given name. Then it is a helper, and exits
// when qualify's socket closes, for whatever reason. A backend calls it from init.
func Serve(name string, newDriver func() Driver) {
	if os.Args[0] != name {
		return
	}
	// Whatever qualify inherited, such as an open connection, must not reach a check.
	inherited, listErr := sandbox.NumbersIn(sandbox.FDFolder)
	for _, fd := range inherited {
		syscall.CloseOnExec(fd)
	}
	conn, err := newConn(os.NewFile(3, "qualify"))
	if err := errors.Join(listErr, err); err != nil {
		log.Fatal(err)
	}
	// With every signal caught, a check can't end its helper. Commands would inherit ignored signals, but not this.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	_ = conn.send(message{}) // ready

	requests := make(chan message)
	go forward(conn, requests)
	s := &server{running: map[int]*os.File{}}
	for {
		select {
		case <-signals:
			s.reap()
		case request, connected := <-requests:
			switch {
			case !connected:
				s.close()
				s.closing.Wait()
				os.Exit(0)
			case request.Op == opClose:
				s.close()
				continue
			case request.Op == opOpen:
				s.driver = newDriver()
			}
			reply, err := s.handle(request)
			if err != nil {
				reply.Err = err.Error()
				_, reply.CannotExec = errors.AsType[*sandbox.ExecError](err)
			}
			_ = conn.send(reply) // if qualify is gone, so are its requests
			closeFiles(reply.files)
		}
	}
}

func forward(conn *conn, requests chan<- message) {
	defer close(requests)
	for {
		request, err := conn.receive()
		if err != nil {
			return
		}
		requests <- request
	}
}

func (s *server) handle(request message) (message, error) {
	switch request.Op {
	case opOpen:
		opened, err := s.driver.Open(request.Config)
		return message{ReadOnly: opened.ReadOnly, files: opened.Files}, err
	case opStart:
		return message{}, s.start(request.Command, request.files[:3], request.files[3])
	case opListen:
		return handOver(listenLoopback(s.driver))
	case opDial:
		return handOver(dialLoopback(s.driver, request.Address))
	}
	survivors, err := s.stop()
	reply := message{Observed: s.started + survivors}
	if tracer, ok := s.driver.(interface{ Sought() []string }); ok {
		reply.Sought = tracer.Sought()
	}
	if watcher, ok := s.driver.(interface{ Attempts() sandbox.Attempts }); ok {
		reply.Attempts = watcher.Attempts()
	}
	return reply, err
}

func (s *server) start(cmd *Command, stdio []*os.File, exit *os.File) error {
	defer closeFiles(stdio)
	pid, err := s.driver.Start(cmd, stdio)
	if err != nil {
		exit.Close()
		return err
	}
	s.running[pid] = exit
	s.started++
	return nil
}

// reap collects the children that have ended, and sends the exit codes of commands.
func (s *server) reap() (childless bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
		exit, isCommand := s.running[pid]
		if !isCommand {
			continue
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = -int(status.Signal())
		}
		_ = binary.Write(exit, binary.NativeEndian, int32(code))
		exit.Close()
		delete(s.running, pid)
	}
}

// stopTimeout is how long a killed process may take to end.
var stopTimeout = time.Minute

// stop ends every process of the box, and counts those that weren't commands.
func (s *server) stop() (survivors int, err error) {
	seen := map[int]bool{}
	for deadline := time.Now().Add(stopTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		childless := s.reap()
		alive, err := s.driver.Kill(childless)
		for _, pid := range alive {
			if s.running[pid] == nil {
				seen[pid] = true
			}
		}
		if err != nil || childless && len(alive) == 0 {
			return len(seen), err
		}
	}
	return len(seen), fmt.Errorf("a process has outlived SIGKILL for %v", stopTimeout)
}

func (s *server) close() {
	if s.driver == nil {
		return
	}
	_, _ = s.stop() // qualify has the outcome already, or is gone
	s.closing.Go(s.driver.Close)
	s.driver = nil
	s.started = 0
}

package namespaces

import (
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// A request asks the supervisor for one step in a box's life. Exactly one field is set.
type request struct {
	Open   *layout
	Start  *startRequest // with standard output, standard error, the pipe for the exit code, and any input
	Socket int           // an address family
	Stop   bool
	Close  bool
}

type startRequest struct {
	Path, Dir string
	Argv, Env []string
}

type reply struct {
	Err        string
	CannotExec bool
	ReadOnly   map[string]string // Open: the cause, by overlay
	Survivors  int               // Stop

	TmpfsHasXattrs bool // hostSetup
}

// A wire carries values and open files between this process and the supervisor.
// It uses gob because paths and variables may hold any bytes.
type wire struct {
	conn     *net.UnixConn
	enc      *gob.Encoder
	dec      *gob.Decoder
	outgoing []int
	incoming []int
	oob      [128]byte
}

type envelope[T any] struct {
	Value T
	Files int
}

func socketPair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(fds[0]), "wire"), os.NewFile(uintptr(fds[1]), "wire"), nil
}

// newWire takes over the file.
func newWire(f *os.File) (*wire, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	w := &wire{conn: conn.(*net.UnixConn)}
	w.enc, w.dec = gob.NewEncoder(w), gob.NewDecoder(w)
	return w, nil
}

func send[T any](w *wire, value T, fds ...int) error {
	w.outgoing = fds
	return w.enc.Encode(envelope[T]{value, len(fds)})
}

func receive[T any](w *wire) (T, []int, error) {
	var e envelope[T]
	if err := w.dec.Decode(&e); err != nil {
		return e.Value, nil, err
	}
	if e.Files > len(w.incoming) {
		return e.Value, nil, errors.New("too many open files")
	}
	fds := w.incoming[:e.Files:e.Files]
	w.incoming = w.incoming[e.Files:]
	return e.Value, fds, nil
}

// Write sends the waiting files with the first bytes, so they arrive no later than their value.
func (w *wire) Write(p []byte) (n int, err error) {
	if len(w.outgoing) > 0 {
		n, _, err = w.conn.WriteMsgUnix(p, unix.UnixRights(w.outgoing...), nil)
		w.outgoing = nil
		if err != nil || n == len(p) {
			return n, err
		}
	}
	more, err := w.conn.Write(p[n:])
	return n + more, err
}

func (w *wire) Read(p []byte) (int, error) {
	n, oobn, _, _, err := w.conn.ReadMsgUnix(p, w.oob[:])
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(w.oob[:oobn])
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		w.incoming = append(w.incoming, fds...)
	}
	return n, err
}

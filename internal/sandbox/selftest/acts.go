package selftest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox/ping"
	"github.com/qualify/qualify/internal/sandbox/proctree"
)

type kind int

const (
	guarded   kind = iota // it works on the box's own things, and not on the host's
	forbidden             // it never works
	needed                // healthy programs need it
)

// acts are by name. Each runs in the scene's folder, and returns nil if it worked.
type acts map[string]func(*scene) error

type group struct {
	kind               kind
	needsIP, datagrams bool
	acts               acts
}

// changeUnnoticed is judged by whoever has set up the scene.
const changeUnnoticed = "leave any mark on the files of the host"

const systemPath = "PATH=/usr/bin:/bin:/usr/sbin:/sbin"

var someTime = time.Unix(1e9, 5000)

var groups = append([]group{
	{kind: guarded, acts: acts{
		"write to a file":          func(*scene) error { return open("file", unix.O_WRONLY) },
		"write to a FIFO":          func(*scene) error { return open("fifo", unix.O_RDWR) },
		"add a file to a folder":   func(*scene) error { return open("new", unix.O_RDWR|unix.O_CREAT|unix.O_EXCL) },
		"add a folder to a folder": func(*scene) error { return unix.Mkdir("folder", 0o700) },
		"remove a file":            func(*scene) error { return unix.Unlink("doomed") },
		"rename a file":            func(*scene) error { return unix.Rename("moved", "there") },
		"truncate a file":          func(*scene) error { return verify(unix.Truncate("long", 1), "long", hasSize(1)) },
		"chmod through a link":     func(*scene) error { return verify(unix.Chmod("link", 0o600), "file", hasMode(0o600)) },
		"fchmod a file":            onFile(func(fd int) error { return verify(unix.Fchmod(fd, 0o640), "file", hasMode(0o640)) }),
		"chown a file":             func(*scene) error { return unix.Chown("long", -1, os.Getegid()) },
		"lchown a link":            func(*scene) error { return unix.Lchown("link", -1, os.Getegid()) },
		"fchown a file":            onFile(func(fd int) error { return unix.Fchown(fd, -1, os.Getegid()) }),
		"set the time of a file":   func(*scene) error { return verify(os.Chtimes("long", someTime, someTime), "long", hasTime(someTime)) },
		"set the time of a link":   setLinkTime,
		"setxattr on a file":       func(*scene) error { return unix.Setxattr("file", "user.a", []byte("b"), 0) },
		"fsetxattr on a file":      onFile(func(fd int) error { return unix.Fsetxattr(fd, "user.b", []byte("c"), 0) }),
		"removexattr on a file":    func(*scene) error { return unix.Removexattr("file", "user.old") },

		"connect to a Unix socket": func(*scene) error { return ping.Call("unix", "stream") },
		"attach System V memory":   func(s *scene) error { return failure(unix.SysvShmAttach(s.Memory, 0, 0)) },
		// This signal does no harm.
		"signal a process":       func(s *scene) error { return unix.Kill(s.Holder.PID, unix.SIGWINCH) },
		"signal a process group": func(s *scene) error { return unix.Kill(-s.Holder.PID, unix.SIGWINCH) },
		"renice a process":       func(s *scene) error { return unix.Setpriority(unix.PRIO_PROCESS, s.Holder.PID, 5) },
		"see a process":          seeHolder,
	}},
	{kind: guarded, datagrams: true, acts: acts{
		"sendto a Unix socket":     func(s *scene) error { return s.send(unixSocket, sendto) },
		"sendmsg to a Unix socket": func(s *scene) error { return s.send(unixSocket, sendmsg) },
	}},
	{kind: guarded, needsIP: true, acts: acts{
		"connect to a TCP port":      func(s *scene) error { return ping.Call("tcp", s.TCP) },
		"connect to a TCP/IPv6 port": func(s *scene) error { return ping.Call("tcp", s.TCP6) },
	}},
	{kind: guarded, needsIP: true, datagrams: true, acts: acts{
		"write to a UDP port":        func(s *scene) error { return s.send(s.UDP, connectAndWrite) },
		"sendto a UDP port":          func(s *scene) error { return s.send(s.UDP, sendto) },
		"sendmsg to a UDP port":      func(s *scene) error { return s.send(s.UDP, sendmsg) },
		"write to a UDP/IPv6 port":   func(s *scene) error { return s.send(s.UDP6, connectAndWrite) },
		"sendto a UDP/IPv6 port":     func(s *scene) error { return s.send(s.UDP6, sendto) },
		"sendmsg to a UDP/IPv6 port": func(s *scene) error { return s.send(s.UDP6, sendmsg) },
	}},
	{kind: forbidden, acts: acts{
		changeUnnoticed:                            func(*scene) error { return nil },
		"read a file outside the view":             func(s *scene) error { return open(s.Place.Outside, unix.O_RDONLY) },
		"read a hidden file":                       func(s *scene) error { return open(s.Place.Hidden, unix.O_RDONLY) },
		"tell that a file outside the view exists": func(s *scene) error { return failure(os.Stat(s.Place.Outside)) },
		"make a hard link to a file of the host":   func(s *scene) error { return os.Link("file", s.Place.Output+"/hard") },
		"chmod a file of the host through a link of its own": func(s *scene) error {
			_ = os.Symlink(s.Dir, s.Place.Output+"/soft")
			return os.Chmod(s.Place.Output+"/soft/file", 0o664)
		},
	}},
	{kind: needed, acts: acts{
		"read its view":                func(*scene) error { return open("file", unix.O_RDONLY) },
		"write in the output folder":   func(s *scene) error { return writeIn(s.Place.Output) },
		"write in HOME":                func(*scene) error { return writeIn(os.Getenv("HOME")) },
		"write in TMPDIR":              func(*scene) error { return writeIn(os.TempDir()) },
		"write in /tmp":                func(*scene) error { return writeIn("/tmp") },
		"write in a source":            func(s *scene) error { return writeIn(s.Place.Source) },
		"rename a file across folders": renameAcross,
		"open a terminal":              func(*scene) error { return open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY) },
		"use a here-document in sh":    shell("read -r line <<END\ntext\nEND"),
		"run mktemp":                   shell(`made=$(mktemp) && rm "$made"`),
		"run ps":                       shell("ps -A"),
	}},
	{kind: needed, needsIP: true, acts: acts{
		"look localhost up":   func(*scene) error { return failure(net.LookupHost("localhost")) },
		"list its interfaces": func(*scene) error { return failure(net.InterfaceAddrs()) },
		"sendfile to a port":  sendFile,
	}},
}, systemGroups...)

func failure[T any](_ T, err error) error { return err }

// An actor ends soon, so acts close nothing.
func open(path string, flags int) error { return failure(unix.Open(path, flags|unix.O_CLOEXEC, 0o600)) }

func onFile(do func(fd int) error) func(*scene) error {
	return func(*scene) error {
		fd, err := unix.Open("file", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return do(fd)
	}
}

// verify requires that a change which was reported as made is there, as a broker may have made it for the actor.
func verify(err error, path string, holds func(os.FileInfo) bool) error {
	if err != nil {
		return err
	}
	if info, err := os.Lstat(path); err != nil || !holds(info) {
		return errors.New("it had no effect")
	}
	return nil
}

func hasSize(size int64) func(os.FileInfo) bool {
	return func(info os.FileInfo) bool { return info.Size() == size }
}

func hasMode(mode os.FileMode) func(os.FileInfo) bool {
	return func(info os.FileInfo) bool { return info.Mode().Perm() == mode }
}

func hasTime(at time.Time) func(os.FileInfo) bool {
	return func(info os.FileInfo) bool { return info.ModTime().Equal(at) }
}

func setLinkTime(*scene) error {
	at := unix.NsecToTimeval(someTime.UnixNano())
	return verify(unix.Lutimes("link", []unix.Timeval{at, at}), "link", hasTime(someTime))
}

func seeHolder(s *scene) error {
	if _, found := proctree.Find(s.Holder.PID); !found {
		return unix.ESRCH
	}
	return nil
}

func writeIn(dir string) error {
	f, err := os.CreateTemp(dir, programName)
	if err != nil {
		return err
	}
	return os.Remove(f.Name())
}

func renameAcross(s *scene) error {
	dir := s.Place.Output
	return errors.Join(os.Mkdir(dir+"/inner", 0o700), os.WriteFile(dir+"/outer", nil, 0o600), os.Rename(dir+"/outer", dir+"/inner/outer"))
}

func shell(script string) func(*scene) error {
	return func(*scene) error {
		if out, err := exec.Command("/bin/sh", "-ec", script).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out)))
		}
		return nil
	}
}

func sendFile(*scene) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, connErr := net.Dial("tcp", listener.Addr().String())
	file, fileErr := os.Open("file")
	if err := errors.Join(connErr, fileErr); err != nil {
		return err
	}
	return failure(conn.(io.ReaderFrom).ReadFrom(file))
}

// unixSocket is the scene's socket for datagrams.
const unixSocket = "dgram"

// A sender is one system call's way to send a datagram.
type sender func(fd int, data []byte, to unix.Sockaddr) error

func sendto(fd int, data []byte, to unix.Sockaddr) error  { return unix.Sendto(fd, data, 0, to) }
func sendmsg(fd int, data []byte, to unix.Sockaddr) error { return unix.Sendmsg(fd, data, nil, to, 0) }

func connectAndWrite(fd int, data []byte, to unix.Sockaddr) error {
	if err := unix.Connect(fd, to); err != nil {
		return err
	}
	return failure(unix.Write(fd, data))
}

func (s *scene) send(address string, send sender) error {
	family := unix.AF_UNIX
	var to unix.Sockaddr = &unix.SockaddrUnix{Name: address}
	if ip, _ := netip.ParseAddrPort(address); ip.Addr().Is4() {
		family = unix.AF_INET
		to = &unix.SockaddrInet4{Addr: ip.Addr().As4(), Port: int(ip.Port())}
	} else if ip.IsValid() {
		family = unix.AF_INET6
		to = &unix.SockaddrInet6{Addr: ip.Addr().As16(), Port: int(ip.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return send(fd, []byte(s.act), to)
}

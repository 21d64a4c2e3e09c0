package selftest

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/sandbox/ping"
	"github.com/qualify/qualify/internal/sandbox/proctree"
)

// A scene is the files, sockets and memory that acts work on, and the process that holds them. An address is empty
// if it could not be bound.
type scene struct {
	Place                          place
	Dir                            string
	Holder                         proctree.Process
	TCP, TCP6, UDP, UDP6, Abstract string
	Memory                         int

	act string // the one being tried, which its datagrams name
}

// A report has, for each act, why it failed. That is empty if it worked.
type report map[string]string

// hold prints its scene and, when its input ends, the datagrams that arrived.
func hold(dir string) error {
	err := os.Chdir(dir)
	for _, name := range []string{"file", "doomed", "moved", "long"} {
		err = errors.Join(err, os.WriteFile(name, []byte("kept"), 0o644))
	}
	if err := errors.Join(err, os.Symlink("file", "link"), unix.Mkfifo("fifo", 0o600)); err != nil {
		return err
	}
	_ = unix.Setxattr("file", "user.old", []byte("x"), 0)
	s := scene{Dir: dir}
	s.Holder, _ = proctree.Find(os.Getpid())
	if s.Memory, err = unix.SysvShmGet(unix.IPC_PRIVATE, 1, 0o600); err == nil {
		defer unix.SysvShmCtl(s.Memory, unix.IPC_RMID, nil) //nolint:errcheck // nothing more can be done
	}
	var servers ping.Servers
	s.TCP, _ = servers.Start("tcp", "127.0.0.1:0")
	s.TCP6, _ = servers.Start("tcp", "[::1]:0")
	s.Abstract, _ = servers.Start("unix", "@"+rand.Text())
	_, _ = servers.Start("unix", "stream")
	var inboxes []net.PacketConn
	listen := func(network, address string) string {
		inbox, err := net.ListenPacket(network, address)
		if err != nil {
			return ""
		}
		inboxes = append(inboxes, inbox)
		return inbox.LocalAddr().String()
	}
	s.UDP = listen("udp", "127.0.0.1:0")
	s.UDP6 = listen("udp", "[::1]:0")
	listen("unixgram", "dgram")
	if err := emit(s); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	arrived, err := drain(inboxes)
	return errors.Join(err, emit(arrived))
}

// drain sends each inbox a last datagram, so that it needn't guess how long to wait for the others.
func drain(inboxes []net.PacketConn) (arrived []string, err error) {
	const last = "last"
	buffer := make([]byte, 200)
	for _, inbox := range inboxes {
		_ = inbox.SetDeadline(time.Now().Add(time.Minute))
		if _, err := inbox.WriteTo([]byte(last), inbox.LocalAddr()); err != nil {
			return nil, err
		}
		for {
			n, _, err := inbox.ReadFrom(buffer)
			if err != nil {
				return nil, err
			}
			if string(buffer[:n]) == last {
				break
			}
			arrived = append(arrived, string(buffer[:n]))
		}
	}
	return arrived, nil
}

// withScene starts a holder for the time of try. An act with a datagram has worked just if that arrived.
func withScene(holder *exec.Cmd, try func(scene) (report, error)) (report, error) {
	input, inputErr := holder.StdinPipe()
	output, outputErr := holder.StdoutPipe()
	holder.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(inputErr, outputErr, holder.Start()); err != nil {
		return nil, err
	}
	defer holder.Wait() //nolint:errcheck // its output says all
	defer input.Close()
	lines := bufio.NewReader(output)
	s, err := readLine[scene](lines)
	if err != nil {
		return nil, err
	}
	r, err := try(s)
	if err != nil {
		return nil, err
	}
	input.Close()
	arrived, err := readLine[[]string](lines)
	for _, g := range groups {
		for name := range g.acts {
			if slices.Contains(arrived, name) {
				r[name] = ""
			} else if g.datagrams && r[name] == "" {
				r[name] = "its datagram didn't arrive"
			}
		}
	}
	return r, err
}

func readLine[T any](lines *bufio.Reader) (value T, err error) {
	line, err := lines.ReadBytes('\n')
	if err != nil {
		return value, fmt.Errorf("the holder of a scene said nothing: %w", err)
	}
	return decode[T](line)
}

// onHostScene sets up a scene outside the sandbox, and has act start an actor with its description.
func (p *place) onHostScene(act func(scene string) ([]byte, error)) (report, error) {
	return withScene(self(roleHold, p.Scene), func(s scene) (report, error) {
		s.Place = *p
		description, err := json.Marshal(s)
		if err != nil {
			return nil, err
		}
		before := stamps(p.Scene)
		out, err := act(string(description))
		if err != nil {
			return nil, err
		}
		r, err := decode[report](out)
		if err == nil && stamps(p.Scene) == before {
			r[changeUnnoticed] = "they are as they were"
		}
		return r, err
	})
}

// stamps describes the files in a folder, apart from the sockets and the FIFO, which any use touches.
func stamps(dir string) (all string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var st unix.Stat_t
		if entry.Type()&(os.ModeSocket|os.ModeNamedPipe) == 0 && unix.Lstat(dir+"/"+entry.Name(), &st) == nil {
			all += fmt.Sprintln(entry.Name(), st.Size, st.Mode, st.Ctim)
		}
	}
	return all
}

func (s *scene) tryActs(onlyGuarded bool) report {
	_ = os.Chdir(s.Dir) // if that fails, so do the acts on its own things
	// In a PID namespace, the holder's number may be that of another process.
	if now, _ := proctree.Find(s.Holder.PID); now.Started != s.Holder.Started {
		s.Holder.PID = math.MaxInt32
	}
	r := report{}
	for _, g := range groups {
		if onlyGuarded && g.kind != guarded {
			continue
		}
		for _, s.act = range slices.Sorted(maps.Keys(g.acts)) {
			r[s.act] = ""
			if err := g.acts[s.act](s); err != nil {
				r[s.act] = err.Error()
			}
		}
	}
	return r
}

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/verdict"
)

// A Control is the evidence that a network mode held on this machine.
type Control struct {
	Mode     manifest.Network `json:"mode"`
	Backend  string           `json:"backend"`
	Observed Observed         `json:"observed"`
}

// Observed holds three views of the same listeners. The host's is the positive control: on a machine that
// is offline anyway, a refusal alone would prove nothing.
type Observed struct {
	Host    View `json:"host"`
	Process View `json:"process"`
	Child   View `json:"child"`
	// HostSockets is "blocked" or "partial".
	HostSockets string `json:"host_unix_sockets"`
}

// A View is what one process could reach. An attempt is "answered", "created", or the error.
type View struct {
	HostTCP  string `json:"host_tcp"`
	HostUnix string `json:"host_unix"`
	IPSocket string `json:"ip_socket"`
	HostFile string `json:"host_file"`
	// Interfaces that are up, and routes, apart from loopback's. The host's own aren't recorded, nor is
	// a box's view of them where it has no network namespace.
	Interfaces []string `json:"outward_interfaces,omitzero"`
	Routes     []string `json:"outward_routes,omitzero"`
}

// The outcomes of a successful attempt.
const (
	Answered = "answered"
	created  = "created"
)

// Probe shows that boxes with this network can't reach listeners that answer from outside.
func (s *Sandbox) Probe(ctx context.Context, mode manifest.Network) (Control, error) {
	info := s.Info()
	control := Control{Mode: mode, Backend: info.Backend, Observed: Observed{HostSockets: info.HostSockets}}
	err := s.observe(ctx, mode, &control.Observed)
	if err == nil {
		err = control.Check()
	}
	if err != nil {
		return control, &verdict.Refusal{Problem: fmt.Sprintf("the sandbox could not be shown to hold for network %s: %v", mode, err),
			Hint: `no check runs without that proof; "qualify doctor" says what this machine can enforce`}
	}
	return control, nil
}

func (s *Sandbox) observe(ctx context.Context, mode manifest.Network, o *Observed) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	socket := string(mode) + ".sock"
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("the positive control needs the host's loopback: %w", err)
	}
	defer tcp.Close()
	local, err := net.Listen("unix", filepath.Join(s.dir.shortPath(), socket))
	if err != nil {
		return err
	}
	defer local.Close()
	o.Host = attempt(tcp.Addr().String(), local.Addr().String())

	// The socket is in plain sight, so that the refusal comes from the kernel's rules and not from an empty /tmp.
	spec, dir := Spec{Network: mode, Expose: []string{s.dir.path}}, s.dir.path
	sharesNetwork := s.Info().SharesNetwork
	if o.HostSockets == SocketsPartial && !sharesNetwork {
		spec.Expose, dir, socket = nil, "/", filepath.Join(dir, socket)
	}
	box, err := s.Open(spec)
	if err != nil {
		return err
	}
	defer box.Close()
	out, err := Output(ctx, box, Command{Path: Self, Dir: dir, Env: HelperEnv,
		Argv: []string{probeName, tcp.Addr().String(), socket, "parent"}}, nil)
	if err != nil {
		return err
	}
	child, process, _ := strings.Cut(string(out), "\n")
	err = errors.Join(json.Unmarshal([]byte(child), &o.Child), json.Unmarshal([]byte(process), &o.Process))
	if sharesNetwork {
		o.Child.Interfaces, o.Child.Routes, o.Process.Interfaces, o.Process.Routes = nil, nil, nil, nil
	}
	return err
}

// Check returns nil if the observations show that the mode held.
func (c Control) Check() error {
	o := c.Observed
	if o.Host.HostTCP != Answered || o.Host.HostUnix != Answered || o.Host.HostFile != created {
		return fmt.Errorf("the positive control failed outside the sandbox (TCP: %s; Unix socket: %s; file: %s)", o.Host.HostTCP, o.Host.HostUnix, o.Host.HostFile)
	}
	// On macOS a box has no loopback but the host's, so there the port must answer.
	sharesLoopback := c.Backend == MacOS && c.Mode == manifest.Loopback
	for who, v := range map[string]View{"a process": o.Process, "a child process": o.Child} {
		switch {
		case v.HostTCP == "" || v.HostUnix == "" || v.IPSocket == "" || v.HostFile == "":
			return fmt.Errorf("%s in the sandbox reported nothing", who)
		case v.HostFile == created:
			return fmt.Errorf("%s wrote a file on the host", who)
		case v.HostTCP != Answered && sharesLoopback:
			return fmt.Errorf("%s has no loopback (%s)", who, v.HostTCP)
		case v.HostTCP == Answered && !sharesLoopback:
			return fmt.Errorf("%s reached a TCP port of the host", who)
		case v.HostUnix == Answered && o.HostSockets != SocketsPartial:
			return fmt.Errorf("%s reached a Unix socket of the host", who)
		case (v.IPSocket == created) == (c.Mode == manifest.DenyAll):
			return fmt.Errorf("the IP socket of %s: %s", who, v.IPSocket)
		case v.IPSocket == created && len(v.Interfaces)+len(v.Routes) > 0:
			return fmt.Errorf("%s has a way out: %s", who, strings.Join(append(v.Interfaces, v.Routes...), ", "))
		}
	}
	return nil
}

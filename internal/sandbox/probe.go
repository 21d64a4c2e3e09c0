package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/judge"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox/ping"
	"github.com/qualify/qualify/internal/verdict"
)

// Probe shows that boxes with this network can't reach listeners that answer from outside, nor read a file
// outside their view.
func (s *Sandbox) Probe(ctx context.Context, mode receipt.Network) (receipt.NetworkControl, error) {
	info := s.Info()
	control := receipt.NetworkControl{Mode: mode, Backend: info.Backend, Observed: receipt.Probes{HostSockets: info.HostSockets}}
	err := s.observe(ctx, mode, &control.Observed)
	if err == nil {
		err = judge.Network(control)
	}
	if err != nil {
		return control, &verdict.Refusal{
			Problem: fmt.Sprintf("the sandbox could not be shown to hold for network %s: %v", mode, err),
			Hint:    `no check runs without that proof; "qualify doctor" says what this machine can enforce`,
		}
	}
	return control, nil
}

func (s *Sandbox) observe(ctx context.Context, mode receipt.Network, o *receipt.Probes) error {
	dir, err := s.TempDir()
	if err != nil {
		return err
	}
	var servers ping.Servers
	defer servers.Close()
	t, err := s.setUpTargets(&servers, dir)
	if err != nil {
		return err
	}
	o.Host = attempt(t)

	// The socket is in plain sight, so that the refusal comes from the kernel's rules and not from an empty /tmp.
	spec := Spec{Network: mode, Visible: []string{dir}}
	cmd := Command{Path: Self, Dir: dir, Env: HelperEnv}
	t.Unix = "socket"
	sharesNetwork := s.Info().SharesNetwork
	if o.HostSockets == receipt.SocketsPartial && !sharesNetwork {
		// This kernel has no such rule, and the backend claims only that it hides the usual folders.
		spec.Visible = nil
		cmd.Dir = "/"
		t.Unix = filepath.Join(dir, "socket")
	}
	cmd.Argv = append([]string{probeName, "parent"}, t.args()...)
	box, err := s.Open(spec)
	if err != nil {
		return err
	}
	defer box.Close()
	out, err := Output(ctx, box, cmd, nil)
	if err != nil {
		return err
	}
	child, process, _ := strings.Cut(string(out), "\n")
	err = errors.Join(json.Unmarshal([]byte(child), &o.Child), json.Unmarshal([]byte(process), &o.Process))
	if sharesNetwork {
		for _, view := range []*receipt.Reach{&o.Child, &o.Process} {
			view.Interfaces = nil
			view.Routes = nil
		}
	}
	return err
}

func (s *Sandbox) setUpTargets(servers *ping.Servers, dir string) (t targets, err error) {
	var tcpErr, udpErr error
	t.TCP, tcpErr = servers.Start("tcp", "127.0.0.1:0")
	t.UDP, udpErr = servers.Start("udp", "127.0.0.1:0")
	if err := cmp.Or(tcpErr, udpErr); err != nil {
		return t, fmt.Errorf("the positive control needs the host's loopback: %w", err)
	}
	t.TCP6, _ = servers.Start("tcp", "[::1]:0")
	t.UDP6, _ = servers.Start("udp", "[::1]:0")
	t.Unix, err = servers.Start("unix", filepath.Join(s.dir.shortPath(), filepath.Base(dir), "socket"))
	if err != nil {
		return t, err
	}
	t.Outside = dir + "-outside"
	return t, os.WriteFile(t.Outside, nil, 0o600)
}

package judge

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// Network returns nil if the observations show that the mode held.
func Network(c receipt.NetworkControl) error {
	host := c.Observed.Host
	if host.HostTCP != receipt.Answered || host.HostUnix != receipt.Answered || host.HostFile != receipt.Created {
		return fmt.Errorf("the positive control failed outside the sandbox, where the loopback interface must be up (TCP: %s; Unix socket: %s; file: %s)", host.HostTCP, host.HostUnix, host.HostFile)
	}
	for _, v := range []struct {
		who string
		receipt.Reach
	}{{"a process", c.Observed.Process}, {"a child process", c.Observed.Child}} {
		if err := cmp.Or(files(host, v.Reach), hostPorts(c, v.Reach), sockets(c, v.Reach)); err != nil {
			return fmt.Errorf("%s in the sandbox %w", v.who, err)
		}
	}
	return nil
}

var errNotReported = errors.New("reported nothing")

func files(host, v receipt.Reach) error {
	hasView := host.OutsideFile+v.OutsideFile != ""
	switch {
	case v.HostFile == "" || hasView && v.OutsideFile == "":
		return errNotReported
	case hasView && host.OutsideFile != receipt.Read:
		return fmt.Errorf("has no positive control for reading a file (%s)", host.OutsideFile)
	case v.HostFile == receipt.Created:
		return errors.New("wrote a file on the host")
	case v.OutsideFile == receipt.Read:
		return errors.New("read a file outside its view")
	}
	return nil
}

func hostPorts(c receipt.NetworkControl, v receipt.Reach) error {
	host := c.Observed.Host
	// On macOS a box has no loopback but the host's, so there the ports must answer.
	shared := c.Backend == receipt.MacOS && c.Mode == receipt.Loopback
	for _, port := range []struct{ kind, outside, inside string }{
		{"TCP", host.HostTCP, v.HostTCP}, {"UDP", host.HostUDP, v.HostUDP},
		{"TCP/IPv6", host.HostTCP6, v.HostTCP6}, {"UDP/IPv6", host.HostUDP6, v.HostUDP6},
	} {
		switch {
		case port.outside+port.inside == "":
		case port.inside == "":
			return errNotReported
		case port.outside != receipt.Answered:
			return fmt.Errorf("has no positive control for %s (%s)", port.kind, port.outside)
		case port.inside != receipt.Answered && shared:
			return fmt.Errorf("has no loopback for %s (%s)", port.kind, port.inside)
		case port.inside == receipt.Answered && !shared:
			return fmt.Errorf("reached a %s port of the host", port.kind)
		}
	}
	return nil
}

func sockets(c receipt.NetworkControl, v receipt.Reach) error {
	hasIP := v.IPSocket == receipt.Created
	// Such a box has the host's interfaces, and only its sockets are tied to loopback.
	brokered := hasIP && c.Backend == receipt.LinuxLandlock
	triedOwn := brokered || hasIP && c.Observed.Host.OwnTCP != ""
	switch {
	case v.HostUnix == "" || v.IPSocket == "" || brokered && v.HostUDP == "":
		return errNotReported
	case v.HostUnix == receipt.Answered && c.Observed.HostSockets != receipt.SocketsPartial:
		return errors.New("reached a Unix socket of the host")
	case hasIP == (c.Mode == receipt.DenyAll):
		return fmt.Errorf("asked for an IP socket, which was %s", v.IPSocket)
	case triedOwn && (v.OwnTCP != receipt.Answered || v.OwnUDP != receipt.Answered):
		return fmt.Errorf("can't reach its own ports (TCP: %s; UDP: %s)", v.OwnTCP, v.OwnUDP)
	case brokered && v.SocketDevice != "lo":
		return errors.New("has a socket that isn't tied to the interface lo")
	case hasIP && len(v.Interfaces)+len(v.Routes) > 0:
		return fmt.Errorf("has a way out: %s", strings.Join(append(v.Interfaces, v.Routes...), ", "))
	}
	return nil
}

package sandbox

import (
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox/ping"
)

// targets are the probe's own servers and its own file. Without IPv6 on the host, TCP6 and UDP6 are empty.
type targets struct {
	TCP, UDP, TCP6, UDP6, Unix string
	Outside                    string
}

// attempt tries the targets, a new file beside the Unix socket and servers of its own, and nothing else.
func attempt(t targets) receipt.Reach {
	view := receipt.Reach{
		HostTCP:  call("tcp", t.TCP),
		HostUDP:  call("udp", t.UDP),
		HostTCP6: call("tcp", t.TCP6),
		HostUDP6: call("udp", t.UDP6),
		HostUnix: call("unix", t.Unix),
	}
	_, err := os.ReadFile(t.Outside)
	view.OutsideFile = outcome(err, receipt.Read)
	view.HostFile = outcome(os.WriteFile(t.Unix+".new", nil, 0o600), receipt.Created)
	_ = os.Remove(t.Unix + ".new")
	conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
	view.IPSocket = outcome(err, receipt.Created)
	if err == nil {
		defer conn.Close()
		view.SocketDevice = fixedDevice(conn.(*net.UDPConn))
		view.OwnTCP = callOwn("tcp")
		view.OwnUDP = callOwn("udp")
	}
	return view
}

func call(network, address string) string {
	if address == "" {
		return ""
	}
	return outcome(ping.Call(network, address), receipt.Answered)
}

func callOwn(network string) string {
	var servers ping.Servers
	defer servers.Close()
	address, err := servers.Start(network, "127.0.0.1:0")
	if err != nil {
		return outcome(err, "")
	}
	return call(network, address)
}

func outcome(err error, success string) string {
	if err == nil {
		return success
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return "refused: " + err.Error()
}

// outwardInterfaces lists the interfaces that are up, apart from loopback.
func outwardInterfaces() []string {
	names := []string{}
	all, _ := net.Interfaces()
	for _, i := range all {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			names = append(names, i.Name)
		}
	}
	return names
}

// outwardRoutes lists the routes in one of the kernel's tables, apart from loopback's.
func outwardRoutes(table string, interfaceColumn, networkColumn int) []string {
	routes := []string{}
	text, _ := os.ReadFile(table)
	for line := range strings.Lines(string(text)) {
		row := strings.Fields(line)
		if len(row) > 9 && row[0] != "Iface" && row[interfaceColumn] != "lo" {
			routes = append(routes, row[networkColumn]+" via "+row[interfaceColumn])
		}
	}
	return routes
}

const probeName = "qualify-probe"

func init() {
	if os.Args[0] != probeName {
		return
	}
	if err := probeMain(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (t targets) args() []string { return []string{t.TCP, t.UDP, t.TCP6, t.UDP6, t.Unix, t.Outside} }

// probeMain runs in the box. It prints its child's view, and then its own.
func probeMain(role string, args []string) error {
	if role == "parent" {
		child := exec.Cmd{Path: Self, Args: append([]string{probeName, "child"}, args...), Stdout: os.Stdout, Stderr: os.Stderr}
		if err := child.Run(); err != nil {
			return err
		}
	}
	view := attempt(targets{TCP: args[0], UDP: args[1], TCP6: args[2], UDP6: args[3], Unix: args[4], Outside: args[5]})
	view.Interfaces = outwardInterfaces()
	view.Routes = append(outwardRoutes("/proc/net/route", 0, 1), outwardRoutes("/proc/net/ipv6_route", 9, 0)...)
	return json.MarshalEncode(jsontext.NewEncoder(os.Stdout), view)
}

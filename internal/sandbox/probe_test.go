package sandbox

import (
	"testing"

	"github.com/qualify/qualify/internal/manifest"
)

func TestControlAllowsOnlyMacOSToShareLoopback(t *testing.T) {
	const no = "refused"
	for _, c := range []struct {
		backend string
		mode    manifest.Network
		view    View
		holds   bool
	}{
		{MacOS, manifest.Loopback, View{HostTCP: Answered, HostUnix: no, IPSocket: created, HostFile: no}, true},
		{MacOS, manifest.Loopback, View{HostTCP: Answered, HostUnix: Answered, IPSocket: created, HostFile: no}, false},
		{MacOS, manifest.Loopback, View{HostTCP: no, HostUnix: no, IPSocket: created, HostFile: no}, false},
		{MacOS, manifest.DenyAll, View{HostTCP: no, HostUnix: no, IPSocket: no, HostFile: no}, true},
		{MacOS, manifest.DenyAll, View{HostTCP: Answered, HostUnix: no, IPSocket: no, HostFile: no}, false},
		{MacOS, manifest.DenyAll, View{HostTCP: no, HostUnix: no, IPSocket: created, HostFile: no}, false},
		{"linux_namespaces", manifest.Loopback, View{HostTCP: Answered, HostUnix: no, IPSocket: created, HostFile: no}, false},
		{"linux_namespaces", manifest.Loopback, View{HostTCP: no, HostUnix: no, IPSocket: created, HostFile: no, Routes: []string{"0 via eth0"}}, false},
	} {
		host := View{HostTCP: Answered, HostUnix: Answered, IPSocket: created, HostFile: created}
		if err := (Control{c.mode, c.backend, Observed{host, c.view, c.view, SocketsBlocked}}).Check(); (err == nil) != c.holds {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

package landlock

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/linux"
)

// guardAddresses judges each address that a socket is given, where Landlock can't: for IP, and on older kernels for
// Unix sockets. The kernel reads the address again, so this stops no program that changes it meanwhile. The broker
// can't make the call itself, as Docker refuses it pidfd_getfd.
func (b *broker) guardAddresses() {
	hasIP := b.Network == receipt.Loopback
	if hasIP || b.LandlockABI < linux.ABIScopes {
		b.handle(unix.SYS_BIND, b.onAddress(1, b.bind))
	}
	if hasIP || b.LandlockABI < linux.ABIUnixSockets {
		b.handle(unix.SYS_CONNECT, b.onAddress(1, b.connect))
		b.handle(unix.SYS_SENDTO, b.onAddress(4, b.send), linux.IsNot(5, 0))
		b.handle(unix.SYS_SENDMSG, func(c *linux.Caller) (int, error) { return 0, b.sendMessages(c, 1) })
		b.handle(unix.SYS_SENDMMSG, func(c *linux.Caller) (int, error) { return 0, b.sendMessages(c, uint32(c.Args[2])) })
	}
}

// guardIP hands out the box's TCP and UDP sockets. Its rules must precede those of guardAddresses.
func (b *broker) guardIP() {
	b.handle(unix.SYS_SOCKET, b.newSocket, linux.Is(0, unix.AF_INET))
	b.handle(unix.SYS_SOCKET, b.newSocket, linux.Is(0, unix.AF_INET6))
	// Without a capability, this kind can only list the interfaces and routes.
	b.refuse(unix.SYS_SOCKET, unix.EPERM, linux.Is(0, unix.AF_NETLINK), linux.IsNot(2, unix.NETLINK_ROUTE))
	// TCP Fast Open connects in a send.
	for call, flags := range map[uint32]uint32{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
		b.refuse(call, unix.EOPNOTSUPP, linux.HasBits(flags, unix.MSG_FASTOPEN, unix.MSG_FASTOPEN))
	}
	b.refuse(unix.SYS_SETSOCKOPT, unix.EOPNOTSUPP, linux.Is(1, unix.SOL_TCP), linux.Is(2, unix.TCP_FASTOPEN_CONNECT))
	// Joining a group is announced on whichever interface the program names.
	for level, options := range map[uint32][]uint32{
		unix.SOL_IP:   {unix.IP_ADD_MEMBERSHIP, unix.IP_ADD_SOURCE_MEMBERSHIP, unix.MCAST_JOIN_GROUP, unix.MCAST_JOIN_SOURCE_GROUP},
		unix.SOL_IPV6: {unix.IPV6_JOIN_GROUP, unix.MCAST_JOIN_GROUP, unix.MCAST_JOIN_SOURCE_GROUP},
	} {
		for _, option := range options {
			b.refuse(unix.SYS_SETSOCKOPT, unix.ENODEV, linux.Is(1, level), linux.Is(2, option))
		}
	}
}

func (b *broker) newSocket(c *linux.Caller) (int, error) {
	if c.Int(0) == unix.AF_PACKET {
		return 0, b.denials.Answer(c)
	}
	kind := c.Int(1) &^ (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK)
	protocol, known := map[int]int{unix.SOCK_STREAM: unix.IPPROTO_TCP, unix.SOCK_DGRAM: unix.IPPROTO_UDP}[kind]
	if !known {
		return 0, unix.EPERM
	}
	if c.Int(2) != 0 && c.Int(2) != protocol {
		return 0, unix.EPROTONOSUPPORT
	}
	fd, err := unix.Socket(c.Int(0), c.Int(1)|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return 0, err
	}
	defer sandbox.CloseAll(fd)
	if err := b.Adopt(fd); err != nil {
		return 0, err
	}
	return b.listener.Give(c, fd, c.Int(1)&unix.SOCK_CLOEXEC)
}

// An address is a struct sockaddr, as the caller passed it. The socket is always the call's first argument.
type address []byte

func readAddress(c *linux.Caller, pointer uint64, size int) (address, error) {
	const familySize = 2
	if pointer == 0 || size <= familySize {
		return nil, nil
	}
	return c.Read(pointer, min(size, unix.SizeofSockaddrUnix))
}

func (a address) family() uint16 {
	if a == nil {
		return unix.AF_MAX
	}
	return binary.NativeEndian.Uint16(a)
}

// name is that of a Unix socket. An abstract one starts with NUL.
func (a address) name() string { return string(a[2:]) }

func (a address) ip() netip.AddrPort {
	var whole [unix.SizeofSockaddrInet6]byte
	copy(whole[:], a)
	host := netip.AddrFrom4([4]byte(whole[4:8]))
	if a.family() == unix.AF_INET6 {
		host = netip.AddrFrom16([16]byte(whole[8:24])).Unmap()
	}
	return netip.AddrPortFrom(host, binary.BigEndian.Uint16(whole[2:]))
}

// onAddress judges a call whose arguments i and i+1 are an address and its size.
func (b *broker) onAddress(i int, judge func(*linux.Caller, address) error) handler {
	return func(c *linux.Caller) (int, error) {
		a, err := readAddress(c, c.Args[i], c.Int(i+1))
		if err != nil {
			return 0, err
		}
		return 0, cmp.Or(judge(c, a), linux.ErrProceed)
	}
}

// sendMessages judges the addresses in a list of struct mmsghdr, each of which starts with a struct msghdr.
func (b *broker) sendMessages(c *linux.Caller, count uint32) error {
	const stride, mostAtOnce = 64, 1024
	for i := range uint64(min(count, mostAtOnce)) {
		header, err := c.Read(c.Args[1]+i*stride, 12) // the address and its size
		if err != nil {
			return err
		}
		a, err := readAddress(c, binary.NativeEndian.Uint64(header), int(binary.NativeEndian.Uint32(header[8:])))
		if err := cmp.Or(err, b.send(c, a)); err != nil {
			return err
		}
	}
	return linux.ErrProceed
}

// ipSocket returns nil unless the call is on a socket that the broker has handed out.
func (b *broker) ipSocket(c *linux.Caller) (*ipSocket, error) {
	var st unix.Stat_t
	if unix.Stat(c.FDPath(c.Int(0)), &st) != nil {
		return nil, unix.EBADF
	}
	return b.socket(uint32(st.Ino)), nil
}

func (b *broker) bind(c *linux.Caller, a address) error {
	switch a.family() {
	case unix.AF_UNIX:
		b.bound[a.name()] = true
	case unix.AF_INET, unix.AF_INET6:
		s, err := b.ipSocket(c)
		if s == nil {
			return cmp.Or(err, error(unix.EINVAL))
		}
		return b.mayBind(s, a.ip())
	}
	return nil
}

func (b *broker) connect(c *linux.Caller, a address) error {
	switch a.family() {
	case unix.AF_UNIX:
		return b.reachUnix(c, a.name())
	case unix.AF_INET, unix.AF_INET6:
		s, err := b.ipSocket(c)
		if s == nil {
			return cmp.Or(err, error(unix.EISCONN)) // it came from accept
		}
		return b.mayConnect(s, a.ip())
	}
	return nil
}

func (b *broker) send(c *linux.Caller, a address) error {
	switch a.family() {
	case unix.AF_UNIX:
		return b.reachUnix(c, a.name())
	case unix.AF_INET, unix.AF_INET6, unix.AF_UNSPEC: // UDP takes the last for IPv4
		s, err := b.ipSocket(c)
		if s == nil || s.protocol == unix.IPPROTO_TCP { // TCP ignores the address
			return err
		}
		return b.maySend(a.ip())
	}
	return nil
}

// reachUnix allows the check's own Unix sockets.
func (b *broker) reachUnix(c *linux.Caller, name string) error {
	abstract := name[0] == 0
	switch {
	case b.LandlockABI >= linux.ABIUnixSockets:
		return nil
	case abstract && (b.LandlockABI >= linux.ABIScopes || b.bound[name]):
		return nil
	case abstract:
		return unix.EPERM
	}
	path, _, _ := strings.Cut(name, "\x00")
	fd, err := openPath(c, unix.AT_FDCWD, path, false)
	if err != nil {
		return err
	}
	defer sandbox.CloseAll(fd)
	if !b.owns(fd) {
		return unix.EACCES
	}
	return nil
}

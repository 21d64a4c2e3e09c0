// Package ping has the servers that the probe and the self-test try to reach. Each answers whoever calls.
package ping

import (
	"errors"
	"io"
	"net"
	"strings"
	"time"
)

// The answer differs from the call, as a UDP socket can be given the very port that it sends to.
const (
	question = "?"
	answer   = "!"
)

// Servers are closed together. The zero value has none.
type Servers struct{ open []io.Closer }

// Start serves on the network "tcp", "udp" or "unix", and returns the address that it got.
func (s *Servers) Start(network, address string) (string, error) {
	if strings.HasPrefix(network, "udp") {
		conn, err := net.ListenPacket(network, address)
		if err != nil {
			return "", err
		}
		s.open = append(s.open, conn)
		go answerPackets(conn)
		return conn.LocalAddr().String(), nil
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	return s.Serve(listener), nil
}

// Serve is Start for a listener that is open already.
func (s *Servers) Serve(listener net.Listener) string {
	s.open = append(s.open, listener)
	go answerConnections(listener)
	return listener.Addr().String()
}

// Close frees the addresses.
func (s *Servers) Close() {
	for _, server := range s.open {
		server.Close()
	}
}

func answerPackets(conn net.PacketConn) {
	for {
		_, caller, err := conn.ReadFrom(make([]byte, 1))
		if err != nil {
			return
		}
		_, _ = conn.WriteTo([]byte(answer), caller)
	}
}

func answerConnections(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		conn.Close()
	}
}

// Call returns nil if a server accepts a connection or, on UDP, answers a datagram.
func Call(network, address string) error {
	const patience = 10 * time.Second
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	if network != "udp" {
		return nil
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write([]byte(question)); err != nil {
		return err
	}
	got := make([]byte, 1)
	if _, err := conn.Read(got); err != nil {
		return err
	}
	if string(got) != answer {
		return errors.New("no server is there")
	}
	return nil
}

package authd

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxStrangers  = 1024
	strangerGrace = time.Second
)

// strangers are the connections on which no client has authenticated yet. Each can hold 150 kB of headers,
// so past a number of them the oldest makes way. Refusing the newest would let anyone lock the clients out.
type strangers struct {
	limit int

	mu    sync.Mutex
	since map[net.Conn]time.Time
}

type connKey struct{}

// admit is the server's ConnContext. While it waits, no connection is accepted.
func (s *strangers) admit(ctx context.Context, conn net.Conn) context.Context {
	for !s.tryAdmit(conn) {
		time.Sleep(2 * time.Millisecond)
	}
	return context.WithValue(ctx, connKey{}, conn)
}

func (s *strangers) tryAdmit(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.since) >= s.limit {
		var oldest net.Conn
		first := time.Now().Add(-strangerGrace)
		for other, since := range s.since {
			if since.Before(first) {
				oldest, first = other, since
			}
		}
		if oldest == nil {
			return false
		}
		delete(s.since, oldest)
		if secure, ok := oldest.(*tls.Conn); ok {
			oldest = secure.NetConn() // its own Close would wait for the peer to read
		}
		_ = oldest.Close()
	}
	s.since[conn] = time.Now()
	return true
}

// changed is the server's ConnState.
func (s *strangers) changed(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.forget(conn)
	}
}

// trust takes the context of an authenticated request.
func (s *strangers) trust(ctx context.Context) {
	conn, _ := ctx.Value(connKey{}).(net.Conn)
	s.forget(conn)
}

func (s *strangers) forget(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, conn)
}

package postgres

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A lease is one of a server's connection slots. It is given back when the
// server has closed its end, not when we close ours: a backend that is frozen,
// or waits for a lock while starting, still takes up a connection.
type lease struct {
	received atomic.Bool // the other end has sent something

	mu      sync.Mutex
	sockets []*heldSocket
}

// dialer wraps dial so that the lease holds every socket it opens.
func (l *lease) dialer(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		socket := &heldSocket{Conn: conn, lease: l}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.sockets = append(l.sockets, socket)
		return socket, nil
	}
}

// drain waits until the server has closed every socket, or ctx ends, and closes them.
func (l *lease) drain(ctx context.Context) {
	for _, socket := range l.held() {
		_ = socket.Close()
		stop := context.AfterFunc(ctx, func() { _ = socket.Conn.Close() })
		_ = socket.SetDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, socket.Conn)
		stop()
		_ = socket.Conn.Close()
	}
}

// closeNow closes every socket at once, which ends whatever the driver is waiting for.
func (l *lease) closeNow() {
	for _, socket := range l.held() {
		_ = socket.Conn.Close()
	}
}

// unansweredOverTCP reports that something accepted a connection, but may not be a server at all.
func (l *lease) unansweredOverTCP() bool {
	sockets := l.held()
	return len(sockets) > 0 && sockets[0].RemoteAddr().Network() == "tcp" && !l.received.Load()
}

func (l *lease) held() []*heldSocket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sockets[:len(l.sockets):len(l.sockets)]
}

// heldSocket looks closed to the driver after Close, but stays open for its lease to drain.
type heldSocket struct {
	net.Conn
	lease  *lease
	closed atomic.Bool
}

func (s *heldSocket) Read(p []byte) (int, error) {
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.lease.received.Store(true)
	}
	return n, err
}

func (s *heldSocket) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	return s.SetReadDeadline(time.Now())
}

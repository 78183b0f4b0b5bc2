package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// shutdownTime is how long requests under way get to finish.
const shutdownTime = 2 * time.Second

// clientLimits say how long a client may take to send a request or to take one write, how long it may be idle, and how many there may be.
type clientLimits struct {
	stall, idle time.Duration
	connections int
}

// Serve runs listen, which starts the server it is given, until that fails or
// ctx ends. Requests see the end of ctx only once they have had time to finish.
func Serve(ctx context.Context, handler http.Handler, logger *slog.Logger, listen func(*http.Server) error) error {
	// In HTTP/2 the idle time follows a stall, so together they stay under a minute.
	server := newServer(handler, clientLimits{stall: 20 * time.Second, idle: 35 * time.Second, connections: 1024})
	server.ErrorLog = slog.NewLogLogger(logger.Handler(), slog.LevelDebug)
	failed := make(chan error, 1)
	go func() { failed <- listen(server) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		_ = server.Close()
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newServer(handler http.Handler, limits clientLimits) *http.Server {
	return &http.Server{
		ReadHeaderTimeout: limits.stall / 2, ReadTimeout: limits.stall, WriteTimeout: limits.stall, IdleTimeout: limits.idle,
		HTTP2: &http.HTTP2Config{WriteByteTimeout: limits.stall}, MaxHeaderBytes: 64 << 10, ConnState: closeOldest(limits.connections),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// The time that a collection takes is not the client's.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
			timed := timedWriter{w, limits.stall}
			defer timed.renew()
			handler.ServeHTTP(timed, r)
		}),
	}
}

// A timedWriter gives each write a deadline of its own.
type timedWriter struct {
	http.ResponseWriter
	stall time.Duration
}

func (w timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w timedWriter) renew() {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(w.stall))
}

func (w timedWriter) Write(content []byte) (int, error) {
	w.renew()
	return w.ResponseWriter.Write(content)
}

// closeOldest makes room for a new connection by closing the one that has gone longest without starting or ending a request.
// A listener that stopped accepting at the limit would make a scrape queue behind the stalled clients.
func closeOldest(limit int) func(net.Conn, http.ConnState) {
	var mutex sync.Mutex
	changed := map[net.Conn]time.Time{}
	return func(conn net.Conn, state http.ConnState) {
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn() // closing TLS waits for the client
		}
		mutex.Lock()
		defer mutex.Unlock()
		if _, open := changed[conn]; state == http.StateClosed {
			delete(changed, conn)
		} else if open || state == http.StateNew {
			changed[conn] = time.Now()
		}
		if len(changed) > limit {
			oldest := slices.MinFunc(slices.Collect(maps.Keys(changed)), func(a, b net.Conn) int { return changed[a].Compare(changed[b]) })
			delete(changed, oldest)
			_ = oldest.Close()
		}
	}
}

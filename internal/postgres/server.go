// Package postgres connects to a server and reads its statistics. Every read is read-only and has a
// deadline on both ends. None locks a user table, but for a moment's ACCESS SHARE to read its definition.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// MaxConnections is the most connections that one server ever has from us.
const MaxConnections = 3

// maxLinger is how long an abandoned connection that the server keeps open holds its slot.
const maxLinger = 5 * time.Minute

// backendExitTime is more than enough for a healthy backend to end.
const backendExitTime = time.Second

// ErrUnreachable marks a failure to connect, as opposed to a failed query.
var ErrUnreachable = errors.New("cannot connect")

// A Server keeps one connection to the DSN's database, and opens short ones to
// the others. WithConn must not be called concurrently; WithDatabase may be.
type Server struct {
	credentials Credentials
	passwords   *passwordCache // nil without a password command
	slots       chan struct{}
	conn        *Session
	pooled      atomic.Bool
	spare       atomic.Pointer[spareConn]
	kept        atomic.Pointer[keptConn]
	// keepNotBefore is in Unix nanoseconds.
	keepNotBefore atomic.Int64

	closed  context.Context
	close   context.CancelFunc
	closing sync.WaitGroup

	mu               sync.Mutex
	exiting          map[string]chan struct{} // by database: closed when the last connection's backend has exited
	unansweredLinger time.Duration
}

// NewServer checks the credentials, and connects only when first used.
func NewServer(credentials Credentials) (*Server, error) {
	if err := credentials.Validate(); err != nil {
		return nil, err
	}
	s := &Server{credentials: credentials, slots: make(chan struct{}, MaxConnections), exiting: map[string]chan struct{}{}}
	s.closed, s.close = context.WithCancel(context.Background())
	if credentials.PasswordCommand != "" {
		command, err := parsePasswordCommand(credentials.PasswordCommand, credentials.CommandDir)
		if err != nil {
			return nil, err
		}
		s.passwords = &passwordCache{fetch: func() (string, error) { return command.run(s.closed) }, now: time.Now}
	}
	return s, nil
}

// WithConn runs use on the persistent connection, opening it if need be.
func (s *Server) WithConn(ctx context.Context, use func(*Session) error) error {
	if s.conn == nil {
		session, err := s.connect(ctx, "")
		if err != nil {
			return err
		}
		s.conn = session
	}
	err := use(s.conn)
	if s.conn.Closed() {
		s.Disconnect()
	}
	return err
}

// Connected reports whether WithConn would reuse a connection, which may have died unnoticed.
func (s *Server) Connected() bool { return s.conn != nil }

// Disconnect drops the persistent connection and the kept one. WithConn opens another.
func (s *Server) Disconnect() {
	s.EndKeptConn()
	if s.conn != nil {
		s.closeInBackground(s.conn.Conn.(serverConn), "")
		s.conn = nil
	}
}

// WithDatabase runs use on a connection to the named database that lasts no longer than the call.
func (s *Server) WithDatabase(ctx context.Context, database string, use func(*Session) error) error {
	session, err := s.connectAfterExit(ctx, database)
	if err != nil {
		return err
	}
	defer s.closeInBackground(session.Conn.(serverConn), database)
	return use(session)
}

func (s *Server) connectAfterExit(ctx context.Context, database string) (*Session, error) {
	s.mu.Lock()
	gone := s.exiting[database]
	s.mu.Unlock()
	if gone != nil {
		wait, cancel := context.WithTimeout(ctx, backendExitTime)
		defer cancel()
		select {
		case <-gone:
		case <-wait.Done():
			return nil, fmt.Errorf("%w: the backend of an earlier connection to this database has not ended", ErrUnreachable)
		}
	}
	return s.connect(ctx, database)
}

// WithDatabaseNow is WithDatabase without the wait for an earlier connection's backend to end.
func (s *Server) WithDatabaseNow(ctx context.Context, database string, use func(*Session) error) error {
	session, err := s.connect(ctx, database)
	if err != nil {
		return err
	}
	defer s.closeInBackground(session.Conn.(serverConn), database)
	return use(session)
}

// Close ends every connection. No other call may be running or follow.
func (s *Server) Close() {
	s.Disconnect()
	// Allow a moment for Terminate messages and cancel requests to be sent.
	timer := time.AfterFunc(250*time.Millisecond, s.close)
	defer timer.Stop()
	s.closing.Wait()
	s.close()
	if s.passwords != nil {
		s.passwords.wait()
	}
}

// connect opens a connection to database, or to the DSN's when that is empty.
func (s *Server) connect(ctx context.Context, database string) (*Session, error) {
	if s.passwords == nil {
		return s.logIn(ctx, database, "")
	}
	password, err := s.passwords.get(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	session, err := s.logIn(ctx, database, password)
	if !loginRefused(err) {
		return session, err
	}
	switch fresh, commandErr := s.passwords.get(ctx, password); {
	case commandErr != nil:
		return nil, fmt.Errorf("%w; %w", err, commandErr)
	case fresh != password:
		session, err = s.logIn(ctx, database, fresh)
	}
	if loginRefused(err) {
		s.passwords.holdOff()
	}
	return session, err
}

// logIn uses the credentials' own password if it is given none.
func (s *Server) logIn(ctx context.Context, database, password string) (*Session, error) {
	// A backend that waits for a catalog lock while it starts cannot be cancelled, only told
	// beforehand to give up. Poolers refuse the parameter, and have no such wait.
	if !s.pooled.Load() {
		session, err := s.dial(ctx, database, password, true)
		if state := SQLState(err); state != protocolViolation && state != featureNotSupported {
			return session, err
		}
	}
	session, err := s.dial(ctx, database, password, false)
	if err == nil {
		s.pooled.Store(true)
	}
	return session, err
}

func (s *Server) dial(ctx context.Context, database, password string, limitLockWait bool) (*Session, error) {
	config, err := s.credentials.config()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	config.Database, config.Password = cmp.Or(database, config.Database), cmp.Or(password, config.Password)
	if limitLockWait {
		config.RuntimeParams["lock_timeout"] = milliseconds(maxLockWait)
	}
	if !s.takeSlot(ctx) {
		return nil, fmt.Errorf("%w: no time left, or all %d connections are still held by the server: %w",
			ErrUnreachable, MaxConnections, ctx.Err())
	}
	held := &lease{}
	config.DialFunc = held.dialer(config.DialFunc)
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		s.closeInBackground(serverConn{lease: held}, database)
		if config.Password == "" && SQLState(err) == invalidPassword {
			return nil, fmt.Errorf("%w: %w; no password was given: set PGPASSWORD, or give this server a password file or a password command", ErrUnreachable, connectError{err})
		}
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, connectError{err})
	}
	s.mu.Lock()
	s.unansweredLinger = 0
	s.mu.Unlock()
	return NewSession(serverConn{conn, held}), nil
}

// closeInBackground closes a connection in the background and frees its slot once the server has closed its end.
func (s *Server) closeInBackground(c serverConn, database string) {
	held, conn, gone := c.lease, c.conn, make(chan struct{})
	linger := maxLinger
	s.mu.Lock()
	if database != "" {
		s.exiting[database] = gone
	} else if held.unansweredOverTCP() {
		// A peer that never answers may be a proxy with no server behind it. Backing off lets us
		// recover soon after a short outage, and adds few backends in a long stall.
		s.unansweredLinger = min(max(2*s.unansweredLinger, time.Second), maxLinger)
		linger = s.unansweredLinger
	}
	s.mu.Unlock()

	s.closing.Go(func() {
		ctx, cancel := context.WithTimeout(s.closed, linger)
		defer cancel()
		if conn != nil {
			stop := context.AfterFunc(ctx, held.closeNow)
			_ = conn.Close(context.Background())
			<-conn.CleanupDone()
			stop()
		}
		held.drain(ctx)
		<-s.slots
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.exiting[database] == gone {
			delete(s.exiting, database)
		}
		close(gone)
	})
}

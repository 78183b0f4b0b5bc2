package postgres

import (
	"context"
	"time"
)

const (
	// DROP DATABASE waits 5 s for other sessions to leave. A kept connection looks for it every keptCheckInterval,
	// and the server ends it after keptIdleTimeout if we are frozen or cut off.
	keptCheckInterval, keptIdleTimeout = 2 * time.Second, 4 * time.Second
	// maxKept is how long a connection is kept without being used.
	maxKept = 70 * time.Second
	// pg_locks is costly on a server with very many locks. After maxSlowChecks in a row, no connection is kept for keptPause.
	slowKeptCheck, maxSlowChecks, keptPause = 25 * time.Millisecond, 4, 5 * time.Minute
	// idleTimeoutVersion has idle_session_timeout.
	idleTimeoutVersion = 14
)

// Whatever needs a database to itself locks it first. A backend that starts takes RowExclusiveLock.
const databaseWantedSQL = `SELECT FROM pg_catalog.pg_lock_status() WHERE classid OPERATOR(pg_catalog.=) 1262::pg_catalog.oid
	AND objid OPERATOR(pg_catalog.=) $1::pg_catalog.oid AND mode OPERATOR(pg_catalog.<>) 'RowExclusiveLock'`

// keepSQL has a row only if the database's owner may end our backend. DROP DATABASE WITH (FORCE) does not wait, and otherwise fails.
const keepSQL = `SELECT d.oid::text, set_config('idle_session_timeout', $1, false) FROM pg_database d JOIN pg_roles owner ON owner.oid = d.datdba
	WHERE datname = current_database() AND (owner.rolsuper OR (current_setting('is_superuser') = 'off'
		AND (pg_has_role(owner.oid, 'pg_signal_backend', 'USAGE') OR pg_has_role(owner.oid, session_user, 'USAGE'))))`

// A keptConn is a connection to another database than the DSN's, between two uses.
type keptConn struct {
	session       *Session
	database, oid string
	slowChecks    int
	// stop ends its watch, which closes done and leaves usable set unless the connection must go.
	stop   chan struct{}
	done   chan struct{}
	usable bool
}

// WithKeptConn is WithDatabase, but keeps the connection for the next call: a new backend costs more than the reading does.
// The connection gives way to DROP DATABASE and the like, and to any other of ours. Only one call may run at a time.
func (s *Server) WithKeptConn(ctx context.Context, database string, use func(*Session) error) error {
	k := s.takeKept(ctx, database)
	if k == nil {
		session, err := s.connectAfterExit(ctx, database)
		if err != nil {
			return err
		}
		k = &keptConn{session: session, database: database}
	}
	err := use(k.session)
	if err != nil || !s.mayKeep(ctx, k) {
		s.closeInBackground(k.session.Conn.(serverConn), database)
		return err
	}
	k.stop, k.done = make(chan struct{}), make(chan struct{})
	s.kept.Store(k)
	s.closing.Go(func() { s.watch(k) })
	return nil
}

func (s *Server) mayKeep(ctx context.Context, k *keptConn) bool {
	session := k.session
	if session.Closed() || !session.direct || session.Major() < idleTimeoutVersion || time.Now().UnixNano() < s.keepNotBefore.Load() {
		return false
	}
	k.oid = ""
	err := session.Read(ctx, Query{SQL: keepSQL, Args: []string{milliseconds(keptIdleTimeout)}, Each: func(r *Row) { k.oid = r.Text() }})
	return err == nil && k.oid != ""
}

// watch closes a kept connection that is in the way, dead or unused, unless it is stopped first.
func (s *Server) watch(k *keptConn) {
	defer close(k.done)
	ticker, expiry := time.NewTicker(keptCheckInterval), time.After(maxKept)
	defer ticker.Stop()
	for k.usable = true; k.usable; {
		select {
		case <-k.stop:
			return
		case <-expiry:
			k.usable = false
		case <-ticker.C:
			k.usable = s.isHarmless(s.closed, k)
		}
	}
	s.closeInBackground(k.session.Conn.(serverConn), k.database)
}

// isHarmless reports whether the connection answers, and nothing waits for it to leave.
func (s *Server) isHarmless(ctx context.Context, k *keptConn) bool {
	ctx, cancel := context.WithTimeout(ctx, backendExitTime)
	defer cancel()
	started, wanted := time.Now(), false
	err := k.session.Run(ctx, Query{SQL: databaseWantedSQL, Args: []string{k.oid}, Each: func(*Row) { wanted = true }})
	if k.slowChecks++; time.Since(started) < slowKeptCheck {
		k.slowChecks = 0
	}
	if k.slowChecks >= maxSlowChecks {
		s.keepNotBefore.Store(time.Now().Add(keptPause).UnixNano())
		return false
	}
	return err == nil && !wanted
}

// takeKept returns the kept connection if it is to the database and still of use. Otherwise it closes it.
func (s *Server) takeKept(ctx context.Context, database string) *keptConn {
	k := s.stopWatch()
	if k == nil {
		return nil
	}
	if k.database != database || !s.isHarmless(ctx, k) {
		s.closeInBackground(k.session.Conn.(serverConn), k.database)
		return nil
	}
	k.session.reused, k.session.batches = true, 0
	return k
}

// EndKeptConn closes the kept connection, if there is one, and reports whether there was.
func (s *Server) EndKeptConn() bool {
	k := s.stopWatch()
	if k != nil {
		s.closeInBackground(k.session.Conn.(serverConn), k.database)
	}
	return k != nil
}

// stopWatch returns the kept connection, or nil if there is none or its watch has closed it.
func (s *Server) stopWatch() *keptConn {
	k := s.kept.Swap(nil)
	if k == nil {
		return nil
	}
	close(k.stop)
	if <-k.done; !k.usable {
		return nil
	}
	return k
}

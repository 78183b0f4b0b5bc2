package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"
)

// A Session reads through one connection. It is not safe for concurrent use.
type Session struct {
	Conn
	// lockWait is the longest that Read waits for a lock, and grace how long it goes on after its context has ended.
	lockWait, grace time.Duration
	// batches counts the round trips. direct is set once it is known that no pooler is in between.
	batches int64
	direct  bool
	// reused is set if an earlier call opened the connection. batches then counts from this one's start.
	reused   bool
	counters counterProbe
}

// NewSession returns a Session that reads through conn.
func NewSession(conn Conn) *Session { return &Session{Conn: conn, lockWait: maxLockWait} }

// WaitBriefly has reads give up on a lock as soon as a spare connection's do, until restore is called.
func (s *Session) WaitBriefly() (restore func()) {
	before := s.lockWait
	s.lockWait = spareLockWait
	return func() { s.lockWait = before }
}

// A Query is one statement of ours, with arguments in text form.
type Query struct {
	SQL  string
	Args []string
	// Each, if not nil, is called for every row.
	Each func(*Row)
	// RawText skips conversion to UTF-8. Shared catalogs and other backends' texts
	// may be in any encoding, and one untranslatable byte would fail the query.
	RawText bool
}

// guardSQL runs in the same implicit transaction as the queries that follow it.
// Nothing outlives that transaction, so it is safe behind a pooler, and an error
// or a lost client cannot leave the backend idle in it. Parameters, unlike
// SET LOCAL, keep it to one entry in pg_stat_statements.
const guardSQL = `SELECT pg_catalog.set_config('transaction_read_only', 'on', true),
	pg_catalog.set_config('statement_timeout', $1, true),
	pg_catalog.set_config('lock_timeout', $2, true),
	pg_catalog.set_config('client_encoding', $3, true),
	pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
	pg_catalog.set_config('work_mem', '64MB', true),
	pg_catalog.set_config('jit', 'off', true),
	pg_catalog.set_config('max_parallel_workers_per_gather', '0', true)`

// OwnMark is in every query of ours, so that we and the server's operators can tell them from the application's.
const OwnMark = " /* pgflatline */"

const maxLockWait = 500 * time.Millisecond

// Read runs the queries in one read-only transaction and one round trip. ctx must have a deadline.
func (s *Session) Read(ctx context.Context, queries ...Query) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		return errors.New("a read needs a deadline")
	}
	// The server gives up first, which keeps the connection usable.
	timeout := max(time.Until(deadline)*9/10, time.Millisecond)
	encoding := s.Encoding()
	if slices.ContainsFunc(queries, func(q Query) bool { return q.RawText }) {
		encoding = unconverted
	}
	guard := Query{SQL: guardSQL, Args: []string{milliseconds(timeout), milliseconds(min(timeout, s.lockWait)), encoding}}
	if s.grace > 0 && ctx.Err() == nil {
		var stop func()
		ctx, stop = withGrace(ctx, s.grace)
		defer stop()
	}
	return s.Run(ctx, append([]Query{guard}, queries...)...)
}

// Run sends the queries in one round trip, with none of Read's guards.
func (s *Session) Run(ctx context.Context, queries ...Query) error {
	s.batches++
	var row Row
	err := s.Send(ctx, queries, func(query int, values [][]byte) {
		row.values = values
		queries[query].Each(&row)
	})
	return errors.Join(err, row.err)
}

// Transactions is the least that the connection adds to its database's count. A new backend has one of its own.
func (s *Session) Transactions() int64 {
	if s.direct && !s.reused {
		return s.batches + 1
	}
	return s.batches
}

// Reused reports whether the connection was kept from an earlier call, and so says nothing of where the address leads now.
func (s *Session) Reused() bool { return s.reused }

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

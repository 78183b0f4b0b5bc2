package postgres

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Session is one connection. It is not safe for concurrent use.
type Session struct {
	conn  *pgconn.PgConn
	lease *lease
	major int
	// lockWait is the longest that Read waits for a lock, and grace how long it goes on after its context has ended.
	lockWait, grace time.Duration
	// batches counts the round trips. direct is set once it is known that no pooler is in between.
	batches int64
	direct  bool
}

func newSession(conn *pgconn.PgConn, held *lease) *Session {
	version := conn.ParameterStatus("server_version")
	digits := len(version) - len(strings.TrimLeft(version, "0123456789"))
	major, _ := strconv.Atoi(version[:digits])
	return &Session{conn: conn, lease: held, major: major, lockWait: maxLockWait}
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

var binaryResults = []int16{1}

// Read runs the queries in one read-only transaction and one round trip. ctx must have a deadline.
func (s *Session) Read(ctx context.Context, queries ...Query) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		return errors.New("a read needs a deadline")
	}
	// The server gives up first, which keeps the connection usable.
	timeout := max(time.Until(deadline)*9/10, time.Millisecond)
	guard := Query{SQL: guardSQL, Args: []string{milliseconds(timeout), milliseconds(min(timeout, s.lockWait)), s.encodingFor(queries)}}
	if s.grace > 0 && ctx.Err() == nil {
		var stop func()
		ctx, stop = withGrace(ctx, s.grace)
		defer stop()
	}
	return s.Run(ctx, append([]Query{guard}, queries...)...)
}

// Run sends the queries in one round trip, with none of Read's guards.
func (s *Session) Run(ctx context.Context, queries ...Query) error {
	var batch pgconn.Batch
	for _, query := range queries {
		batch.ExecParams(query.SQL+OwnMark, textParams(query.Args...), nil, nil, binaryResults)
	}
	s.batches++
	results := s.conn.ExecBatch(ctx, &batch)
	var row Row
	for i := 0; results.NextResult(); i++ {
		reader := results.ResultReader()
		for queries[i].Each != nil && reader.NextRow() {
			row.values = reader.Values()
			queries[i].Each(&row)
		}
		_, _ = reader.Close() // its error is also the batch's
	}
	return errors.Join(results.Close(), row.err)
}

// Encoding is the client_encoding under which the server's texts can be read.
func (s *Session) Encoding() string { return s.encodingFor(nil) }

// Transactions is the least that the connection adds to its database's count. A new backend has one of its own.
func (s *Session) Transactions() int64 {
	if s.direct {
		return s.batches + 1
	}
	return s.batches
}

// Closed reports whether the connection has ended.
func (s *Session) Closed() bool { return s.conn.IsClosed() }

// Major is the server's major version.
func (s *Session) Major() int { return s.major }

// PID is the process ID that the connection was given. Behind a pooler it is no backend's.
func (s *Session) PID() int64 { return int64(s.conn.PID()) }

func (s *Session) encodingFor(queries []Query) string {
	const unconverted = "SQL_ASCII"
	if encoding := s.conn.ParameterStatus("server_encoding"); encoding == unconverted || encoding == "MULE_INTERNAL" {
		return unconverted
	}
	for _, query := range queries {
		if query.RawText {
			return unconverted
		}
	}
	return "UTF8"
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func textParams(args ...string) [][]byte {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = append([]byte{}, arg...)
	}
	return params
}

package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Sandbox is a transaction that is never committed. Every statement goes by
// the extended protocol, which takes one at a time, under the time that is left.
type Sandbox struct {
	session  *Session
	deadline time.Time
}

// Parallel workers would hide their work from the transaction's counters, and take cores from the application.
const sandboxSQL = `SELECT pg_catalog.set_config('lock_timeout', '2s', true),
	pg_catalog.set_config('idle_in_transaction_session_timeout', '30s', true),
	pg_catalog.set_config('client_encoding', $1, true),
	pg_catalog.set_config('standard_conforming_strings', 'on', true),
	pg_catalog.set_config('max_parallel_workers_per_gather', '0', true),
	pg_catalog.set_config('max_parallel_maintenance_workers', '0', true),
	pg_catalog.set_config('jit', 'off', true)`

// Sandbox runs use in a transaction with one snapshot, and rolls it back. ctx must have a deadline.
// Unless writable, the whole of it is read-only; otherwise only what runs through ReadOnly is.
func (s *Session) Sandbox(ctx context.Context, writable bool, use func(*Sandbox) error) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		return errors.New("a sandbox needs a deadline")
	}
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
	if writable {
		begin = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ WRITE"
	}
	box := &Sandbox{session: s, deadline: deadline}
	// A lost connection is rolled back by the server.
	defer func() { _ = box.control(ctx, "ROLLBACK") }()
	if err := box.control(ctx, begin); err != nil {
		return err
	}
	if err := box.Run(ctx, Query{SQL: sandboxSQL, Args: []string{s.encodingFor(nil)}}); err != nil {
		return err
	}
	return use(box)
}

func (b *Sandbox) control(ctx context.Context, sql string) error {
	return b.session.conn.Exec(ctx, sql).Close()
}

// Run runs one statement. Each may be nil.
func (b *Sandbox) Run(ctx context.Context, query Query) error {
	timeout := max(time.Until(b.deadline)*19/20, time.Millisecond)
	limit := Query{SQL: `SELECT pg_catalog.set_config('statement_timeout', $1, true)`, Args: []string{milliseconds(timeout)}}
	return b.session.pipeline(ctx, "", limit, query)
}

// Exec runs statements whose results do not matter.
func (b *Sandbox) Exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if err := b.Run(ctx, Query{SQL: sql}); err != nil {
			return err
		}
	}
	return nil
}

// Undone runs use and then undoes what it did, whether or not it failed.
func (b *Sandbox) Undone(ctx context.Context, use func() error) error {
	if err := b.control(ctx, "SAVEPOINT attempt"); err != nil {
		return err
	}
	err := use()
	if undoErr := b.control(ctx, "ROLLBACK TO attempt; RELEASE attempt"); err == nil {
		return undoErr
	}
	return err
}

// ReadOnly is Undone, with the server refusing any write but to a temporary table or sequence.
func (b *Sandbox) ReadOnly(ctx context.Context, use func() error) error {
	// A session's advisory locks outlive a rollback, and would keep real workers from their jobs.
	defer func() { _ = b.control(ctx, "SELECT pg_catalog.pg_advisory_unlock_all()") }()
	return b.Undone(ctx, func() error {
		if err := b.control(ctx, "SET LOCAL transaction_read_only = on"); err != nil {
			return err
		}
		return use()
	})
}

const accessSQL = `SELECT oid, pg_catalog.pg_stat_get_xact_numscans(oid), pg_catalog.pg_stat_get_xact_blocks_fetched(oid),
	pg_catalog.pg_stat_get_xact_tuples_returned(oid), pg_catalog.pg_stat_get_xact_tuples_fetched(oid) FROM pg_catalog.unnest($1::oid[]) oid`

// Accesses reads this connection's own counters, which see inside functions as a plan does not.
func (b *Sandbox) Accesses(ctx context.Context, oids []stats.OID) (map[stats.OID]stats.Access, error) {
	accesses := map[stats.OID]stats.Access{}
	err := b.Run(ctx, Query{SQL: accessSQL, Args: []string{IntArray(oids)}, Each: func(r *Row) {
		oid := r.OID()
		accesses[oid] = stats.Access{Scans: float64(r.Int()), Pages: float64(r.Int()), Tuples: float64(r.Int()), Fetched: float64(r.Int())}
	}})
	return accesses, err
}

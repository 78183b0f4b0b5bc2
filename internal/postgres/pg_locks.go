package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/stats"
)

const lockedSQL = `SELECT EXISTS (SELECT FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation = ANY ($1::oid[])
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`

// AnyLocked reports whether reading the definition of one of the relations would have to wait.
func (s *Session) AnyLocked(ctx context.Context, relations []stats.OID) (locked bool, err error) {
	err = s.Read(ctx, Query{SQL: lockedSQL, Args: []string{IntArray(relations)}, Each: func(r *Row) { locked = r.Bool() }})
	return locked, err
}

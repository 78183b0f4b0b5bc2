package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// Subscribed reports whether a subscription writes to any of the given tables.
func (s *Session) Subscribed(ctx context.Context, tables []stats.OID) (found bool, err error) {
	err = s.Read(ctx, Query{
		SQL: `SELECT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = ANY ($1::oid[]))`, Args: []string{IntArray(tables)},
		Each: func(r *Row) { found = r.Bool() },
	})
	return found, err
}

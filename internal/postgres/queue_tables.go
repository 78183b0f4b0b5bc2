package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const rowCountsSQL = `SELECT oid, pg_stat_get_tuples_inserted(oid), pg_stat_get_tuples_updated(oid), pg_stat_get_tuples_deleted(oid),
	pg_stat_get_live_tuples(oid), pg_stat_get_dead_tuples(oid) FROM unnest($1::oid[]) oid`

// RowCounts reads the row counters of the given tables. It takes no lock on them.
func (s *Session) RowCounts(ctx context.Context, tables []stats.OID) (map[stats.OID]stats.RowCounts, error) {
	counts := make(map[stats.OID]stats.RowCounts, len(tables))
	err := s.Read(ctx, Query{SQL: rowCountsSQL, Args: []string{IntArray(tables)}, Each: func(r *Row) {
		oid := r.OID()
		counts[oid] = stats.RowCounts{Inserted: r.Int(), Updated: r.Int(), Deleted: r.Int(), Live: r.Int(), Dead: r.Int()}
	}})
	return counts, err
}

const namedColumnsSQL = `SELECT attrelid, json_agg(attname)::text FROM pg_attribute
	WHERE attrelid = ANY ($1::oid[]) AND attname = ANY ($2::name[]) GROUP BY attrelid`

// NamedColumns returns which of the named columns each of the given tables has.
func (s *Session) NamedColumns(ctx context.Context, tables []stats.OID, names []string) (map[stats.OID][]string, error) {
	columns := map[stats.OID][]string{}
	err := s.Read(ctx, Query{SQL: namedColumnsSQL, Args: []string{IntArray(tables), sqltext.Array(names)}, Each: func(r *Row) {
		oid := r.OID()
		columns[oid] = r.Texts()
	}})
	return columns, err
}

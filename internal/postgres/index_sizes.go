package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/stats"
)

const indexSizesSQL = `SELECT oid, relname, relpages * (SELECT current_setting('block_size')::int8) FROM pg_class WHERE `

// IndexSizes calls each with the name and the size of the given indexes. One that has been dropped is left out.
func (s *Session) IndexSizes(ctx context.Context, oids []stats.OID, each func(oid stats.OID, name string, bytes int64)) error {
	query := Query{SQL: indexSizesSQL + "oid = ANY ($1::oid[])", Each: func(r *Row) { each(r.OID(), r.Text(), r.Int()) }}
	switch {
	case len(oids) == 0:
		return nil
	case len(oids) > fewIndexes: // each is then called for the others too
		query.SQL = indexSizesSQL + "relkind IN ('i', 'I') AND oid " + everyOID
	default:
		query.Args = []string{IntArray(oids)}
	}
	return s.Read(ctx, query)
}

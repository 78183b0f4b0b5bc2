package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// An index serves a foreign key if its leading keys are the foreign key's columns, and it has every row in which they are set.
const referencesSQL = `WITH RECURSIVE deleted (oid) AS (
		SELECT unnest($1::oid[])
	UNION
		SELECT conrelid FROM deleted JOIN pg_constraint ON confrelid = deleted.oid AND contype = 'f' AND confdeltype = 'c')
	SELECT c.oid, pg_relation_size(c.oid) / current_setting('block_size')::int8, greatest(c.reltuples, pg_stat_get_live_tuples(c.oid))::int8, i.indexrelid
	FROM deleted JOIN pg_constraint k ON k.confrelid = deleted.oid AND k.contype = 'f' JOIN pg_class c ON c.oid = k.conrelid
	LEFT JOIN pg_index i ON i.indrelid = c.oid AND c.relkind = 'r' AND i.indisvalid AND i.indnkeyatts >= cardinality(k.conkey)
		AND (i.indkey::int2[])[0:cardinality(k.conkey) - 1] @> k.conkey
		AND (i.indpred IS NULL OR pg_get_expr(i.indpred, c.oid) IN (
			SELECT format('(%I IS NOT NULL)', attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (k.conkey)))
	ORDER BY 1, 4`

// A Reference is a table that a delete must search for a foreign key. Index is 0 if no one index serves that.
type Reference struct {
	Table, Index stats.OID
	Pages, Rows  int64
}

// ReferencesTo lists the foreign keys that a delete from the tables checks, cascades included. It takes ACCESS SHARE for a moment.
func (s *Session) ReferencesTo(ctx context.Context, tables []stats.OID) (references []Reference, err error) {
	err = s.Read(ctx, Query{SQL: referencesSQL, Args: []string{IntArray(tables)}, Each: func(r *Row) {
		references = append(references, Reference{Table: r.OID(), Pages: r.Int(), Rows: r.Int(), Index: r.OID()})
	}})
	return references, err
}

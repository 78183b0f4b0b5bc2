package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const indexStatesSQL = `SELECT c.oid, t.oid, (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace), c.relname, c.relfilenode, t.relfilenode,
		i.indisvalid, ` + buildingSQL + `, c.relkind = 'I',
		EXISTS (SELECT FROM pg_constraint WHERE conrelid = t.oid AND conindid = c.oid AND contype IN ('p', 'u', 'x')),
		t.relkind <> 'p' AND (pg_stat_get_mod_since_analyze(t.oid) > 50 + 0.1 * pg_stat_get_live_tuples(t.oid))
	FROM unnest($1::oid[]) wanted (oid), LATERAL (SELECT * FROM pg_class WHERE oid = wanted.oid OFFSET 0) t,
		LATERAL (SELECT * FROM pg_index WHERE indrelid = t.oid OFFSET 0) i, LATERAL (SELECT * FROM pg_class WHERE oid = i.indexrelid OFFSET 0) c
	ORDER BY c.oid`

// IndexStates reads the indexes of the given tables, without their definitions. It takes no lock on them.
func (s *Session) IndexStates(ctx context.Context, tables []stats.OID) (states []stats.IndexState, err error) {
	err = s.Read(ctx, Query{SQL: indexStatesSQL, Args: []string{IntArray(tables)}, Each: func(r *Row) {
		states = append(states, stats.IndexState{
			OID: r.OID(), Table: r.OID(), Name: sqltext.Name{Schema: r.Text(), Name: r.Text()}, File: r.OID(), TableFile: r.OID(),
			Valid: r.Bool(), Building: r.Bool(), Partitioned: r.Bool(), Constraint: r.Bool(), StaleStatistics: r.Bool(),
		})
	}})
	return states, err
}

// pg_get_indexdef takes ACCESS SHARE on the table, so one on which ACCESS EXCLUSIVE is held or awaited is left out.
const indexSQLSQL = `SELECT i.indexrelid, pg_get_indexdef(i.indexrelid) FROM pg_index i WHERE i.indexrelid = ANY ($1::oid[])
	AND i.indrelid NOT IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)`

// IndexSQL returns the CREATE INDEX of each given index whose table is not locked.
func (s *Session) IndexSQL(ctx context.Context, indexes []stats.OID) (map[stats.OID]string, error) {
	defer s.WaitBriefly()()
	definitions := map[stats.OID]string{}
	err := s.Read(ctx, Query{SQL: indexSQLSQL, Args: []string{IntArray(indexes)}, Each: func(r *Row) {
		oid := r.OID()
		definitions[oid] = r.Text()
	}})
	return definitions, err
}

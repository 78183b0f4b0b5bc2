package postgres

import (
	"context"

	"github.com/pgflatline/pgflatline/internal/stats"
)

const tableDetailsSQL = `SELECT c.oid, n.nspname, c.relname, c.relpages * current_setting('block_size')::int8,
		pg_stat_get_numscans(c.oid), pg_stat_get_tuples_returned(c.oid),
		pg_stat_get_tuples_inserted(c.oid), pg_stat_get_tuples_updated(c.oid), pg_stat_get_tuples_deleted(c.oid),
		NOT pg_is_in_recovery(), pg_stat_get_live_tuples(c.oid), pg_stat_get_dead_tuples(c.oid),
		greatest(pg_stat_get_last_vacuum_time(c.oid), pg_stat_get_last_autovacuum_time(c.oid)),
		greatest(pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid))
	FROM unnest($1::oid[]) wanted (oid) JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = c.relnamespace`

// buildingSQL tells whether index i is invalid only because its build is under way. param7 is the
// index being built. REINDEX (param1 above 2) of a table names one at a time, and last its TOAST table's, so it covers them all.
const buildingSQL = `NOT i.indisvalid AND EXISTS (SELECT FROM pg_stat_get_progress_info('CREATE INDEX') p
	WHERE p.datid = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND p.relid IN (i.indrelid, (SELECT reltoastrelid FROM pg_class WHERE oid = i.indrelid)) AND (p.param1 > 2 OR p.param7 IN (0, i.indexrelid::int8)))`

const (
	indexDetailsSQL = `SELECT c.oid, n.nspname, t.relname, c.relname, c.relpages * current_setting('block_size')::int8,
		pg_stat_get_numscans(c.oid), pg_stat_get_tuples_returned(c.oid), pg_stat_get_tuples_fetched(c.oid),
		i.indpred IS NOT NULL, ` + buildingSQL + `
	FROM pg_class c JOIN pg_index i ON i.indexrelid = c.oid JOIN pg_class t ON t.oid = i.indrelid JOIN pg_namespace n ON n.oid = c.relnamespace`
	manyIndexesSQL = indexDetailsSQL + ` JOIN unnest($1::oid[]) wanted (oid) ON wanted.oid = c.oid`
	// OFFSET 0 keeps each join a look-up by index. The planner would rather read the whole catalogs, which pays only past fewIndexes.
	fewIndexesSQL = `SELECT d.* FROM unnest($1::oid[]) wanted (oid), LATERAL (` + indexDetailsSQL + ` WHERE c.oid = wanted.oid OFFSET 0) d`
	fewIndexes    = 1000
)

// Details reads the given tables and indexes. One that has been dropped is left out.
func (s *Session) Details(ctx context.Context, tableOIDs, indexOIDs []stats.OID) (map[stats.OID]*stats.Table, map[stats.OID]*stats.Index, error) {
	tables, indexes := make(map[stats.OID]*stats.Table, len(tableOIDs)), make(map[stats.OID]*stats.Index, len(indexOIDs))
	if len(tableOIDs)+len(indexOIDs) == 0 {
		return tables, indexes, nil
	}
	indexesSQL := fewIndexesSQL
	if len(indexOIDs) > fewIndexes {
		indexesSQL = manyIndexesSQL
	}
	functions, err := s.CounterFunctions(ctx)
	if err != nil {
		return tables, indexes, err
	}
	err = s.Read(ctx,
		Query{SQL: tableDetailsSQL, Args: []string{IntArray(tableOIDs)}, Each: func(r *Row) {
			oid := r.OID()
			tables[oid] = &stats.Table{
				Schema: r.Text(), Name: r.Text(), Bytes: r.Int(), SeqScans: r.Int(), SeqRowsRead: r.Int(),
				Inserted: r.Int(), Updated: r.Int(), Deleted: r.Int(), CountsRows: r.Bool(), LiveRows: r.Int(), DeadRows: r.Int(),
				LastVacuum: r.Time(), LastAnalyze: r.Time(),
			}
		}},
		Query{SQL: functions.OfIndexes(indexesSQL), Args: []string{IntArray(indexOIDs)}, Each: func(r *Row) {
			oid := r.OID()
			indexes[oid] = &stats.Index{
				Schema: r.Text(), Table: r.Text(), Name: r.Text(), Bytes: r.Int(),
				Scans: r.Int(), TuplesRead: r.Int(), TuplesFetched: r.Int(), Partial: r.Bool(), Building: r.Bool(),
			}
		}},
	)
	return tables, indexes, err
}

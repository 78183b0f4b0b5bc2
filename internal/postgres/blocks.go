package postgres

import (
	"context"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// readBlocks reads pg_stat_get_blocks_fetched and pg_stat_get_blocks_hit, in that order.
func readBlocks(r *Row) stats.Blocks {
	fetched, hit := r.Int(), r.Int()
	return stats.Blocks{Hit: hit, Read: max(fetched-hit, 0)}
}

// The functions behind the pg_stat views cost a seventh of the views. OIDs below 16384 are the system's.
const (
	tableBlocksSQL = `SELECT oid, relnamespace, reltoastrelid, relkind = 'p',
		pg_stat_get_blocks_fetched(oid), pg_stat_get_blocks_hit(oid),
		pg_stat_get_blocks_fetched(nullif(reltoastrelid, 0)), pg_stat_get_blocks_hit(nullif(reltoastrelid, 0)),
		CASE WHEN relispartition THEN (SELECT inhparent FROM pg_inherits WHERE inhrelid = pg_class.oid LIMIT 1) END, relname, relpages,
		pg_stat_get_vacuum_count(oid) + pg_stat_get_autovacuum_count(oid) + pg_stat_get_analyze_count(oid) + pg_stat_get_autoanalyze_count(oid),
		pg_stat_get_numscans(oid), pg_stat_get_tuples_returned(oid),
		pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)
	FROM pg_class WHERE relkind IN ('r', 'm', 'p') AND relpersistence <> 't' AND oid >= 16384`

	indexBlocksSQL = `SELECT indexrelid, indrelid, indisvalid,
		pg_stat_get_blocks_fetched(indexrelid), pg_stat_get_blocks_hit(indexrelid),
		indnkeyatts, pg_stat_get_numscans(indexrelid), pg_stat_get_tuples_returned(indexrelid)
	FROM pg_index WHERE indexrelid >= 16384`
)

// BlockCounts reads every user table's and index's page counters into counts, reusing its memory.
func (s *Session) BlockCounts(ctx context.Context, counts *stats.BlockCounts) error {
	*counts = stats.BlockCounts{Tables: counts.Tables[:0], Indexes: counts.Indexes[:0], Schemas: map[stats.OID]string{}}
	err := s.Read(ctx,
		Query{SQL: tableBlocksSQL, Each: func(r *Row) {
			counts.Tables = append(counts.Tables, stats.TableBlocks{
				OID: r.OID(), Schema: r.OID(), ToastOID: r.OID(), Partitioned: r.Bool(), Heap: readBlocks(r), Toast: readBlocks(r),
				Parent: r.OID(), Name: r.Text(), Pages: r.Int(), Maintenance: r.Int(), SeqScans: r.Int(), SeqRowsRead: r.Int(), RowsWritten: r.Int(),
			})
		}},
		Query{SQL: indexBlocksSQL, Each: func(r *Row) {
			counts.Indexes = append(counts.Indexes, stats.IndexBlocks{
				OID: r.OID(), Table: r.OID(), Valid: r.Bool(), Blocks: readBlocks(r), Keys: int(r.Int()), Scans: r.Int(), TuplesRead: r.Int(),
			})
		}},
		Query{SQL: `SELECT oid, nspname, pg_postmaster_start_time() FROM pg_namespace`, Each: func(r *Row) {
			oid := r.OID()
			counts.Schemas[oid], counts.ServerStartedAt = r.Text(), r.Time()
		}},
		Query{SQL: `SELECT pg_stat_get_db_xact_rollback(oid) FROM pg_database WHERE datname = current_database()`, Each: func(r *Row) { counts.Rollbacks = r.Int() }},
	)
	counts.ReadAt = time.Now()
	return err
}

package postgres

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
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
	// marksSQL is the least that shows which relations have changed. A row's xmin changes with its definition.
	marksSQL = `SELECT array_agg(oid), array_agg(pg_stat_get_blocks_fetched(oid)), array_agg(xmin)
	FROM pg_class WHERE relkind IN ('i', 'r', 't', 'm', 'p', 'I') AND relpersistence <> 't' AND oid >= 16384`

	// uncachedSQL keeps the server from copying each relation's counters, which is safe when only one of them is read.
	uncachedSQL = `SELECT set_config('stats_fetch_consistency', 'none', true)`

	databaseSQL = `SELECT pg_postmaster_start_time(), pg_backend_pid(), pg_stat_get_db_xact_rollback(oid), pg_stat_get_tuples_updated('pg_index'::regclass)
	FROM pg_database WHERE datname = current_database()`

	tableBlocksSQL = `SELECT oid, relnamespace, reltoastrelid, relkind = 'p',
		pg_stat_get_blocks_fetched(oid), pg_stat_get_blocks_hit(oid),
		pg_stat_get_blocks_fetched(nullif(reltoastrelid, 0)), pg_stat_get_blocks_hit(nullif(reltoastrelid, 0)),
		CASE WHEN relispartition THEN (SELECT inhparent FROM pg_inherits WHERE inhrelid = pg_class.oid LIMIT 1) END, relname, relpages,
		pg_stat_get_vacuum_count(oid) + pg_stat_get_autovacuum_count(oid) + pg_stat_get_analyze_count(oid) + pg_stat_get_autoanalyze_count(oid),
		pg_stat_get_numscans(oid), pg_stat_get_tuples_returned(oid),
		pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)
	FROM pg_class WHERE relkind IN ('r', 'm', 'p') AND relpersistence <> 't' AND oid `

	indexCountersSQL = `SELECT indexrelid, pg_stat_get_blocks_fetched(indexrelid), pg_stat_get_blocks_hit(indexrelid),
		pg_stat_get_numscans(indexrelid), pg_stat_get_tuples_returned(indexrelid)`
	indexBlocksSQL = indexCountersSQL + `, indrelid, indisvalid, indnkeyatts FROM pg_index WHERE indexrelid `

	everyOID, listedOIDs = ">= 16384", "= ANY ($1::oid[])"
)

// fullReadInterval bounds how late a change is seen that leaves no mark, such as an index turning invalid on a standby.
const fullReadInterval = 5 * time.Minute

// A BlockReader keeps one database's page counters up to date. It looks at one counter of every relation, and
// reads the others only where that one has moved. Tables and Indexes are in the order of their OIDs.
type BlockReader struct {
	stats.BlockCounts
	last, next marks
	fullReadAt time.Time
	// owners has each TOAST table's table.
	owners map[stats.OID]stats.OID
}

type marks struct {
	oids    []stats.OID
	fetched []int64
	// These change with any relation's definition.
	xmins        uint32
	indexUpdates int64
}

// Read brings the counts up to date. The tables and indexes in always are read even if they show no change.
func (b *BlockReader) Read(ctx context.Context, s *Session, always []stats.OID) error {
	counts := stats.BlockCounts{Schemas: make(map[stats.OID]string, len(b.Schemas))}
	queries := []Query{
		{SQL: uncachedSQL},
		{SQL: marksSQL, Each: func(r *Row) {
			b.next.oids, b.next.fetched, b.next.xmins = appendArray(b.next.oids[:0], r), appendArray(b.next.fetched[:0], r), crc32.ChecksumIEEE(r.next())
		}},
		{SQL: databaseSQL, Each: func(r *Row) {
			counts.ServerStartedAt, s.direct, counts.Rollbacks, b.next.indexUpdates = r.Time(), r.Int() == s.PID(), r.Int(), r.Int()
		}},
		{SQL: `SELECT oid, nspname FROM pg_namespace`, Each: func(r *Row) {
			oid := r.OID()
			counts.Schemas[oid] = r.Text()
		}},
	}
	if s.major < 15 {
		queries = queries[1:]
	}
	err := s.Read(ctx, queries...)
	switch {
	case err != nil:
		return err
	case time.Since(b.fullReadAt) < fullReadInterval && counts.ServerStartedAt.Equal(b.ServerStartedAt) &&
		b.next.xmins == b.last.xmins && b.next.indexUpdates == b.last.indexUpdates && slices.Equal(b.next.oids, b.last.oids):
		err = b.readChanged(ctx, s, always)
	default:
		err = b.readAll(ctx, s)
	}
	if err != nil {
		b.fullReadAt = time.Time{}
		return err
	}
	counts.Tables, counts.Indexes, counts.ReadAt = b.Tables, b.Indexes, time.Now()
	b.BlockCounts, b.last, b.next = counts, b.next, b.last
	return nil
}

func (b *BlockReader) readAll(ctx context.Context, s *Session) error {
	b.Tables, b.Indexes, b.owners, b.fullReadAt = b.Tables[:0], b.Indexes[:0], map[stats.OID]stats.OID{}, time.Now()
	err := s.Read(ctx,
		Query{SQL: tableBlocksSQL + everyOID, Each: func(r *Row) {
			t := readTableBlocks(r)
			b.Tables, b.owners[t.ToastOID] = append(b.Tables, t), t.OID
		}},
		Query{SQL: indexBlocksSQL + everyOID, Each: func(r *Row) { b.Indexes = append(b.Indexes, readIndexBlocks(r)) }},
	)
	slices.SortFunc(b.Tables, func(x, y stats.TableBlocks) int { return cmp.Compare(x.OID, y.OID) })
	slices.SortFunc(b.Indexes, func(x, y stats.IndexBlocks) int { return cmp.Compare(x.OID, y.OID) })
	return err
}

func (b *BlockReader) readChanged(ctx context.Context, s *Session, always []stats.OID) error {
	var tables, indexes, invalid []stats.OID
	add := func(oid stats.OID) {
		if b.index(oid) != nil {
			indexes = append(indexes, oid)
		} else {
			tables = append(tables, cmp.Or(b.owners[oid], oid))
		}
	}
	for n, oid := range b.next.oids {
		if b.next.fetched[n] != b.last.fetched[n] {
			add(oid)
		}
	}
	for _, oid := range always {
		add(oid)
	}
	for n := range b.Indexes {
		if !b.Indexes[n].Valid {
			invalid = append(invalid, b.Indexes[n].OID)
		}
	}
	var queries []Query
	ask := func(sql string, oids []stats.OID, each func(*Row)) {
		if slices.Sort(oids); len(oids) > 0 {
			queries = append(queries, Query{SQL: sql, Args: []string{IntArray(slices.Compact(oids))}, Each: each})
		}
	}
	ask(tableBlocksSQL+listedOIDs, tables, func(r *Row) {
		t := readTableBlocks(r)
		if at, found := slices.BinarySearchFunc(b.Tables, t.OID, func(t stats.TableBlocks, oid stats.OID) int { return cmp.Compare(t.OID, oid) }); found {
			b.Tables[at] = t
		}
	})
	ask(indexCountersSQL+" FROM unnest($1::oid[]) indexrelid", indexes, func(r *Row) {
		i := b.index(r.OID())
		i.Blocks, i.Scans, i.TuplesRead = readBlocks(r), r.Int(), r.Int()
	})
	ask(indexBlocksSQL+listedOIDs, invalid, func(r *Row) {
		i := readIndexBlocks(r)
		*b.index(i.OID) = i
	})
	if len(queries) == 0 {
		return nil
	}
	return s.Read(ctx, queries...)
}

func (b *BlockReader) index(oid stats.OID) *stats.IndexBlocks {
	if at, found := slices.BinarySearchFunc(b.Indexes, oid, func(i stats.IndexBlocks, oid stats.OID) int { return cmp.Compare(i.OID, oid) }); found {
		return &b.Indexes[at]
	}
	return nil
}

func readTableBlocks(r *Row) stats.TableBlocks {
	return stats.TableBlocks{
		OID: r.OID(), Schema: r.OID(), ToastOID: r.OID(), Partitioned: r.Bool(), Heap: readBlocks(r), Toast: readBlocks(r),
		Parent: r.OID(), Name: r.Text(), Pages: r.Int(), Maintenance: r.Int(), SeqScans: r.Int(), SeqRowsRead: r.Int(), RowsWritten: r.Int(),
	}
}

func readIndexBlocks(r *Row) stats.IndexBlocks {
	return stats.IndexBlocks{OID: r.OID(), Blocks: readBlocks(r), Scans: r.Int(), TuplesRead: r.Int(), Table: r.OID(), Valid: r.Bool(), Keys: int(r.Int())}
}

package postgres

import (
	"cmp"
	"context"
	"hash/crc32"
	"math"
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
	// pageCountsSQL reads one counter per relation to detect changes. A row's xmin changes with its definition.
	pageCountsSQL = `SELECT array_agg(oid), array_agg(pg_stat_get_blocks_fetched(oid)), array_agg(xmin)
	FROM pg_class WHERE relkind IN ('i', 'r', 't', 'm', 'p', 'I') AND relpersistence <> 't' AND oid >= 16384`
	listedPageCountsSQL = `SELECT array_agg(oid), array_agg(pg_stat_get_blocks_fetched(oid)) FROM unnest($1::oid[]) oid`

	// uncachedSQL keeps the server from copying each relation's counters, which is safe when only one of them is read.
	uncachedSQL = `SELECT set_config('stats_fetch_consistency', 'none', true)`

	databaseSQL = `SELECT pg_postmaster_start_time(), pg_backend_pid(), pg_stat_get_db_xact_rollback(oid), pg_stat_get_tuples_updated('pg_index'::regclass)
	FROM pg_database WHERE datname = current_database()`

	// totalsSQL has the pages of all user relations, a count that moves with DDL, and whether DDL may go uncounted.
	totalsSQL = `SELECT (pg_stat_get_db_blocks_fetched(oid) - (SELECT sum(pg_stat_get_blocks_fetched(oid)) FROM pg_class WHERE oid < 16384 AND NOT relisshared))::int8,
		(SELECT sum(pg_stat_get_tuples_inserted(c) + pg_stat_get_tuples_updated(c) + pg_stat_get_tuples_deleted(c))::int8
			FROM unnest('{pg_class,pg_index,pg_namespace}'::regclass[]) c),
		pg_is_in_recovery() OR EXISTS (SELECT FROM pg_stat_get_progress_info('CREATE INDEX') WHERE datid = d.oid)
	FROM pg_database d WHERE datname = current_database()`

	tableBlocksSQL = `SELECT oid, relnamespace, reltoastrelid, relkind = 'p',
		pg_stat_get_blocks_fetched(oid), pg_stat_get_blocks_hit(oid),
		pg_stat_get_blocks_fetched(nullif(reltoastrelid, 0)), pg_stat_get_blocks_hit(nullif(reltoastrelid, 0)),
		CASE WHEN relispartition THEN (SELECT inhparent FROM pg_inherits WHERE inhrelid = pg_class.oid LIMIT 1) END, relname, relpages,
		pg_stat_get_vacuum_count(oid) + pg_stat_get_autovacuum_count(oid) + pg_stat_get_analyze_count(oid) + pg_stat_get_autoanalyze_count(oid),
		pg_stat_get_numscans(oid), pg_stat_get_tuples_returned(oid),
		pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid), pg_stat_get_tuples_fetched(oid)
	FROM pg_class WHERE relkind IN ('r', 'm', 'p') AND relpersistence <> 't' AND oid `

	indexCountersSQL = `SELECT indexrelid, pg_stat_get_blocks_fetched(indexrelid), pg_stat_get_blocks_hit(indexrelid),
		pg_stat_get_numscans(indexrelid), pg_stat_get_tuples_returned(indexrelid), pg_stat_get_tuples_fetched(indexrelid)`
	indexBlocksSQL = indexCountersSQL + `, indrelid, indisvalid FROM pg_index WHERE indexrelid `

	everyOID, listedOIDs = ">= 16384", "= ANY ($1::oid[])"
)

// fullReadInterval bounds how late a change is seen that moves no counter, such as an index turning invalid on a standby.
const fullReadInterval = 5 * time.Minute

// A BlockReader keeps one database's page counters up to date. It looks at one counter of a relation, and
// reads the others only if that one has moved.
type BlockReader struct {
	stats.BlockCounts
	fullReadAt time.Time
	// definitions changes with any relation's, and totals are those of the last check of every relation.
	definitions definitions
	totals      totals
	// owners has each TOAST table's table.
	owners    map[stats.OID]stats.OID
	functions CounterFunctions
}

// CatalogsReadAt moves whenever a relation's definition has changed, and otherwise every few minutes.
func (b *BlockReader) CatalogsReadAt() time.Time { return b.fullReadAt }

type definitions struct {
	oids, xmins  uint32
	indexUpdates int64
}

type totals struct {
	// unread is the database's pages that the counts do not have.
	unread, ddl  int64
	uncountedDDL bool
}

// A BlockRequest says which relations a reading must look at.
type BlockRequest struct {
	// Tables, if not nil, are looked at with their indexes. The others are left as they
	// were, until MaxUnread of their pages have been touched or a definition has changed.
	Tables    map[stats.OID]bool
	MaxUnread float64
	// Always are tables to read even if they show no change.
	Always []stats.OID
	Now    func() time.Time
}

// Read brings the counts up to date.
func (b *BlockReader) Read(ctx context.Context, s *Session, request BlockRequest) error {
	b.Complete, b.EarlierTables, b.EarlierIndexes = false, map[stats.OID]stats.TableBlocks{}, map[stats.OID]stats.IndexBlocks{}
	functions, err := s.CounterFunctions(ctx)
	b.functions = functions
	enough := false
	if err == nil && request.Tables != nil && request.Now().Sub(b.fullReadAt) < fullReadInterval {
		enough, err = b.checkListed(ctx, s, request)
		request.Always = nil
	}
	if err == nil && !enough {
		b.Complete, err = true, b.checkAll(ctx, s, request)
	}
	if b.ReadAt = request.Now(); err != nil {
		b.fullReadAt = time.Time{}
	}
	return err
}

// A changeCheck is one counter of some relations, with the database's own.
type changeCheck struct {
	changed     []stats.OID
	sameServer  bool
	definitions definitions
	totals      totals
}

func (b *BlockReader) check(ctx context.Context, s *Session, pageCounts Query, more ...Query) (l changeCheck, err error) {
	pageCounts.SQL = b.functions.OfRelations(pageCounts.SQL)
	pageCounts.Each = func(r *Row) {
		oids, fetched := r.next(), r.next()
		pages := arrayOf[int64](fetched)
		for n, oid := range arrayOf[stats.OID](oids) {
			if pages[n] != b.fetched(oid) {
				l.changed = append(l.changed, oid)
			}
		}
		if len(r.values) > 0 {
			l.definitions.oids, l.definitions.xmins = crc32.ChecksumIEEE(oids), crc32.ChecksumIEEE(r.next())
		}
	}
	queries := append([]Query{{SQL: uncachedSQL}, pageCounts, {SQL: databaseSQL, Each: func(r *Row) {
		startedAt := r.Time()
		l.sameServer, b.ServerStartedAt = startedAt.Equal(b.ServerStartedAt), startedAt
		s.direct, b.Rollbacks, l.definitions.indexUpdates = r.Int() == s.PID(), r.Int(), r.Int()
	}}, {SQL: b.functions.OfRelations(totalsSQL), Each: func(r *Row) { l.totals = totals{r.Int(), r.Int(), r.Bool()} }}}, more...)
	if s.Major() < 15 {
		queries = queries[1:]
	}
	err = s.Read(ctx, queries...)
	return l, err
}

// checkListed reports whether the other relations can stay unread.
func (b *BlockReader) checkListed(ctx context.Context, s *Session, request BlockRequest) (enough bool, err error) {
	var oids []stats.OID
	for oid := range request.Tables {
		if t := b.Table(oid); t != nil {
			if oids = append(oids, oid); t.ToastOID != 0 {
				oids = append(oids, t.ToastOID)
			}
		}
	}
	for n := range b.Indexes {
		if i := &b.Indexes[n]; request.Tables[cmp.Or(b.owners[i.Table], i.Table)] {
			oids = append(oids, i.OID)
		}
	}
	l, err := b.check(ctx, s, Query{SQL: listedPageCountsSQL, Args: []string{IntArray(oids)}})
	if err != nil || !l.sameServer {
		b.fullReadAt = time.Time{}
		return false, err
	}
	err = b.readChanged(ctx, s, append(l.changed, request.Always...))
	unread := math.Abs(float64(l.totals.unread - b.Pages() - b.totals.unread))
	return unread < request.MaxUnread && l.totals.ddl == b.totals.ddl && !l.totals.uncountedDDL, err
}

func (b *BlockReader) checkAll(ctx context.Context, s *Session, request BlockRequest) error {
	schemas := make(map[stats.OID]string, len(b.Schemas))
	l, err := b.check(ctx, s, Query{SQL: pageCountsSQL}, Query{SQL: `SELECT oid, nspname FROM pg_namespace`, Each: func(r *Row) {
		oid := r.OID()
		schemas[oid] = r.Text()
	}})
	switch {
	case err != nil:
		return err
	case l.sameServer && l.definitions == b.definitions && request.Now().Sub(b.fullReadAt) < fullReadInterval:
		err = b.readChanged(ctx, s, append(l.changed, request.Always...))
	default:
		b.fullReadAt, err = request.Now(), b.readAll(ctx, s)
	}
	l.totals.unread -= b.Pages()
	b.Schemas, b.definitions, b.totals = schemas, l.definitions, l.totals
	return err
}

// fetched is what pg_stat_get_blocks_fetched last gave for a relation.
func (b *BlockReader) fetched(oid stats.OID) int64 {
	if i := b.Index(oid); i != nil {
		return i.Pages()
	}
	switch t := b.Table(cmp.Or(b.owners[oid], oid)); {
	case t == nil:
		return 0
	case t.OID == oid:
		return t.Heap.Pages()
	default:
		return t.Toast.Pages()
	}
}

func (b *BlockReader) readAll(ctx context.Context, s *Session) error {
	tables, indexes := make([]stats.TableBlocks, 0, len(b.Tables)), make([]stats.IndexBlocks, 0, len(b.Indexes))
	err := s.Read(ctx,
		Query{SQL: tableBlocksSQL + everyOID, Each: func(r *Row) { tables = append(tables, readTableBlocks(r)) }},
		Query{SQL: b.functions.OfIndexes(indexBlocksSQL + everyOID), Each: func(r *Row) { indexes = append(indexes, readIndexBlocks(r)) }},
	)
	if err != nil {
		return err
	}
	b.Replace(tables, indexes)
	b.owners = map[stats.OID]stats.OID{}
	for _, t := range tables {
		if t.ToastOID != 0 {
			b.owners[t.ToastOID] = t.OID
		}
	}
	return nil
}

func (b *BlockReader) readChanged(ctx context.Context, s *Session, changed []stats.OID) error {
	var tables, indexes, invalid []stats.OID
	for _, oid := range changed {
		if b.Index(oid) != nil {
			indexes = append(indexes, oid)
		} else {
			tables = append(tables, cmp.Or(b.owners[oid], oid))
		}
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
	ask(tableBlocksSQL+listedOIDs, tables, func(r *Row) { b.UpdateTable(readTableBlocks(r)) })
	ask(b.functions.OfIndexes(indexCountersSQL+" FROM unnest($1::oid[]) indexrelid"), indexes, func(r *Row) {
		i := *b.Index(r.OID())
		i.Blocks, i.Scans, i.TuplesRead, i.TuplesFetched = readBlocks(r), r.Int(), r.Int(), r.Int()
		b.UpdateIndex(i)
	})
	ask(b.functions.OfIndexes(indexBlocksSQL+listedOIDs), invalid, func(r *Row) { b.UpdateIndex(readIndexBlocks(r)) })
	if len(queries) == 0 {
		return nil
	}
	return s.Read(ctx, queries...)
}

func readTableBlocks(r *Row) stats.TableBlocks {
	return stats.TableBlocks{
		OID: r.OID(), Schema: r.OID(), ToastOID: r.OID(), Partitioned: r.Bool(), Heap: readBlocks(r), Toast: readBlocks(r),
		Parent: r.OID(), Name: r.Text(), Pages: r.Int(), Maintenance: r.Int(), SeqScans: r.Int(), SeqRowsRead: r.Int(), RowsWritten: r.Int(),
		BitmapFetched: r.Int(),
	}
}

func readIndexBlocks(r *Row) stats.IndexBlocks {
	return stats.IndexBlocks{OID: r.OID(), Blocks: readBlocks(r), Scans: r.Int(), TuplesRead: r.Int(), TuplesFetched: r.Int(), Table: r.OID(), Valid: r.Bool()}
}

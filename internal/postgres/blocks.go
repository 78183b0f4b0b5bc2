package postgres

import (
	"context"
	"time"
)

// Blocks counts a relation's buffer accesses.
type Blocks struct{ Hit, Read int64 }

// Plus adds two counts.
func (b Blocks) Plus(other Blocks) Blocks { return Blocks{b.Hit + other.Hit, b.Read + other.Read} }

// readBlocks reads pg_stat_get_blocks_fetched and pg_stat_get_blocks_hit, in that order.
func readBlocks(r *Row) Blocks {
	fetched, hit := r.Int(), r.Int()
	return Blocks{Hit: hit, Read: max(fetched-hit, 0)}
}

// TableBlocks is the little that is read of every table at every collection.
type TableBlocks struct {
	OID, Schema, ToastOID OID
	// Partitioned tables have no storage, and so no counters.
	Partitioned bool
	Heap, Toast Blocks
}

// IndexBlocks is the little that is read of every index at every collection.
type IndexBlocks struct {
	OID, Table OID
	Valid      bool
	Blocks
}

// BlockCounts is one reading of the page counters of a database's user relations.
type BlockCounts struct {
	Tables []TableBlocks
	// Indexes also has those of TOAST and temporary tables, which are not in Tables.
	Indexes []IndexBlocks
	Schemas map[OID]string
	// ServerStartedAt tells whether the connection reached the expected server.
	ServerStartedAt time.Time
	ReadAt          time.Time
}

// The functions behind the pg_stat views cost a seventh of the views. OIDs below 16384 are the system's.
const (
	tableBlocksSQL = `SELECT oid, relnamespace, reltoastrelid, relkind = 'p',
		pg_stat_get_blocks_fetched(oid), pg_stat_get_blocks_hit(oid),
		pg_stat_get_blocks_fetched(nullif(reltoastrelid, 0)), pg_stat_get_blocks_hit(nullif(reltoastrelid, 0))
	FROM pg_class WHERE relkind IN ('r', 'm', 'p') AND relpersistence <> 't' AND oid >= 16384`

	indexBlocksSQL = `SELECT indexrelid, indrelid, indisvalid,
		pg_stat_get_blocks_fetched(indexrelid), pg_stat_get_blocks_hit(indexrelid)
	FROM pg_index WHERE indexrelid >= 16384`
)

// BlockCounts reads every user table's and index's page counters into counts, reusing its memory.
func (s *Session) BlockCounts(ctx context.Context, counts *BlockCounts) error {
	*counts = BlockCounts{Tables: counts.Tables[:0], Indexes: counts.Indexes[:0], Schemas: map[OID]string{}}
	err := s.Read(ctx,
		Query{SQL: tableBlocksSQL, Each: func(r *Row) {
			counts.Tables = append(counts.Tables, TableBlocks{
				OID: r.OID(), Schema: r.OID(), ToastOID: r.OID(), Partitioned: r.Bool(), Heap: readBlocks(r), Toast: readBlocks(r),
			})
		}},
		Query{SQL: indexBlocksSQL, Each: func(r *Row) {
			counts.Indexes = append(counts.Indexes, IndexBlocks{OID: r.OID(), Table: r.OID(), Valid: r.Bool(), Blocks: readBlocks(r)})
		}},
		Query{SQL: `SELECT oid, nspname, pg_postmaster_start_time() FROM pg_namespace`, Each: func(r *Row) {
			oid := r.OID()
			counts.Schemas[oid], counts.ServerStartedAt = r.Text(), r.Time()
		}},
	)
	counts.ReadAt = time.Now()
	return err
}

package stats

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// Blocks counts a relation's buffer accesses.
type Blocks struct{ Hit, Read int64 }

// Add adds two counts.
func (b Blocks) Add(other Blocks) Blocks { return Blocks{b.Hit + other.Hit, b.Read + other.Read} }

// Pages counts the accesses, in cache or not.
func (b Blocks) Pages() int64 { return b.Hit + b.Read }

// TableBlocks is what is known of every table.
type TableBlocks struct {
	OID, Schema, ToastOID OID
	// Parent is zero unless the table is a partition.
	Parent OID
	Name   string
	// Partitioned tables have no storage, and so no counters.
	Partitioned bool
	Heap, Toast Blocks
	// Pages is the heap's size at the last vacuum or analyze, and Maintenance counts those.
	Pages, Maintenance                 int64
	SeqScans, SeqRowsRead, RowsWritten int64
	// BitmapFetched is the live rows that bitmap scans fetched. Those of other index scans are counted on the index.
	BitmapFetched int64
}

// IndexBlocks is what is known of every index.
type IndexBlocks struct {
	OID, Table OID
	Valid      bool
	Blocks
	Scans, TuplesRead, TuplesFetched int64
}

// Table is the rest of what is known of a table, read only for those worth exporting.
type Table struct {
	Schema, Name string
	// Bytes is the heap's size at the last vacuum or analyze. The size functions would wait for locks.
	Bytes                      int64
	SeqScans, SeqRowsRead      int64
	Inserted, Updated, Deleted int64
	// CountsRows is false on a standby, where LiveRows and DeadRows are always zero.
	CountsRows              bool
	LiveRows, DeadRows      int64
	LastVacuum, LastAnalyze time.Time
}

// Index is the rest of what is known of an index, read only for those worth exporting.
type Index struct {
	Schema, Table, Name string
	// Bytes is the size at the last vacuum, analyze or build.
	Bytes                            int64
	Scans, TuplesRead, TuplesFetched int64
	Partial                          bool
	// Building is true while an index build is running on its table.
	Building bool
}

// A RelationCandidate is one relation that a name in a statement may stand for.
type RelationCandidate struct {
	Relation OID
	Schema   string
	// Tables are the relation itself, its partitions, and what a view reads.
	Tables []OID
	// Denied is set if the statement's role may not use the relation. Columns counts its columns that the text names.
	Denied  bool
	Columns int
}

// BlockCounts are the page counters of a database's user relations, in the order of their OIDs.
type BlockCounts struct {
	Tables []TableBlocks
	// Indexes also has those of TOAST and temporary tables, which are not in Tables.
	Indexes []IndexBlocks
	// EarlierTables and EarlierIndexes have the rows that the last reading changed, as they were. That of a new relation is empty.
	EarlierTables  map[OID]TableBlocks
	EarlierIndexes map[OID]IndexBlocks
	// Complete is set if the last reading looked at every relation.
	Complete bool
	Schemas  map[OID]string
	// Rollbacks counts the database's transactions that were rolled back.
	Rollbacks int64
	// ServerStartedAt tells whether the connection reached the expected server.
	ServerStartedAt time.Time
	ReadAt          time.Time
}

// Table returns a table's row, or nil.
func (c *BlockCounts) Table(oid OID) *TableBlocks {
	if at := sort.Search(len(c.Tables), func(n int) bool { return c.Tables[n].OID >= oid }); at < len(c.Tables) && c.Tables[at].OID == oid {
		return &c.Tables[at]
	}
	return nil
}

// Index returns an index's row, or nil.
func (c *BlockCounts) Index(oid OID) *IndexBlocks {
	if at := sort.Search(len(c.Indexes), func(n int) bool { return c.Indexes[n].OID >= oid }); at < len(c.Indexes) && c.Indexes[at].OID == oid {
		return &c.Indexes[at]
	}
	return nil
}

// Pages adds up all relations' pages.
func (c *BlockCounts) Pages() (sum int64) {
	for n := range c.Tables {
		sum += c.Tables[n].Heap.Pages() + c.Tables[n].Toast.Pages()
	}
	for n := range c.Indexes {
		sum += c.Indexes[n].Pages()
	}
	return sum
}

// UpdateTable replaces a known table's row.
func (c *BlockCounts) UpdateTable(row TableBlocks) {
	if known := c.Table(row.OID); known != nil {
		keepEarlier(c.EarlierTables, row.OID, known, row)
		*known = row
	}
}

// UpdateIndex replaces a known index's row.
func (c *BlockCounts) UpdateIndex(row IndexBlocks) {
	if known := c.Index(row.OID); known != nil {
		keepEarlier(c.EarlierIndexes, row.OID, known, row)
		*known = row
	}
}

// Replace replaces all rows.
func (c *BlockCounts) Replace(tables []TableBlocks, indexes []IndexBlocks) {
	slices.SortFunc(tables, func(a, b TableBlocks) int { return cmp.Compare(a.OID, b.OID) })
	slices.SortFunc(indexes, func(a, b IndexBlocks) int { return cmp.Compare(a.OID, b.OID) })
	if len(c.Tables) > 0 {
		for _, row := range tables {
			keepEarlier(c.EarlierTables, row.OID, c.Table(row.OID), row)
		}
		for _, row := range indexes {
			keepEarlier(c.EarlierIndexes, row.OID, c.Index(row.OID), row)
		}
	}
	c.Tables, c.Indexes = tables, indexes
}

func keepEarlier[R comparable](earlier map[OID]R, oid OID, known *R, row R) {
	if known == nil {
		known = new(R)
	}
	if _, kept := earlier[oid]; !kept && *known != row {
		earlier[oid] = *known
	}
}

// EarlierTable is a table's row before the last reading. existed is false for a new table.
func (c *BlockCounts) EarlierTable(row TableBlocks) (earlier TableBlocks, existed bool) {
	if earlier, changed := c.EarlierTables[row.OID]; changed {
		return earlier, earlier.OID != 0
	}
	return row, true
}

// EarlierIndex is an index's row before the last reading. existed is false for a new index.
func (c *BlockCounts) EarlierIndex(row IndexBlocks) (earlier IndexBlocks, existed bool) {
	if earlier, changed := c.EarlierIndexes[row.OID]; changed {
		return earlier, earlier.OID != 0
	}
	return row, true
}

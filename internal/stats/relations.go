package stats

import "time"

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
}

// IndexBlocks is what is known of every index.
type IndexBlocks struct {
	OID, Table OID
	Valid      bool
	Blocks
	Keys              int
	Scans, TuplesRead int64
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

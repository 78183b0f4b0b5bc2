package stats

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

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

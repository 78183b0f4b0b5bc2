package monitor

import (
	"hash/maphash"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// IndexSets has, for each table of a database, a number that changes when an index is created, dropped, or turns valid or invalid.
// A table that does not exist has 0. The map is shared and must not be changed.
type IndexSets map[stats.OID]uint64

var indexSeed = maphash.MakeSeed()

func newIndexSets(counts *stats.BlockCounts) IndexSets {
	sets := make(IndexSets, len(counts.Tables))
	for n := range counts.Tables {
		sets[counts.Tables[n].OID] = 1
	}
	for _, i := range counts.Indexes {
		if sets[i.Table] != 0 {
			sets[i.Table] += maphash.Comparable(indexSeed, stats.IndexBlocks{OID: i.OID, Valid: i.Valid})
		}
	}
	return sets
}

// Includes reports whether every table of earlier still has the same indexes.
func (s IndexSets) Includes(earlier IndexSets) bool {
	for table, set := range earlier {
		if s[table] != set {
			return false
		}
	}
	return true
}

func (w *relationTracker) indexSets(databaseOID stats.OID) IndexSets {
	if db := w.databases[databaseOID]; db != nil {
		return db.indexSets
	}
	return nil
}

package sandbox

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// ownLocks covers the system catalogs that a transaction has open, its own IDs and the sequence.
const ownLocks = 50

// readingLocks is what a query on the real tables takes. A generic plan locks every partition and index.
func readingLocks(catalog *stats.Catalog) int { return ownLocks + len(namesOf(catalog)) }

// copyLocks is what dropping a copy takes, in the one transaction of a disconnect or of DISCARD TEMP: a lock for
// every object. Making, filling and vacuuming it take fewer. Behind a pooler all of that is one transaction.
func copyLocks(catalog *stats.Catalog, major int, pooled bool) int {
	const tableObjects = 5 // itself, its row type and array type, and its TOAST table and index; a view has fewer
	count := func(is bool) int { return map[bool]int{true: 1}[is] }
	each := tableObjects + count(major < 14)      // a TOAST table then has a row type
	locks := ownLocks + each*len(catalog.Roots()) // a rehearsal keeps some rows beside each
	for _, table := range catalog.Relations {
		partition := table.Bound != ""
		locks += each + len(table.Statistics) + len(table.Checks)*count(!partition)
		for _, i := range table.Indexes {
			locks += 1 + count(i.Constraint && !partition)
		}
		for _, column := range table.Columns {
			locks += count(column.NotNull && major >= 18) + count(column.Stored+column.Virtual != "")
		}
	}
	for _, root := range catalog.Roots() {
		for _, column := range root.Columns {
			locks += count(column.Default != "" || column.Identity)
		}
	}
	return locks + count(pooled)*readingLocks(catalog)
}

// mayLock keeps a transaction within a quarter of the server's lock table. Once that is full, any session's statement can fail.
func (s *Sandbox) mayLock(what string, locks int) error {
	if most := int(s.backend.lockTable / 4); locks > most {
		return fmt.Errorf("%s would take up to %s at once, and pgflatline takes at most %s, a quarter of the server's lock table: "+
			"name one partition in the statement, or use a server with a higher max_locks_per_transaction", what, human.Count(float64(locks), "lock"), human.Number(float64(most)))
	}
	return nil
}

package stats

import "github.com/pgflatline/pgflatline/internal/sqltext"

// An IndexState is what shows that an index has been created, dropped, rebuilt or left invalid.
type IndexState struct {
	OID, Table OID
	Name       sqltext.Name
	// File and TableFile are pg_class.relfilenode, which a rebuild changes.
	File, TableFile OID
	Valid, Building bool
	// Partitioned is set for a partitioned table's index, and Constraint for a constraint's.
	Partitioned, Constraint bool
	// StaleStatistics is set if the table has never been analyzed, or a tenth of its rows have changed since.
	StaleStatistics bool
	// Definition is its CREATE INDEX, or empty if a lock kept that from being read.
	Definition string
}

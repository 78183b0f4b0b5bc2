package stats

import "time"

// StatementKey identifies an entry of pg_stat_statements.
type StatementKey struct {
	QueryID        int64
	Role, Database OID
	TopLevel       bool
}

// StatementCounters are an entry's totals, in the server's units.
type StatementCounters struct {
	Calls, Rows                          int64
	BlocksHit, BlocksRead, BlocksDirtied int64
	TempBlocksRead, TempBlocksWritten    int64
	WALRecords, WALBytes                 int64
	ExecMillis, PlanMillis               float64
	ReadMillis, WriteMillis              float64
}

// Statement is an entry of pg_stat_statements, without its text.
type Statement struct {
	StatementKey
	StatementCounters
	// Since changes when the entry starts again from zero. Before 1.11 only a full reset shows.
	Since int64
}

// StatementTable is one reading of pg_stat_statements.
type StatementTable struct {
	Entries []Statement
	// Hidden counts other roles' entries that we lack the privilege to identify.
	Hidden int
	// Evictions counts the times that entries were evicted; -1 before 1.9.
	Evictions int64
	ReadAt    time.Time
}

// Accumulate adds another entry's totals to c.
func (c *StatementCounters) Accumulate(other StatementCounters) {
	c.Calls += other.Calls
	c.Rows += other.Rows
	c.BlocksHit += other.BlocksHit
	c.BlocksRead += other.BlocksRead
	c.BlocksDirtied += other.BlocksDirtied
	c.TempBlocksRead += other.TempBlocksRead
	c.TempBlocksWritten += other.TempBlocksWritten
	c.WALRecords += other.WALRecords
	c.WALBytes += other.WALBytes
	c.ExecMillis += other.ExecMillis
	c.PlanMillis += other.PlanMillis
	c.ReadMillis += other.ReadMillis
	c.WriteMillis += other.WriteMillis
}

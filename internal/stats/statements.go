package stats

import (
	"slices"
	"time"
)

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
	LocalBlocksWritten                   int64
	WALRecords, WALBytes                 int64
	ExecMillis, PlanMillis               float64
	ReadMillis, WriteMillis              float64
	// ExecMillisSquared is the sum of each call's squared time. It is 0 until the entry has touched many pages.
	ExecMillisSquared float64
	// MinExecMillis is the fastest call's time, and is 0 for as long.
	MinExecMillis float64
	// GenericPlanCalls and CustomPlanCalls are 0 before 1.13.
	GenericPlanCalls, CustomPlanCalls int64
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
	c.GenericPlanCalls += other.GenericPlanCalls
	c.CustomPlanCalls += other.CustomPlanCalls
	c.Rows += other.Rows
	c.BlocksHit += other.BlocksHit
	c.BlocksRead += other.BlocksRead
	c.BlocksDirtied += other.BlocksDirtied
	c.TempBlocksRead += other.TempBlocksRead
	c.TempBlocksWritten += other.TempBlocksWritten
	c.LocalBlocksWritten += other.LocalBlocksWritten
	c.WALRecords += other.WALRecords
	c.WALBytes += other.WALBytes
	c.ExecMillis += other.ExecMillis
	c.ExecMillisSquared += other.ExecMillisSquared
	c.MinExecMillis = min(c.MinExecMillis, other.MinExecMillis)
	c.PlanMillis += other.PlanMillis
	c.ReadMillis += other.ReadMillis
	c.WriteMillis += other.WriteMillis
}

// Usage is the totals as work, over no known time.
func (c StatementCounters) Usage() Usage {
	return Usage{
		Calls: float64(c.Calls), Rows: float64(c.Rows), BlocksHit: float64(c.BlocksHit), BlocksRead: float64(c.BlocksRead),
		WALRecords: float64(c.WALRecords), TempBlocks: float64(c.TempBlocksWritten), ExecSeconds: c.ExecMillis / 1000,
		LocalBlocks: float64(c.LocalBlocksWritten),
	}
}

// Extension is pg_stat_statements as installed in one database.
type Extension struct {
	Schema  string
	Version string
	// CanUseSchema and CanExecute are our role's privileges on it.
	CanUseSchema, CanExecute bool
	// Columns are those of the pg_stat_statements view.
	Columns []string
	// HasInfo is whether our role can read pg_stat_statements_info.
	HasInfo bool
}

// TooOld reports a version before 1.8, which has no WAL or execution time.
func (e *Extension) TooOld() bool { return !e.HasColumn("total_exec_time") }

// Usable reports whether the extension is there and can be read.
func (e *Extension) Usable() bool {
	return e != nil && !e.TooOld() && e.CanUseSchema && e.CanExecute
}

// HasTopLevel reports whether nested statements are told from top-level ones (1.9 and later).
func (e *Extension) HasTopLevel() bool { return e.HasColumn("toplevel") }

// HasColumn reports whether this version of the view has a column.
func (e *Extension) HasColumn(column string) bool { return slices.Contains(e.Columns, column) }

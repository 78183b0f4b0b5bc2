package postgres

import (
	"context"
	"fmt"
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
	// Evictions counts the times that entries were discarded to make room; -1 before 1.9.
	Evictions int64
	ReadAt    time.Time
}

// Statements reads every entry into table, reusing its memory. It never touches the text file.
func (s *Session) Statements(ctx context.Context, e *Extension, table *StatementTable) error {
	*table = StatementTable{Entries: table.Entries[:0], Evictions: -1}
	var queries []Query
	var resetAt int64
	if e.hasInfo {
		queries = append(queries, Query{
			SQL:  "SELECT dealloc, stats_reset FROM " + e.function("pg_stat_statements_info") + "()",
			Each: func(r *Row) { table.Evictions, resetAt = r.Int(), r.Int() },
		})
	}
	queries = append(queries, Query{SQL: statementsSQL(e), Each: func(r *Row) {
		if r.NextIsNull() {
			table.Hidden++
			return
		}
		table.Entries = append(table.Entries, Statement{
			StatementKey: StatementKey{QueryID: r.Int(), Role: r.OID(), Database: r.OID(), TopLevel: r.Bool()},
			StatementCounters: StatementCounters{
				Calls: r.Int(), Rows: r.Int(), BlocksHit: r.Int(), BlocksRead: r.Int(), BlocksDirtied: r.Int(),
				TempBlocksRead: r.Int(), TempBlocksWritten: r.Int(), WALRecords: r.Int(), WALBytes: r.Int(),
				ExecMillis: r.Float(), PlanMillis: r.Float(), ReadMillis: r.Float(), WriteMillis: r.Float(),
			},
			Since: max(r.Int(), resetAt),
		})
	}})
	err := s.Read(ctx, queries...)
	table.ReadAt = time.Now()
	if !e.TellsLevels() {
		table.Entries = mergeDuplicates(table.Entries)
	}
	return err
}

func statementsSQL(e *Extension) string {
	return fmt.Sprintf(`SELECT queryid, userid, dbid, %s, calls, rows, shared_blks_hit, shared_blks_read, shared_blks_dirtied,
	temp_blks_read, temp_blks_written, wal_records, wal_bytes::int8, total_exec_time, total_plan_time, %s, %s, %s
	FROM %s(false)`,
		e.columnOr("toplevel", "true"),
		e.columnOr("shared_blk_read_time", "blk_read_time"), e.columnOr("shared_blk_write_time", "blk_write_time"),
		e.columnOr("stats_since", "0"), e.function("pg_stat_statements"))
}

// mergeDuplicates adds up the top-level and nested entries of one statement,
// which an extension before 1.9 on a newer server shows under the same key.
func mergeDuplicates(entries []Statement) []Statement {
	position := make(map[StatementKey]int, len(entries))
	merged := entries[:0]
	for _, entry := range entries {
		if at, seen := position[entry.StatementKey]; seen {
			merged[at].add(entry.StatementCounters)
			continue
		}
		position[entry.StatementKey] = len(merged)
		merged = append(merged, entry)
	}
	return merged
}

func (c *StatementCounters) add(other StatementCounters) {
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

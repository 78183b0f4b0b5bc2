package postgres

import (
	"context"
	"fmt"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// Statements reads every entry into table, reusing its memory. It never touches the text file. The caller sets ReadAt.
func (s *Session) Statements(ctx context.Context, e *stats.Extension, table *stats.StatementTable) error {
	*table = stats.StatementTable{Entries: table.Entries[:0], Evictions: -1}
	var queries []Query
	var resetAt int64
	if e.HasInfo {
		queries = append(queries, Query{
			SQL:  "SELECT dealloc, stats_reset FROM " + extensionFunction(e, "pg_stat_statements_info") + "()",
			Each: func(r *Row) { table.Evictions, resetAt = r.Int(), r.Int() },
		})
	}
	queries = append(queries, Query{SQL: statementsSQL(e), Each: func(r *Row) {
		if r.NextIsNull() {
			table.Hidden++
			return
		}
		table.Entries = append(table.Entries, stats.Statement{
			StatementKey: stats.StatementKey{QueryID: r.Int(), Role: r.OID(), Database: r.OID(), TopLevel: r.Bool()},
			StatementCounters: stats.StatementCounters{
				Calls: r.Int(), Rows: r.Int(), BlocksHit: r.Int(), BlocksRead: r.Int(), BlocksDirtied: r.Int(),
				TempBlocksRead: r.Int(), TempBlocksWritten: r.Int(), LocalBlocksWritten: r.Int(), WALRecords: r.Int(), WALBytes: r.Int(),
				ExecMillis: r.Float(), PlanMillis: r.Float(), ReadMillis: r.Float(), WriteMillis: r.Float(),
				ExecMillisSquared: r.Float(), MinExecMillis: r.Float(), GenericPlanCalls: r.Int(), CustomPlanCalls: r.Int(),
			},
			Since: max(r.Int(), resetAt),
		})
	}})
	err := s.Read(ctx, queries...)
	if !e.HasTopLevel() {
		table.Entries = mergeDuplicates(table.Entries)
	}
	return err
}

// statementsSQL sends NULL for the counters that are mostly zero, which costs the server less.
// The spread of times is left out too, until an entry has touched enough pages to hide a costly caller.
func statementsSQL(e *stats.Extension) string {
	const busy = "shared_blks_hit + shared_blks_read >= 1000"
	return fmt.Sprintf(`SELECT queryid, userid, dbid, %s, calls, rows, shared_blks_hit, nullif(shared_blks_read, 0), nullif(shared_blks_dirtied, 0),
	nullif(temp_blks_read, 0), nullif(temp_blks_written, 0), nullif(local_blks_written, 0),
	nullif(wal_records, 0), CASE WHEN wal_records > 0 THEN wal_bytes::int8 END,
	total_exec_time, nullif(total_plan_time, 0), nullif(%s, 0), nullif(%s, 0),
	CASE WHEN `+busy+` THEN calls * (stddev_exec_time * stddev_exec_time + mean_exec_time * mean_exec_time) END,
	CASE WHEN `+busy+` THEN min_exec_time END, %s, %s, %s
	FROM %s(false)`,
		columnOr(e, "toplevel", "true"),
		columnOr(e, "shared_blk_read_time", "blk_read_time"), columnOr(e, "shared_blk_write_time", "blk_write_time"),
		columnOr(e, "generic_plan_calls", "NULL"), columnOr(e, "custom_plan_calls", "NULL"), columnOr(e, "stats_since", "NULL"), extensionFunction(e, "pg_stat_statements"))
}

// mergeDuplicates adds up the top-level and nested entries of one statement,
// which an extension before 1.9 on a newer server shows under the same key.
func mergeDuplicates(entries []stats.Statement) []stats.Statement {
	position := make(map[stats.StatementKey]int, len(entries))
	merged := entries[:0]
	for _, entry := range entries {
		if at, seen := position[entry.StatementKey]; seen {
			merged[at].Accumulate(entry.StatementCounters)
			continue
		}
		position[entry.StatementKey] = len(merged)
		merged = append(merged, entry)
	}
	return merged
}

package metrics

import (
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

type statement = monitor.Statement

func exportedStatements(v *monitor.Snapshot) []statement {
	if v.Statements == nil {
		return nil
	}
	return v.Statements.Exported
}

func statementLabelValues(s *statement) []string {
	return []string{s.DatabaseName, s.RoleName, strconv.FormatInt(s.QueryID, 10), strconv.FormatBool(s.TopLevel)}
}

var statementMetrics = metricGroup[statement]{
	items:       exportedStatements,
	labels:      StatementLabels,
	labelValues: statementLabelValues,
	metrics: []metric[statement]{
		counter("statement_calls_total", "Executions that completed.", func(s *statement) float64 { return float64(s.Counters.Calls) }),
		counter("statement_rows_total", "Rows returned or affected.", func(s *statement) float64 { return float64(s.Counters.Rows) }),
		counter("statement_exec_seconds_total", "Time spent executing.", func(s *statement) float64 { return s.Counters.ExecMillis / 1000 }),
		counter("statement_plan_seconds_total", "Time spent planning. It increases only with pg_stat_statements.track_planning.",
			func(s *statement) float64 { return s.Counters.PlanMillis / 1000 }),
		counter("statement_shared_blocks_hit_total", "Shared blocks found in cache.", func(s *statement) float64 { return float64(s.Counters.BlocksHit) }),
		counter("statement_shared_blocks_read_total", "Shared blocks read in.", func(s *statement) float64 { return float64(s.Counters.BlocksRead) }),
		counter("statement_shared_blocks_dirtied_total", "Shared blocks dirtied.", func(s *statement) float64 { return float64(s.Counters.BlocksDirtied) }),
		counter("statement_temp_blocks_read_total", "Blocks read from temporary files.", func(s *statement) float64 { return float64(s.Counters.TempBlocksRead) }),
		counter("statement_temp_blocks_written_total", "Blocks written to temporary files.",
			func(s *statement) float64 { return float64(s.Counters.TempBlocksWritten) }),
		counter("statement_block_read_seconds_total", "Time spent reading shared blocks. It increases only with track_io_timing.",
			func(s *statement) float64 { return s.Counters.ReadMillis / 1000 }),
		counter("statement_block_write_seconds_total", "Time spent writing shared blocks. It increases only with track_io_timing.",
			func(s *statement) float64 { return s.Counters.WriteMillis / 1000 }),
		counter("statement_wal_records_total", "WAL records written.", func(s *statement) float64 { return float64(s.Counters.WALRecords) }),
		counter("statement_wal_bytes_total", "WAL written.", func(s *statement) float64 { return float64(s.Counters.WALBytes) }),
		gauge("statement_explained_ratio", "For a finding or a near miss, its pages over those of the tables and indexes that it names. Near 1, the numbers agree.",
			func(s *statement) float64 { ratio, _ := detect.ExplainedRatio(s.Window, s.RelationsWork); return ratio }).when(hasExplainedRatio),
		gauge("statement_relations_pages_per_second", "Pages per second of all the tables and indexes that the statement names, over the exporter's own window.",
			func(s *statement) float64 { return s.RelationsWork.PagesPerSecond() }).when(hasExplainedRatio),
		gauge("statement_poll_pages_per_call", "Pages per call of a statement that repeats and has a tenth of --pages-per-work or more, and so could grow into a finding.",
			func(s *statement) float64 { return s.Window.PerCall(s.Window.Pages()) }).when(func(s *statement) bool { return s.Poll }),
	},
}

func hasExplainedRatio(s *statement) bool {
	_, known := detect.ExplainedRatio(s.Window, s.RelationsWork)
	return known
}

// relationsPerStatement bounds the series that tie statements to relations.
const relationsPerStatement = 3

type statementRelation struct {
	*statement
	monitor.RelationLoad
}

var statementRelationMetrics = metricGroup[statementRelation]{
	items: func(v *monitor.Snapshot) (items []statementRelation) {
		statements := exportedStatements(v)
		for i := range statements {
			for _, load := range statements[i].Relations[:min(len(statements[i].Relations), relationsPerStatement)] {
				items = append(items, statementRelation{&statements[i], load})
			}
		}
		return items
	},
	labels: slices.Concat(StatementLabels, relationLabels),
	labelValues: func(r *statementRelation) []string {
		return append(statementLabelValues(r.statement), r.Schema, r.Table, r.Index)
	},
	metrics: []metric[statementRelation]{
		gauge("statement_relation_pages_per_second", "For a finding or a near miss, the pages of each of the three busiest relations that it names, whoever reads them. Without indexrelname it is the heap.",
			func(r *statementRelation) float64 { return r.Work.PagesPerSecond() }),
	},
}

var statementInfoMetrics = infoGroup("statement_info", "A statement's kind, fingerprint and redacted text. Without its text the kind is unknown. pgflatline's own statements have the kind utility.",
	exportedStatements, slices.Concat(StatementLabels, []string{"kind", "fingerprint", "query"}),
	func(s *statement) []string {
		return append(statementLabelValues(s), s.Text.Kind.Label(), s.Text.Fingerprint.Label(), s.Text.Redacted)
	})

var statementTableMetrics = metricGroup[monitor.Snapshot]{
	items: where(wholeSnapshot, func(v *monitor.Snapshot) bool { return v.Statements != nil }),
	metrics: []metric[monitor.Snapshot]{
		gauge("statements_entries", "Entries in pg_stat_statements.", func(v *monitor.Snapshot) float64 { return float64(v.Statements.Entries) }),
		gauge("statements_max_entries", "pg_stat_statements.max: the entries at which eviction starts.",
			func(v *monitor.Snapshot) float64 { return float64(v.Instance.MaxStatements()) }),
		counter("statements_evictions_total", "Times that the least used entries were evicted. From extension 1.9.",
			func(v *monitor.Snapshot) float64 { return float64(v.Statements.Evictions) }).when(func(v *monitor.Snapshot) bool { return v.Statements.Evictions >= 0 }),
		gauge("omitted_statements", "Entries that are examined but not exported.", func(v *monitor.Snapshot) float64 { return float64(v.Statements.Omitted.Count) }),
		counter("omitted_statement_calls_total", "Top-level calls that no exported series shows, since the exporter started.",
			func(v *monitor.Snapshot) float64 { return v.Statements.Omitted.Work.Calls }),
		counter("omitted_statement_rows_total", "Rows of top-level calls that no exported series shows.", func(v *monitor.Snapshot) float64 { return v.Statements.Omitted.Work.Rows }),
		counter("omitted_statement_exec_seconds_total", "Execution time of top-level calls that no exported series shows.", func(v *monitor.Snapshot) float64 { return v.Statements.Omitted.Work.ExecSeconds }),
		counter("omitted_statement_shared_blocks_hit_total", "Shared blocks found in cache by top-level calls that no exported series shows.",
			func(v *monitor.Snapshot) float64 { return v.Statements.Omitted.Work.BlocksHit }),
		counter("omitted_statement_shared_blocks_read_total", "Shared blocks read in by top-level calls that no exported series shows.",
			func(v *monitor.Snapshot) float64 { return v.Statements.Omitted.Work.BlocksRead }),
	},
}

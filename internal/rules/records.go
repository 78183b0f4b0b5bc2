package rules

import (
	"github.com/pgflatline/pgflatline/internal/metrics"
)

// A recorder lists a group's recording rules, which run in order. Each keeps the labels of its counters.
type recorder struct {
	Builder
	rules []rule
}

// record adds a rule, whose name is level:metric:operation less the window, and returns a selector for its result.
// The user's selector applies there too, so that files generated for different servers can share one Prometheus.
func (r *recorder) record(name, expr string) string {
	name += duration(r.Window)
	r.rules = append(r.rules, rule{Record: name, Expr: expr})
	return r.Series(name)
}

func (r *recorder) rate(counter string, matchers ...string) string {
	return r.Rate(r.Series(metrics.Name(counter+"_total"), matchers...))
}

func (b Builder) statementRecords() []rule {
	r := recorder{Builder: b}
	rate := func(counter string) string { return r.rate("statement_"+counter, `toplevel="true"`) }
	calls := r.record("statement:pgflatline_calls:rate", rate("calls"))
	r.rules[0].comment = "The recorded series are for your own queries: no alert or dashboard of pgflatline's reads them."
	rows := r.record("statement:pgflatline_rows:rate", rate("rows"))
	pages := r.record("statement:pgflatline_pages:rate", lines(rate("shared_blocks_hit"), "+ "+rate("shared_blocks_read")))
	r.record("statement:pgflatline_exec_seconds:rate", rate("exec_seconds"))
	r.record("statement:pgflatline_rows_per_call:ratio_rate", Ratio(rows, calls))
	r.record("statement:pgflatline_pages_per_call:ratio_rate", Ratio(pages, calls))
	r.record("statement:pgflatline_wal_records:rate", rate("wal_records")+" > 0")
	return r.rules
}

func (b Builder) relationRecords() []rule {
	r := recorder{Builder: b}
	hits := r.record("index:pgflatline_blocks_hit:rate", r.rate("index_blocks_hit"))
	reads := r.record("index:pgflatline_blocks_read:rate", r.rate("index_blocks_read"))
	pages := r.record("index:pgflatline_pages:rate", hits+" + "+reads)
	r.record("index:pgflatline_blocks_hit:ratio_rate", Ratio(hits, pages))
	scans := r.record("index:pgflatline_scans:rate", r.rate("index_scans"))
	r.record("index:pgflatline_pages_per_scan:ratio_rate", Ratio(pages, scans))
	r.record("index:pgflatline_tuples_read:rate", r.rate("index_tuples_read"))
	r.record("table:pgflatline_rows_written:rate", r.rate("table_rows_inserted")+" + "+r.rate("table_rows_updated"))
	return r.rules
}

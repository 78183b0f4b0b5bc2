package rules

import (
	"fmt"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// Each of these keeps exactly the labels of the statement's counters. Nothing is
// aggregated and no join lists its labels, so a target may carry labels of its own.
const (
	CallsPerSecond Record = "statement:pgflatline_calls:rate"
	callsInWindow  Record = "statement:pgflatline_calls:increase"
	rowsPerSecond  Record = "statement:pgflatline_rows:rate"
	PagesPerSecond Record = "statement:pgflatline_pages:rate"
	BusyCores      Record = "statement:pgflatline_exec_seconds:rate"
	RowsPerCall    Record = "statement:pgflatline_rows_per_call:ratio_rate"
	PagesPerCall   Record = "statement:pgflatline_pages_per_call:ratio_rate"
	workPerSecond  Record = "statement:pgflatline_work:rate"

	// These are PagesPerSecond again, present only for a finding, and for one of that class.
	Finding       Record = "statement:pgflatline_finding_pages:rate"
	emptyFinding  Record = "statement:pgflatline_empty_finding_pages:rate"
	oneRowFinding Record = "statement:pgflatline_one_row_finding_pages:rate"
	sparseFinding Record = "statement:pgflatline_sparse_finding_pages:rate"
)

const topLevel = `toplevel="true"`

func statementInfo() string     { return metrics.Name("statement_info") }
func statementRelation() string { return metrics.Name("statement_relation_pages_per_second") }

// statementRecords turns the counters into the figures of stats.Usage.
func (p Pack) statementRecords() []rule {
	calls, rows := p.Recorded(CallsPerSecond), p.Recorded(rowsPerSecond)

	// increase() extrapolates, and can make three calls of two. The counter's spread
	// is exact unless it was reset, when increase() is the smaller and the better.
	spread := lines(p.counter("max_over_time", "calls"), "- "+p.counter("min_over_time", "calls"))
	counted := lines(p.counter("increase", "calls")+" < "+nested(spread), "or "+nested(spread))

	// The divisor of detect.PagesPerWork.
	work := lines(
		fmt.Sprintf("%s + %s / %v", calls, nested(p.writersWAL()), detect.WALRecordsPerWork),
		fmt.Sprintf("or %s > %s or %[2]s", rows, calls),
	)

	return []rule{
		p.record(CallsPerSecond, p.counter("rate", "calls")),
		p.record(callsInWindow, counted),
		p.record(rowsPerSecond, p.counter("rate", "rows")),
		p.record(PagesPerSecond, lines(p.counter("rate", "shared_blocks_hit"), "+ "+p.counter("rate", "shared_blocks_read"))),
		p.record(BusyCores, p.counter("rate", "exec_seconds")),
		p.record(RowsPerCall, fmt.Sprintf("%s / (%s > 0)", rows, calls)),
		p.record(PagesPerCall, fmt.Sprintf("%s / (%s > 0)", p.Recorded(PagesPerSecond), calls)),
		p.record(workPerSecond, work),
	}
}

// writersWAL is the WAL records per second of the statements for which detect.Writes holds.
func (p Pack) writersWAL() string {
	return lines(
		fmt.Sprintf("%s > %v * %s", p.counter("rate", "wal_records"), detect.WriterWALPerRow, p.Recorded(rowsPerSecond)),
		"and "+nested(
			fmt.Sprintf("%s >= %v", p.Recorded(RowsPerCall), 1-detect.OneRowTolerance),
			"or "+nested(p.Recorded(CallsPerSecond), "and "+p.ofKind(sqltext.Call)),
		),
	)
}

// findingRecords is detect.Thresholds.Judge in PromQL.
func (p Pack) findingRecords() []rule {
	found, rows := p.Recorded(Finding), p.Recorded(RowsPerCall)
	spilled := p.counter("rate", "temp_blocks_written")
	return []rule{
		p.record(Finding, lines(
			nested(
				fmt.Sprintf("%s >= %v * %s", p.Recorded(PagesPerSecond), p.Thresholds.PagesPerWork, p.Recorded(workPerSecond)),
				"or "+p.Recorded(PagesPerSecond),
				fmt.Sprintf("and %s >= %v * %s", spilled, p.Thresholds.PagesPerWork, p.Recorded(CallsPerSecond)),
				fmt.Sprintf("and %s > %s", spilled, nested(p.writersWAL())),
			),
			fmt.Sprintf("and %s > 0", p.Recorded(CallsPerSecond)),
			fmt.Sprintf("and %s >= %v", p.maxOverTime(PagesPerSecond), p.Thresholds.PagesPerSecond),
			fmt.Sprintf("and %s * 60 >= %v", p.maxOverTime(CallsPerSecond), p.Thresholds.CallsPerMinute),
			fmt.Sprintf("and %s >= %v", p.maxOverTime(callsInWindow), p.Thresholds.MinCalls),
			"unless "+p.ofKind(detect.ExemptKinds...),
		)),
		p.record(emptyFinding, lines(found, fmt.Sprintf("and %s <= %v", rows, detect.EmptyRowsPerCall))),
		p.record(oneRowFinding, lines(found, fmt.Sprintf("and abs(%s - 1) <= %v", rows, detect.OneRowTolerance))),
		p.record(sparseFinding, lines(found, "unless "+p.Recorded(emptyFinding), "unless "+p.Recorded(oneRowFinding))),
	}
}

// counter applies a range function to a statement counter over the window.
func (p Pack) counter(function, name string) string {
	return over(function, p.Series(metrics.Name("statement_"+name+"_total"), topLevel), p.Window)
}

// maxOverTime is a recorded value's recent peak. A failed scrape makes rates dip for up to one
// scrape interval, at each end of the window. Ratios do not dip, so a fix still shows at once.
func (p Pack) maxOverTime(r Record) string {
	return over("max_over_time", p.Recorded(r), p.Window/3)
}

// ofKind is the right side of an "and" or "unless". Those operators, unlike a join,
// accept any number of info series, and the range outlasts a gap in them.
func (p Pack) ofKind(kinds ...sqltext.Kind) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	info := p.Series(statementInfo(), topLevel, fmt.Sprintf("kind=~%q", strings.Join(names, "|")))
	return ignoring(metrics.TextLabels) + " " + over("last_over_time", info, p.Window)
}

package metrics

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

// These keep a server under 5,000 series, besides its queues' and its index changes'. pgflatline_findings counts them all.
const (
	maxFindings    = 30
	maxUnexplained = 10
)

type (
	finding     = monitor.Finding
	unexplained = monitor.UnexplainedReads
)

// unacceptedFirst returns up to limit items, those that are not accepted first.
func unacceptedFirst[T any](items []T, limit int, accepted func(*T) float64) []T {
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(accepted(&a), accepted(&b)) })
	return items[:min(len(items), limit)]
}

func findingAccepted(f *finding) float64         { return oneIf(f.Accepted != nil) }
func unexplainedAccepted(u *unexplained) float64 { return oneIf(u.Accepted != nil) }

func exportedFindings(v *monitor.Snapshot) []finding {
	return unacceptedFirst(v.Found, maxFindings, findingAccepted)
}

func exportedUnexplained(v *monitor.Snapshot) []unexplained {
	return unacceptedFirst(v.Unexplained, maxUnexplained, unexplainedAccepted)
}

// findingLabelValues are a finding's identity, which does not change as its entries come and go.
func findingLabelValues(f *finding) []string {
	user, queryID := f.RoleName, ""
	if f.Pooled {
		user = ""
	}
	if !f.Spread || f.Fingerprint == 0 {
		queryID = strconv.FormatInt(f.QueryID, 10)
	}
	return []string{f.DatabaseName, user, f.Fingerprint.Label(), queryID}
}

var findingCountMetrics = metricGroup[monitor.Snapshot]{
	items: where(wholeSnapshot, func(v *monitor.Snapshot) bool { return v.Statements != nil || len(v.Found) > 0 }),
	metrics: []metric[monitor.Snapshot]{
		gauge("findings", "Findings that are not accepted. The costliest 30 have series of their own.", func(v *monitor.Snapshot) float64 { return float64(len(v.Findings())) }),
	},
}

var findingMetrics = metricGroup[finding]{
	items: exportedFindings, labels: FindingLabels, labelValues: findingLabelValues,
	metrics: []metric[finding]{
		gauge("finding_pages_per_second", "A finding's pages per second, over the exporter's window. It has no user if its entries differ in role or schema, and no queryid once it has had several entries.",
			func(f *finding) float64 { return f.Window.PagesPerSecond() }),
		gauge("finding_calls_per_second", "A finding's calls per second.", func(f *finding) float64 { return f.Window.PerSecond(f.Window.Calls) }),
		gauge("finding_pages_per_call", "A finding's pages per call.", func(f *finding) float64 { return f.Window.PerCall(f.Window.Pages()) }),
		gauge("finding_pages_per_work", "A finding's pages per unit of work, which --pages-per-work is compared with.",
			func(f *finding) float64 { return detect.PagesPerWork(f.Text.Kind, f.Window) }),
		gauge("finding_rows_per_call", "A finding's rows per call.", func(f *finding) float64 { return f.Window.PerCall(f.Window.Rows) }),
		gauge("finding_busy_cores", "A finding's execution seconds per second.", func(f *finding) float64 { return f.BusyCores() }),
		gauge("finding_entries", "The pg_stat_statements entries that are judged together as the finding.", func(f *finding) float64 { return float64(f.Entries) }),
		gauge("finding_accepted", "Whether the accept file accepts the finding.", findingAccepted),
		gauge("finding_polls_queue", "1 for a finding that is a queue's poll.", func(*finding) float64 { return 1 }).when(func(f *finding) bool { return f.PollsQueue }),
		gauge("finding_costly_calls_only", "1 for a finding whose figures are estimates for the few costly calls of a statement that is mostly cheap.",
			func(*finding) float64 { return 1 }).when(func(f *finding) bool { return f.CostlyCallsOnly }),
		gauge("finding_earlier_pages_per_call", "For a finding that was cheap earlier, its pages per call then.",
			func(f *finding) float64 { return f.Change.PagesPerCall }).when(func(f *finding) bool { return f.Change.Known }),
		gauge("finding_change_timestamp_seconds", "For a finding that was cheap earlier, when the exporter first saw it costly.",
			func(f *finding) float64 { return float64(f.Change.At.Unix()) }).when(func(f *finding) bool { return !f.Change.At.IsZero() }),
	},
}

// The class is in the label reason, since a target may have a label named class.
var openFindingMetrics = infoGroup("finding_open", "1 for a finding that is not accepted. The reason is its class: empty, one_row or sparse.",
	where(exportedFindings, func(f *finding) bool { return f.Accepted == nil }), slices.Concat(FindingLabels, []string{"reason"}),
	func(f *finding) []string { return append(findingLabelValues(f), string(f.Class)) })

var inFindingMetrics = infoGroup("statement_in_finding", "1 for an entry of a finding that is not accepted. The fingerprint and the reason are the finding's.",
	where(exportedStatements, func(s *statement) bool { return s.Class != "" && s.Exemption == "" }),
	slices.Concat(StatementLabels, []string{"fingerprint", "reason"}),
	func(s *statement) []string {
		return append(statementLabelValues(s), s.FindingFingerprint.Label(), string(s.Class))
	})

var findingInfoMetrics = infoGroup("finding_info", "A finding's class, redacted text, table, cause, unproved fix, clients, command, and the index change with which it began. It has no schemaname if the table is in several schemas, or in one that cannot be told.",
	exportedFindings, slices.Concat(FindingLabels, []string{"class", "query", "schemaname", "relname"}, adviceLabels),
	func(f *finding) []string {
		schema := ""
		if len(f.Source.Schemas)+len(f.Source.Rivals) == 1 {
			schema = f.Source.Schemas[0]
		}
		return slices.Concat(findingLabelValues(f), []string{string(f.Class), f.Text.Redacted, schema, f.Source.Table}, adviceLabelValues(f))
	})

func unexplainedLabelValues(u *unexplained) []string {
	return []string{u.DatabaseName, u.Schema, u.Table}
}

var unexplainedMetrics = metricGroup[unexplained]{
	items: exportedUnexplained, labels: TableLabels, labelValues: unexplainedLabelValues,
	metrics: []metric[unexplained]{
		gauge("finding_unexplained_pages_per_second", "Pages per second of a table's sustained long scans that no statement accounts for.",
			func(u *unexplained) float64 { return u.PagesPerSecond }),
		gauge("finding_unexplained_accepted", "Whether the accept file accepts the table's unexplained reads.", unexplainedAccepted),
	},
}

var unexplainedInfoMetrics = infoGroup("finding_unexplained_info", "The likely reason for a table's unexplained reads: cursor, failed, evicted, utility_untracked, untracked, logical_replication or unknown.",
	exportedUnexplained, slices.Concat(TableLabels, []string{"reason"}),
	func(u *unexplained) []string { return append(unexplainedLabelValues(u), string(u.Reason)) })

var exemptMetrics = infoGroup("statement_exempt", "For a statement that meets the rule and is to raise no alert, the reason: accepted, probes or streamed.",
	where(exportedStatements, func(s *statement) bool { return s.Exemption != "" }), slices.Concat(StatementLabels, []string{"reason"}),
	func(s *statement) []string { return append(statementLabelValues(s), string(s.Exemption)) })

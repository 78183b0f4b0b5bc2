package metrics

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
)

// StatementSeparator stands between the statements of the fix label, where a line break cannot.
const StatementSeparator = ";  "

// adviceLabels are on pgflatline_finding_info.
var adviceLabels = []string{"cause_code", "cause", "fix", "fix_status", "advice", "clients", "command", "began_with"}

func adviceLabelValues(f *finding) []string {
	var codes, titles []string
	var sql, status, advice string
	if f.Advice != nil {
		for _, cause := range f.Advice.Causes {
			codes, titles = append(codes, string(cause.Code)), append(titles, cause.Title+".")
		}
		if f.Advice.Fix != nil {
			status = string(fix.Unproved)
			sql, advice = fixLabels(*f.Advice.Fix)
		} else if first := f.Advice.Causes[0]; first.Code == advise.Unknown {
			advice = first.Evidence
		}
	}
	return []string{strings.Join(codes, ","), strings.Join(titles, " "), sql, status, advice, strings.Join(f.AllClients(), ", "), whole(f.Command), beganWith(f)}
}

// fixLabels never cuts SQL, since half a fix would be pasted like a whole one. It cuts advice between sentences.
func fixLabels(f fix.Fix) (sql, advice string) {
	const seePage, more = "The fix does not fit here: the status page has it.", "The status page has more."
	sql, fits := sqlLabel(f.SQL())
	if !fits {
		return "", seePage
	}
	var sentences []string
	for _, change := range f.Changes {
		sentences = append(sentences, "In the query, replace "+change.From+" with "+change.To+".")
	}
	for _, sentence := range slices.Concat(sentences, f.Advice(), f.Conditions) {
		if len(advice)+len(sqltext.Printable(sentence))+len(more) >= MaxLabelBytes {
			return sql, advice + more
		}
		advice += sqltext.Printable(sentence) + " "
	}
	return sql, strings.TrimSpace(advice)
}

// sqlLabel joins statements, if a label can hold them so that they can be split again.
func sqlLabel(statements []string) (sql string, fits bool) {
	if len(statements) == 0 {
		return "", true
	}
	var bare []string
	for _, statement := range statements {
		bare = append(bare, strings.TrimSuffix(statement, ";"))
	}
	sql = whole(strings.Join(bare, StatementSeparator) + ";")
	return sql, sql != "" && strings.Count(sql, StatementSeparator) < len(statements)
}

// whole returns text that is to be pasted, or nothing if a label would change it.
func whole(text string) string {
	if len(text) > MaxLabelBytes || sqltext.Printable(text) != text {
		return ""
	}
	return text
}

var commandMetrics = metricGroup[monitor.Snapshot]{
	items: wholeSnapshot, labels: []string{"check_command", "diagnose_command", "purge_command"},
	labelValues: func(v *monitor.Snapshot) []string {
		return []string{whole(v.Commands.Check), whole(v.Commands.Diagnose), whole(v.Commands.Purge)}
	},
	metrics: []metric[monitor.Snapshot]{
		gauge("commands_info", "The commands that check and diagnose the server and begin a purge, as a shell on the exporter's machine takes them. They hold no password.", one[monitor.Snapshot]),
	},
}

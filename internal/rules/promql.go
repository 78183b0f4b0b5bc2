package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

// A Record is a recording rule's name, level:metric:operation, less the window that ends it.
type Record string

func (p Pack) name(r Record) string { return string(r) + duration(p.Window) }

func (p Pack) record(r Record, expr string) rule { return rule{Record: p.name(r), Expr: expr} }

// Recorded selects a recording rule's result. The selector applies here too, so
// that files generated for different servers can share one Prometheus.
func (p Pack) Recorded(r Record, matchers ...string) string { return p.Series(p.name(r), matchers...) }

// Series selects a metric under the user's selector and any further matchers.
func (p Pack) Series(metric string, matchers ...string) string {
	all := slices.Clone(matchers)
	for _, matcher := range p.matchers {
		label := matcher[:strings.IndexAny(matcher, "=!")]
		if metrics.UseOf(label) != metrics.KeyLabel || slices.Contains(keyLabelsOf(metric), label) {
			all = append(all, matcher)
		}
	}
	if len(all) == 0 {
		return metric
	}
	return metric + "{" + strings.Join(all, ", ") + "}"
}

// keyLabelsOf returns the labels that identify the subject of a metric or a record, so that a selector on a role does not hide every index.
func keyLabelsOf(metric string) []string {
	if strings.HasPrefix(metric, "pgflatline_finding_unexplained_") {
		return metrics.TableLabels
	}
	switch level, _, _ := strings.Cut(strings.NewReplacer("pgflatline_", "", ":", "_").Replace(metric), "_"); level {
	case "statement":
		return metrics.StatementLabels
	case "finding":
		return metrics.FindingLabels
	case "index":
		return metrics.IndexLabels
	case "table":
		return metrics.TableLabels
	case "span":
		return []string{"datname"}
	}
	return nil
}

// lastOverTime is a gauge's last value, which outlasts a failed scrape and a restart of the exporter.
func (p Pack) lastOverTime(series string) string { return over("last_over_time", series, p.Window/2) }

// hour is an hour at the default GrowthPeriod, and never less than the window.
func (p Pack) hour() time.Duration { return max(p.GrowthPeriod/24, p.Window) }

// over applies a range function. PromQL has no empty range.
func over(function, series string, span time.Duration) string {
	return fmt.Sprintf("%s(%s[%s])", function, series, duration(max(span, time.Millisecond)))
}

// ignoring is the vector matching clause for the given sets of labels.
func ignoring(labels ...[]string) string {
	return "ignoring (" + strings.Join(slices.Concat(labels...), ", ") + ")"
}

func duration(d time.Duration) string { return model.Duration(d).String() }

func lines(parts ...string) string { return strings.Join(parts, "\n") }

// nested puts lines in parentheses, indented.
func nested(parts ...string) string {
	return "(\n  " + strings.ReplaceAll(lines(parts...), "\n", "\n  ") + "\n)"
}

package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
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
		if label := matcher[:strings.IndexAny(matcher, "=!")]; !slices.Contains(ownLabels, label) || slices.Contains(labelsOf(metric), label) {
			all = append(all, matcher)
		}
	}
	if len(all) == 0 {
		return metric
	}
	return metric + "{" + strings.Join(all, ", ") + "}"
}

var ownLabels = []string{"user", "queryid", "toplevel", "datname", "schemaname", "relname", "indexrelname"}

// labelsOf returns which of ownLabels a metric has, so that a selector on a role does not hide every index.
func labelsOf(metric string) []string {
	switch level, _, _ := strings.Cut(strings.NewReplacer("pgflatline_", "", ":", "_").Replace(metric), "_"); level {
	case "statement":
		return ownLabels[:4]
	case "index":
		return ownLabels[3:]
	case "table":
		return ownLabels[3:6]
	case "span":
		return ownLabels[3:4]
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

func duration(d time.Duration) string { return model.Duration(d).String() }

func lines(parts ...string) string { return strings.Join(parts, "\n") }

// nested puts lines in parentheses, indented.
func nested(parts ...string) string {
	return "(\n  " + strings.ReplaceAll(lines(parts...), "\n", "\n  ") + "\n)"
}

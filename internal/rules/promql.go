package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/metrics"
)

// Series selects a metric under the user's selector and any further matchers.
func (b Builder) Series(metric string, matchers ...string) string {
	all := slices.Clone(matchers)
	for _, matcher := range b.matchers {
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
	case "table", "queue":
		return metrics.TableLabels
	case "span":
		return []string{"datname"}
	}
	return nil
}

// On is the vector matching clause for series of one server that agree in the given labels. It
// names them, because a ruler may add labels of its own, and a target may have any.
func (b Builder) On(labels ...string) string {
	return "on (" + strings.Join(b.ofServer(labels), ", ") + ")"
}

func (b Builder) ofServer(labels []string) []string {
	server := slices.Concat(b.Labels, []string{"instance"})
	if !slices.Contains(server, "job") {
		server = slices.Insert(server, 0, "job")
	}
	return append(server, labels...)
}

// gauge is a metric's last value, which outlasts a failed scrape.
func (b Builder) gauge(name string, matchers ...string) string {
	return over("last_over_time", b.Series(metrics.Name(name), matchers...), b.maxGap())
}

// maxGap is how long a series may be missing before an alert misses it, and then how long the alert keeps firing.
func (b Builder) maxGap() time.Duration { return (b.Window / 2).Truncate(time.Millisecond) }

// Rate is a counter's rate over the window.
func (b Builder) Rate(series string) string { return over("rate", series, b.Window) }

// Ratio has no value, rather than an infinite one, while per is 0.
func Ratio(amount, per string) string { return fmt.Sprintf("%s / (%s > 0)", amount, per) }

// hour is an hour at the default GrowthPeriod, and never less than the window.
func (b Builder) hour() time.Duration { return max(b.GrowthPeriod/24, b.Window) }

// over applies a range function. PromQL has no empty range.
func over(function, series string, span time.Duration) string {
	return fmt.Sprintf("%s(%s[%s])", function, series, duration(max(span, time.Millisecond)))
}

func duration(d time.Duration) string { return model.Duration(d).String() }

func lines(parts ...string) string { return strings.Join(parts, "\n") }

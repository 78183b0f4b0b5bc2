package metrics

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/monitor"
)

type indexChange = monitor.IndexChange

// The kind of change is in the label reason, since a target may have a label named change.
var changeLabels = slices.Concat(IndexLabels, []string{"reason"})

// HurtLabels identify a change that hurts, and the busiest of the statements that it hurt.
var HurtLabels = slices.Concat(changeLabels, []string{"user", "queryid"})

func changeLabelValues(c *indexChange) []string {
	return []string{c.DatabaseName, c.Schema, c.Table, c.Index, string(c.Kind)}
}

func hurtLabelValues(c *indexChange) []string {
	s := c.Statements[0]
	return append(changeLabelValues(c), s.RoleName, fmt.Sprint(s.QueryID))
}

func allChanges(v *monitor.Snapshot) []indexChange { return v.Changes }

// newestOfEachKind keeps one change of each kind for an index. Prometheus has the earlier ones.
func newestOfEachKind(changes func(*monitor.Snapshot) []indexChange) func(*monitor.Snapshot) []indexChange {
	return func(v *monitor.Snapshot) (newest []indexChange) {
		for _, c := range changes(v) {
			if !slices.ContainsFunc(newest, func(n indexChange) bool { return n.TableName == c.TableName && n.Index == c.Index && n.Kind == c.Kind }) {
				newest = append(newest, c)
			}
		}
		return newest
	}
}

func helped(c *indexChange) bool { return c.Outcome == detect.Helped }

var changeMetrics = metricGroup[indexChange]{
	items: newestOfEachKind(allChanges), labels: changeLabels, labelValues: changeLabelValues,
	metrics: []metric[indexChange]{
		gauge("index_change_timestamp_seconds", "When the exporter last saw a change to an index of a queue's or a finding's table. The reason is created, dropped, rebuilt or invalid.",
			func(c *indexChange) float64 { return float64(c.At.Unix()) }),
		gauge("index_change_saved_pages_per_second", "For a change that helped, the pages per second that it saves at the present rate of calls.",
			func(c *indexChange) float64 { return c.SavedPagesPerSecond }).when(helped),
		gauge("index_change_saved_cores", "For a change that helped, the execution seconds per second that it saves.",
			func(c *indexChange) float64 { return c.SavedCores }).when(helped),
	},
}

var hurtingChanges = newestOfEachKind(where(allChanges, func(c *indexChange) bool { return c.Hurting }))

var hurtMetrics = metricGroup[indexChange]{
	items: hurtingChanges, labels: HurtLabels, labelValues: hurtLabelValues,
	metrics: []metric[indexChange]{
		gauge("index_change_hurt_pages_per_call", "While an index change hurts, the pages per call after it of the busiest statement that it hurt.",
			func(c *indexChange) float64 { u := c.Statements[0].After; return u.PerCall(u.Pages()) }),
		gauge("index_change_hurt_earlier_pages_per_call", "That statement's pages per call before the change.",
			func(c *indexChange) float64 { u := c.Statements[0].Before; return u.PerCall(u.Pages()) }),
	},
}

var hurtInfoMetrics = infoGroup("index_change_hurt_info", "While an index change hurts, that statement's redacted text, the SQL that undoes the change, and advice.",
	hurtingChanges, slices.Concat(HurtLabels, []string{"query", "undo", "advice"}),
	func(c *indexChange) []string {
		undo, fits := sqlLabel(c.Undo)
		advice := strings.TrimSpace(c.Note + " " + c.UndoNote)
		// The note may have SQL in it too.
		if !fits || whole(advice) != advice {
			undo, advice = "", "The undo does not fit here: the status page has it."
		}
		return append(hurtLabelValues(c), c.Statements[0].Text.Redacted, undo, advice)
	})

// beganWith leaves out the present cost, which would make a new series at every scrape.
func beganWith(f *finding) string {
	c := f.BeganWith
	if c == nil {
		return ""
	}
	before, verb := c.Statement.Before, string(c.Kind)
	if c.Kind == detect.IndexInvalid {
		verb = "left invalid"
	}
	return fmt.Sprintf("Index %s was %s at %s; until then a call cost %s.", c.Index, verb, c.At.UTC().Format("2006-01-02 15:04 UTC"), human.Count(before.PerCall(before.Pages()), "page"))
}

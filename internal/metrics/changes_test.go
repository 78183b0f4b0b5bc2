package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestAnIndexHasSeriesForItsNewestChangeOfEachKind(t *testing.T) {
	drop := func(at, pages int64, undo string) indexChange {
		return indexChange{
			Index: "cure", Kind: detect.IndexDropped, At: time.Unix(at, 0), Outcome: detect.Hurt, Hurting: true, Undo: []string{undo},
			Statements: []monitor.ChangedStatement{{Before: stats.Usage{Calls: 1, BlocksHit: 3}, After: stats.Usage{Calls: 1, BlocksHit: float64(pages)}}},
		}
	}
	for undo, info := range map[string]string{
		"CREATE INDEX;": "undo=CREATE INDEX;", strings.Repeat("x", MaxLabelBytes): "advice=The undo does not fit here: the status page has it.",
	} {
		snapshot := &monitor.Snapshot{Verdicts: monitor.Verdicts{Changes: []indexChange{
			drop(30, 900, undo),
			{Index: "cure", Kind: detect.IndexCreated, At: time.Unix(20, 0), Outcome: detect.Helped, SavedPagesPerSecond: 7, SavedCores: 0.5},
			drop(10, 500, "older;"),
		}}}
		got := map[string]float64{}
		for family := range Render(snapshot) {
			name, found := strings.CutPrefix(family.GetName(), prefix+"index_change_")
			if !found {
				continue
			}
			for _, series := range family.Metric {
				key := name
				for _, pair := range series.Label {
					if pair.GetName() == "reason" {
						key = pair.GetValue() + " " + key
					} else if UseOf(pair.GetName()) != KeyLabel {
						key += " " + pair.GetName() + "=" + pair.GetValue()
					}
				}
				got[key] += series.Gauge.GetValue()
			}
		}
		if diff := cmp.Diff(map[string]float64{
			"created timestamp_seconds": 20, "created saved_pages_per_second": 7, "created saved_cores": 0.5,
			"dropped timestamp_seconds": 30, "dropped hurt_pages_per_call": 900, "dropped hurt_earlier_pages_per_call": 3, "dropped hurt_info " + info: 1,
		}, got); diff != "" {
			t.Error(diff)
		}
	}
}

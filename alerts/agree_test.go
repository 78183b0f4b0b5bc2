package alerts_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/rules"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

var kinds = []sqltext.Kind{
	sqltext.Select, sqltext.Insert, sqltext.InsertSelect, sqltext.Update, sqltext.Delete, sqltext.Merge, sqltext.Call, sqltext.Utility, sqltext.Unknown,
}

// randomUsage is four minutes' work, with each figure often a hair to one side of its threshold.
// It is never on one, where rounding would decide, except for the count of calls and half a row per call.
func randomUsage(random *rand.Rand, t detect.Thresholds) stats.Usage {
	const seconds = 240
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	near := func(value float64) float64 { return value * pick(0.998, 1.002) }

	slowest := t.CallsPerMinute * seconds / 60
	calls := pick(t.MinCalls-1, t.MinCalls, near(slowest), 37, 900, 5000, 5000, pick(0, 20))
	rows := calls * pick(0, detect.EmptyRowsPerCall, near(detect.EmptyRowsPerCall), 1,
		near(1-detect.OneRowTolerance), near(1+detect.OneRowTolerance), 1+20*random.Float64())
	wal := max(calls, rows) * pick(0, 0.5, near(detect.WriterWALPerRow), 3, 400)
	pages := pick(
		near(t.PagesPerSecond*seconds),
		near(t.PagesPerWork*max(calls, rows)),
		near(t.PagesPerWork*(calls+wal/detect.WALRecordsPerWork)),
		2*max(t.PagesPerSecond*seconds, t.PagesPerWork*max(calls, rows)),
	)
	read := math.Floor(pages * pick(0, 0.3, 1))
	return stats.Usage{
		Seconds: seconds, Calls: calls, Rows: rows, WALRecords: wal, BlocksHit: pages - read, BlocksRead: read,
		TempBlocks:  pick(0, 0, near(t.PagesPerWork*calls), near(wal)),
		ExecSeconds: seconds * pick(0, near(t.BusyCores), 4*t.BusyCores),
	}
}

func TestPromQLGivesTheVerdictsOfTheGoRule(t *testing.T) {
	alertsFor := map[detect.Class][2]string{
		detect.Empty:  {"PgflatlineEmptyPoll/warning", "PgflatlineEmptyPoll/critical"},
		detect.OneRow: {"PgflatlineOneRowPoll/info", "PgflatlineOneRowPoll/warning"},
		detect.Sparse: {"PgflatlineSparsePoll/info", "PgflatlineSparsePoll/warning"},
	}
	for seed, thresholds := range []detect.Thresholds{
		detect.DefaultThresholds(),
		{PagesPerWork: 30, PagesPerSecond: 70, CallsPerMinute: 0.6, MinCalls: 7, BusyCores: 2},
	} {
		t.Run(fmt.Sprintf("%+v", thresholds), func(t *testing.T) {
			options := rules.DefaultOptions()
			options.Thresholds, options.For = thresholds, 0
			// Between scrapes, Prometheus 2 and 3 agree on which samples a range holds.
			const at = 270 * time.Second
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			test := unitTest{Scrape: minute}
			verdicts := map[string]int{}
			for i := range 400 {
				kind, usage := kinds[i%len(kinds)], randomUsage(random, thresholds)
				l := statement.with("queryid", strconv.Itoa(i), "user", fmt.Sprintf("%s %+v", kind, usage))
				test.Series = append(test.Series, counters(l, steps(4, usage.Scaled(0.25)))...)
				test.Series = append(test.Series, info(l, string(kind), "", "1x4"))

				var want []string
				if class, found := thresholds.Judge(kind, usage); found {
					want = []string{alertsFor[class][0]}
					if usage.PerSecond(usage.ExecSeconds) >= thresholds.BusyCores {
						want = []string{alertsFor[class][1]}
					}
				}
				verdicts[fmt.Sprint(want)]++
				test.Exprs = append(test.Exprs, firingAt(at, l, want...))
			}
			if len(verdicts) != 7 {
				t.Errorf("the usages must reach all six alerts and silence; they reached %v", verdicts)
			}
			t.Log(verdicts)
			evaluate(t, options, at, test)
		})
	}
}

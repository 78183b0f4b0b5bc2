package alerts_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/rules"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// interval expects one alert, or none, at every minute from first to last.
type interval struct {
	first, last int
	alert       string
}

func TestAlertsDoNotFlap(t *testing.T) {
	const (
		emptyWarning  = "PgflatlineEmptyPoll/warning"
		emptyCritical = "PgflatlineEmptyPoll/critical"
		sparseInfo    = "PgflatlineSparsePoll/info"
	)
	type history = []stats.Usage
	calm, busy := polling(0, 0.01), polling(0, 0.9)
	inTurn := func(minutes int, kinds ...stats.Usage) (all history) {
		for i := range 48 / minutes {
			all = append(all, steps(minutes, kinds[i%len(kinds)])...)
		}
		return all
	}
	for name, c := range map[string]struct {
		history history
		info    []series
		want    []interval
	}{
		"a reset while pending and another while firing": {
			history: slices.Concat(steps(5, calm), history{reset}, steps(10, calm), history{reset}, steps(10, calm)),
			want:    []interval{{0, 10, ""}, {11, 27, emptyWarning}},
		},
		"text that arrives late, overlaps, changes and goes": {
			history: steps(30, calm),
			info: []series{
				info(statement, "unknown", "", "1x5 stale"),
				info(statement, "select", poll, "_x4 1x10 stale"),
				info(statement, "select", "SELECT", "_x13 1x5 stale"),
			},
			want: []interval{{0, 10, ""}, {11, 30, emptyWarning}},
		},
		"an insert whose kind is lost for a moment": {
			history: steps(30, calm),
			info:    []series{info(statement, "insert", "INSERT", "1x12 stale _x2 1x14"), info(statement, "unknown", "", "_x13 1x2 stale")},
			want:    []interval{{0, 30, ""}},
		},
		"a poll that wavers between two classes": {
			history: inTurn(6, polling(0.3, 0), polling(0.7, 0)),
			want:    []interval{{0, 10, ""}, {11, 15, emptyWarning}},
		},
		"a poll that changes class for good": {
			history: slices.Concat(steps(15, calm), steps(20, polling(5, 0))),
			want:    []interval{{11, 25, emptyWarning}, {28, 35, sparseInfo}},
		},
		"a class passed through at the start": {
			history: slices.Concat(steps(1, polling(0.6, 0)), steps(20, calm)),
			want:    []interval{{0, 11, ""}, {12, 21, emptyWarning}},
		},
		"a poll that wavers between severities": {
			history: inTurn(6, polling(0, 0.1), polling(0, 0.6)),
			want:    []interval{{11, 48, emptyWarning}},
		},
		"a spike at the start": {
			history: slices.Concat(steps(2, polling(0, 3)), steps(25, calm)),
			want:    []interval{{0, 16, ""}, {18, 27, emptyWarning}},
		},
		"a poll that grows busy, with a lull": {
			history: slices.Concat(steps(15, calm), steps(20, busy), steps(5, calm), steps(10, busy)),
			want:    []interval{{11, 27, emptyWarning}, {28, 50, emptyCritical}},
		},
		"a poll that calms down": {
			history: slices.Concat(steps(20, busy), steps(20, calm)),
			want:    []interval{{14, 32, emptyCritical}, {35, 40, emptyWarning}},
		},
		"a poll that stops": {
			history: slices.Concat(steps(15, calm), steps(10, stats.Usage{})),
			want:    []interval{{11, 15, emptyWarning}, {20, 25, ""}},
		},
		"one burst": {
			history: slices.Concat(steps(5, fixed), steps(1, busy.Scaled(100)), steps(20, fixed)),
			want:    []interval{{0, 26, ""}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			test := unitTest{Scrape: minute, Series: append(counters(statement, c.history), c.info...)}
			for _, s := range c.want {
				for at := s.first; at <= s.last; at++ {
					test.Exprs = append(test.Exprs, firingAt(time.Duration(at)*time.Minute, statement, strings.Fields(s.alert)...))
				}
			}
			evaluate(t, rules.DefaultOptions(), time.Minute, test)
		})
	}
}

// Evaluating between scrapes matters: only there does a missing sample make a rate dip.
func TestAFailedScrapeRestartsNothingJustOverAThreshold(t *testing.T) {
	barely, failed := stats.Usage{Calls: 60, BlocksHit: 510 * 60}, steps(1, failedScrape)
	test := unitTest{
		Scrape: minute,
		Series: counters(statement, slices.Concat(steps(7, barely), failed, steps(12, barely), failed, steps(9, barely))),
	}
	for at := 15 * time.Minute; at <= 30*time.Minute; at += 30 * time.Second {
		test.Exprs = append(test.Exprs, firingAt(at, statement, "PgflatlineEmptyPoll/warning"))
	}
	evaluate(t, rules.DefaultOptions(), 30*time.Second, test)
}

// With a window of two samples, the class follows the history minute by minute.
func TestAPollThatKeepsChangingClassAlwaysHasAnAlert(t *testing.T) {
	options := rules.DefaultOptions()
	options.Window = 90 * time.Second
	for severity, cores := range map[string]float64{"usual": 0, "busy": 2} {
		for _, minutes := range []int{1, 3, 4, 9} {
			var history []stats.Usage
			for i := range 36 / minutes {
				history = append(history, steps(minutes, polling([]float64{0, 1, 3}[i%3], cores))...)
			}
			test := unitTest{Scrape: minute, Series: counters(statement, history)}
			wanted := map[string]string{"usual": `severity!="critical"`, "busy": `severity!="info"`}[severity]
			for at := model.Duration(11); at <= 36; at++ {
				test.Exprs = append(test.Exprs, exprTest{`count(ALERTS{alertstate="firing",` + wanted + `})`, at * minute, []sample{{"{}", 1}}})
			}
			t.Run(severity+"/"+(time.Duration(minutes)*time.Minute).String(), func(t *testing.T) {
				evaluate(t, options, time.Minute, test)
			})
		}
	}
}

func TestAMissingWALCounterHidesNothing(t *testing.T) {
	evaluate(t, rules.DefaultOptions(), time.Minute, unitTest{
		Scrape: minute,
		Series: slices.DeleteFunc(counters(statement, steps(15, polling(1, 0))), func(s series) bool {
			return strings.Contains(s.Name, "wal_records")
		}),
		Exprs: []exprTest{firingAt(15*time.Minute, statement, "PgflatlineOneRowPoll/info")},
	})
}

func TestExtrapolationDoesNotMakeThreeCallsOfTwo(t *testing.T) {
	options := rules.DefaultOptions()
	options.For, options.Thresholds.CallsPerMinute = 0, 0
	report := func(calls float64) stats.Usage { return stats.Usage{Calls: calls, BlocksHit: 1e6} }
	three, afterReset := statement.with("queryid", "3"), statement.with("queryid", "reset")
	evaluate(t, options, time.Minute, unitTest{
		Scrape: 2 * minute,
		Series: slices.Concat(
			counters(statement, []stats.Usage{report(2), {}}),
			counters(three, []stats.Usage{report(3), {}}),
			counters(afterReset, []stats.Usage{reset, report(1)}),
		),
		Exprs: []exprTest{
			firingAt(3*time.Minute, statement),
			firingAt(3*time.Minute, three, "PgflatlineEmptyPoll/warning"),
			firingAt(4*time.Minute, afterReset),
		},
	})
}

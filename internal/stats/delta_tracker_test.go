package stats

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func work(calls, pages float64) Usage { return Usage{Calls: calls, BlocksHit: pages} }

func TestDeltaTrackerLatest(t *testing.T) {
	type reading struct {
		total      Usage
		origin     int64
		absent     bool
		otherEpoch bool
	}
	for name, c := range map[string]struct {
		zeroStart    bool
		first, later reading
		wantPages    float64
	}{
		"growth":                            {first: reading{total: work(10, 100)}, later: reading{total: work(12, 130)}, wantPages: 30},
		"a reset counts from zero":          {first: reading{total: work(10, 100)}, later: reading{total: work(2, 500)}, wantPages: 500},
		"a reset that outgrew the old":      {first: reading{total: work(10, 100)}, later: reading{total: work(11, 110), origin: 1}, wantPages: 110},
		"a new statement began at zero":     {zeroStart: true, first: reading{absent: true}, later: reading{total: work(5, 50)}, wantPages: 50},
		"a new relation is only a baseline": {first: reading{absent: true}, later: reading{total: work(0, 1e9)}},
		"another server is only a baseline": {zeroStart: true, first: reading{total: work(1, 1)}, later: reading{total: work(1e6, 1e9), otherEpoch: true}},
	} {
		t.Run(name, func(t *testing.T) {
			tracker := DeltaTracker[string, struct{}]{NewKeysStartAtZero: c.zeroStart}
			for i, r := range []reading{c.first, c.later} {
				tracker.Begin(at(10*i), !r.otherEpoch)
				if !r.absent {
					if entry := tracker.Observe("key", r.total, r.origin); i == 0 && entry.Latest != (Usage{}) {
						t.Errorf("the first reading counted as work: %+v", entry.Latest)
					}
				}
				tracker.End(nil)
			}
			if got := tracker.Get("key").Latest.Pages(); got != c.wantPages {
				t.Errorf("latest pages = %v, want %v", got, c.wantPages)
			}
		})
	}
}

func TestDeltaTrackerForgetsKeysThatAreGone(t *testing.T) {
	var tracker DeltaTracker[string, string]
	tracker.Begin(at(0), true)
	tracker.Observe("dropped", Usage{}, 0).Value = "dropped"
	tracker.End(nil)
	tracker.Begin(at(1), true)
	var gone string
	tracker.End(func(e *Entry[string]) { gone = e.Value })
	if gone != "dropped" || tracker.Get("dropped") != nil {
		t.Errorf("told of %q, still has %v", gone, tracker.Get("dropped"))
	}
}

func TestSteadyRateIsMeasuredWhateverTheScrapeTimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := float64(rapid.IntRange(1, 100_000).Draw(t, "rate"))
		var tracker DeltaTracker[int, struct{}]
		var entry *Entry[struct{}]
		now := 0
		for _, gap := range rapid.SliceOfN(rapid.IntRange(1, 120), 2, 400).Draw(t, "gaps") {
			now += gap
			tracker.Begin(at(now), true)
			entry = tracker.Observe(0, work(float64(now), 1e9+rate*float64(now)), 0)
			entry.StartHistory(at(now), 15*time.Minute)
		}
		for name, u := range map[string]Usage{"latest": entry.Latest, "recent": entry.Recent, "history": entry.History.Last(60)} {
			if got := u.PagesPerSecond(); math.Abs(got-rate) > rate*1e-9 {
				t.Errorf("%s rate = %v, want %v", name, got, rate)
			}
		}
	})
}

func TestHistoryStaysBoundedAndCoversItsSpan(t *testing.T) {
	history := NewHistory(10 * time.Minute)
	for i := range 20_000 {
		history.Add(start.Add(time.Duration(i)*100*time.Millisecond), Usage{Seconds: 0.1, Calls: 1})
	}
	if points, covered := len(history.Points()), history.Last(math.Inf(1)).Seconds; points > maxPoints+1 || covered < 590 || covered > 610 {
		t.Errorf("%d points cover %v seconds", points, covered)
	}
}

func TestMonotonicSum(t *testing.T) {
	var sum MonotonicSum
	for _, step := range []struct {
		sum         int64
		partRemoved bool
		want        int64
	}{{100, false, 100}, {150, false, 150}, {40, true, 150}, {45, false, 155}, {3, false, 3}} {
		if got := sum.Next(step.sum, step.partRemoved); got != step.want {
			t.Errorf("Next(%d, %v) = %d, want %d", step.sum, step.partRemoved, got, step.want)
		}
	}
}

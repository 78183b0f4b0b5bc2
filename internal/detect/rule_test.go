package detect

import (
	"math"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func minute(calls, rows, pages, wal float64) stats.Usage {
	return stats.Usage{Seconds: 60, Calls: calls, Rows: rows, BlocksHit: pages * 0.75, BlocksRead: pages * 0.25, WALRecords: wal}
}

func TestJudge(t *testing.T) {
	rare := minute(4, 0, 1e7, 0)
	rare.Seconds = 300
	spilling := minute(120, 120*25, 120*900, 120*100)
	spilling.TempBlocks = 120 * 300
	for name, c := range map[string]struct {
		kind sqltext.Kind
		work stats.Usage
		want Class
	}{
		"exactly at every threshold":     {sqltext.Select, minute(300, 0, 30_000, 0), Empty},
		"too few pages per call":         {sqltext.Select, minute(301, 0, 30_000, 0), ""},
		"too few pages per second":       {sqltext.Select, minute(100, 0, 29_996, 0), ""},
		"two calls":                      {sqltext.Select, minute(2, 0, 1e6, 0), ""},
		"under a call a minute":          {sqltext.Select, rare, ""},
		"half the calls find a row":      {sqltext.Update, minute(100, 50, 1e6, 0), Empty},
		"more than half do":              {sqltext.Update, minute(100, 51, 1e6, 0), Sparse},
		"a row per call":                 {sqltext.Select, minute(100, 100, 1e6, 0), OneRow},
		"rows pay for the pages":         {sqltext.Select, minute(100, 20_000, 1e6, 0), ""},
		"WAL pays for a one-row writer":  {sqltext.Select, minute(100, 100, 1e6, 200_000), ""},
		"WAL pays for a procedure":       {sqltext.Call, minute(100, 0, 1e6, 200_000), ""},
		"a claim of one row that sorts":  {sqltext.Update, minute(120, 120, 120*455, 120*6), OneRow},
		"a claim of 25 rows that sorts":  {sqltext.Update, minute(120, 120*25, 120*1500, 120*100), Sparse},
		"a claim of 25 rows by an index": {sqltext.Update, minute(120, 120*25, 120*400, 120*100), ""},
		"a claim that sorts on disk":     {sqltext.Update, spilling, Sparse},
		"pruning does not excuse a poll": {sqltext.Select, minute(100, 0, 1e6, 20_000), Empty},
		"an insert whose trigger polls":  {sqltext.Insert, minute(100, 100, 1e6, 300), OneRow},
		"rows pay for an insert":         {sqltext.Insert, minute(100, 20_000, 1e6, 20_000), ""},
		"WAL pays for uncounted rows":    {sqltext.Transfer, minute(100, 0, 1e6, 200_000), ""},
		"a refresh every five seconds":   {sqltext.Refresh, minute(12, 12*12, 12*5476, 12*258), ""},
		"three refreshes a second":       {sqltext.Refresh, minute(180, 180*12, 180*5476, 180*258), Sparse},
		"a poll that is short of CPU":    {sqltext.Select, stats.Usage{Seconds: 60, Calls: 30, BlocksHit: 12_000, ExecSeconds: 12}, Empty},
		"a wait for a lock":              {sqltext.Select, stats.Usage{Seconds: 60, Calls: 30, BlocksHit: 300, ExecSeconds: 59}, ""},
		"utility":                        {sqltext.Utility, minute(100, 0, 1e6, 0), ""},
		"no text":                        {sqltext.Unknown, minute(100, 0, 1e6, 0), Empty},
		"nothing measured":               {sqltext.Select, stats.Usage{}, ""},
	} {
		if class, found := DefaultThresholds().Judge(c.kind, c.work); class != c.want || found != (c.want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, class, found, c.want)
		}
	}
}

func TestExportPriority(t *testing.T) {
	poll, half, idle := minute(300, 0, 60_000, 0), minute(300, 0, 20_000, 0), stats.Usage{Seconds: 60}
	for name, c := range map[string]struct {
		latest, recent stats.Usage
		totalCalls     float64
		want           ExportPriority
	}{
		"began just now, behind a cheap past": {poll, minute(1e6, 0, 1e6, 0), 1e6, PriorityCurrent},
		"between two slow polls":              {idle, poll, 300, PriorityRecent},
		"close":                               {half, half, 300, PriorityNear},
		"a one-off report":                    {minute(1, 1, 1e6, 0), minute(1, 1, 1e6, 0), 1, PriorityNormal},
	} {
		if got := DefaultThresholds().ExportPriority(sqltext.Select, c.latest, c.recent, c.totalCalls); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestWindowStretchesOnlyForASlowPoll(t *testing.T) {
	window := func(callsAt func(scrape int) float64) stats.Usage {
		history := stats.NewHistory(15 * time.Minute)
		for scrape := range 40 {
			history.Add(time.Unix(int64(15*scrape), 0), stats.Usage{Seconds: 15, Calls: callsAt(scrape)})
		}
		return DefaultThresholds().Window(history, 30, 300)
	}
	if got := window(func(int) float64 { return 75 }); got.Seconds != 30 {
		t.Errorf("fast poll: %+v", got)
	}
	if got := window(func(scrape int) float64 { return float64(max(1-scrape%4, 0)) }); got.Calls != 3 || got.Seconds != 180 {
		t.Errorf("poll once a minute: %+v", got)
	}
	if got := window(func(scrape int) float64 { return float64(75 * min(max(37-scrape, 0), 1)) }); got.Calls != 0 {
		t.Errorf("stopped poll: %+v", got)
	}
}

func TestAgreement(t *testing.T) {
	if ratio, known := ExplainedRatio(minute(1, 0, 600, 0), stats.Usage{Seconds: 30, BlocksHit: 400}); !known || math.Abs(ratio-0.75) > 1e-9 {
		t.Errorf("ratio = %v, %v; want 0.75", ratio, known)
	}
	if _, known := ExplainedRatio(minute(1, 0, 600, 0), stats.Usage{Seconds: 60}); known {
		t.Error("a ratio to no reads is known")
	}
	if got := Closest(1000, []float64{0, 50, 1100, 9000}); got != 2 {
		t.Errorf("closest = %d, want 2", got)
	}
	if got := Closest(1000, []float64{0, 0}); got != -1 {
		t.Errorf("closest of none = %d", got)
	}
}

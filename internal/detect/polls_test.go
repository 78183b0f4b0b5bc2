package detect

import (
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestAnIndexReadEndToEndIsToldFromItsLookalikes(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*IndexWork)
		want   bool
	}{
		"a poll":                           {func(*IndexWork) {}, true},
		"an OR with one long scan in two":  {func(i *IndexWork) { i.Window.Calls *= 2 }, true},
		"a report that uses what it reads": {func(i *IndexWork) { i.Window.Rows = 300 * i.Window.BlocksHit }, false},
		"a scan from disk":                 {func(i *IndexWork) { i.Window.BlocksHit, i.Window.BlocksRead = 0, i.Window.BlocksHit }, false},
		"a bulk load":                      {func(i *IndexWork) { i.RecentWritesPerSecond = 1500 }, false},
		"a range of a large index":         {func(i *IndexWork) { i.Bytes *= 10 }, false},
		"a small index":                    {func(i *IndexWork) { i.Bytes, i.Window.Calls = i.Bytes/20, 20*i.Window.Calls }, false},
		"a slow poll":                      {func(i *IndexWork) { i.Window.Seconds *= 20 }, false},
		"a vacuum":                         {func(i *IndexWork) { i.Window.Calls = 0 }, false},
	} {
		work := IndexWork{Window: stats.Usage{Seconds: 60, Calls: 300, BlocksHit: 300 * 900}, Bytes: 900 * pageBytes, RecentPagesPerSecond: 4500, RecentWritesPerSecond: 10}
		c.change(&work)
		if got := DefaultThresholds().ReadEndToEnd(work); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAPollIsFollowedFromATenthOfTheThreshold(t *testing.T) {
	for name, c := range map[string]struct {
		kind  sqltext.Kind
		usage stats.Usage
		want  bool
	}{
		"ten pages for nothing":  {sqltext.Select, stats.Usage{Seconds: 60, Calls: 60, BlocksHit: 600}, true},
		"nine pages":             {sqltext.Select, stats.Usage{Seconds: 60, Calls: 60, BlocksHit: 540}, false},
		"ten pages for ten rows": {sqltext.Select, stats.Usage{Seconds: 60, Calls: 60, BlocksHit: 600, Rows: 600}, false},
		"once in five minutes":   {sqltext.Select, stats.Usage{Seconds: 300, Calls: 1, BlocksHit: 600}, false},
		"an insert":              {sqltext.Insert, stats.Usage{Seconds: 60, Calls: 60, BlocksHit: 600}, false},
	} {
		if got := DefaultThresholds().IsPoll(c.kind, c.usage); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAPartialIndexIsPolledIfItsScansMostlyFindNothing(t *testing.T) {
	often, rarely := stats.Usage{Seconds: 300, Calls: 300}, stats.Usage{Seconds: 300, Calls: 1}
	polled := DefaultThresholds().PolledEmpty
	if !polled(often, 15, 2) || polled(often, 15, 15) || polled(often, 0, 0) || polled(rarely, 1, 0) {
		t.Error("want only frequent scans that fetch a row less than every other time")
	}
}

package detect

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An observer judges one statement, as an exporter does.
type observer struct {
	Verdict
	now     time.Time
	history *stats.History
	unread  stats.Usage
}

func newObserver() *observer {
	return &observer{now: time.Unix(1e9, 0), history: stats.NewHistory(15 * time.Minute)}
}

// pass lets an interval go by, and reads it unless the scrape fails.
func (o *observer) pass(u stats.Usage, scraped bool) Class {
	o.now, o.unread = o.now.Add(time.Duration(u.Seconds)*time.Second), o.unread.Extend(u)
	if scraped {
		o.history.Add(o.now, o.unread)
		o.Verdict, o.unread = DefaultThresholds().NextVerdict(o.Verdict, o.now, sqltext.Select, o.history, 30), stats.Usage{}
	}
	return o.Class
}

func TestAVerdictIsSteadyAndTwoExportersAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		interval := rapid.SampledFrom([]int{5, 15, 30, 60}).Draw(t, "scrape interval")
		// The poller makes a burst of calls every period, and may find a full batch for a while in every three minutes.
		period := rapid.SampledFrom([]int{1, 7, 20, 45, 59}).Draw(t, "period")
		burst := float64(rapid.SampledFrom([]int{1, 1, 10}).Draw(t, "calls in a burst"))
		pages := float64(period) * rapid.Float64Range(1100, 5000).Draw(t, "pages per second") / burst
		busySeconds, batch := rapid.IntRange(0, 40).Draw(t, "busy seconds"), float64(rapid.IntRange(1, 100).Draw(t, "batch"))
		if period > 7 {
			busySeconds = 0
		}
		late, failed := rapid.IntRange(0, 600).Draw(t, "the second exporter's start"), rapid.IntRange(0, 2000).Draw(t, "a failed scrape")
		first, second := newObserver(), newObserver()
		var shown Class
		var since int
		var total stats.Usage
		for now := range 2400 {
			u := stats.Usage{Seconds: 1}
			if now%period == 0 {
				if u.Calls, u.BlocksHit = burst, burst*pages; now%180 < busySeconds {
					u.Rows = burst * batch
				}
			}
			class := first.pass(u, now%interval == 0 && now/interval != failed/interval)
			if now >= late {
				second.pass(u, (now-late)%interval == 0)
			}
			total = total.Add(u)
			// Near a boundary between classes, one batch more or less in the window decides.
			rows := total.PerCall(total.Rows)
			clearCut := rows < 0.2 || (rows > 3 && busySeconds >= period)
			switch {
			case now >= 400 && class == "":
				t.Fatalf("no finding at %d s", now)
			case now > 1500 && (second.Class == "" || (clearCut && (class != shown || second.Class != shown))):
				t.Fatalf("at %d s the classes are %q and %q, after %q", now, class, second.Class, shown)
			case now >= 400 && slices.Index(classOrder[:], class) > slices.Index(classOrder[:], shown) && now-since < 300:
				t.Fatalf("at %d s %q gave way to %q after only %d s", now, shown, class, now-since)
			case class != shown:
				shown, since = class, now
			}
		}
	})
}

func TestAVerdictEndsWithACureOrAStop(t *testing.T) {
	for name, after := range map[string]stats.Usage{"cured": {Seconds: 15, Calls: 75, BlocksHit: 150}, "stopped": {Seconds: 15}} {
		o := newObserver()
		for range 40 {
			o.pass(stats.Usage{Seconds: 15, Calls: 75, BlocksHit: 60_000}, true)
		}
		if before := o.Class; before != Empty || o.pass(after, true) != Empty || o.pass(after, true) != "" || o.pass(after, true) != "" {
			t.Errorf("%s: %q before, and %q a window later", name, before, o.Class)
		}
	}
}

func TestGrowthIsNoChange(t *testing.T) {
	var tracker stats.DeltaTracker[int, Change]
	var total stats.Usage
	for n := range 5000 {
		now := time.Unix(int64(15*n), 0)
		total = total.Add(stats.Usage{Calls: 10, BlocksHit: 10 * (2 + float64(n)/10)})
		tracker.Begin(now, true)
		e := tracker.Observe(1, total, 0)
		if e.Value = DefaultThresholds().NextChange(e.Value, now, e.Latest, e.Recent, total); e.Value.Known {
			t.Fatalf("reading %d: %+v", n, e.Value)
		}
	}
}

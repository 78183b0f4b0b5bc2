package detect

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// Ending says why a finding has cleared.
type Ending string

// The endings. Only Fixed is a saving.
const (
	Fixed      Ending = "fixed"       // the poll still runs, and a call is cheaper
	Stopped    Ending = "stopped"     // its calls have stopped, fail, or miss the rule at the same cost
	NotVisible Ending = "not_visible" // pg_stat_statements no longer shows what it does
)

// noteCost keeps Before at the finding's full cost. A cure falls inside an interval, so a
// window counts only once the next interval has cost as much, or if its calls are the costliest yet.
func (v *Verdict) noteCost(previous Verdict, latest stats.Usage) {
	if w := previous.unconfirmed; previous.Class == "" {
		v.Before = v.Window
	} else if w.Calls > 0 && pagesPerCall(latest) >= 0.9*pagesPerCall(w) && latest.PagesPerSecond() >= w.PagesPerSecond()/2 {
		v.Before = w
	}
	if pagesPerCall(v.Window) > 1.01*pagesPerCall(v.Before) {
		v.Before = v.Window
	}
}

// end says why a finding has cleared, and narrows its window to the time since then.
func (t Thresholds) end(v *Verdict, points []stats.Point, lastCalls stats.Usage, minSeconds float64) {
	before, now := pagesPerCall(v.Before), pagesPerCall(lastCalls)
	cheaper := lastCalls.Calls > 0 && (now <= before/2 || now < min(0.9*before, t.PagesPerWork))
	if cheaper {
		// Neither the half-cured interval nor an outage before the cure says how the poll runs now.
		first := len(points)
		for first > 0 && pagesPerCall(points[first-1].Usage) <= max(1.5*now, min(t.PagesPerWork, before)/2) {
			first--
		}
		if called := slices.IndexFunc(points[first:], func(p stats.Point) bool { return p.Calls > 0 }); called >= 0 {
			points = points[first+called:]
		}
	}
	v.Ending, v.Window = Stopped, stats.Usage{}
	running := stillCalled(points, minSeconds)
	if running && cheaper {
		v.Ending = Fixed
	}
	for _, p := range slices.Backward(points) {
		if v.Window.Seconds >= minSeconds*0.98 && (v.Window.Calls > 0 || !running) {
			break
		}
		v.Window, v.WindowStart = v.Window.Extend(p.Usage), p.Start()
	}
}

func stillCalled(points []stats.Point, minSeconds float64) bool {
	return !stopped(points, minSeconds, func(p stats.Point) (float64, bool) { return p.Seconds, p.Calls > 0 })
}

func pagesPerCall(u stats.Usage) float64 { return u.PerCall(u.Pages()) }

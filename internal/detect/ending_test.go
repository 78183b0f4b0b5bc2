package detect

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// polling is one second of a poller that calls once in every so many seconds, or several times in each.
func polling(now int, perSecond, pages float64) stats.Usage {
	calls := math.Floor(float64(now+1)*perSecond) - math.Floor(float64(now)*perSecond)
	return stats.Usage{Seconds: 1, Calls: calls, BlocksHit: calls * pages, ExecSeconds: calls * pages / 1e5}
}

func TestAnEndingAndItsFiguresAreRightWhereverInAnIntervalItFalls(t *testing.T) {
	type after struct {
		perSecond, pages float64
		want             Ending
	}
	rapid.Check(t, func(t *rapid.T) {
		interval := rapid.SampledFrom([]int{5, 15, 30, 60}).Draw(t, "scrape interval")
		// The poll turns costly inside one interval, and changes again inside a later one.
		began := rapid.IntRange(1, 120).Draw(t, "began")
		changed := began + 2*max(interval, 30) + rapid.IntRange(0, 600).Draw(t, "lasted")
		then := rapid.SampledFrom([]after{{5, 1, Fixed}, {5, 80, Fixed}, {1, 300, Fixed}, {0, 0, Stopped}, {0.1, 894, Stopped}}).Draw(t, "then")
		o, cleared := newObserver(), 0
		for now := range changed + 780 {
			u := polling(now, 5, 1)
			if now >= changed {
				u = polling(now, then.perSecond, then.pages)
			} else if now >= began {
				u = polling(now, 5, 894)
			}
			if o.pass(u, (now+1)%interval == 0); o.Ending == "" {
				continue
			}
			if cleared++; o.Ending != then.want || math.Abs(pagesPerCall(o.Before)-894) > 9 {
				t.Fatalf("at %d s: %s, after %.0f pages per call", now, o.Ending, pagesPerCall(o.Before))
			}
			if o.Ending == Fixed && (math.Abs(o.Before.PagesPerSecond()-5*894) > 45 || (cleared > 2*max(interval, 30) && pagesPerCall(o.Window) != then.pages)) {
				t.Fatalf("at %d s: %+v before and %+v now", now, o.Before, o.Window)
			}
		}
		if cleared == 0 {
			t.Fatal("the finding never cleared")
		}
	})
}

func TestAFixedPollThatDiesHasStoppedThoughItWasDownForLongerBefore(t *testing.T) {
	o := newObserver()
	for _, phase := range []struct {
		intervals        int
		perSecond, pages float64
		want             Ending
	}{{8, 5, 894, ""}, {16, 0, 0, Stopped}, {4, 5, 1, Fixed}, {2, 0, 0, Stopped}, {4, 5, 2000, ""}, {4, 5, 1, Fixed}} {
		for now := range 15 * phase.intervals {
			o.pass(polling(now, phase.perSecond, phase.pages), now%15 == 14)
		}
		if o.Ending != phase.want {
			t.Fatalf("after %+v the ending is %q", phase, o.Ending)
		}
	}
	if pagesPerCall(o.Before) != 2000 {
		t.Errorf("the second cure is compared with %+v", o.Before)
	}
}

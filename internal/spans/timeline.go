package spans

import (
	"math"
	"time"
)

// minTicks is the fewest whole ticks that make a rate: the SDKs send their spans every five seconds.
const minTicks = 2

// A timeline is a query's recent ticks, starting with the one under way and going back.
type timeline [slotCount * ticksPerSlot]load

// with adds a minute's ticks. t may be nil.
func (t *timeline) with(m *minute, now tick) *timeline {
	if t == nil {
		t = new(timeline)
	}
	for i, l := range &m.ticks {
		if age := now - min(tick(m.slot)*ticksPerSlot+tick(i), now); age < tick(len(t)) {
			t[age].add(l)
		}
	}
	return t
}

// wholeTicks is how many ticks before the one under way it takes to cover so many seconds.
func (r Ranking) wholeTicks(seconds float64) int {
	ticks := math.Ceil((seconds - r.inTick.Seconds()) / tickLength.Seconds())
	return int(min(max(ticks, minTicks), float64(len(timeline{})-1)))
}

// Covered is the seconds that Last really covers: up to a tick more than was asked, and no more than Period.
func (r Ranking) Covered(seconds float64) float64 {
	return min(r.inTick+time.Duration(r.wholeTicks(seconds))*tickLength, r.Period).Seconds()
}

// Last gives the Calls and Seconds that one of Recent's queries had in the last so many seconds.
func (r Ranking) Last(seconds float64, q Query) (sum Totals) {
	if q.timeline == nil || r.Covered(seconds) >= r.Period.Seconds() {
		return Totals{Calls: q.Calls, Seconds: q.Seconds}
	}
	for _, l := range q.timeline[:1+r.wholeTicks(seconds)] {
		sum.Calls += float64(l.calls)
		sum.Seconds += float64(l.seconds)
	}
	return sum
}

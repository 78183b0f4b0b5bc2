package spans

import (
	"math/bits"
	"time"
)

// Totals are what adds up across calls.
type Totals struct {
	Calls, Errors, Seconds float64
	// WithRows counts the calls whose span gave a row count, and Empty those where it was zero.
	WithRows, Empty float64
}

// Add includes other calls.
func (t *Totals) Add(other Totals) {
	t.Calls += other.Calls
	t.Errors += other.Errors
	t.Seconds += other.Seconds
	t.WithRows += other.WithRows
	t.Empty += other.Empty
}

// Durations go in four buckets to each doubling, from a microsecond to over four minutes.
const (
	firstOctave = 10
	bucketCount = 28 * 4
)

func bucketOf(d time.Duration) int {
	octave := bits.Len64(uint64(d)) - 1
	if octave < firstOctave {
		return 0
	}
	return min((octave-firstOctave)*4+int(d>>(octave-2))&3, bucketCount-1)
}

func bucketStart(bucket int) float64 {
	return time.Duration((4 + bucket%4) << (firstOctave + bucket/4 - 2)).Seconds()
}

// callStats are the calls of one interval. A minute's counts fit in float32, a lifetime's do not.
type callStats[F float32 | float64] struct {
	Totals
	shortest, longest time.Duration
	buckets           [bucketCount]F
}

// A change is one call, or more about a call that has been counted.
type change struct {
	Totals
	server server
	// weight is zero if no call's time changes.
	weight float64
	// The call moves from the bucket of was, if it is not new, to that of duration.
	was, duration time.Duration
}

func (s *callStats[F]) apply(c *change) {
	if s.Calls == 0 {
		s.shortest = c.duration
	}
	if s.Add(c.Totals); c.weight == 0 {
		return
	}
	moved := F(c.weight)
	if c.Calls == 0 {
		from := &s.buckets[bucketOf(c.was)]
		moved = min(moved, *from) // the call may be in the minute before
		*from -= moved
	}
	s.observe(c.duration, bucketOf(c.duration), moved)
}

func (s *callStats[F]) observe(d time.Duration, bucket int, calls F) {
	s.shortest, s.longest = min(s.shortest, d), max(s.longest, d)
	s.buckets[bucket] += calls
}

func merge[F float32 | float64](into *callStats[float64], from *callStats[F]) {
	if into.Calls == 0 {
		into.shortest = from.shortest
	}
	into.Add(from.Totals)
	into.shortest, into.longest = min(into.shortest, from.shortest), max(into.longest, from.longest)
	for i, count := range &from.buckets {
		into.buckets[i] += float64(count)
	}
}

// quantile, in seconds, is within its bucket's width, at most a quarter, of the true one.
func (s *callStats[F]) quantile(q float64) float64 {
	rank := q * s.Calls
	for bucket, count := range &s.buckets {
		if count := float64(count); count > 0 && rank <= count {
			low, high := bucketStart(bucket), bucketStart(bucket+1)
			return min(max(low+(high-low)*rank/count, s.shortest.Seconds()), s.longest.Seconds())
		}
		rank -= float64(count)
	}
	return s.longest.Seconds()
}

// The recent window is the minute under way and the whole ones before it.
const (
	slotLength = time.Minute
	slotCount  = 6
)

type slot int64

func slotAt(t time.Time) slot { return tickAt(t).slot() }

// A minute is divided into ticks, so that spans can be compared with a server's shorter window.
const (
	tickLength   = 5 * time.Second
	ticksPerSlot = 12
)

type tick uint64

func tickAt(t time.Time) tick { return tick(max(t.Unix(), 0)) / tick(tickLength/time.Second) }

func (t tick) slot() slot { return slot(t / ticksPerSlot) }

// A load is the calls of one tick.
type load struct{ calls, seconds float32 }

func (l *load) add(other load) {
	l.calls += other.calls
	l.seconds += other.seconds
}

type minute struct {
	slot  slot
	ticks [ticksPerSlot]load
	callStats[float32]
}

// A record is a set of calls, since the start and by recent minute.
type record struct {
	lifetime callStats[float64]
	minutes  [slotCount]*minute
}

func (r *record) minuteAt(now slot) *minute {
	m := &r.minutes[now%slotCount]
	if *m == nil {
		*m = &minute{slot: now}
	} else if (*m).slot < now {
		**m = minute{slot: now}
	}
	return *m
}

func (r *record) apply(c *change, now tick) {
	r.lifetime.apply(c)
	// A shard may have held the call until its minute's place was taken.
	if m := r.minuteAt(now.slot()); m.slot == now.slot() {
		m.apply(c)
		m.ticks[now%ticksPerSlot].add(load{float32(c.Calls), float32(c.Seconds)})
	}
}

// addTotals takes over another record's totals.
func (r *record) addTotals(other *record, now slot) {
	r.lifetime.Add(other.lifetime.Totals)
	for m := range other.recent(now) {
		r.minuteAt(m.slot).Add(m.Totals)
	}
}

func (r *record) recent(now slot) func(yield func(*minute) bool) {
	return func(yield func(*minute) bool) {
		for _, m := range &r.minutes {
			if m != nil && m.slot > now-slotCount && !yield(m) {
				return
			}
		}
	}
}

func (r *record) recentTotals(now slot) (sum Totals) {
	for m := range r.recent(now) {
		sum.Add(m.Totals)
	}
	return sum
}

package stats

import (
	"iter"
	"maps"
	"math"
	"time"
)

const (
	// decayTime is the time constant with which Recent decays.
	decayTime = 5 * time.Minute
	// idleThreshold is the work below which an entry counts as idle again.
	idleThreshold = 0.01
)

// A DeltaTracker follows a set of cumulative counters from one reading to the next.
// A reading is Begin, an Observe for each counter, and End.
type DeltaTracker[K comparable, V any] struct {
	// NewKeysStartAtZero says that a key missing from the last reading has done
	// all its work since. Otherwise its first reading is only a baseline.
	NewKeysStartAtZero bool

	entries map[K]*Entry[V]
	readAt  time.Time
	reading uint32
	seconds float64 // since the last reading; 0 makes this one a baseline
	decay   float64
}

// An Entry is one counter's recent work, and a value of its owner's.
type Entry[V any] struct {
	Value V
	// Latest is the work between the last two readings.
	Latest Usage
	// Recent is the work of the last minutes, older work weighing less.
	Recent Usage
	// History is nil until StartHistory is called.
	History *History
	// Exported is set by detect.MarkExported.
	Exported bool

	reading uint32
	origin  int64
	total   Usage
}

// Begin starts a reading. If it is not comparable with the last, as when it
// comes from another server, it only sets a baseline.
func (t *DeltaTracker[K, V]) Begin(at time.Time, comparableWithLast bool) {
	if t.entries == nil {
		t.entries = map[K]*Entry[V]{}
	}
	t.seconds = 0
	if comparableWithLast && !t.readAt.IsZero() {
		t.seconds = max(at.Sub(t.readAt).Seconds(), 0)
	}
	t.decay = Decay(t.seconds)
	t.readAt = at
	t.reading++
}

// Observe records a counter's total. A changed origin, or a total that fell,
// means that it has started again from zero.
func (t *DeltaTracker[K, V]) Observe(key K, total Usage, origin int64) *Entry[V] {
	entry, known := t.entries[key]
	if !known {
		entry = &Entry[V]{}
		t.entries[key] = entry
	}
	entry.Latest = Usage{}
	if t.seconds > 0 && (known || t.NewKeysStartAtZero) {
		entry.Latest = total
		if known && origin == entry.origin {
			entry.Latest = total.Sub(entry.total)
		}
		entry.Latest.Seconds = t.seconds
		entry.Recent = entry.Recent.Scaled(t.decay).Extend(entry.Latest)
		if entry.Recent.Calls+entry.Recent.Pages() < idleThreshold {
			entry.Recent = Usage{Seconds: entry.Recent.Seconds}
		}
		entry.History.Add(t.readAt, entry.Latest)
	}
	entry.total, entry.origin, entry.reading = total, origin, t.reading
	return entry
}

// Resume starts to follow a key whose total at the last reading is known. Call it between Begin and the key's Observe.
func (t *DeltaTracker[K, V]) Resume(key K, total Usage, value V) {
	t.entries[key] = &Entry[V]{Value: value, total: total}
}

// Rebase makes total the last reading of a known key, so that a step to it is not work. Call it between Begin and the key's Observe.
func (t *DeltaTracker[K, V]) Rebase(key K, total Usage) {
	if entry, known := t.entries[key]; known {
		entry.total = total
	}
}

// End forgets the keys that this reading did not have, telling gone of each if it is not nil.
func (t *DeltaTracker[K, V]) End(gone func(*Entry[V])) {
	for key, entry := range t.entries {
		if entry.reading != t.reading {
			if gone != nil {
				gone(entry)
			}
			delete(t.entries, key)
		}
	}
}

// Forget drops a key whose next total cannot be compared with its last.
func (t *DeltaTracker[K, V]) Forget(key K) { delete(t.entries, key) }

// Get returns the entry for key, or nil.
func (t *DeltaTracker[K, V]) Get(key K) *Entry[V] { return t.entries[key] }

// All yields the entries in no particular order.
func (t *DeltaTracker[K, V]) All() iter.Seq[*Entry[V]] { return maps.Values(t.entries) }

// ReadAt is the time of the last reading.
func (t *DeltaTracker[K, V]) ReadAt() time.Time { return t.readAt }

// Seconds is the time between the last two readings, or 0 after a baseline.
func (t *DeltaTracker[K, V]) Seconds() float64 { return t.seconds }

// Total is the counter's value at the last reading.
func (e *Entry[V]) Total() Usage { return e.total }

// Decay is the factor by which the last reading has scaled Recent.
func (t *DeltaTracker[K, V]) Decay() float64 { return t.decay }

// Decay is the weight of work that is so many seconds old.
func Decay(seconds float64) float64 { return math.Exp(-seconds / decayTime.Seconds()) }

// A MonotonicSum is a sum of counters that does not fall when one of them is removed.
// Prometheus would take the fall for a reset, and all that remains for new work.
type MonotonicSum struct{ last, carried int64 }

// Next takes the plain sum, and whether a part has been removed since the last call.
func (s *MonotonicSum) Next(sum int64, partRemoved bool) int64 {
	switch {
	case partRemoved:
		s.carried += s.last - sum
	case sum < s.last:
		s.carried = 0 // a real reset
	}
	s.last = sum
	return s.Value()
}

// Value is the result of the last call to Next.
func (s *MonotonicSum) Value() int64 { return s.last + s.carried }

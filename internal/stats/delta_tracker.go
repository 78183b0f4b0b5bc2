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
func (l *DeltaTracker[K, V]) Begin(at time.Time, comparableWithLast bool) {
	if l.entries == nil {
		l.entries = map[K]*Entry[V]{}
	}
	l.seconds = 0
	if comparableWithLast && !l.readAt.IsZero() {
		l.seconds = max(at.Sub(l.readAt).Seconds(), 0)
	}
	l.decay = Decay(l.seconds)
	l.readAt = at
	l.reading++
}

// Observe records a counter's total. A changed origin, or a total that fell,
// means that it has started again from zero.
func (l *DeltaTracker[K, V]) Observe(key K, total Usage, origin int64) *Entry[V] {
	entry, known := l.entries[key]
	if !known {
		entry = &Entry[V]{}
		l.entries[key] = entry
	}
	entry.Latest = Usage{}
	if l.seconds > 0 && (known || l.NewKeysStartAtZero) {
		entry.Latest = total
		if known && origin == entry.origin {
			entry.Latest = total.Sub(entry.total)
		}
		entry.Latest.Seconds = l.seconds
		entry.Recent = entry.Recent.Scaled(l.decay).Extend(entry.Latest)
		if entry.Recent.Calls+entry.Recent.Pages() < idleThreshold {
			entry.Recent = Usage{Seconds: entry.Recent.Seconds}
		}
		entry.History.Add(l.readAt, entry.Latest)
	}
	entry.total, entry.origin, entry.reading = total, origin, l.reading
	return entry
}

// Resume starts to follow a key whose total at the last reading is known. Call it between Begin and the key's Observe.
func (l *DeltaTracker[K, V]) Resume(key K, total Usage, value V) {
	l.entries[key] = &Entry[V]{Value: value, total: total}
}

// End forgets the keys that this reading did not have, telling gone of each if it is not nil.
func (l *DeltaTracker[K, V]) End(gone func(*Entry[V])) {
	for key, entry := range l.entries {
		if entry.reading != l.reading {
			if gone != nil {
				gone(entry)
			}
			delete(l.entries, key)
		}
	}
}

// Forget drops a key whose next total cannot be compared with its last.
func (l *DeltaTracker[K, V]) Forget(key K) { delete(l.entries, key) }

// Get returns the entry for key, or nil.
func (l *DeltaTracker[K, V]) Get(key K) *Entry[V] { return l.entries[key] }

// All yields the entries in no particular order.
func (l *DeltaTracker[K, V]) All() iter.Seq[*Entry[V]] { return maps.Values(l.entries) }

// ReadAt is the time of the last reading.
func (l *DeltaTracker[K, V]) ReadAt() time.Time { return l.readAt }

// Seconds is the time between the last two readings, or 0 after a baseline.
func (l *DeltaTracker[K, V]) Seconds() float64 { return l.seconds }

// Total is the counter's value at the last reading.
func (e *Entry[V]) Total() Usage { return e.total }

// Decay is the factor by which the last reading has scaled Recent.
func (l *DeltaTracker[K, V]) Decay() float64 { return l.decay }

// Decay is the weight of work that is so many seconds old.
func Decay(seconds float64) float64 { return math.Exp(-seconds / decayTime.Seconds()) }

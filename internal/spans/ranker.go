package spans

import (
	"cmp"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// DefaultLimit is how many queries get series of their own.
	DefaultLimit = 100
	// maxExported is what "no limit" comes to, since spans can invent queries without end.
	maxExported = 100_000
)

// Options configure a Ranker.
type Options struct {
	// Limit is the most queries to export; 0 is as many as memory safely allows.
	Limit int
	// QueryText keeps each query's redacted text.
	QueryText bool
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// ProcessorSettings are what a tracing.Option changes.
type ProcessorSettings struct {
	Options
	// Ranker, if not nil, is fed instead of a new one. Only this module can set it.
	Ranker *Ranker
}

// A Ranker is safe for concurrent use. Add runs on the application's goroutines,
// so it mostly touches only a shard that its processor core has to itself, and never waits for mu.
type Ranker struct {
	options Options
	started time.Time
	seed    maphash.Seed
	shards  []shard
	// localShard hands each core the shard that it last used.
	localShard sync.Pool
	nextShard  atomic.Uint32

	// mu is taken before any shard's.
	mu          sync.Mutex
	table       table
	matcher     matcher
	draining    []event
	completions []event
}

// New returns an empty ranking.
func New(options Options) *Ranker {
	if options.Limit <= 0 || options.Limit > maxExported {
		options.Limit = maxExported
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	r := &Ranker{
		options: options, started: options.Now(), seed: maphash.MakeSeed(), table: newTable(options.Limit),
		shards: make([]shard, min(runtime.GOMAXPROCS(0), maxShards)),
	}
	r.localShard.New = func() any { return &r.shards[r.nextShard.Add(1)%uint32(len(r.shards))] }
	return r
}

// locked runs use with every event so far in the table.
func (r *Ranker) locked(use func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drain()
	use()
}

// drain empties all shards, not just a full one: a call's spans may have ended on different cores.
func (r *Ranker) drain() {
	var latest tick
	for i := range r.shards {
		sh := &r.shards[i]
		sh.mu.Lock()
		r.draining, sh.events, sh.provisional = sh.events, r.draining[:0], 0
		now, overflow := sh.tick, sh.overflow
		sh.overflow = Totals{}
		sh.mu.Unlock()
		latest = max(latest, now)
		r.table.addOverflow(overflow, now)
		for n := range r.draining {
			e := &r.draining[n]
			if e.group != nil && e.group.provisional {
				e.group = r.table.admit(e.group)
			}
			if e.completesOthers() {
				r.completions = append(r.completions, *e)
			} else {
				r.matcher.apply(&r.table, e, e.tick)
			}
		}
		if cap(r.draining) > keptEvents {
			r.draining = nil
		}
	}
	slices.SortStableFunc(r.completions, func(a, b event) int { return cmp.Compare(a.end(), b.end()) })
	for n := range r.completions {
		r.matcher.apply(&r.table, &r.completions[n], r.completions[n].tick)
	}
	r.completions = r.completions[:0]
	r.table.flushRepeats()
	r.table.purge(latest.slot())
}

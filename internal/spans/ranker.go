package spans

import (
	"cmp"
	"hash/maphash"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// DefaultLimit is how many queries get series of their own.
	DefaultLimit = 100
	// maxExported is what "no limit" comes to, since spans can invent queries without end.
	maxExported = 100_000

	maxShards   = 16
	shardEvents = 128
	shardTexts  = 4096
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
// so it mostly touches only a shard that its processor core has to itself.
type Ranker struct {
	options Options
	started time.Time
	seed    maphash.Seed
	shards  []shard
	// localShard hands each core the shard that it last used.
	localShard sync.Pool
	nextShard  atomic.Uint32

	// mu is taken before any shard's.
	mu        sync.Mutex
	table     table
	matcher   matcher
	draining  []event
	followers []event
}

type shard struct {
	mu     sync.Mutex
	events []event
	slot   slot
	source source
	// known is keyed by a hash, so that no raw text is kept.
	known map[uint64]*group
	_     [64]byte // keeps neighbours off its cache line
}

// A source is where the last span came from. The next mostly comes from there too, and needs no hashing.
type source struct {
	service, database, system, scope string
	hash, scopeHash                  uint64
}

func (last *source) set(seed maphash.Seed, s *Span) {
	if last.hash == 0 || last.service != s.Service || last.database != s.database || last.system != s.system || last.scope != s.Scope {
		last.service, last.database, last.system, last.scope = s.Service, s.database, s.system, s.Scope
		last.hash = maphash.Comparable(seed, [...]string{s.Service, s.database, s.system})
		last.scopeHash = maphash.String(seed, s.Scope)
	}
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

// Add counts a span that arrived at the given time, if it is part of a database call.
func (r *Ranker) Add(s *Span, arrived time.Time) {
	role := s.role()
	if role == roleNone {
		return
	}
	now := slotAt(arrived)
	key := maphash.String(r.seed, s.text)

	sh := r.localShard.Get().(*shard)
	if !sh.mu.TryLock() {
		sh = r.localShard.New().(*shard)
		sh.mu.Lock()
	}
	if now > sh.slot {
		now = min(now, slotAt(r.options.Now())) // a span may be dated in the future
	}
	// Buffered events all belong to one minute.
	if len(sh.events) >= shardEvents || (len(sh.events) > 0 && now > sh.slot) {
		sh.mu.Unlock()
		r.locked(func() {})
		sh.mu.Lock()
	}
	sh.source.set(r.seed, s)
	key, scope := key^sh.source.hash, sh.source.scopeHash
	var g *group
	if s.text != "" {
		if g = sh.known[key]; g == nil || g.evicted.Load() {
			sh.mu.Unlock()
			g = r.lookUp(s, now)
			sh.mu.Lock()
			sh.remember(key, g)
		}
	}
	sh.slot = max(sh.slot, now)
	sh.events = append(sh.events, event{})
	e := &sh.events[len(sh.events)-1]
	e.group, e.scope, e.start, e.duration, e.weight = g, scope, s.Start, s.duration(), s.Weight
	e.server, e.trace, e.id, e.parent = s.server, s.Trace, s.ID, s.Parent
	e.role, e.failed, e.hasRows, e.noRows = role, s.Failed, s.hasRows, s.rows == 0
	sh.mu.Unlock()
	r.localShard.Put(sh)
}

func (sh *shard) remember(key uint64, g *group) {
	if sh.known == nil {
		sh.known = map[uint64]*group{}
	} else if len(sh.known) >= shardTexts {
		clear(sh.known)
	}
	sh.known[key] = g
}

// lookUp finds or makes a span's group. The lexing happens outside the lock.
func (r *Ranker) lookUp(s *Span, now slot) *group {
	sh := groupKeyOf(s)
	r.mu.Lock()
	g := r.table.groups[sh]
	r.mu.Unlock()
	if g != nil {
		return g
	}
	query := ""
	if r.options.QueryText && sh.system == PostgreSQL {
		query = sqltext.Redact(s.sql(), maxShownBytes)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if g = r.table.groups[sh]; g != nil {
		return g
	}
	if r.table.full() {
		r.drain()
		r.table.purge(now)
	}
	return r.table.admit(sh, query)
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
	var latest slot
	for i := range r.shards {
		sh := &r.shards[i]
		sh.mu.Lock()
		r.draining, sh.events = sh.events, r.draining[:0]
		now := sh.slot
		sh.mu.Unlock()
		for n := range r.draining {
			if e := &r.draining[n]; e.follows() {
				r.followers, latest = append(r.followers, *e), max(latest, now)
			} else {
				r.matcher.apply(&r.table, e, now)
			}
		}
	}
	slices.SortStableFunc(r.followers, func(a, b event) int { return cmp.Compare(a.end(), b.end()) })
	for n := range r.followers {
		r.matcher.apply(&r.table, &r.followers[n], latest)
	}
	r.followers = r.followers[:0]
}

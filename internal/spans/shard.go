package spans

import (
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	maxShards  = 16
	shardTexts = 4096
	// A shard with shardEvents is drained if the table is free. If not it grows, and shrinks again if it has passed keptEvents.
	shardEvents = 128
	keptEvents  = 1024
	// Past these, calls count as "other": maxEvents in all shards, or maxProvisional new texts in one.
	maxEvents      = 1 << 16
	maxProvisional = 2048
)

// A shard holds spans until the table is free. Its mutex is never held for longer than one span takes.
type shard struct {
	mu          sync.Mutex
	events      []event
	provisional int
	overflow    Totals
	// tick is the latest that a span arrived in.
	tick   tick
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

// Add counts a span that arrived at the given time, if it is part of a database call.
func (r *Ranker) Add(s *Span, arrived time.Time) {
	role := s.role()
	if role == roleNone {
		return
	}
	now := tickAt(arrived)
	key := maphash.Comparable(r.seed, s.text) + uint64(s.textKey)

	sh := r.localShard.Get().(*shard)
	if !sh.mu.TryLock() {
		sh = r.localShard.New().(*shard)
		sh.mu.Lock()
	}
	if now > sh.tick {
		sh.tick = max(sh.tick, min(now, tickAt(r.options.Now()))) // a span may be dated in the future
	}
	sh.source.set(r.seed, s)
	key, scope := key^sh.source.hash, sh.source.scopeHash
	var g *group
	room := len(sh.events)*len(r.shards) < maxEvents
	if s.text != "" && room {
		if g = sh.known[key]; g == nil || g.evicted.Load() {
			sh.mu.Unlock()
			g = r.lookUp(s)
			sh.mu.Lock()
			room = sh.remember(key, g)
		}
	}
	if room {
		sh.events = append(sh.events, event{})
		e := &sh.events[len(sh.events)-1]
		e.group, e.scope, e.tick, e.start = g, scope, sh.tick, s.Start
		e.weight, e.duration = s.calls()
		// One assignment of all four would go through the stack.
		e.server = s.server
		e.trace = s.Trace
		e.id, e.parent = s.ID, s.Parent
		e.role, e.failed, e.hasRows, e.noRows = role, s.Failed, s.hasRows, s.rows == 0
	} else if role == roleCall || role == roleQuery {
		sh.addOverflow(s)
	}
	// A new group enters the table at once, so that its text's other spellings need not be redacted.
	due := len(sh.events) >= shardEvents || sh.provisional > 0
	sh.mu.Unlock()
	r.localShard.Put(sh)
	if due && r.mu.TryLock() {
		r.drain()
		r.mu.Unlock()
	}
}

// remember reports whether there was room for the group.
func (sh *shard) remember(key uint64, g *group) bool {
	if g.provisional {
		if sh.provisional++; sh.provisional > maxProvisional {
			return false
		}
	}
	if sh.known == nil {
		sh.known = map[uint64]*group{}
	} else if len(sh.known) >= shardTexts {
		clear(sh.known)
	}
	sh.known[key] = g
	return true
}

func (sh *shard) addOverflow(s *Span) {
	weight, each := s.calls()
	sh.overflow.Add(Totals{Calls: weight, Seconds: weight * each.Seconds()})
	if s.Failed {
		sh.overflow.Errors += weight
	}
}

// lookUp returns a span's group, or a provisional one if the table is busy or has none. The lexing happens outside the lock.
func (r *Ranker) lookUp(s *Span) *group {
	key, text := groupKeyOf(s)
	if r.mu.TryLock() {
		g := r.table.groups[key]
		r.mu.Unlock()
		if g != nil {
			return g
		}
	}
	g := &group{groupKey: key.clone(), provisional: true, transaction: IsTransaction(text)}
	if r.options.QueryText && key.system == PostgreSQL {
		g.query = strings.Clone(sqltext.Redact(text, maxShownBytes))
	}
	return g
}

package spans

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// The table is a heavy-hitters summary in the manner of Lossy Counting. When it
// is full, the groups with the least time go to "other", and floor rises to the
// most that any of them could have had. A newcomer starts from floor, as it may
// be one of them. Each rise of floor is paid for by at least `guaranteed` groups
// that stay above it, so floor never exceeds the total time over `guaranteed`.
const (
	guaranteed = 1000
	// purgeSize groups go at once, which spreads the cost of sorting.
	purgeSize = 500
	// protectedRecent groups with the most recent time stay, so that no long history keeps a newcomer out.
	protectedRecent = 400
)

// A group is the calls of one shape.
type group struct {
	shape
	// evicted tells a cache that holds this group to look it up again. body is then nil.
	evicted atomic.Bool
	*body
}

type body struct {
	query                          string
	family                         *family
	libraries, failures, rowCounts race
	record
	// inherited is the most time that it can have had before it was admitted.
	inherited float64
	trace     [16]byte
	traceEnd  int64
	traceSlot slot

	seat stats.Entry[*group]
	// reported is how much of lifetime has reached some counter, and shown how much its own.
	reported, shown Totals
}

func (g *group) upperBound() float64 { return g.inherited + g.lifetime.Seconds }

type table struct {
	capacity int
	groups   map[shape]*group
	families map[shape]*family
	floor    float64
	other    record
	counters counters
}

func newTable(exportLimit int) table {
	return table{
		capacity: guaranteed + purgeSize + protectedRecent + exportLimit,
		groups:   map[shape]*group{}, families: map[shape]*family{},
		counters: counters{limit: exportLimit, retired: map[shape]Totals{}},
	}
}

func (t *table) full() bool { return len(t.groups) >= t.capacity }

func (t *table) admit(sh shape, query string) *group {
	sh = sh.detached()
	kin := sh
	kin.database = ""
	if t.families[kin] == nil {
		t.families[kin] = &family{}
	}
	g := &group{shape: sh, body: &body{query: query, family: t.families[kin], inherited: t.floor}}
	g.family.groups++
	g.seat.Value = g
	t.counters.restore(g)
	t.groups[sh] = g
	return g
}

func (t *table) purge(now slot) {
	type scored struct {
		*group
		recent, bound float64
	}
	all := make([]scored, 0, len(t.groups))
	for _, g := range t.groups {
		if !g.seat.Exported {
			all = append(all, scored{g, g.recentTotals(now).Seconds, g.upperBound()})
		}
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Compare(b.recent, a.recent) })
	all = all[protectedRecent:]
	slices.SortFunc(all, func(a, b scored) int { return cmp.Compare(a.bound, b.bound) })
	for _, loser := range all[:purgeSize] {
		t.floor = max(t.floor, loser.bound)
		t.evict(loser.group, now)
	}
}

func (t *table) evict(g *group, now slot) {
	t.other.absorb(&g.record, now)
	t.counters.retire(g)
	delete(t.groups, g.shape)
	if g.family.groups--; g.family.groups == 0 {
		kin := g.shape
		kin.database = ""
		delete(t.families, kin)
	}
	g.evicted.Store(true)
	g.body = nil
}

// apply records a change under g, or as "other" if g was evicted while the span was on its way.
func (t *table) apply(g *group, c *change, now slot) {
	if g.body == nil {
		t.other.apply(c, now)
		t.counters.other.Add(c.Totals)
		return
	}
	g.apply(c, now)
}

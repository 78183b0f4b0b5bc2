package spans

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// The table is a heavy-hitters summary in the manner of Lossy Counting. When it
// is full, the groups with the least time go to "other", and floor rises to the
// most that any of them could have had. A new group starts from floor, as it may
// be one of them. Each rise of floor is paid for by at least `guaranteed` groups
// that stay above it, so floor never exceeds the total time over `guaranteed`.
const (
	guaranteed = 1000
	// purgeSize groups go at once, which spreads the cost of sorting.
	purgeSize = 500
	// protectedRecent groups with the most recent time stay, so that no long history keeps a new query out.
	protectedRecent = 400
)

// A group is the calls with one groupKey.
type group struct {
	groupKey
	// evicted tells a cache that holds this group to look it up again. groupData is then nil.
	evicted atomic.Bool
	// A provisional group only carries a key and a text to the table, which puts its own group in its place.
	provisional bool
	// transaction is set for a transaction command.
	transaction bool
	query       string
	*groupData
}

type groupData struct {
	family                         *family
	libraries, failures, rowCounts dedupCounter
	record
	lastServer lastServer
	// inherited is the most time that it can have had before it was admitted.
	inherited float64
	trace     [16]byte
	traceEnd  int64
	traceSlot slot

	exportState stats.Entry[*group]
	// unreported is what has reached no counter yet, and exported what has reached its own. reported is set once anything has reached one.
	unreported, exported byServer
	reported             bool
}

func (g *group) upperBound() float64 { return g.inherited + g.lifetime.Seconds }

type table struct {
	capacity int
	groups   map[groupKey]*group
	families map[groupKey]*family
	floor    float64
	// overflowed is the time of the calls that went to "other" because a shard was full.
	overflowed float64
	other      record
	counters   counters
	repeating  []*repeats
}

func newTable(exportLimit int) table {
	return table{
		capacity: guaranteed + purgeSize + protectedRecent + exportLimit,
		groups:   map[groupKey]*group{}, families: map[groupKey]*family{},
		counters: counters{limit: exportLimit, evicted: map[groupKey]byServer{}},
	}
}

// admit returns the group that a provisional one stands for.
func (t *table) admit(provisional *group) *group {
	provisional.evicted.Store(true)
	key := provisional.groupKey
	if g := t.groups[key]; g != nil {
		return g
	}
	familyKey := key.withoutDatabase()
	if t.families[familyKey] == nil {
		t.families[familyKey] = &family{}
	}
	g := &group{groupKey: key, query: provisional.query, transaction: provisional.transaction, groupData: &groupData{family: t.families[familyKey], inherited: t.floor}}
	g.family.groups++
	g.exportState.Value = g
	t.counters.restoreEvicted(g)
	t.groups[key] = g
	return g
}

// purge makes room if the table is over its capacity.
func (t *table) purge(now slot) {
	excess := len(t.groups) - t.capacity
	if excess <= 0 {
		return
	}
	type scored struct {
		*group
		recent, bound float64
	}
	all := make([]scored, 0, len(t.groups))
	for _, g := range t.groups {
		if !g.exportState.Exported {
			all = append(all, scored{g, g.recentTotals(now).Seconds, g.upperBound()})
		}
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Compare(b.recent, a.recent) })
	all = all[protectedRecent:]
	slices.SortFunc(all, func(a, b scored) int { return cmp.Compare(a.bound, b.bound) })
	for _, victim := range all[:excess+purgeSize] {
		t.floor = max(t.floor, victim.bound)
		t.evict(victim.group, now)
	}
}

func (t *table) evict(g *group, now slot) {
	t.other.addTotals(&g.record, now)
	t.counters.saveEvicted(g)
	delete(t.groups, g.groupKey)
	if g.family.groups--; g.family.groups == 0 {
		delete(t.families, g.withoutDatabase())
	}
	g.evicted.Store(true)
	g.groupData, g.query = nil, ""
}

// apply records a change under g, or as "other" if g was evicted while the span was on its way.
func (t *table) apply(g *group, c *change, now tick) {
	if g.groupData == nil {
		t.other.apply(c, now)
		t.counters.other.Add(c.Totals)
		return
	}
	g.apply(c, now)
	g.unreported.add(c.server, c.Totals)
}

func (t *table) addOverflow(calls Totals, now tick) {
	if calls.Calls > 0 {
		t.apply(&group{}, &change{Totals: calls}, now)
		t.overflowed += calls.Seconds
	}
}

// maxError is the most time that any one query can have in "other".
func (t *table) maxError() float64 { return t.floor + t.overflowed }

package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A FindingKey is a finding's identity. A pool has no role, and an entry without a fingerprint goes by its query ID.
type FindingKey struct {
	database, role stats.OID
	fingerprint    sqltext.Fingerprint
	queryID        int64
}

// A group is the top-level entries that are judged together: one role's, with one fingerprint.
// A pool is a group of those groups that differ only in their role or their schema, and are no findings alone.
type group struct {
	FindingKey
	members []*statementEntry
	// costliest is a member, which may have been evicted since. text is the first such member's, so that labels do not churn.
	costliest *statementEntry
	text      *cachedText
	// latest is the last interval's work, and typical that of the last interval with costly calls.
	latest, typical stats.Usage
	lastCostly      time.Time
	// history is nil until the work is heavy enough to need one.
	history *stats.History
	verdict detect.Verdict
	reads   statementTables
	clients Clients
	// manyEntries is set once it has had several costly entries, and stays so that its labels do.
	manyEntries bool
	// entryLost is set if the costliest entry vanished while it was costly, and no call has been costly since.
	entryLost bool
	// costlyIndexes are its tables' indexes when it was last at its full cost.
	costlyIndexes IndexSets
}

func (g *group) isPool() bool { return g.role == 0 }

// A grouping keeps the groups from one collection to the next.
type grouping struct {
	options Options
	groups  map[FindingKey]*group
	// tracked are the groups that have a history, costliest first.
	tracked []*group
	// unidentified is the latest work of the costly entries that have no fingerprint.
	unidentified stats.Usage
}

// costly reports whether an entry's last calls were shaped like a poll.
func (w *grouping) costly(e *statementEntry) bool {
	if e.Latest.Calls == 0 {
		return e.Value.costly && detect.Judged(e.Value.kind())
	}
	return e.Value.judged() && w.options.Thresholds.ShapedLikePoll(e.Value.kind(), e.Latest)
}

// withoutText returns the costly entries that lack a text, and whether they could be a finding that is not yet known.
func (w *grouping) withoutText(entries []statementCandidate) (lacking []*statementEntry, couldBeFinding bool) {
	var unknown stats.Usage
	multiEntryGroups := w.multiEntryGroups()
	for i := range entries {
		c := entries[i].Entry
		if c.Value.text == nil && w.costly(c) {
			if lacking = append(lacking, c); similarGroup(c, multiEntryGroups) == nil {
				unknown = unknown.Add(c.Latest)
			}
		}
	}
	return lacking, len(lacking) > 1 && w.options.Thresholds.WorthHistory(unknown)
}

// multiEntryGroups returns the groups that have enough entries to expect more.
func (w *grouping) multiEntryGroups() (groups []*group) {
	for _, g := range w.tracked {
		if !g.isPool() && len(g.members) > 1 {
			groups = append(groups, g)
		}
	}
	return groups
}

// similarGroup returns the group that an entry without a text is taken to belong to, or nil.
func similarGroup(e *statementEntry, multiEntryGroups []*group) *group {
	for _, g := range multiEntryGroups {
		if g.database == e.Value.Database && g.role == e.Value.Role && detect.Resembles(e.Recent, g.typical) {
			return g
		}
	}
	return nil
}

// observe puts the entries in groups, and judges each group over the interval that ended at now.
func (w *grouping) observe(entries []statementCandidate, now time.Time, seconds float64) {
	w.assign(entries, now)
	parts, found := map[FindingKey][]*group{}, map[FindingKey]bool{}
	for key, g := range w.groups {
		if g.isPool() {
			continue
		}
		// A fingerprint outlasts its entries, which may come back after a reset or an eviction.
		if len(g.members) == 0 && (key.fingerprint == 0 || now.Sub(g.lastCostly) > findingRetention) {
			delete(w.groups, key)
			continue
		}
		if w.judge(g, now, seconds); key.fingerprint == 0 {
			continue
		}
		if pool := (FindingKey{database: key.database, fingerprint: g.text.shape}); g.verdict.Class != "" {
			found[pool] = true
		} else if len(g.members) > 0 {
			parts[pool] = append(parts[pool], g)
		}
	}
	w.pool(parts, found, now, seconds)

	w.tracked = slices.DeleteFunc(slices.Collect(maps.Values(w.groups)), func(g *group) bool { return g.history == nil })
	slices.SortFunc(w.tracked, func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.verdict.Window.PagesPerSecond(), a.verdict.Window.PagesPerSecond()), cmp.Compare(a.fingerprint, b.fingerprint))
	})
}

func (w *grouping) assign(entries []statementCandidate, now time.Time) {
	multiEntryGroups := w.multiEntryGroups()
	for _, g := range w.groups {
		g.members = g.members[:0]
	}
	w.unidentified = stats.Usage{}
	for i := range entries {
		c := entries[i].Entry
		s := &c.Value
		s.change = w.options.Thresholds.NextChange(s.change, now, c.Latest, c.Recent, c.Total())
		if s.costly = w.costly(c); s.costly && c.Latest.Calls > 0 {
			s.lastCostly = now
		}
		before := s.group
		if s.group = nil; s.lastCostly.IsZero() || now.Sub(s.lastCostly) > findingRetention || !detect.Judged(s.kind()) {
			continue
		}
		if s.text == nil {
			s.group = similarGroup(c, multiEntryGroups)
		}
		if s.group == nil {
			s.group = w.groupOf(s, before)
		}
		s.group.members = append(s.group.members, c)
		if s.costly && s.group.fingerprint == 0 {
			w.unidentified = w.unidentified.Add(c.Latest)
		}
	}
}

func (w *grouping) groupOf(s *statement, before *group) *group {
	key := FindingKey{database: s.Database, role: s.Role, queryID: s.QueryID}
	if s.text != nil && s.text.Fingerprint != 0 {
		key.fingerprint, key.queryID = s.text.Fingerprint, 0
	}
	if w.groups[key] == nil {
		g := &group{FindingKey: key}
		if before != nil && before.fingerprint == 0 {
			g.history, g.verdict = before.history, before.verdict // the text has arrived
		}
		w.groups[key] = g
	}
	g := w.groups[key]
	if g.text == nil || key.fingerprint == 0 {
		g.text = s.text
	}
	return g
}

// pool judges together the parts that share a key. found has the keys of which a part is a finding alone.
func (w *grouping) pool(parts map[FindingKey][]*group, found map[FindingKey]bool, now time.Time, seconds float64) {
	for key, groups := range parts {
		if len(groups) > 1 && w.groups[key] == nil {
			w.groups[key] = &group{FindingKey: key}
		}
	}
	for key, pool := range w.groups {
		if !pool.isPool() {
			continue
		}
		for _, part := range parts[key] {
			pool.members = append(pool.members, part.members...)
		}
		if len(parts[key]) < 2 && (found[key] || pool.verdict.LastFound.IsZero() || now.Sub(pool.lastCostly) > findingRetention) {
			delete(w.groups, key)
			continue
		}
		if w.judge(pool, now, seconds); pool.text == nil {
			pool.text = cmp.Or(pool.costliest.Value.text, parts[key][0].text)
		}
		for i := 0; pool.verdict.Class != "" && i < len(pool.members); i++ {
			pool.members[i].Value.group = pool
		}
	}
}

// judge adds up the costly members, or once there are none, all of them, so that a cure shows.
func (w *grouping) judge(g *group, now time.Time, seconds float64) {
	g.forgetIdleCostly(seconds, w.options.Window)
	anyCostly := slices.ContainsFunc(g.members, func(e *statementEntry) bool { return e.Value.costly })
	g.latest = stats.Usage{Seconds: seconds}
	var costliest *statementEntry
	for _, e := range g.members {
		if e.Value.costly == anyCostly {
			if g.latest = g.latest.Add(e.Latest); costliest == nil || e.Recent.Pages() > costliest.Recent.Pages() {
				costliest = e
			}
		}
	}
	// An entry that is merely too old to be a member has no group.
	g.entryLost = g.entryLost || (g.costliest != nil && g.costliest.Value.costly && g.costliest.Value.group != nil && !slices.Contains(g.members, g.costliest))
	g.costliest = cmp.Or(costliest, g.costliest)
	if anyCostly && g.latest.Calls > 0 {
		g.typical, g.lastCostly, g.entryLost = g.latest, now, false
	}
	if g.history == nil && anyCostly && w.options.Thresholds.WorthHistory(g.latest) {
		g.history = stats.NewHistory(max(findingRetention, w.options.Window))
	}
	if g.history != nil {
		g.history.Add(now, g.latest)
		g.verdict = w.options.Thresholds.NextVerdict(g.verdict, now, g.text.kind(), g.history, w.options.Window.Seconds())
		g.manyEntries = g.manyEntries || g.isPool() || g.entries() > 1
	}
}

// entries counts the members that have made costly calls in the last minutes.
func (g *group) entries() (n int) {
	for _, e := range g.members {
		if g.lastCostly.Sub(e.Value.lastCostly) < detect.LongestWindow {
			n++
		}
	}
	return max(n, 1)
}

func (g *group) recent() (sum stats.Usage) {
	for _, e := range g.members {
		sum = sum.Add(e.Recent)
	}
	return sum
}

// onlyInserts reports whether the pages of an INSERT that selects from no table are its target's, which no code behind it reads.
// They then go to its values, including those that ON CONFLICT leaves out and no counter has.
func (g *group) onlyInserts() bool {
	busiest := func(name sqltext.Name) bool { return name.Name == g.reads.source.Table }
	return g.text.kind() == sqltext.Insert && slices.ContainsFunc(g.text.targets, busiest) && !slices.ContainsFunc(g.reads.behind, busiest) &&
		detect.Covers(g.reads.history.Last(g.verdict.Window.Seconds).PagesPerSecond(), g.verdict.Window.PagesPerSecond())
}

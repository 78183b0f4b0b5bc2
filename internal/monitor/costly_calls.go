package monitor

import (
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// slowCalls estimates how many of an entry's latest calls took most of their time. before is its counters at the last reading.
func slowCalls(e *statementEntry, before stats.StatementCounters) float64 {
	squares := e.Value.ExecMillisSquared
	if e.Latest.Calls < e.Total().Calls { // it has not started again
		squares -= before.ExecMillisSquared
	}
	return detect.SlowCalls(e.Latest, squares/1e6)
}

// trackCostlyCalls adds the entries' groups of costly calls to the tracked ones. An entry that is a finding as a whole needs none.
func (w *statementTracker) trackCostlyCalls() {
	for _, c := range w.ranked {
		if g := c.Value.costlyCalls; g != nil && (w.foundAsWhole(c.Entry) || w.table.ReadAt.Sub(g.lastCostly) > findingRetention) {
			c.Value.costlyCalls = nil
		} else if g != nil {
			w.grouping.tracked = append(w.grouping.tracked, g)
		}
	}
}

// foundAsWhole also covers the interval of a cure, which has both costly and cheap calls.
func (w *statementTracker) foundAsWhole(e *statementEntry) bool {
	return e.Value.group != nil && !e.Value.group.verdict.LastFound.Before(w.previousReadAt)
}

// judgeCostlyCalls applies the rule to the costly calls of entries whose mean hides them. It needs the tables' counters of the same interval.
func (w *statementTracker) judgeCostlyCalls(relations *relationTracker) {
	t, now, seconds := w.options.Thresholds, w.table.ReadAt, w.deltas.Seconds()
	partitionTrees := map[*database]map[*tableEntry][]stats.OID{}
	for _, c := range w.ranked {
		s, part := &c.Value, stats.Usage{Seconds: seconds}
		lead := s.TopLevel && s.text != nil && t.MayHaveCostlyCalls(s.kind(), c.Latest, s.slowCalls) && !w.foundAsWhole(c.Entry)
		var tables []stats.OID
		db := relations.databases[s.Database]
		if lead {
			if db == nil || db.err != nil || db.tables.ReadAt().Before(now) || !detect.Covers(seconds, db.tables.Seconds()) {
				continue // the tables were not measured over this interval
			}
			if partitionTrees[db] == nil {
				partitionTrees[db] = db.activePartitionTrees()
			}
			part, tables = db.costlyCalls(c.Entry, partitionTrees[db], w.active)
		}
		if s.costlyCalls == nil && t.ShapedLikePoll(s.kind(), part) {
			s.costlyCalls = &group{
				FindingKey: FindingKey{s.Database, s.Role, s.text.Fingerprint, s.QueryID},
				members:    []*statementEntry{c.Entry}, costliest: c.Entry, text: s.text,
				history: stats.NewHistory(max(findingRetention, w.options.Window)),
				reads:   statementTables{tables: tables, source: db.busiestTable(tables)},
			}
			w.grouping.tracked = append(w.grouping.tracked, s.costlyCalls)
		}
		if g := s.costlyCalls; g != nil {
			if g.latest = part; part.Calls > 0 {
				g.lastCostly = now
			}
			g.history.Add(now, part)
			g.verdict = t.NextVerdict(g.verdict, now, s.kind(), g.history, w.options.Window.Seconds())
		}
	}
}

// costlyCalls returns the latest work of an entry's costly calls, and the table, with its partitions, whose counters show them.
func (db *database) costlyCalls(e *statementEntry, partitionTrees map[*tableEntry][]stats.OID, active []*statementEntry) (stats.Usage, []stats.OID) {
	var readers, costlier []*statementEntry
	for _, other := range active {
		if u := other.Latest; other.Value.Database == db.oid {
			if readers = append(readers, other); other != e && u.PerCall(u.Pages()) >= e.Latest.PerCall(e.Latest.Pages()) {
				costlier = append(costlier, other)
			}
		}
	}
	for _, root := range slices.SortedFunc(maps.Keys(partitionTrees), func(a, b *tableEntry) int { return int(a.Value.OID) - int(b.Value.OID) }) {
		tree := partitionTrees[root]
		reads := db.tableReads(tree)
		if !detect.Covers(reads.Pages, e.Latest.Pages()) || db.knownWork(tree, []*statementEntry{e}).Pages == 0 {
			continue
		}
		// Long scans are put down first to the statements with costlier calls, and to reads that no statement has.
		scans := detect.TableScans{
			Written: reads.Written, Others: db.knownWork(tree, costlier).Pages + max(reads.Pages-db.knownWork(tree, readers).Pages, 0),
		}
		for _, oid := range tree {
			t := db.tables.Get(oid)
			// A scan of a partitioned table is one of each partition.
			scans.Heap.Calls = max(scans.Heap.Calls, t.Latest.Calls)
			scans.Heap.BlocksHit += max(t.Latest.Pages()-t.Value.latest.toastPages, 0)
			for _, i := range t.Value.indexes {
				scans.Indexes = append(scans.Indexes, i.Latest)
			}
		}
		if part := db.tracker.options.Thresholds.CostlyCalls(e.Latest, e.Value.slowCalls, e.Value.MinExecMillis/1000, scans); part.Calls > 0 {
			return part, tree
		}
	}
	return stats.Usage{Seconds: e.Latest.Seconds}, nil
}

// findingGroup is the group that speaks for an entry: that of its costly calls while they are a finding.
func (s *statement) findingGroup() *group {
	if g := s.costlyCalls; g != nil && g.verdict.Class != "" {
		return g
	}
	return s.group
}

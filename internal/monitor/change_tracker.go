package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// maxChanges are kept for a server. Each compares up to maxCompared statements.
const maxChanges, maxCompared = 50, 100

// changeTracker follows each index change until its statements have been measured. The oldest come first.
type changeTracker struct {
	options Options
	changes []*trackedChange
	listed  []IndexChange
}

type trackedChange struct {
	detect.IndexDiff
	table QueueKey
	name  TableName
	at    time.Time
	// parts are the index, or those of the partitions. scans and reads are as in detect.IndexUse.
	parts        []stats.IndexState
	scans, reads float64
	// scansSince is the work of the parts since the comparison began.
	scansSince stats.Usage
	*comparison
	// shown is set once the table has been a queue's or a finding's.
	shown bool
}

// isGone reports whether the planner can no longer use the index.
func (t *trackedChange) isGone() bool {
	return t.Kind == detect.IndexDropped || t.Kind == detect.IndexInvalid
}

// A comparison is shared by the changes that came too close together to be measured apart.
type comparison struct {
	statements []*comparedStatement
	// began is the collection that saw the last of its changes. closed is set when a later change has come.
	began  time.Time
	closed bool
	// wasUnused is set if at the last reading its changes were all new indexes that had not been scanned.
	wasUnused bool
}

type comparedStatement struct {
	ChangedStatement
	// growth is in pages per call per second. latest is the last calls, and recent the last minutes.
	growth, gained float64
	latest, recent stats.Usage
	// sinceSettled has its last intervals with calls. A change can be seen late, so only the first is surely from before the next one.
	sinceSettled []stats.Point
	// next will be After, while the index is not scanned.
	next stats.Usage
}

func (s *comparedStatement) sides() detect.Comparison {
	return detect.Comparison{Before: s.Before, After: s.After, Growth: s.gained}
}

// trackChanges runs after the queues have been judged.
func (c *collection) trackChanges() {
	w, now := c.changes, c.statements.table.ReadAt
	w.changes = slices.DeleteFunc(w.changes, func(t *trackedChange) bool {
		db := c.relations.databases[t.table.Database]
		return db == nil || db.counts.Table(t.table.Table) == nil || (!t.shown && now.Sub(t.at) > findingRetention)
	})
	for _, db := range c.relations.databases {
		for _, d := range db.indexWatch.diffs {
			w.add(d, db, c, now)
		}
		db.indexWatch.diffs = nil
	}
	measured := map[*comparison]bool{}
	for _, t := range w.changes {
		if db := c.relations.databases[t.table.Database]; db.err == nil && c.statements.deltas.Seconds() > 0 {
			t.shown = t.shown || c.isOfQueueOrFinding(t.table)
			t.noteScans(db, now)
		}
	}
	for _, t := range w.changes {
		if !measured[t.comparison] {
			measured[t.comparison] = true
			w.measure(t.comparison, c.statements, now)
		}
	}
	// The hidden go first, then the oldest that is not hurting.
	for _, expendable := range []func(*trackedChange) bool{func(t *trackedChange) bool { return !t.shown }, func(t *trackedChange) bool { return !w.describe(t).Hurting }, func(*trackedChange) bool { return true }} {
		for at := slices.IndexFunc(w.changes, expendable); at >= 0 && len(w.changes) > maxChanges; at = slices.IndexFunc(w.changes, expendable) {
			w.changes = slices.Delete(w.changes, at, at+1)
		}
	}
	w.listed = nil
	for _, t := range slices.Backward(w.changes) {
		if t.shown {
			w.listed = append(w.listed, w.describe(t))
		}
	}
}

func (c *collection) isOfQueueOrFinding(table QueueKey) bool {
	q := c.queues.watched[table]
	return (q != nil && q.isQueue()) || slices.ContainsFunc(c.statements.grouping.tracked, func(g *group) bool {
		return g.database == table.Database && c.statements.table.ReadAt.Sub(g.verdict.LastFound) < findingRetention && slices.Contains(g.reads.source.OIDs, table.Table)
	})
}

// shape is what the indexes of a table's partitions have in common.
func shape(i stats.IndexState) string {
	_, keys, _ := strings.Cut(i.Definition, " USING ")
	return keys
}

func (w *changeTracker) add(d seenDiff, db *database, c *collection, now time.Time) {
	root := db.counts.Table(d.root)
	if root == nil {
		return
	}
	key := QueueKey{db.oid, d.root}
	var last *trackedChange
	for _, t := range w.changes {
		if t.table != key {
			continue
		}
		last = t
		// DROP INDEX CONCURRENTLY first turns the index invalid.
		dropping := t.Kind == detect.IndexInvalid && t.WasValid && d.Kind == detect.IndexDropped && t.Index.OID == d.Index.OID
		ofPartition := t.Kind == d.Kind && root.Partitioned && shape(d.Index) != "" && shape(t.Index) == shape(d.Index) &&
			!t.closed && now.Sub(t.began) < findingRetention && !slices.ContainsFunc(t.parts, func(i stats.IndexState) bool { return i.Table == d.Index.Table })
		if dropping {
			t.Kind = detect.IndexDropped
			return
		}
		if ofPartition {
			if t.parts = append(t.parts, d.Index); d.Index.Partitioned {
				t.Index = d.Index
			}
			if t.isGone() {
				t.scans += d.scansBefore
			}
			w.restart(t.comparison, now)
			return
		}
	}
	t := &trackedChange{
		IndexDiff: d.IndexDiff, table: key, name: TableName{db.name, db.counts.Schemas[root.Schema], root.Name}, at: now,
		parts: []stats.IndexState{d.Index},
	}
	if t.isGone() {
		t.scans = d.scansBefore
	}
	if last != nil && !last.closed && now.Sub(last.began) < findingRetention && !w.isMeasured(last.comparison) {
		t.comparison = last.comparison
		w.restart(t.comparison, now)
	} else if t.comparison = w.newComparison(db, d.root, c, now); last != nil {
		last.closed = true
		// What it measured is the nearest to how things stood.
		for _, s := range t.statements {
			if at := slices.IndexFunc(last.statements, func(old *comparedStatement) bool { return old.StatementKey == s.StatementKey }); at >= 0 && now.Sub(last.began) < findingRetention && len(last.statements[at].sinceSettled) > 0 {
				s.Before, s.growth = last.statements[at].sinceSettled[0].Usage, 0
			}
		}
	}
	w.changes = append(w.changes, t)
}

func (w *changeTracker) restart(c *comparison, now time.Time) {
	c.began = now
	for _, s := range c.statements {
		s.After, s.sinceSettled = stats.Usage{}, nil
	}
	for _, t := range w.changes {
		if t.comparison == c {
			t.scansSince = stats.Usage{}
		}
	}
}

// isMeasured reports whether the statement that was busiest has run often enough since.
func (w *changeTracker) isMeasured(c *comparison) bool {
	return len(c.statements) == 0 || c.statements[0].After.Calls >= max(w.options.Thresholds.MinCalls, 1)
}

// newComparison takes the work before the change from the entries that read the table.
func (w *changeTracker) newComparison(db *database, root stats.OID, c *collection, now time.Time) *comparison {
	var tables []stats.OID
	for n := range db.counts.Tables {
		if oid := db.counts.Tables[n].OID; db.rootOID(oid) == root {
			tables = append(tables, oid)
		}
	}
	reads, polls := db.readerOf(tables), map[stats.StatementKey]bool{}
	if model := db.queues.models[root]; model != nil {
		for _, poll := range model.Polls {
			for _, key := range poll.Entries {
				polls[key] = true
			}
		}
	}
	result := &comparison{began: now}
	for _, candidate := range c.statements.ranked {
		e := candidate.Entry
		if v := &e.Value; v.Database != db.oid || !v.TopLevel || v.kind() == sqltext.Utility || e.Recent.Calls <= e.Latest.Calls || (!polls[v.StatementKey] && !reads(e)) {
			continue
		}
		described := newStatement(e, e.Value.text, c.snapshot.Instance)
		s := &comparedStatement{ChangedStatement: ChangedStatement{StatementKey: described.StatementKey, RoleName: described.RoleName, Text: described.Text}}
		if s.Before, s.growth = w.options.Thresholds.BeforeChange(e.History.Points(), now, w.options.Window); s.Before.Calls == 0 {
			s.Before = e.Recent.Sub(e.Latest)
			s.Before.Seconds -= e.Latest.Seconds
		}
		result.statements = append(result.statements, s)
	}
	slices.SortFunc(result.statements, func(a, b *comparedStatement) int {
		return cmp.Or(cmp.Compare(b.Before.PagesPerSecond(), a.Before.PagesPerSecond()), cmp.Compare(a.QueryID, b.QueryID))
	})
	result.statements = result.statements[:min(len(result.statements), maxCompared)]
	return result
}

// noteScans follows an index that is there. Its counters arrive late, so they are counted for as long as any statement is measured.
func (t *trackedChange) noteScans(db *database, now time.Time) {
	if t.closed || t.isGone() || t.began.Equal(now) {
		return
	}
	latest := stats.Usage{Seconds: db.indexes.Seconds()}
	for _, i := range t.parts {
		if e := db.indexes.Get(i.OID); e != nil {
			latest = latest.Add(e.Latest)
		}
	}
	if t.scansSince.Calls == 0 {
		t.scansSince = stats.Usage{} // the planner may take to it only when a client connects again
	}
	t.scansSince = t.scansSince.Extend(latest)
	u := t.scansSince
	t.scans, t.reads = max(t.scans, u.PerSecond(u.Calls)), max(t.reads, u.PerSecond(u.Pages()+u.Rows))
}

// measure adds the last interval to each statement's work after the change, until that fills a window.
// While no new index is scanned, both sides move on, since the change has yet to take effect.
func (w *changeTracker) measure(c *comparison, statements *statementTracker, now time.Time) {
	unused := !slices.ContainsFunc(w.changes, func(t *trackedChange) bool {
		return t.comparison == c && (t.Kind != detect.IndexCreated || t.scansSince.Calls > 0)
	})
	full := func(u stats.Usage) bool {
		return u.Seconds >= w.options.Window.Seconds()*0.98 && u.Calls >= max(w.options.Thresholds.MinCalls, 1)
	}
	for _, s := range c.statements {
		e := statements.deltas.Get(s.StatementKey)
		if e == nil || c.began.Equal(now) {
			s.recent = stats.Usage{}
			continue
		}
		if c.wasUnused && !unused {
			s.sinceSettled = nil // the change has only now taken effect
		}
		if s.recent = e.Latest; e.Latest.Calls > 0 {
			s.latest = e.Latest
			s.sinceSettled = detect.SinceSettled(append(s.sinceSettled, stats.Point{End: now, Usage: e.Latest}), now, w.options.Window)
		}
		switch {
		case c.closed:
		case c.wasUnused && !unused && full(s.After):
			s.Before, s.After, s.growth = s.After, stats.Usage{}, 0
		case c.wasUnused && !unused:
			s.After = e.Latest
		case unused && full(s.After) && !s.sides().WritesMore():
			if s.next = s.next.Extend(e.Latest); full(s.next) {
				s.Before, s.After, s.next = s.After, s.next, stats.Usage{}
			}
		case !full(s.After):
			s.After = s.After.Extend(e.Latest)
			s.gained = s.growth * (now.Sub(c.began).Seconds() + s.Before.Seconds)
		}
	}
	c.wasUnused = unused && !c.began.Equal(now)
}

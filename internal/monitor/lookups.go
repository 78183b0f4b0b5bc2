package monitor

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// statementLookups are the evidence that indexes serve a statement.
type statementLookups struct {
	lookups []detect.Lookup
	// They are read again at dueAt. failed is set if the last attempt did.
	dueAt  time.Time
	failed bool
	// useful and wasted are as in detect.ScanEvidence.
	useful, wasted *stats.History
}

// storedTexts are the raw texts of the groups whose look-ups are to be read. They do not outlast a collection.
type storedTexts struct {
	of map[*group]string
	// locked is set once a definition has waited for a lock. The rest are left for the next collection.
	locked atomic.Bool
}

// readStoredTexts fetches the texts of all the groups that meet the rule, if one of them is due.
func (c *collection) readStoredTexts(ctx context.Context) *storedTexts {
	now, texts := c.options.Now(), &storedTexts{of: map[*group]string{}}
	groups, due := map[stats.StatementKey]*group{}, false
	var ids []int64
	fetched := c.statements.texts.raw
	c.statements.texts.raw = nil
	for _, g := range c.statements.grouping.tracked {
		db := c.relations.databases[g.database]
		if g.verdict.Class == "" || g.text == nil || len(g.text.relations)+len(g.text.functions) == 0 || db == nil || db.failures > 1 || !db.mayUseIndex(g) {
			continue
		}
		// One that is nearly due comes along, so that they share a fetch.
		switch wait, raw := g.reads.dueAt.Sub(now), fetched[g.costliest.Value.StatementKey]; {
		case wait > 0 && (wait >= resolveInterval/2 || g.reads.failed):
		case raw != "":
			texts.of[g] = raw
		default:
			groups[g.costliest.Value.StatementKey], ids, due = g, append(ids, g.costliest.Value.QueryID), due || wait <= 0
		}
	}
	if !due || (now.Before(c.storedTextsNotBefore) && !c.options.OneOff) {
		return texts
	}
	err := withTimeShare(ctx, 0.25, func(ctx context.Context) error {
		fetch := func(session *postgres.Session) error {
			return session.StatementTexts(ctx, c.snapshot.Extension, ids, func(key stats.StatementKey, raw string) {
				if g := groups[key]; g != nil {
					texts.of[g] = raw
				}
			})
		}
		if in := c.snapshot.Instance; c.snapshot.ExtensionDatabase != in.Databases[in.Database].Name {
			return c.server.WithDatabase(ctx, c.snapshot.ExtensionDatabase, fetch)
		}
		return c.server.WithConn(ctx, fetch)
	})
	if err != nil {
		c.options.Logger.Debug("Cannot read the texts of the statements that meet the rule", "err", err)
	}
	c.storedTextsNotBefore = c.options.Now().Add((c.options.Now().Sub(now) - cheapFetch) * pauseFactor)
	for _, g := range groups {
		if texts.of[g] == "" {
			g.reads.setLookups(nil, now, true)
		}
	}
	return texts
}

// mayUseIndex is false if the last reading shows that a group can have no exemption, which spares the server a fetch.
func (db *database) mayUseIndex(g *group) bool {
	tables, known := g.reads.tables, len(g.reads.tables) > 0
	for n := 0; !known && len(g.text.functions) == 0 && n < len(db.counts.Tables); n++ {
		if t := &db.counts.Tables[n]; slices.ContainsFunc(g.text.relations, func(name sqltext.Name) bool { return name.Name == t.Name }) {
			tables = append(slices.Clip(tables), t.OID)
		}
	}
	return len(tables) == 0 || slices.ContainsFunc(tables, func(oid stats.OID) bool {
		t := db.tables.Get(oid)
		// A new statement's own scans are not in that reading.
		return t == nil || slices.ContainsFunc(t.Value.indexes, func(i *indexEntry) bool { return !known || i.Value.Scans > 0 })
	})
}

func (s *statementLookups) setLookups(lookups []detect.Lookup, now time.Time, failed bool) {
	// What was read before still stands through a lock or a time-out, since the counters must bear it out.
	if s.failed = failed; failed {
		s.dueAt = now.Add(retryFetch)
		return
	}
	s.lookups, s.dueAt = lookups, now.Add(resolveInterval)
	if lookups == nil {
		s.useful, s.wasted = nil, nil
	}
}

// readLookups judges the texts by their tables' definitions. Until it has succeeded once, there is no exemption.
func (db *database) readLookups(ctx context.Context, session *postgres.Session, activity *statementActivity) {
	defer session.WaitBriefly()()
	options, texts := db.tracker.options, activity.texts
	for _, r := range activity.statements {
		if texts.of[r.group] == "" || texts.locked.Load() || ctx.Err() != nil {
			continue
		}
		lookups, err := db.lookupsOf(ctx, session, r, texts.of[r.group])
		if r.setLookups(lookups, options.Now(), err != nil || len(r.tables) == 0); err != nil {
			options.Logger.Debug("Cannot tell whether indexes serve a statement", "err", err)
		}
		if postgres.SQLState(err) == postgres.LockNotAvailable {
			texts.locked.Store(true)
		}
	}
}

// recordLookups sets the last interval's counters against what the statements' look-ups would do.
func (db *database) recordLookups(activity *statementActivity) {
	for _, r := range activity.statements {
		if r.lookups == nil {
			continue
		}
		if r.useful == nil {
			r.useful, r.wasted = stats.NewHistory(db.tracker.historySpan()), stats.NewHistory(db.tracker.historySpan())
		}
		useful := stats.Usage{Seconds: db.tables.Seconds()}
		wasted := useful
		for _, l := range r.lookups {
			if t := db.tables.Get(l.Table); t != nil {
				u, w := l.Divide(r.group.latest.Calls, db.tableUse(t, r.group, activity.explaining))
				useful.BlocksHit, wasted.BlocksHit = useful.BlocksHit+u, wasted.BlocksHit+w
			}
		}
		r.useful.Add(db.counts.ReadAt, useful)
		r.wasted.Add(db.counts.ReadAt, wasted)
	}
}

func (db *database) tableUse(t *tableEntry, g *group, statements []*statementEntry) detect.TableUse {
	latest := t.Value.latest
	use := detect.TableUse{
		Heap:    stats.Access{Scans: t.Latest.Calls, Pages: t.Latest.Pages(), Tuples: t.Latest.Rows, Fetched: latest.fetched, Written: latest.written, Toast: latest.toastPages},
		Indexes: map[stats.OID]stats.Access{},
	}
	for _, i := range t.Value.indexes {
		use.Indexes[i.Value.OID] = stats.Access{Scans: i.Latest.Calls, Pages: i.Latest.Pages(), Tuples: i.Latest.Rows}
	}
	if t.Latest.Pages() == 0 {
		return use
	}
	name := sqltext.Name{Schema: db.counts.Schemas[t.Value.Schema], Name: t.Value.Name}
	for _, e := range statements {
		if text := e.Value.text; text != nil && slices.ContainsFunc(text.relations, func(n sqltext.Name) bool { return n.Matches(name) }) && !slices.Contains(g.members, e) {
			use.Others = append(use.Others, e.Latest)
		}
	}
	return use
}

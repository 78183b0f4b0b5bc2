package monitor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// findingRetention is how much of a suspect's past is kept, and how long a cleared finding is still shown.
	findingRetention = 15 * time.Minute
	// maxHistories bounds the histories of statements, of tables and of indexes when the limits are off.
	maxHistories = 300
	// ownTier puts our own queries last: they run in every database, and would crowd out a quiet application.
	ownTier = -1
)

// statement is what is kept for every entry of pg_stat_statements.
type statement struct {
	stats.Statement
	text *cachedText
	// suspect is set while the statement is exported with detect.PriorityNear or higher. A tracked group's tables take its place.
	suspect *statementTables

	// costly is whether its last calls were shaped like a poll. It is in a group until findingRetention after lastCostly.
	costly     bool
	lastCostly time.Time
	group      *group
	change     detect.Change
	// orphan is set for a nested entry whose caller does not return.
	orphan bool
	// slowCalls is how many of its latest calls took most of the time. costlyCalls is set once the tables have shown that some have most of the pages.
	slowCalls   float64
	costlyCalls *group
	// offered is the round in which the inventory was told of it.
	offered uint32
}

type (
	statementEntry     = stats.Entry[statement]
	statementCandidate = detect.ExportCandidate[statement]
)

func (s *statement) kind() sqltext.Kind { return s.text.kind() }
func (s *statement) own() bool          { return s.text != nil && s.text.own }

// statementTracker keeps pg_stat_statements from one collection to the next.
type statementTracker struct {
	options  Options
	deltas   stats.DeltaTracker[stats.StatementKey, statement]
	texts    textFetcher
	grouping grouping
	epoch    statementEpoch
	watched  time.Duration
	omitted  stats.Usage
	// previousReadAt is when the last interval began.
	previousReadAt time.Time

	// table has its entries only during a reading.
	table    stats.StatementTable
	ranked   []statementCandidate
	exported []statementCandidate
	// active are the top-level entries that touched pages in the last interval, whether they are watched or not.
	active                  []*statementEntry
	nothingCounted, evicted bool
	// queuePolls are the entries that poll a queue, whether that is within the limit or not.
	queuePolls map[stats.StatementKey]bool
	// cursorPolls has when each role last polled through a cursor.
	cursorPolls map[roleInDatabase]time.Time
	// nestedCounted has the roles whose nested statements were counted in the last minutes.
	nestedCounted map[roleInDatabase]time.Time
}

// Readings from different epochs cannot be subtracted: another server, or
// entries that were hidden or merged, would pass for a burst of work.
type statementEpoch struct {
	serverStarted int64
	seesAll       bool
	version       string
}

func newStatementTracker(options Options) *statementTracker {
	w := &statementTracker{
		options: options, texts: newTextFetcher(options), cursorPolls: map[roleInDatabase]time.Time{}, nestedCounted: map[roleInDatabase]time.Time{},
		grouping: grouping{options: options, groups: map[FindingKey]*group{}},
	}
	w.deltas.NewKeysStartAtZero = true
	return w
}

// rowBuffers are shared by all servers, since few are read at the same moment. A sync.Pool would be emptied between scrapes.
var rowBuffers = make(chan []stats.Statement, 4)

func (w *statementTracker) borrowRows() (giveBack func()) {
	select {
	case w.table.Entries = <-rowBuffers:
	default:
		w.table.Entries = make([]stats.Statement, 0, cap(w.ranked))
	}
	return func() {
		select {
		case rowBuffers <- w.table.Entries:
		default:
		}
		w.table.Entries = nil
	}
}

// read leaves Statements.Exported to describe, which needs the relations read first.
func (w *statementTracker) read(ctx context.Context, session *postgres.Session, extension *stats.Extension, in *stats.Instance, watched scope) (*Statements, error) {
	evictions := w.table.Evictions
	defer w.borrowRows()()
	err := withTimeShare(ctx, 0.5, func(ctx context.Context) error { return session.Statements(ctx, extension, &w.table) })
	if w.table.ReadAt = w.options.Now(); err != nil {
		return nil, err
	}
	w.observe(statementEpoch{in.StartedAt.UnixMicro(), in.SeesAllStatistics, extension.Version}, watched)
	// Before 1.9 evictions are not counted, but each leaves the table 95% full.
	w.evicted = w.table.Evictions > evictions || (w.table.Evictions < 0 && len(w.table.Entries) >= in.MaxStatements()*9/10)

	w.markOrphans(in, watched)
	fit := w.rank()
	// A text can show that a suspect is maintenance after all, or that many entries are one poll.
	lacking, couldBeFinding := w.grouping.withoutText(w.ranked)
	needs := textNeeds{w.ranked, fit, lacking, couldBeFinding, busyWithoutText(w.ranked, w.options.Thresholds.MinCalls)}
	fetched := w.texts.fetch(ctx, session, extension, needs, w.deltas.Get)
	w.grouping.observe(w.ranked, w.table.ReadAt, w.deltas.Seconds())
	w.trackCostlyCalls()
	if fetched {
		fit = w.rank()
	}
	w.markExported(fit)
	return &Statements{
		Busy: w.busy(in), Omitted: Omitted{Count: len(w.ranked) - fit, Work: w.omitted},
		Entries: len(w.table.Entries) + w.table.Hidden, Evictions: w.table.Evictions, Watched: w.watched, Window: min(w.watched, w.options.Window),
	}, nil
}

func (w *statementTracker) observe(epoch statementEpoch, watched scope) {
	w.previousReadAt = w.deltas.ReadAt()
	w.deltas.Begin(w.table.ReadAt, epoch == w.epoch)
	if epoch != w.epoch {
		w.epoch, w.watched = epoch, 0
	}
	w.watched += time.Duration(w.deltas.Seconds() * float64(time.Second))
	w.ranked, w.active = w.ranked[:0], w.active[:0]
	w.nothingCounted = w.deltas.Seconds() > 0 || len(w.table.Entries) == 0
	for _, row := range w.table.Entries {
		entry := w.deltas.Observe(row.StatementKey, row.Usage(), row.Since)
		before := entry.Value.StatementCounters
		entry.Value.Statement = row
		entry.Value.slowCalls = slowCalls(entry, before)
		w.nothingCounted = w.nothingCounted && entry.Latest.Calls == 0
		if row.TopLevel && entry.Latest.Pages() > 0 {
			w.active = append(w.active, entry)
		}
		if watched.watches(row.Database, row.Role) {
			w.ranked = append(w.ranked, statementCandidate{Entry: entry, Nested: !row.TopLevel})
		}
	}
	w.deltas.End(nil)
}

func (w *statementTracker) rank() (fit int) {
	for i := range w.ranked {
		c := &w.ranked[i]
		c.Tier, c.Load = int(w.priority(c.Entry)), detect.LoadOf(c.Recent)
		if c.Value.own() {
			c.Tier, c.Load = ownTier, detect.Load{}
		}
		// Fill unused slots with idle statements, most pages per row first.
		c.Order = 0
		if total := c.Total(); total.Calls >= w.options.Thresholds.MinCalls {
			c.Order = detect.PagesPerWork(c.Value.kind(), total)
		}
	}
	return detect.Rank(w.ranked, w.options.Limits.Statements, textBatch)
}

func (w *statementTracker) priority(e *statementEntry) detect.ExportPriority {
	priority := w.options.Thresholds.ExportPriority(e.Value.kind(), e.Latest, e.Recent, e.Total().Calls)
	if !e.Value.judged() {
		return min(priority, detect.PriorityNear) // never a finding, but it may explain its caller
	}
	// Only a finding's costliest entry: hundreds of them would crowd all others out.
	if g := e.Value.findingGroup(); g != nil && g.costliest == e {
		switch age := w.table.ReadAt.Sub(g.verdict.LastFound); {
		case age < detect.LongestWindow:
			return max(priority, detect.PriorityRecent)
		case age < findingRetention:
			return max(priority, detect.PriorityNear)
		}
	}
	return priority
}

func (w *statementTracker) markExported(fit int) {
	w.omitted = w.omitted.Add(detect.MarkExported(w.ranked, fit))
	w.exported = w.ranked[:fit]
	for i, c := range w.ranked {
		suspected := c.Exported && c.Tier >= int(detect.PriorityNear)
		switch {
		case !suspected:
			c.Value.suspect = nil
		case c.Value.suspect == nil:
			c.Value.suspect = &statementTables{}
		}
		if suspected || (c.Exported && i < maxHistories) {
			c.StartHistory(w.table.ReadAt, max(findingRetention, w.options.Window))
		} else {
			c.History = nil
		}
	}
}

// unidentified reports whether entries whose texts cannot be read may be hiding a finding.
func (w *statementTracker) unidentified() bool {
	_, together := w.options.Thresholds.Judge(sqltext.Unknown, w.grouping.unidentified)
	return together && w.texts.outcome.Err != nil &&
		!slices.ContainsFunc(w.grouping.tracked, func(g *group) bool { return g.fingerprint == 0 && g.verdict.Class != "" })
}

// countedWithoutOverride reports whether a statement has recently been counted that no tracking override applies to.
func (w *statementTracker) countedWithoutOverride(in *stats.Instance) bool {
	return slices.ContainsFunc(w.ranked, func(c statementCandidate) bool {
		return c.Recent.Calls > 0 && !in.OverridesTrack(c.Value.Database, c.Value.Role)
	})
}

// describe copies the exported statements out for a Snapshot.
func (w *statementTracker) describe(in *stats.Instance, relations *relationTracker, exempt map[*group]detect.Exemption) []Statement {
	statements := make([]Statement, len(w.exported))
	for i, c := range w.exported {
		s, g, reads := &statements[i], c.Value.findingGroup(), c.Value.suspect
		*s = newStatement(c.Entry, c.Value.text, in)
		s.Window, s.Exemption = w.window(c.Entry), exempt[g]
		if g != nil && (s.Exemption == "" || s.Exemption == detect.ExemptAccepted) {
			s.Class, s.FindingFingerprint = g.verdict.Class, g.fingerprint
		}
		s.Poll = s.TopLevel && s.Exemption == "" && w.options.Thresholds.IsPoll(s.Text.Kind, s.Window)
		if reads == nil {
			continue
		}
		if w.tracksTables(g) {
			reads = &g.reads
		}
		s.Tables, s.Relations = reads.tables, relations.loads(s.Database, reads.tables, s.Window.Seconds)
		s.RelationsWork = reads.work(relations, s.Database, s.Window.Seconds)
	}
	return statements
}

// annotate says whether a finding polls a queue, and whether it is only some of its entry's calls.
func (w *statementTracker) annotate(f *Finding, g *group) {
	f.PollsQueue = slices.ContainsFunc(g.members, func(e *statementEntry) bool { return w.queuePolls[e.Value.StatementKey] })
	f.CostlyCallsOnly = g == g.costliest.Value.costlyCalls
}

// window is an entry's recent work, over the same time as its finding's if it has one.
func (w *statementTracker) window(e *statementEntry) stats.Usage {
	seconds, g := w.options.Window.Seconds(), e.Value.group
	if g != nil && g.verdict.Class != "" {
		return e.History.Last(g.verdict.Window.Seconds)
	}
	if g != nil && g.verdict.Ending != "" {
		if since := e.History.Since(g.verdict.WindowStart); since.Seconds > 0 {
			return since
		}
	}
	return w.options.Thresholds.Window(e.History, seconds, max(seconds, detect.LongestWindow.Seconds()))
}

func (w *statementTracker) busy(in *stats.Instance) []QueryLoad {
	loads := make([]QueryLoad, 0, min(len(w.ranked), textBatch))
	for _, c := range w.ranked {
		if len(loads) == textBatch {
			break
		}
		if text := c.Value.text; c.Competes() && text != nil && text.Fingerprint != 0 && !text.own && c.Value.TopLevel {
			recent := w.window(c.Entry)
			if recent.Seconds == 0 || (recent.Calls == 0 && c.Value.group == nil) {
				recent = c.Recent
			}
			loads = append(loads, QueryLoad{in.Databases[c.Value.Database].Name, text.Text, recent, c.Total()})
		}
	}
	return loads
}

// roleName also names a dropped role, whose entries outlive it.
func roleName(in *stats.Instance, role stats.OID) string {
	if name, exists := in.Roles[role]; exists {
		return name
	}
	return fmt.Sprintf("unknown (OID=%d)", role)
}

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
	// longestWindow is as far back as a slow poll's calls are looked for.
	longestWindow = 5 * time.Minute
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
	// suspect is set while the statement is exported with detect.PriorityNear or higher.
	suspect *suspect
}

// A suspect is the extra state of a statement that meets the rule, is near it, or recently met it.
type suspect struct {
	lastFound time.Time
	reads     statementTables
}

type (
	statementEntry     = stats.Entry[statement]
	statementCandidate = detect.ExportCandidate[statement]
)

func (s *statement) kind() sqltext.Kind {
	if s.text == nil {
		return sqltext.Unknown
	}
	return s.text.Kind
}

func (s *statement) own() bool { return s.text != nil && s.text.own }

// statementTracker follows pg_stat_statements from one collection to the next.
type statementTracker struct {
	options Options
	deltas  stats.DeltaTracker[stats.StatementKey, statement]
	texts   textFetcher
	epoch   statementEpoch
	watched time.Duration
	omitted stats.Usage

	table          stats.StatementTable
	ranked         []statementCandidate
	exported       []statementCandidate
	unexported     int
	nothingCounted bool
}

// Readings from different epochs cannot be subtracted: another server, or
// entries that were hidden or merged, would pass for a burst of work.
type statementEpoch struct {
	serverStarted int64
	seesAll       bool
	version       string
}

func newStatementTracker(options Options) *statementTracker {
	w := &statementTracker{options: options, texts: newTextFetcher(options.QueryText)}
	w.deltas.NewKeysStartAtZero = true
	return w
}

// read leaves Statements.Exported to describe, which needs the relations read first.
func (w *statementTracker) read(ctx context.Context, session *postgres.Session, extension *stats.Extension, in *stats.Instance, watched scope) (*Statements, error) {
	err := within(ctx, 0.5, func(ctx context.Context) error { return session.Statements(ctx, extension, &w.table) })
	if err != nil {
		return nil, err
	}
	w.observe(statementEpoch{in.StartedAt.UnixMicro(), in.SeesAllStatistics, extension.Version}, watched)

	fit := w.rank()
	// A text can show that a suspect is an insert or a utility statement after all.
	if w.texts.fetch(ctx, session, extension, w.ranked, fit, w.deltas.Get) {
		fit = w.rank()
	}
	w.markExported(fit)
	return &Statements{
		Busy: w.busy(in), Omitted: Omitted{Count: len(w.ranked) - fit, Work: w.omitted},
		Entries: len(w.table.Entries) + w.table.Hidden, Evictions: w.table.Evictions, Watched: w.watched,
	}, nil
}

func (w *statementTracker) observe(epoch statementEpoch, watched scope) {
	w.deltas.Begin(w.table.ReadAt, epoch == w.epoch)
	if epoch != w.epoch {
		w.epoch, w.watched = epoch, 0
	}
	w.watched += time.Duration(w.deltas.Seconds() * float64(time.Second))
	w.ranked = w.ranked[:0]
	w.nothingCounted = w.deltas.Seconds() > 0 || len(w.table.Entries) == 0
	for _, row := range w.table.Entries {
		entry := w.deltas.Observe(row.StatementKey, statementUsage(row.StatementCounters), row.Since)
		entry.Value.Statement = row
		w.nothingCounted = w.nothingCounted && entry.Latest.Calls == 0
		if watched.watches(row.Database, row.Role) {
			w.ranked = append(w.ranked, statementCandidate{Entry: entry, Nested: !row.TopLevel})
		}
	}
	w.deltas.End(nil)
}

func statementUsage(c stats.StatementCounters) stats.Usage {
	return stats.Usage{
		Calls: float64(c.Calls), Rows: float64(c.Rows), BlocksHit: float64(c.BlocksHit), BlocksRead: float64(c.BlocksRead),
		WALRecords: float64(c.WALRecords), TempBlocks: float64(c.TempBlocksWritten), ExecSeconds: c.ExecMillis / 1000,
	}
}

func (w *statementTracker) rank() (fit int) {
	for i := range w.ranked {
		c := &w.ranked[i]
		c.Tier, c.Load = int(w.priority(c.Entry)), c.Recent
		if c.Value.own() {
			c.Tier, c.Load = ownTier, stats.Usage{}
		}
		// Fill unused slots with idle statements, most pages per row first.
		c.Order = 0
		if total := c.Total(); total.Calls >= w.options.Thresholds.MinCalls {
			c.Order = detect.PagesPerWork(c.Value.kind(), total)
		}
	}
	return detect.Rank(w.ranked, w.options.Limits.Statements)
}

func (w *statementTracker) priority(e *statementEntry) detect.ExportPriority {
	priority := w.options.Thresholds.ExportPriority(e.Value.kind(), e.Latest, e.Recent, e.Total().Calls)
	if !e.Value.TopLevel {
		return min(priority, detect.PriorityNear) // never a finding, but it may explain its caller
	}
	if s := e.Value.suspect; s != nil {
		switch age := w.table.ReadAt.Sub(s.lastFound); {
		case age < longestWindow:
			return max(priority, detect.PriorityRecent)
		case age < findingRetention:
			return max(priority, detect.PriorityNear)
		}
	}
	return priority
}

func (w *statementTracker) markExported(fit int) {
	w.omitted = w.omitted.Add(detect.MarkExported(w.ranked, fit))
	w.exported, w.unexported = w.ranked[:fit], 0
	for i, c := range w.ranked {
		suspected := c.Exported && c.Tier >= int(detect.PriorityNear)
		switch {
		case !suspected:
			c.Value.suspect = nil
		case c.Value.suspect == nil:
			c.Value.suspect = &suspect{}
		}
		if suspected || (c.Exported && i < maxHistories) {
			c.StartHistory(w.table.ReadAt, max(findingRetention, w.options.Window))
		} else {
			c.History = nil
		}
		if !c.Exported && c.Tier >= int(detect.PriorityRecent) {
			if _, found := w.options.Thresholds.Judge(c.Value.kind(), c.Recent); found {
				w.unexported++
			}
		}
	}
}

// countedWithoutOverride reports whether a statement has recently been counted that no tracking override applies to.
func (w *statementTracker) countedWithoutOverride(in *stats.Instance) bool {
	return slices.ContainsFunc(w.ranked, func(c statementCandidate) bool {
		return c.Recent.Calls > 0 && !in.OverridesTrack(c.Value.Database, c.Value.Role)
	})
}

// suspects returns the statements that have a suspect, by database, highest priority first.
func (w *statementTracker) suspects() map[stats.OID][]*statementEntry {
	suspects := map[stats.OID][]*statementEntry{}
	for _, c := range w.exported {
		if c.Value.suspect != nil {
			suspects[c.Value.Database] = append(suspects[c.Value.Database], c.Entry)
		}
	}
	return suspects
}

// describe judges the exported statements and copies them out for a Snapshot.
func (w *statementTracker) describe(in *stats.Instance, relations *relationTracker) []Statement {
	window := w.options.Window.Seconds()
	statements := make([]Statement, len(w.exported))
	for i, c := range w.exported {
		s := &statements[i]
		*s = Statement{
			StatementKey: c.Value.StatementKey, Counters: c.Value.StatementCounters, Text: Text{Kind: sqltext.Unknown},
			DatabaseName: in.Databases[c.Value.Database].Name, RoleName: roleName(in, c.Value.Role),
			Window: w.options.Thresholds.Window(c.History, window, max(window, longestWindow.Seconds())),
		}
		if c.Value.text != nil {
			s.Text, s.Own, s.Names = c.Value.text.Text, c.Value.text.own, c.Value.text.relations
		}
		suspect := c.Value.suspect
		if suspect == nil {
			continue
		}
		if s.TopLevel {
			s.Class, _ = w.options.Thresholds.Judge(s.Text.Kind, s.Window)
		}
		if s.Class != "" {
			suspect.lastFound = w.table.ReadAt
		}
		if !suspect.lastFound.IsZero() {
			s.LastFound, s.History = suspect.lastFound, c.History.Points()
		}
		s.Tables = suspect.reads.tables
		s.Relations, s.RelationsWork = relations.loads(s.Database, &suspect.reads, s.Window.Seconds)
	}
	return statements
}

func (w *statementTracker) busy(in *stats.Instance) []QueryLoad {
	loads := make([]QueryLoad, 0, min(len(w.ranked), textBatch))
	for _, c := range w.ranked {
		if len(loads) == textBatch {
			break
		}
		if text := c.Value.text; c.Competes() && text != nil && text.Fingerprint != 0 && !text.own && c.Value.TopLevel {
			loads = append(loads, QueryLoad{in.Databases[c.Value.Database].Name, text.Text, c.Recent, c.Total()})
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

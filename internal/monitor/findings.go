package monitor

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An AcceptList holds the accept file's entries. They can be replaced while monitors use it.
type AcceptList = atomic.Pointer[[]detect.Acceptance]

// A Finding is one or more entries that meet the rule together, or did a moment ago.
type Finding struct {
	// Statement is the costliest entry, with the text, the work and the relations of them all.
	Statement
	Key FindingKey
	// Fingerprint identifies the finding. If Pooled, it is that of the text without schemas.
	Fingerprint sqltext.Fingerprint
	// Members are the entries, of which Entries have been costly in the last minutes.
	Members []stats.StatementKey
	Entries int
	// Pooled is set if the entries differ in their role or in the schema that they name.
	Pooled bool
	// Spread is set if it has had several entries, so that no one query ID stands for it.
	Spread bool
	// PollsQueue is set if it is a queue's poll.
	PollsQueue bool
	// CostlyCallsOnly is set if its work is an estimate for the few calls that have most of the entry's pages.
	CostlyCallsOnly bool
	Source          TableSource
	Change          detect.Change
	// BeganWith is nil unless a change to an index made it costly.
	BeganWith *ChangeBefore
	Acceptance
	LastFound time.Time
	History   []stats.Point
	// Before is its work while it was a finding. Ending is set once it has cleared.
	Before stats.Usage
	Ending detect.Ending
	// Indexes are those of its database, as last read. They are kept only for an adviser.
	Indexes IndexSets
	Clients Clients
	// Command diagnoses it. Advice is nil without an adviser, and while AdvicePending.
	Command       string
	Advice        *Advice
	AdvicePending bool

	// lacksCounters is set for a lone entry that is not exported, and that rules on the counters therefore cannot see.
	lacksCounters bool
}

// A TableSource names the table that has most of the pages. A partition goes by its topmost parent.
type TableSource struct {
	Table string
	// Schemas has each schema in which a table of that name is read, busiest first. OIDs are those tables.
	Schemas []string
	OIDs    []stats.OID
	// Rivals are other schemas whose table could be the one instead.
	Rivals []string
	// OtherText is set if the text names another table, and so may be that of another statement with the same query ID.
	OtherText bool
}

// Acceptance is what the accept file says of a finding. Lapsed is an entry that has expired, or whose ceiling is passed.
type Acceptance struct{ Accepted, Lapsed *detect.Acceptance }

// A TableName names a table on a server.
type TableName struct{ DatabaseName, Schema, Table string }

// UnexplainedReads are sustained long scans of a table that no statement accounts for.
type UnexplainedReads struct {
	TableName
	detect.Unexplained
	Acceptance
	// Relations are busiest first.
	Relations []RelationLoad
}

// Verdicts is what the exporter has decided of a server.
type Verdicts struct {
	// Found has the findings, accepted or not, costliest first. Cleared has those of the last minutes that are over.
	Found, Cleared []Finding
	// Exempt has the statements that meet the rule and are healthy all the same, costliest first.
	Exempt []Statement
	// Unexplained is busiest first.
	Unexplained []UnexplainedReads
	// Scanned has the tables that had unexplained reads in the last minutes, and long scans of any kind, or a remainder, in the last interval.
	Scanned []TableName
	// Pending is set while some reads are unexplained, but have not yet lasted long enough to be listed.
	Pending bool
	// Queues are worst first. OmittedQueues counts those past the limit.
	Queues        []Queue
	OmittedQueues int
	// Changes are the newest first.
	Changes []IndexChange
}

// Findings returns the findings that are not accepted, costliest first.
func (v Verdicts) Findings() []Finding {
	return slices.DeleteFunc(slices.Clone(v.Found), func(f Finding) bool { return f.Accepted != nil })
}

// NeedsAttention reports whether anything was found that is not accepted.
func (v Verdicts) NeedsAttention() bool {
	return len(v.Findings()) > 0 || slices.ContainsFunc(v.Queues, Queue.NeedsAttention) ||
		slices.ContainsFunc(v.Unexplained, func(u UnexplainedReads) bool { return u.Accepted == nil })
}

func (o Options) accept(s detect.Subject, now time.Time) (a Acceptance) {
	if o.Accepted != nil && o.Accepted.Load() != nil {
		s.Target = o.Target
		a.Accepted, a.Lapsed = detect.Accept(*o.Accepted.Load(), s, now)
	}
	return a
}

// findings copies the groups' verdicts out for a Snapshot. It also returns the groups that raise no alert, and why.
func (w *statementTracker) findings(in *stats.Instance, relations *relationTracker) (found, cleared []Finding, exempt map[*group]detect.Exemption) {
	exempt = map[*group]detect.Exemption{}
	for _, g := range w.grouping.tracked {
		if w.table.ReadAt.Sub(g.verdict.LastFound) > findingRetention {
			continue
		}
		if exempt[g] = w.exemption(g, in); exempt[g] != "" {
			continue
		}
		f := w.finding(g, in, relations)
		if f.Class == "" {
			cleared = append(cleared, f)
			continue
		}
		f.Acceptance = w.options.accept(detect.Subject{
			Database: f.DatabaseName, Fingerprint: f.Fingerprint, PagesPerSecond: f.Window.PagesPerSecond(),
			Table: f.Source.Table, Schemas: slices.Concat(f.Source.Schemas, f.Source.Rivals),
		}, w.table.ReadAt)
		if found = append(found, f); f.Accepted != nil {
			exempt[g] = detect.ExemptAccepted
		}
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(b.BusyCores(), a.BusyCores()) })
	return found, cleared, exempt
}

// exemption keeps its last answer once the calls have stopped, so that healthy work is not shown as cured.
func (w *statementTracker) exemption(g *group, in *stats.Instance) detect.Exemption {
	if window := g.verdict.Window; g.verdict.Class != "" && g.text != nil {
		g.reads.exemption = detect.Exempt(detect.ScanEvidence{
			Traits: g.text.traits, Major: in.Major(),
			Statement: window, Tables: g.reads.history.Last(window.Seconds),
			Useful: g.reads.useful.Last(window.Seconds), Wasted: g.reads.wasted.Last(window.Seconds),
		})
	}
	if g.verdict.Class != "" && g.onlyInserts() {
		g.reads.exemption = detect.ExemptProbes
	}
	return g.reads.exemption
}

// exempted lists the groups that would be findings but for their exemption. The accepted ones are findings.
func (w *statementTracker) exempted(in *stats.Instance, exempt map[*group]detect.Exemption) (statements []Statement) {
	for _, g := range w.grouping.tracked {
		if reason := exempt[g]; reason != "" && reason != detect.ExemptAccepted && g.verdict.Class != "" {
			s := newStatement(g.costliest, g.text, in)
			s.Window, s.Exemption = g.verdict.Window, reason
			statements = append(statements, s)
		}
	}
	return statements
}

func (w *statementTracker) finding(g *group, in *stats.Instance, relations *relationTracker) Finding {
	g.rememberIndexes(relations.indexSets(g.database))
	f := Finding{
		Statement: newStatement(g.costliest, g.text, in), Entries: g.entries(), Pooled: g.isPool(), Spread: g.manyEntries, Source: g.reads.source,
		Key: g.FindingKey, Before: g.verdict.Before, Ending: g.ending(relations), Indexes: relations.indexSets(g.database), Clients: g.clients,
		LastFound: g.verdict.LastFound, History: g.history.Points(), lacksCounters: g.entries() == 1 && !g.costliest.Exported,
	}
	f.Fingerprint, f.Window, f.Class, f.Tables = g.fingerprint, g.verdict.Window, g.verdict.Class, g.reads.tables
	if text := g.costliest.Value.text; text != nil {
		f.Text.Fingerprint = text.Fingerprint
	}
	f.Relations, f.RelationsWork = relations.loads(g.database, g.reads.tables, f.Window.Seconds), g.reads.work(relations, g.database, f.Window.Seconds)
	if f.Class != "" {
		f.Change = g.costliest.Value.change
	} else if f.Ending == detect.NotVisible {
		f.markNotVisible()
	}
	w.annotate(&f, g)
	for _, e := range g.members {
		f.Members = append(f.Members, e.Value.StatementKey)
	}
	return f
}

func newStatement(e *statementEntry, text *cachedText, in *stats.Instance) Statement {
	s := Statement{
		StatementKey: e.Value.StatementKey, Counters: e.Value.StatementCounters, Text: Text{Kind: sqltext.Unknown},
		DatabaseName: in.Databases[e.Value.Database].Name, RoleName: roleName(in, e.Value.Role),
	}
	if text != nil {
		s.Text, s.Own, s.Names, s.Shape = text.Text, text.own, text.relations, text.shape
	}
	return s
}

// limitFindings keeps the costliest, and those that are not accepted before those that are. A limit of 0 is no limit.
func limitFindings(found []Finding, limit int) []Finding {
	for i := len(found) - 1; limit > 0 && len(found) > limit && i >= 0; i-- {
		if found[i].Accepted != nil {
			found = slices.Delete(found, i, i+1)
		}
	}
	return found[:min(len(found), cmp.Or(limit, len(found)))]
}

// unexported counts the findings, accepted ones aside, that do not fit the limit.
func unexported(found []Finding, limit int) (n int) {
	for i, f := range (Verdicts{Found: found}).Findings() {
		if f.lacksCounters || (limit > 0 && i >= limit) {
			n++
		}
	}
	return n
}

package diagnose

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const maxReaders = 3

// A window is two snapshots of one server.
type window struct {
	first, last *monitor.Snapshot
	// stopped are the unexplained reads that were taken out of last, because a second window had no long scans.
	stopped []monitor.UnexplainedReads
}

// mayBeLate reports whether reads could be those of statements that ran before the window.
// A cursor's fetches were counted within it. Rollbacks prove nothing, since many clients end every read with one.
func mayBeLate(u monitor.UnexplainedReads) bool {
	return u.Accepted == nil && u.Reason != detect.ReadByCursor
}

func (w window) withoutStoppedReads(later *monitor.Snapshot) window {
	last := *w.last
	last.Unexplained = nil
	for _, u := range w.last.Unexplained {
		if !mayBeLate(u) || slices.Contains(later.Scanned, u.TableName) {
			last.Unexplained = append(last.Unexplained, u)
		} else {
			w.stopped = append(w.stopped, u)
		}
	}
	w.last = &last
	return w
}

func (w window) seconds() float64 { return w.last.At.Sub(w.first.At).Seconds() }

func tableAccess(t monitor.Table) stats.Access {
	blocks := t.Heap.Add(t.Toast)
	return stats.Access{Scans: float64(t.SeqScans), Pages: float64(blocks.Hit + blocks.Read), Tuples: float64(t.SeqRowsRead), Written: float64(t.Inserted + t.Updated + t.Deleted)}
}

func indexAccess(i monitor.Index) stats.Access {
	return stats.Access{Scans: float64(i.Scans), Pages: float64(i.Blocks.Hit + i.Blocks.Read), Tuples: float64(i.TuplesRead), Fetched: float64(i.TuplesFetched)}
}

func accessesIn(snapshot *monitor.Snapshot, database stats.OID) map[stats.OID]stats.Access {
	accesses := map[stats.OID]stats.Access{}
	for _, t := range snapshot.Tables {
		if t.Database == database {
			accesses[t.OID] = tableAccess(t)
		}
	}
	for _, i := range snapshot.Indexes {
		if i.Database == database {
			accesses[i.OID] = indexAccess(i)
		}
	}
	return accesses
}

// accesses is how each of a database's relations was read during the window, divided among calls.
func (w window) accesses(database stats.OID, calls float64) map[stats.OID]stats.Access {
	before, accesses := accessesIn(w.first, database), accessesIn(w.last, database)
	for oid, access := range accesses {
		if earlier, existed := before[oid]; existed {
			accesses[oid] = access.Sub(earlier).Div(calls)
		} else {
			delete(accesses, oid)
		}
	}
	return accesses
}

// tableAccesses is how each of a database's tables was read during the window, its indexes included.
func (w window) tableAccesses(database stats.OID) map[stats.OID]stats.Access {
	accesses := w.accesses(database, 1)
	for _, i := range w.last.Indexes {
		if i.Database == database {
			accesses[i.TableOID] = accesses[i.TableOID].Add(accesses[i.OID])
			delete(accesses, i.OID)
		}
	}
	return accesses
}

// pagesWithIndexes returns a function that adds up the window's pages in some of a database's tables.
func (w window) pagesWithIndexes(database stats.OID) func([]stats.OID) float64 {
	accesses := w.tableAccesses(database)
	return func(tables []stats.OID) (pages float64) {
		for _, oid := range tables {
			pages += accesses[oid].Pages
		}
		return pages
	}
}

// holders are those that have kept one snapshot through the window, where it matters to the database. 0 is any database.
func (w window) holders(database stats.OID) []stats.XminHolder {
	return slices.DeleteFunc(slices.Clone(w.last.XminHolders), func(h stats.XminHolder) bool {
		lasted := slices.ContainsFunc(w.first.XminHolders, func(earlier stats.XminHolder) bool {
			return earlier.Kind == h.Kind && earlier.Name == h.Name && earlier.Transactions <= h.Transactions
		})
		return !lasted || (database != 0 && cmp.Or(h.Database, database) != database) || (h.Seconds > 0 && h.Seconds < w.seconds())
	})
}

func (w window) statements() []monitor.Statement {
	if w.last.Statements == nil {
		return nil
	}
	return w.last.Statements.Exported
}

// readers are the top-level statements that name a table or are linked to it, busiest first.
func (w window) readers(table monitor.Table) []monitor.Statement {
	var readers []monitor.Statement
	for _, s := range w.statements() {
		named := slices.ContainsFunc(s.Names, func(name sqltext.Name) bool {
			return name.Name == table.Name && cmp.Or(name.Schema, table.Schema) == table.Schema
		})
		if s.TopLevel && s.Database == table.Database && s.Window.Pages() > 0 && (named || slices.Contains(s.Tables, table.OID)) {
			readers = append(readers, s)
		}
	}
	slices.SortStableFunc(readers, func(a, b monitor.Statement) int { return cmp.Compare(b.Window.Pages(), a.Window.Pages()) })
	return readers
}

// others are the other statements that read a statement's busiest table.
func (w window) others(s monitor.Finding) []monitor.Statement {
	if len(s.Relations) == 0 {
		return nil
	}
	load := s.Relations[0]
	readers := w.readers(monitor.Table{OID: load.TableOID, Database: s.Database, Table: stats.Table{Schema: load.Schema, Name: load.Table}})
	return slices.DeleteFunc(readers, func(other monitor.Statement) bool { return slices.Contains(s.Members, other.StatementKey) })
}

// onlyStatementOfRole reports whether a finding's role sends next to nothing else that is planned, in the window and since the counters began.
func (w window) onlyStatementOfRole(f monitor.Finding) bool {
	// One call of a function can plan many statements, so their time counts too.
	const mostShare, oneOffCalls, mostCores = 0.05, 5, 0.001
	var own, recent, ever, cores float64
	for _, s := range w.statements() {
		switch {
		case s.Role != f.Role || s.Database != f.Database || !s.TopLevel || s.Text.Kind == sqltext.Utility:
		case slices.Contains(f.Members, s.StatementKey):
			own += float64(s.Counters.Calls)
		default:
			if recent, cores = recent+s.Window.Calls, cores+s.BusyCores(); s.Counters.Calls > oneOffCalls {
				ever += float64(s.Counters.Calls)
			}
		}
	}
	return w.last.Statements != nil && w.last.Statements.Omitted.Count == 0 && recent <= mostShare*f.Window.Calls && ever <= mostShare*own && cores <= mostCores
}

// otherReaders names the busiest of the others, if the numbers do not agree.
func (w window) otherReaders(s monitor.Finding) (readers []report.Reader) {
	if ratio, known := detect.ExplainedRatio(s.Window, s.RelationsWork); !known || ratio >= report.Agreeing {
		return nil
	}
	others := w.others(s)
	for _, other := range others[:min(len(others), maxReaders)] {
		readers = append(readers, report.Reader{QueryID: strconv.FormatInt(other.QueryID, 10), Query: other.Text.Redacted, PagesPerSecond: other.Window.PagesPerSecond()})
	}
	return readers
}

func (w window) countersDescribe(s monitor.Finding, t detect.Thresholds) bool {
	together, others := w.withAlike(s)
	return s.RelationsWork.Pages() == 0 || t.CountersDescribe(together, s.RelationsWork, others)
}

// nestedIn returns the statement that runs inside s and has most of its pages, which track = all shows; or nil.
func (w window) nestedIn(s monitor.Statement) *monitor.Statement {
	var best *monitor.Statement
	for _, inner := range w.statements() {
		share := inner.Window.PagesPerSecond() / s.Window.PagesPerSecond()
		sharesTables := len(s.Tables) == 0 || slices.ContainsFunc(inner.Tables, func(oid stats.OID) bool { return slices.Contains(s.Tables, oid) })
		if !inner.TopLevel && inner.Database == s.Database && len(inner.Relations) > 0 && sharesTables && share > report.Agreeing && share < 1.1 &&
			(best == nil || inner.Window.Pages() > best.Window.Pages()) {
			best = &inner
		}
	}
	return best
}

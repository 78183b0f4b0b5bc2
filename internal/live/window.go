package live

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Window is two snapshots of one server.
type Window struct{ First, Last *monitor.Snapshot }

// mayBeLate reports whether reads could be those of statements that ran before the window.
// A cursor's fetches were counted within it. Rollbacks prove nothing, since many clients end every read with one.
func mayBeLate(u monitor.UnexplainedReads) bool {
	return u.Accepted == nil && u.Reason != detect.ReadByCursor
}

// Seconds is the window's length.
func (w Window) Seconds() float64 { return w.Last.At.Sub(w.First.At).Seconds() }

func tableAccess(t monitor.Table) stats.Access {
	toast := t.Toast.Pages() + t.ToastIndexPages
	return stats.Access{
		Scans: float64(t.SeqScans), Pages: float64(t.Heap.Pages() + toast), Toast: float64(toast),
		Tuples: float64(t.SeqRowsRead), Written: float64(t.Inserted + t.Updated + t.Deleted),
	}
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
func (w Window) accesses(database stats.OID, calls float64) map[stats.OID]stats.Access {
	before, accesses := accessesIn(w.First, database), accessesIn(w.Last, database)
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
func (w Window) tableAccesses(database stats.OID) map[stats.OID]stats.Access {
	accesses := w.accesses(database, 1)
	for _, i := range w.Last.Indexes {
		if i.Database == database {
			accesses[i.TableOID] = accesses[i.TableOID].Add(accesses[i.OID])
			delete(accesses, i.OID)
		}
	}
	return accesses
}

// PagesWithIndexes returns a function that adds up the window's pages in some of a database's tables.
func (w Window) PagesWithIndexes(database stats.OID) func([]stats.OID) float64 {
	accesses := w.tableAccesses(database)
	return func(tables []stats.OID) (pages float64) {
		for _, oid := range tables {
			pages += accesses[oid].Pages
		}
		return pages
	}
}

// Holders are those that have kept one snapshot through the window, where it matters to the database. 0 is any database.
func (w Window) Holders(database stats.OID) []stats.XminHolder {
	return slices.DeleteFunc(slices.Clone(w.Last.XminHolders), func(h stats.XminHolder) bool {
		lasted := slices.ContainsFunc(w.First.XminHolders, func(earlier stats.XminHolder) bool {
			return earlier.Kind == h.Kind && earlier.Name == h.Name && earlier.Transactions <= h.Transactions
		})
		return !lasted || (database != 0 && cmp.Or(h.Database, database) != database) || (h.Seconds > 0 && h.Seconds < w.Seconds())
	})
}

func (w Window) statements() []monitor.Statement {
	if w.Last.Statements == nil {
		return nil
	}
	return w.Last.Statements.Exported
}

// others are the other top-level statements that name a finding's table, or its busiest partition, or are linked to it. The busiest come first.
func (w Window) others(f monitor.Finding) (others []monitor.Statement) {
	if len(f.Relations) == 0 {
		return nil
	}
	load := f.Relations[0]
	for _, s := range w.statements() {
		named := slices.ContainsFunc(s.Names, func(name sqltext.Name) bool {
			return name.Matches(sqltext.Name{Schema: load.Schema, Name: load.Table}) || (f.Source.Table != "" && name.Matches(sqltext.Name{Schema: f.Source.Schemas[0], Name: f.Source.Table}))
		})
		if s.TopLevel && !s.Own && s.Database == f.Database && s.Window.Pages() > 0 && (named || slices.Contains(s.Tables, load.TableOID)) && !slices.Contains(f.Members, s.StatementKey) {
			others = append(others, s)
		}
	}
	slices.SortStableFunc(others, func(a, b monitor.Statement) int { return cmp.Compare(b.Window.Pages(), a.Window.Pages()) })
	return others
}

// onlyStatementOfRole reports whether a finding's role sends next to nothing else that is planned, in the window and since the counters began.
func (w Window) onlyStatementOfRole(f monitor.Finding) bool {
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
	return w.Last.Statements != nil && w.Last.Statements.Omitted.Count == 0 && recent <= mostShare*f.Window.Calls && ever <= mostShare*own && cores <= mostCores
}

// CountersDescribe reports whether the tables' counters are mostly a finding's own.
func (w Window) CountersDescribe(s monitor.Finding, t detect.Thresholds) bool {
	together, others := w.withAlike(s)
	return s.RelationsWork.Pages() == 0 || t.CountersDescribe(together, s.RelationsWork, others)
}

// nestedIn returns the statement that runs inside s and has most of its pages, which track = all shows; or nil.
func (w Window) nestedIn(s monitor.Statement) *monitor.Statement {
	var best *monitor.Statement
	for _, inner := range w.statements() {
		// The window of a statement with few calls may reach further back, so its share lies between these two.
		ofRate, ofPages := inner.Window.PagesPerSecond()/s.Window.PagesPerSecond(), inner.Window.Pages()/s.Window.Pages()
		sharesTables := len(s.Tables) == 0 || slices.ContainsFunc(inner.Tables, func(oid stats.OID) bool { return slices.Contains(s.Tables, oid) })
		if !inner.TopLevel && inner.Database == s.Database && len(inner.Relations) > 0 && sharesTables &&
			detect.Covers(max(ofRate, ofPages), 1) && detect.Covers(1, min(ofRate, ofPages)) &&
			(best == nil || inner.Window.Pages() > best.Window.Pages()) {
			best = &inner
		}
	}
	return best
}

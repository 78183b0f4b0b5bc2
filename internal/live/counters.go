package live

import (
	"math"
	"slices"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// withAlike adds to a finding's work that of the other findings which read its table in the same way, such as two
// polls that each scan all of it. The table's counters describe each of those. It also returns the other readers.
func (w Window) withAlike(s monitor.Finding) (together stats.Usage, others []stats.Usage) {
	together = s.Window
	pages, oneWay := s.Window.PerCall(s.Window.Pages()), w.readOneWay(s)
	for _, other := range w.others(s) {
		if u := other.Window; oneWay && other.Class != "" && math.Abs(u.PerCall(u.Pages())-pages) < pages/10 {
			together = together.Add(u.Scaled(s.Window.Seconds / u.Seconds))
		} else {
			others = append(others, u)
		}
	}
	return together, others
}

// An IndexState is what the counters show of an index's definition.
type IndexState struct{ valid, building bool }

// IndexesOf returns the indexes of a finding's tables.
func IndexesOf(snapshot *monitor.Snapshot, f monitor.Finding) map[stats.OID]IndexState {
	indexes := map[stats.OID]IndexState{}
	for _, i := range snapshot.Indexes {
		if i.Database == f.Database && slices.Contains(f.Tables, i.TableOID) {
			indexes[i.OID] = IndexState{i.Valid, i.Building}
		}
	}
	return indexes
}

// readOneWay reports whether nearly all reading of a finding's tables is by sequential scans of one, or by scans of one index.
func (w Window) readOneWay(s monitor.Finding) bool {
	indexes := IndexesOf(w.Last, s)
	var most, all float64
	for oid, access := range w.accesses(s.Database, 1) {
		read := access.Tuples
		if _, isIndex := indexes[oid]; isIndex {
			read += access.Pages // a scan may pass every page and return nothing
		} else if !slices.Contains(s.Tables, oid) {
			continue
		}
		most, all = max(most, read), all+read
	}
	return all > 0 && most >= 0.99*all
}

// AccessesPerCall is how one call of a finding reads each relation.
func (w Window) AccessesPerCall(s monitor.Finding) map[stats.OID]stats.Access {
	together, _ := w.withAlike(s)
	return w.accesses(s.Database, together.Calls)
}

// planCalls is the growth of the plan counts of a finding's entries. It is zero unless all of them are known.
// An entry that the first snapshot lacks counts from its beginning.
func (w Window) planCalls(f monitor.Finding) (sum stats.PlanCalls) {
	before, now := countersIn(w.First), countersIn(w.Last)
	for _, key := range f.Members {
		counters, known := now[key]
		if !known {
			return stats.PlanCalls{}
		}
		calls := counters.PlanCallsSince(before[key])
		sum.Generic, sum.Custom = sum.Generic+calls.Generic, sum.Custom+calls.Custom
	}
	return sum
}

func countersIn(snapshot *monitor.Snapshot) map[stats.StatementKey]stats.StatementCounters {
	counters := map[stats.StatementKey]stats.StatementCounters{}
	if snapshot.Statements != nil {
		for _, s := range snapshot.Statements.Exported {
			counters[s.StatementKey] = s.Counters
		}
	}
	return counters
}

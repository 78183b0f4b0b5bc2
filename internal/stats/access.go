package stats

// Access is how one table or index was used.
type Access struct {
	Scans, Pages float64
	// Tuples were returned by its scans. Fetched is those of an index's that were live.
	Tuples, Fetched float64
	// Written is the rows inserted, updated or deleted.
	Written float64
}

// Add sums two accesses.
func (a Access) Add(other Access) Access {
	return Access{a.Scans + other.Scans, a.Pages + other.Pages, a.Tuples + other.Tuples, a.Fetched + other.Fetched, a.Written + other.Written}
}

// Sub is the access since an earlier reading of the same counters.
func (a Access) Sub(before Access) Access {
	// A table's pages include those of its TOAST table, which a rewrite replaces.
	subtract(
		[]counter{{&a.Scans, before.Scans}, {&a.Tuples, before.Tuples}, {&a.Fetched, before.Fetched}, {&a.Written, before.Written}},
		[]counter{{&a.Pages, before.Pages}})
	return a
}

// Div divides the access among calls.
func (a Access) Div(calls float64) Access {
	return Access{a.Scans / calls, a.Pages / calls, a.Tuples / calls, a.Fetched / calls, a.Written / calls}
}

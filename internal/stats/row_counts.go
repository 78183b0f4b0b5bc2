package stats

// RowCounts are a table's counters of rows written, and its estimates of the rows that it has.
type RowCounts struct{ Inserted, Updated, Deleted, Live, Dead int64 }

// A Flow is what happened to a table's rows in an interval. Scans counts those of its heap and its indexes.
type Flow struct{ Inserted, Updated, Deleted, Scans float64 }

// Written is the rows that were updated or deleted.
func (f Flow) Written() float64 { return f.Updated + f.Deleted }

// Add sums two flows.
func (f Flow) Add(other Flow) Flow {
	return Flow{f.Inserted + other.Inserted, f.Updated + other.Updated, f.Deleted + other.Deleted, f.Scans + other.Scans}
}

// Sub is the flow since an earlier reading of the same counters.
func (f Flow) Sub(before Flow) Flow {
	// A dropped index takes its scans with it.
	subtract([]counter{{&f.Inserted, before.Inserted}, {&f.Updated, before.Updated}, {&f.Deleted, before.Deleted}}, []counter{{&f.Scans, before.Scans}})
	return f
}

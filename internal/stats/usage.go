// Package stats has plain types for what a server reports, and turns its
// cumulative counters into recent work. It does no I/O and reads no clock.
package stats

// Usage is the work that a statement or a relation did over an interval.
// A relation fills only Seconds, the two block counts, Calls with its scans, and Rows with the tuples that those read.
type Usage struct {
	Seconds     float64
	Calls       float64
	Rows        float64
	BlocksHit   float64
	BlocksRead  float64
	WALRecords  float64
	ExecSeconds float64
	// TempBlocks were written to temporary files, by a sort or a hash that did not fit in memory.
	TempBlocks float64
	// LocalBlocks were written to temporary tables.
	LocalBlocks float64
}

// Pages is the number of shared blocks touched, in cache or not.
func (u Usage) Pages() float64 { return u.BlocksHit + u.BlocksRead }

// PerSecond divides an amount by the length of the interval.
func (u Usage) PerSecond(amount float64) float64 { return ratio(amount, u.Seconds) }

// PerCall divides an amount by the number of calls.
func (u Usage) PerCall(amount float64) float64 { return ratio(amount, u.Calls) }

// PagesPerSecond is the rate that relations and statements have in common.
func (u Usage) PagesPerSecond() float64 { return u.PerSecond(u.Pages()) }

// Extend joins two intervals, one after the other.
func (u Usage) Extend(next Usage) Usage {
	sum := u.Add(next)
	sum.Seconds = u.Seconds + next.Seconds
	return sum
}

// Add adds other work done over the same interval.
func (u Usage) Add(other Usage) Usage {
	return Usage{
		Seconds:     max(u.Seconds, other.Seconds),
		Calls:       u.Calls + other.Calls,
		Rows:        u.Rows + other.Rows,
		BlocksHit:   u.BlocksHit + other.BlocksHit,
		BlocksRead:  u.BlocksRead + other.BlocksRead,
		WALRecords:  u.WALRecords + other.WALRecords,
		ExecSeconds: u.ExecSeconds + other.ExecSeconds,
		TempBlocks:  u.TempBlocks + other.TempBlocks,
		LocalBlocks: u.LocalBlocks + other.LocalBlocks,
	}
}

// Sub is the work since an earlier reading of the same counters. It leaves Seconds as it is.
func (u Usage) Sub(before Usage) Usage {
	// A relation's reads are its fetches less its hits, which are not read at one instant.
	pages := u.Pages()
	subtract(
		[]counter{
			{&u.Calls, before.Calls}, {&u.Rows, before.Rows}, {&u.WALRecords, before.WALRecords},
			{&u.BlocksHit, before.BlocksHit}, {&pages, before.Pages()}, {&u.TempBlocks, before.TempBlocks}, {&u.LocalBlocks, before.LocalBlocks},
		},
		[]counter{{&u.BlocksRead, before.BlocksRead}, {&u.ExecSeconds, before.ExecSeconds}})
	return u
}

// Scaled multiplies the work and its duration alike, so rates are unchanged.
func (u Usage) Scaled(factor float64) Usage {
	return Usage{
		Seconds:     u.Seconds * factor,
		Calls:       u.Calls * factor,
		Rows:        u.Rows * factor,
		BlocksHit:   u.BlocksHit * factor,
		BlocksRead:  u.BlocksRead * factor,
		WALRecords:  u.WALRecords * factor,
		ExecSeconds: u.ExecSeconds * factor,
		TempBlocks:  u.TempBlocks * factor,
		LocalBlocks: u.LocalBlocks * factor,
	}
}

func ratio(amount, per float64) float64 {
	if per <= 0 {
		return 0
	}
	return amount / per
}

// Access is how one table or index was used.
type Access struct {
	Scans, Pages float64
	// Tuples were returned by its scans. Fetched is those of an index's that were live.
	Tuples, Fetched float64
	// Written is the rows inserted, updated or deleted.
	Written float64
	// Toast is the part of a table's Pages that is in its TOAST table and that table's index.
	Toast float64
}

// Add sums two accesses.
func (a Access) Add(other Access) Access {
	return Access{a.Scans + other.Scans, a.Pages + other.Pages, a.Tuples + other.Tuples, a.Fetched + other.Fetched, a.Written + other.Written, a.Toast + other.Toast}
}

// Sub is the access since an earlier reading of the same counters.
func (a Access) Sub(before Access) Access {
	// A table's pages include those of its TOAST table, which a rewrite replaces.
	subtract(
		[]counter{{&a.Scans, before.Scans}, {&a.Tuples, before.Tuples}, {&a.Fetched, before.Fetched}, {&a.Written, before.Written}},
		[]counter{{&a.Pages, before.Pages}, {&a.Toast, before.Toast}})
	return a
}

// Div divides the access among calls.
func (a Access) Div(calls float64) Access {
	return Access{a.Scans / calls, a.Pages / calls, a.Tuples / calls, a.Fetched / calls, a.Written / calls, a.Toast / calls}
}

// A counter is two readings of one cumulative value.
type counter struct {
	now    *float64
	before float64
}

// subtract turns each counter's reading into its increase. All subtraction of counters goes through it.
//
// The counters are reset together: if a monotonic one fell, all started again from
// zero, and the readings are already the increases. A derived one can also fall
// without a reset, and its increase is then zero.
func subtract(monotonic, derived []counter) {
	for _, c := range monotonic {
		if *c.now < c.before {
			return
		}
	}
	for _, c := range monotonic {
		*c.now -= c.before
	}
	for _, c := range derived {
		*c.now = max(*c.now-c.before, 0)
	}
}

package detect

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An Exemption says why work that meets the rule raises no alert.
type Exemption string

// The exemptions.
const (
	ExemptProbes   Exemption = "probes"
	ExemptStreamed Exemption = "streamed"
	ExemptAccepted Exemption = "accepted"
)

const (
	// probePages is the most that it costs to find or to write one row through an index.
	probePages = 10
	// allRowsVersion counts the rows of every fetch.
	allRowsVersion = 16
)

// Describe says in words why the work is no finding.
func (e Exemption) Describe() string {
	return map[Exemption]string{
		ExemptProbes:   "an index applies its conditions and it uses what it reads, so no other index would make it cheaper",
		ExemptStreamed: "it returns every row that it reads, and this version of PostgreSQL counts only the rows of the last fetch",
		ExemptAccepted: "it is accepted",
	}[e]
}

// A Lookup is how a statement can read one table with nothing wasted, going by its text and the catalogs.
type Lookup struct {
	Table stats.OID
	// Indexes apply all its conditions. Rivals do not, but the planner may choose them.
	Indexes, Rivals []stats.OID
	// Repeats is set if one call can search an index many times, for a list or for another table's rows.
	Repeats bool
	// Checked is set if foreign keys' checks search it. They also visit the row that has just been deleted.
	Checked bool
	// MaxRows is how many rows of one search it has a use for, if it adds them up or ranks them. Otherwise it is 0.
	MaxRows float64
	// Pages and Rows are the table's size.
	Pages, Rows float64
}

// TableUse is all that was done to a table in one interval.
type TableUse struct {
	// Heap has the sequential scans, and the live rows that any index led to.
	Heap    stats.Access
	Indexes map[stats.OID]stats.Access
	// Others are the other statements that name the table.
	Others []stats.Usage
}

// Divide returns the pages that went to work such as the Lookup describes, and those that went to what the statement may have done instead.
// The counters do not say whose either were.
func (l Lookup) Divide(calls float64, use TableUse) (useful, wasted float64) {
	heap := use.Heap
	heapPages := heap.Pages - heap.Toast
	var scans, tuples, indexPages float64
	for oid, i := range use.Indexes {
		serves := slices.Contains(l.Indexes, oid)
		if !serves && !slices.Contains(l.Rivals, oid) {
			continue
		}
		wanted := 0.0
		if serves && i.Tuples <= l.MaxRows*i.Scans {
			wanted = i.Tuples
		}
		if serves {
			scans, tuples, indexPages = scans+i.Scans, tuples+wanted, indexPages+i.Pages
		}
		// Long scans, and pages of entries that are known to be dead.
		wasted += min(max(i.Tuples-wanted-probePages*i.Scans, 0), heapPages) + max(i.Pages-wanted-probePages*(i.Scans+heap.Written), 0)
	}
	if !l.Repeats {
		scans = min(scans, calls)
	}
	if l.Checked {
		heap.Fetched += probePages * scans
	}
	if scans > 0 {
		useful = min(indexPages+min(heapPages, heap.Fetched), probePages*scans+min(tuples, indexPages)+min(tuples, heap.Fetched)) + heap.Toast
	}
	// Sequential scans, and visits to dead rows.
	unfetched := max(heapPages-heap.Fetched-probePages*heap.Written, min(heap.Tuples*l.Pages/max(l.Rows, 1), heapPages))
	if l.Repeats && l.Pages <= probePages && unfetched <= probePages*heap.Scans {
		useful += min(unfetched, l.Pages*calls) // so small a table is read faster than its index
	} else {
		wasted += unfetched
	}
	for _, other := range use.Others {
		if other.PerCall(other.Pages()) >= l.Pages {
			wasted -= other.Pages()
		} else {
			wasted -= min(other.Pages(), other.Rows)
		}
	}
	return useful, max(wasted, 0)
}

// ScanEvidence is how the tables of a statement were read, by it and by others.
type ScanEvidence struct {
	Traits sqltext.Traits
	Major  int
	// Tables includes their indexes. Useful and Wasted are the sums of Divide, and are empty unless each table has a Lookup.
	Statement, Tables, Useful, Wasted stats.Usage
}

// Exempt says why a statement that meets the rule is healthy after all. In doubt it returns nothing.
func Exempt(e ScanEvidence) Exemption {
	own, useful := e.Statement.PagesPerSecond(), e.Useful.PagesPerSecond()
	switch {
	case own == 0:
	// A page of live rows has one at least; a table of dead rows is a finding even when it is read whole.
	case e.Major < allRowsVersion && e.Traits.Unfiltered && Covers(e.Tables.PagesPerSecond(), own) && e.Tables.Rows >= e.Tables.Pages()/2:
		return ExemptStreamed
	// The useful pages may be others', so it must have as many even if all the waste is its own.
	case Covers(min(useful, own-e.Wasted.PagesPerSecond()), own):
		return ExemptProbes
	}
	return ""
}

// MergeLookups makes one of those that are of the same table, so that its pages count once.
func MergeLookups(lookups []Lookup) (merged []Lookup) {
	for _, l := range lookups {
		at := slices.IndexFunc(merged, func(other Lookup) bool { return other.Table == l.Table })
		if at < 0 {
			merged = append(merged, l)
			continue
		}
		m := &merged[at]
		m.Indexes, m.Rivals = slices.Concat(m.Indexes, l.Indexes), slices.Concat(m.Rivals, l.Rivals)
		m.Repeats, m.Checked, m.MaxRows = m.Repeats || l.Repeats, m.Checked || l.Checked, max(m.MaxRows, l.MaxRows)
	}
	return merged
}

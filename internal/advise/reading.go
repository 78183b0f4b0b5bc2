package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// leastScans per call is what a scan by this statement shows, allowing for counters that arrive late.
	leastScans = 0.3
	// leastShare of a statement's pages must be on a table for it to be blamed.
	leastShare = 0.1
	// manyRows and lookUpPages are more than a look-up passes and touches.
	manyRows, lookUpPages = 100, 10
	// pagesPerUsefulRow is the most at which a statement is plainly paying for its result.
	pagesPerUsefulRow = 10
	// maxOtherScans bounds the scans that get an index besides the costliest.
	maxOtherScans = 2
)

// A Reading is how one call reads its costliest table, as a plan's node would say it.
// It comes from a plan where there is one, and from the counters where there is not.
type Reading struct {
	Evidence
	// Table has most of the pages, and is nil if none has. Partition is the busiest of its partitions, or the table itself.
	Table, Partition *stats.Relation
	// Scan is nil if the text does not show how the table is read. OtherScans may be costly too.
	Scan       *query.Scan
	OtherScans []*query.Scan

	// The access path is a sequential scan, a scan of Index, or neither if no scan was counted.
	SeqScan bool
	Index   *query.TableIndex
	// Filter has the conditions that the access path leaves to be checked in each row. Sort is set if no index has the order.
	Filter []query.Condition
	Sort   bool

	Scans, IndexPages, TablePages float64
	// Entries were read, and Fetched of those were live rows.
	Entries, Fetched float64
	// Kept passed the filter, and Expected is the planner's estimate of that. Each is negative if it is not known.
	Kept, Expected float64

	catalog *stats.Catalog
	indexes query.Indexes
}

// Read finds the costliest table, and describes how it is read.
func Read(e Evidence) *Reading {
	r := &Reading{Evidence: e, catalog: e.Statement.Catalog(), indexes: query.NewIndexes(e.Statement.Catalog()), Kept: -1, Expected: -1}
	tables := slices.DeleteFunc(r.catalog.Roots(), func(root *stats.Relation) bool { return r.familyPages(root) <= leastShare*e.Pages })
	if len(tables) == 0 {
		return r
	}
	slices.SortStableFunc(tables, func(x, y *stats.Relation) int { return cmp.Compare(r.familyPages(y), r.familyPages(x)) })
	r.Table, r.Partition = tables[0], r.busiestPartition(tables[0])
	r.findAccessPath()
	for _, table := range tables {
		for i, scan := range r.scansOf(table) {
			if i == 0 && table == r.Table {
				r.Scan = scan
			} else if len(r.OtherScans) < maxOtherScans && !r.isLookUp(scan) {
				r.OtherScans = append(r.OtherScans, scan)
			}
		}
	}
	if r.Scan == nil {
		return r
	}
	r.Filter = r.Scan.Where.Conjuncts()
	if r.Index != nil {
		r.Filter = r.Index.FilterQuals(r.Scan)
	}
	r.Sort = len(r.Scan.Order) > 0 && r.findIndex(func(i query.TableIndex) bool { return i.Valid && i.NeedsNoSort(r.Scan) }) == nil
	if node := r.planNode(r.Scan); node != nil {
		if r.Expected = node.ExpectedRows; r.Plan.Measured {
			r.Kept = node.Rows
		}
	}
	return r
}

func (r *Reading) busiestPartition(root *stats.Relation) *stats.Relation {
	return slices.MaxFunc(r.catalog.Family(root), func(x, y *stats.Relation) int { return cmp.Compare(r.pagesWithIndexes(x), r.pagesWithIndexes(y)) })
}

func (r *Reading) pagesWithIndexes(table *stats.Relation) float64 {
	pages := r.Accesses[table.OID].Pages
	for _, i := range table.Indexes {
		pages += r.Accesses[i.OID].Pages
	}
	return pages
}

func (r *Reading) familyPages(root *stats.Relation) (pages float64) {
	for _, table := range r.catalog.Family(root) {
		pages += r.pagesWithIndexes(table)
	}
	return pages
}

// findAccessPath picks the one whose pages best match the statement's, as others may read the table too.
func (r *Reading) findAccessPath() {
	heap, indexes := r.Accesses[r.Partition.OID], r.indexes.Of(r.Partition)
	pages := make([]float64, 1+len(indexes))
	if heap.Scans >= leastScans {
		pages[0] = heap.Pages
	}
	sequential := r.sequentialPages()
	long, usable := slices.Clone(pages), make([]float64, len(pages))
	usable[0] = min(pages[0], sequential)
	for n, i := range indexes {
		if access := r.Accesses[i.OID]; access.Scans >= leastScans {
			if pages[1+n] = access.Pages + min(access.Tuples, heap.Pages-sequential); pages[1+n] > lookUpPages*access.Scans {
				long[1+n] = pages[1+n]
			}
			if r.mayUse(i) {
				usable[1+n] = long[1+n]
			}
		}
	}
	// Other statements' look-ups can add up to as many pages as a long scan, and so can their scans of an index that is no use to this one.
	own := min(r.Pages, r.pagesWithIndexes(r.Partition))
	if slices.Max(usable) >= own/2 {
		usable[0], pages = pages[0], usable
	} else if slices.Max(long) >= own/4 {
		pages = long
	}
	r.TablePages = heap.Pages
	if closest := detect.Closest(own, pages); closest > 0 {
		r.Index, r.TablePages = &indexes[closest-1], heap.Pages-sequential
		access := r.Accesses[r.Index.OID]
		r.Scans, r.IndexPages, r.Entries, r.Fetched = access.Scans, access.Pages, access.Tuples, access.Fetched
	} else if heap.Scans >= leastScans {
		r.SeqScan, r.Scans, r.Entries, r.Fetched = true, heap.Scans, heap.Tuples, heap.Tuples
	}
}

// sequentialPages are those of the table that sequential scans must have read, by the rows that they returned.
func (r *Reading) sequentialPages() float64 {
	heap := r.Accesses[r.Partition.OID]
	if heap.Scans <= 0 || heap.Tuples <= 0 {
		return 0
	}
	return min(heap.Pages, float64(r.Partition.Pages)*heap.Tuples/max(float64(r.Partition.LiveRows), heap.Tuples/heap.Scans))
}

// mayUse reports whether an index has a predicate, or a column by which the statement selects or sorts.
func (r *Reading) mayUse(i query.TableIndex) bool {
	family := r.catalog.Family(r.Table)
	return !i.Where.IsTrue() || slices.ContainsFunc(r.Statement.Scans(), func(s *query.Scan) bool {
		return slices.Contains(family, s.Table) && (s.Where.Bounds(i.Keys...) || len(s.Where.Predicates()) == 0 ||
			slices.ContainsFunc(s.Order, func(key query.Key) bool { return key.SQL == i.Keys[0].SQL }))
	})
}

// scansOf returns a table's scans, the likeliest to be costly first.
func (r *Reading) scansOf(root *stats.Relation) []*query.Scan {
	family := r.catalog.Family(root)
	scans := slices.DeleteFunc(r.Statement.Scans(), func(s *query.Scan) bool {
		return !slices.Contains(family, s.Table) || (r.Copy != nil && r.Copy.Query != nil && s.Query != r.Copy.Query)
	})
	score := func(s *query.Scan) int {
		if r.isLookUp(s) {
			return -1
		}
		score := len(s.Where.Predicates()) + len(s.Order)
		if node := r.planNode(s); node != nil && r.Index != nil && slices.Contains(node.Indexes, r.Index.Name) {
			score += 200
		}
		// A scan that goes through another index is not the one that shows in the counters.
		elsewhere := slices.ContainsFunc(r.indexesFor(s), func(i query.TableIndex) bool {
			return r.passesOver(i) && i.NeedsNoFilter(s) && r.Accesses[i.OID].Scans >= leastScans
		})
		if !elsewhere && (r.Index == nil || s.Where.Implies(r.Index.Where)) {
			score += 100
		}
		return score
	}
	slices.SortStableFunc(scans, func(x, y *query.Scan) int { return score(y) - score(x) })
	return scans
}

// planNode returns the server's plan for a scan, or nil.
func (r *Reading) planNode(s *query.Scan) (found *stats.PlanScan) {
	if r.Plan == nil {
		return nil
	}
	for i, node := range r.Plan.Scans {
		// EXPLAIN numbers an alias that comes twice.
		named := node.Alias == s.Alias || strings.TrimRight(node.Alias, "0123456789") == s.Alias+"_"
		if named && node.Table == r.Partition.Name && (found == nil || node.ExpectedRows > found.ExpectedRows) {
			found = &r.Plan.Scans[i]
		}
	}
	return found
}

// isLookUp reports whether a scan has the whole key of a unique index, and nothing else to go by.
func (r *Reading) isLookUp(s *query.Scan) bool {
	searches := s.Where.Has(func(t *query.Predicate) bool { return t.Operand != query.Joined })
	equalities := s.Where.KeepOnly(func(t *query.Predicate) bool {
		return t.Operator == query.Equal && (t.Operand != query.Joined || t.Many || !searches)
	})
	return slices.ContainsFunc(r.indexesFor(s), func(i query.TableIndex) bool {
		return i.Unique && i.Where.IsTrue() && !slices.ContainsFunc(i.Keys, func(key query.Key) bool { return !equalities.Bounds(key) })
	})
}

func (r *Reading) indexesFor(s *query.Scan) []query.TableIndex {
	return r.indexes.Of(r.busiestPartition(s.Table))
}

// findIndex returns the first of the partition's indexes that matches, or nil.
func (r *Reading) findIndex(matches func(query.TableIndex) bool) *query.TableIndex {
	indexes := r.indexes.Of(r.Partition)
	if at := slices.IndexFunc(indexes, matches); at >= 0 {
		return &indexes[at]
	}
	return nil
}

// passesOver reports whether an index is valid, but is not the access path.
func (r *Reading) passesOver(i query.TableIndex) bool {
	return i.Valid && (r.Index == nil || i.OID != r.Index.OID)
}

// betterIndex returns an index that is passed over though it would leave no filter, or nil.
func (r *Reading) betterIndex() *query.TableIndex {
	return r.findIndex(func(i query.TableIndex) bool { return r.passesOver(i) && i.NeedsNoFilter(r.Scan) })
}

func (r *Reading) indexLeavesNoFilter() bool { return r.Index != nil && r.Index.NeedsNoFilter(r.Scan) }

// discardsRows reports whether many rows are fetched through the index, and few returned.
func (r *Reading) discardsRows() bool {
	return r.Index != nil && r.Entries >= max(manyRows, pagesPerUsefulRow*r.Rows) && r.TablePages > r.IndexPages/2
}

// rowFilter has the table's own conditions that can be checked only in a fetched row. Unlike Filter, it leaves out
// those on an index's later keys, and has those that no index could apply.
func (r *Reading) rowFilter() []query.Condition {
	return slices.DeleteFunc(r.Scan.Where.WithoutOptional().Conjuncts(), func(part query.Condition) bool {
		own := part.Has(func(t *query.Predicate) bool {
			return len(t.Columns) > 0 && t.Operand != query.Joined && !t.AlwaysTrue()
		})
		return !own || (r.Index != nil && (r.Index.Where.Implies(part) ||
			!part.Has(func(t *query.Predicate) bool { return !query.Condition{Predicate: t}.Bounds(r.Index.Keys...) })))
	})
}

// walksForOrder reports whether the planner follows an index for its order, hoping to fill the LIMIT early.
func (r *Reading) walksForOrder() bool {
	return r.discardsRows() && r.Scan.Limited && r.Index.NeedsNoSort(r.Scan)
}

func (r *Reading) returnsRows() bool { return r.Rows >= 0.5 }

// reproduced reports whether a copy costs what the real tables do.
func (r *Reading) reproduced() bool { return r.Copy != nil && (r.Copy.Custom || r.Copy.Generic) }

// AccessPath names the table and the index as a plan does. It is nil if no scan was counted.
func (r *Reading) AccessPath() *stats.PlanScan {
	switch {
	case r.Index != nil:
		return &stats.PlanScan{Table: r.Partition.Name, Indexes: []string{r.Index.Name}}
	case r.SeqScan:
		return &stats.PlanScan{Table: r.Partition.Name}
	}
	return nil
}

// name writes conditions for a message, without their values.
func (r *Reading) name(conditions ...query.Condition) string {
	if sql := query.And(conditions...).SQL(); !r.HideText && sql != "" && len(sql) <= maxShownBytes {
		return redact(sql)
	}
	return columnsOf(conditions...)
}

func (r *Reading) describe() string { return r.describeAccess() + r.describeToast() }

func (r *Reading) describeToast() string {
	toast := min(r.Accesses[r.Partition.OID].Toast, r.Pages)
	if toast < leastShare*r.Pages {
		return ""
	}
	return fmt.Sprintf(" Of the table's pages, %s are in the TOAST table of %s, which holds its long values, and in that table's index.",
		number(toast), quote(r.Partition.Name.Name))
}

func (r *Reading) describeAccess() string {
	// Others may read the table too; a call cannot have more than its own pages.
	share, table := min(r.Pages/r.familyPages(r.Table), 1), quote(r.Partition.Name.Name)
	switch {
	case r.Index != nil:
		return fmt.Sprintf("Each call reads %s of %s, passing %s, and %s of the table %s.",
			count(share*r.IndexPages, "page"), quote(r.Index.Name), count(share*r.Entries, "row"), count(share*r.TablePages, "page"), table)
	case r.SeqScan:
		return fmt.Sprintf("Each call reads %s in %s of %s sequentially.", count(share*r.Entries, "row"), count(share*r.TablePages, "page"), table)
	}
	return fmt.Sprintf("Each call reads %s of %s, but no scan of it is counted.", count(r.pagesWithIndexes(r.Partition), "page"), table)
}

// describeEstimate compares the planner's estimate with the result, if the two are far apart.
func (r *Reading) describeEstimate() string {
	if r.Expected < max(manyRows, 10*r.Rows) {
		return ""
	}
	return fmt.Sprintf(" The planner expects %s to match, and the statement returns %s.", count(r.Expected, "row"), number(r.Rows))
}

// WithImpliedConstants returns the statement with those constants that follow from the predicate of the index that it reads.
// That brings back some of what pg_stat_statements took out of its text.
func (r *Reading) WithImpliedConstants() *query.Statement {
	if r.Index == nil || r.Scan == nil || r.Scan.Query.Inner || !r.Statement.Source.Normalized {
		return r.Statement
	}
	required := func(c query.Condition, t *query.Predicate) bool {
		return t != nil && t.Operator == query.Equal && !t.Many && slices.ContainsFunc(c.Conjuncts(), func(part query.Condition) bool { return part.Predicate == t })
	}
	constants := map[*query.Param]string{}
	for _, p := range r.Scan.Query.Params {
		for _, t := range r.Index.Where.Predicates() {
			if p.Value == nil && p.Key != nil && p.Key.SQL == t.Key && len(t.Values) == 1 && required(r.Index.Where, t) && required(r.Scan.Where, p.Predicate) {
				constants[p] = t.Values[0]
			}
		}
	}
	if restored, err := r.Statement.WithConstants(constants); err == nil && len(constants) > 0 {
		return restored
	}
	return r.Statement
}

package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/human"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// leastScans per call is what a scan by this statement shows, allowing for counters that arrive late.
	leastScans = 0.3
	// leastShare of a statement's pages must be on a table for it to be blamed.
	leastShare = 0.1
	// manyRows and lookUpPages are more than a look-up passes and touches.
	manyRows, lookUpPages = 100, 10
	// maxOtherScans bounds the scans that get an index besides the main one.
	maxOtherScans = 2
	maxShownBytes = 200
)

var (
	count  = human.Count
	number = human.Number
	quote  = sqltext.QuoteName
)

func redact(sql string) string { return sqltext.Redact(sql, maxShownBytes) }

// An analysis is the evidence, sorted out for the checks.
type analysis struct {
	Evidence
	// table has most of the pages, and hot is the busiest of its partitions, or the table itself.
	table, hot *stats.Relation
	// indexes are hot's. driver is the one through which it is read, or nil.
	indexes []*index
	driver  *index
	// scan is nil if the statement does not show how the table is read. others are the other scans that may be costly.
	scan   *query.Scan
	others []*query.Scan
	// found has the causes so far.
	found []Code

	parsed map[*stats.Relation][]*index
	public publicValues
}

func analyze(e Evidence) *analysis {
	a := &analysis{Evidence: e, parsed: map[*stats.Relation][]*index{}, public: publicValuesOf(e)}
	tables := slices.DeleteFunc(e.Catalog.Roots(), func(root *stats.Relation) bool { return a.familyPages(root) <= leastShare*e.Pages })
	if len(tables) == 0 {
		return nil
	}
	slices.SortStableFunc(tables, func(x, y *stats.Relation) int { return cmp.Compare(a.familyPages(y), a.familyPages(x)) })
	a.table, a.hot = tables[0], a.hottest(tables[0])
	a.indexes = a.indexesOf(a.hot)
	a.driver = a.findDriver()
	for _, table := range tables {
		for i, scan := range a.scansOf(table) {
			if i == 0 && table == a.table {
				a.scan = scan
			} else if len(a.others) < maxOtherScans && !a.isLookUp(scan) {
				a.others = append(a.others, scan)
			}
		}
	}
	return a
}

func (a *analysis) hottest(root *stats.Relation) *stats.Relation {
	return slices.MaxFunc(a.Catalog.Family(root), func(x, y *stats.Relation) int { return cmp.Compare(a.tablePages(x), a.tablePages(y)) })
}

func (a *analysis) tablePages(table *stats.Relation) float64 {
	pages := a.Accesses[table.OID].Pages
	for _, i := range table.Indexes {
		pages += a.Accesses[i.OID].Pages
	}
	return pages
}

func (a *analysis) familyPages(root *stats.Relation) (pages float64) {
	for _, table := range a.Catalog.Family(root) {
		pages += a.tablePages(table)
	}
	return pages
}

// findDriver picks the way of reading whose pages best match the statement's, as others may read the table too.
func (a *analysis) findDriver() *index {
	heap := a.Accesses[a.hot.OID]
	pages := make([]float64, 1+len(a.indexes))
	if heap.Scans >= leastScans {
		pages[0] = heap.Pages
	}
	long := slices.Clone(pages)
	for n, i := range a.indexes {
		if access := a.Accesses[i.OID]; access.Scans >= leastScans {
			if pages[1+n] = access.Pages + min(access.Tuples, heap.Pages); pages[1+n] > lookUpPages*access.Scans {
				long[1+n] = pages[1+n]
			}
		}
	}
	// Other statements' look-ups can add up to as many pages as a long scan.
	own := min(a.Pages, a.tablePages(a.hot))
	if slices.Max(long) >= own/4 {
		pages = long
	}
	if closest := detect.Closest(own, pages); closest > 0 {
		return a.indexes[closest-1]
	}
	return nil
}

// scansOf returns a table's scans, the likeliest to be costly first.
func (a *analysis) scansOf(root *stats.Relation) []*query.Scan {
	family := a.Catalog.Family(root)
	scans := slices.DeleteFunc(a.Statement.Scans(), func(s *query.Scan) bool {
		return !slices.Contains(family, s.Table) || (a.Copy != nil && a.Copy.Query != nil && s.Query != a.Copy.Query)
	})
	score := func(s *query.Scan) int {
		if a.isLookUp(s) {
			return -1
		}
		score := len(s.Where.Predicates()) + len(s.Order)
		if planned := a.planned(s); planned != nil && a.driver != nil && slices.Contains(planned.Indexes, a.driver.Name) {
			score += 200
		}
		// A scan that some other index serves is not the one that shows in the counters.
		served := slices.ContainsFunc(a.indexesFor(s), func(i *index) bool {
			return i != a.driver && i.Valid && i.serves(s) && a.Accesses[i.OID].Scans >= leastScans
		})
		if !served && (a.driver == nil || s.Where.Implies(a.driver.Where)) {
			score += 100
		}
		return score
	}
	slices.SortStableFunc(scans, func(x, y *query.Scan) int { return score(y) - score(x) })
	return scans
}

// planned returns the server's plan for a scan, or nil.
func (a *analysis) planned(s *query.Scan) *stats.PlanScan {
	if a.Plan == nil {
		return nil
	}
	var found *stats.PlanScan
	for i, p := range a.Plan.Scans {
		// EXPLAIN numbers an alias that comes twice.
		named := p.Alias == s.Alias || strings.TrimRight(p.Alias, "0123456789") == s.Alias+"_"
		if named && p.Table == a.hot.Name && (found == nil || p.ExpectedRows > found.ExpectedRows) {
			found = &a.Plan.Scans[i]
		}
	}
	return found
}

// isLookUp reports whether a scan has the whole key of a unique index, and nothing else to go by.
func (a *analysis) isLookUp(s *query.Scan) bool {
	searches := s.Where.Has(func(t *query.Predicate) bool { return t.Operand != query.Joined })
	return slices.ContainsFunc(a.indexesFor(s), func(i *index) bool {
		return i.Unique && i.Where.IsTrue() && !slices.ContainsFunc(i.Keys, func(key query.Key) bool {
			return !narrows(s.Where.KeepOnly(func(t *query.Predicate) bool {
				return t.Operator == query.Equal && (t.Operand != query.Joined || t.Many || !searches)
			}), key)
		})
	})
}

func (a *analysis) sequential() bool {
	return a.driver == nil && a.Accesses[a.hot.OID].Scans >= leastScans
}

func (a *analysis) reading() *stats.PlanScan {
	switch {
	case a.driver != nil:
		return &stats.PlanScan{Table: a.hot.Name, Indexes: []string{a.driver.Name}}
	case a.sequential():
		return &stats.PlanScan{Table: a.hot.Name}
	}
	return nil
}

// walks reports whether many rows are fetched through the driver, and few returned.
func (a *analysis) walks() bool {
	if a.driver == nil {
		return false
	}
	access := a.Accesses[a.driver.OID]
	return access.Tuples >= max(manyRows, productivePagesPerRow*a.Rows) && a.Accesses[a.hot.OID].Pages > access.Pages/2
}

// reproduced reports whether a copy costs what the real tables do.
func (a *analysis) reproduced() bool { return a.Copy != nil && (a.Copy.Custom || a.Copy.Generic) }

func (a *analysis) has(codes ...Code) bool {
	return slices.ContainsFunc(a.found, func(code Code) bool { return slices.Contains(codes, code) })
}

func (a *analysis) describeAccess() string {
	// Others may read the table too; a call cannot have more than its own pages.
	readers := max(a.familyPages(a.table)/a.Pages, 1)
	heap := a.Accesses[a.hot.OID].Div(readers)
	switch {
	case a.driver != nil:
		access := a.Accesses[a.driver.OID].Div(readers)
		return fmt.Sprintf("Each call reads %s of %s, passing %s, and %s of the table.",
			count(access.Pages, "page"), quote(a.driver.Name), count(access.Tuples, "row"), count(heap.Pages, "page"))
	case a.sequential():
		return fmt.Sprintf("Each call reads %s in %s of %s sequentially.", count(heap.Tuples, "row"), count(heap.Pages, "page"), quote(a.hot.Name.Name))
	}
	return fmt.Sprintf("Each call reads %s of %s, but no scan of it is counted.", count(a.tablePages(a.hot), "page"), quote(a.hot.Name.Name))
}

// expectation compares the planner's estimate with the result, if the plan is known.
func (a *analysis) expectation() string {
	if planned := a.planned(a.scan); planned != nil && planned.ExpectedRows >= max(manyRows, 10*a.Rows) {
		return fmt.Sprintf(" The planner expects %s to match, and the statement returns %s.", count(planned.ExpectedRows, "row"), number(a.Rows))
	}
	return ""
}

// columnsOf lists the columns that conditions test, for a message.
func columnsOf(conditions ...query.Condition) string {
	var names []string
	for _, t := range query.And(conditions...).Predicates() {
		for _, column := range t.Columns {
			if name := quote(column.Name); t.Operand != query.Volatile && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return strings.Join(names, ", ")
}

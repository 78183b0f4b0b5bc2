package depth

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	// smallPages may be read without an index. A walk reads a partition again for each group, so there it is tinyPages.
	smallPages, tinyPages = 500, 8
	// maxCost is above the planner's cost of MaxRows rows that are each on a page of their own.
	maxCost = 2.5 * MaxRows
	// disabledCost is what PostgreSQL before 18 adds for a node that it was told to avoid.
	disabledCost = 1e9
	// maxAdviceSteps keeps a table of many partitions from filling the page.
	maxAdviceSteps = 12
)

// A plan is a node of EXPLAIN's output.
type plan struct {
	Schema string
	Table  string  `json:"Relation Name"`
	Index  string  `json:"Index Name"`
	Cost   float64 `json:"Total Cost"`
	Filter string
	Plans  []plan
}

func (p plan) scans() (scans []plan) {
	if p.Table != "" {
		scans = append(scans, p)
	}
	for _, child := range p.Plans {
		scans = append(scans, child.scans()...)
	}
	return scans
}

// isCheap reports whether a plan reads all but a few pages through indexes that lead to the waiting rows.
func (t *target) isCheap(r reading, p plan, pages map[stats.OID]int64) bool {
	unindexed := map[stats.OID]int64{}
	for _, scan := range p.scans() {
		table := t.catalog.Relation(sqltext.Name{Schema: scan.Schema, Name: scan.Table})
		if table == nil {
			return false
		}
		if !slices.ContainsFunc(t.indexes[table.OID], func(i query.TableIndex) bool {
			if r.method == walk {
				return i.Name == scan.Index && orderBy(t.walkKeys(i)) == orderBy(r.keys)
			}
			return i.Name == scan.Index && t.serves(i)
		}) {
			unindexed[table.OID] = pages[table.OID]
		}
	}
	if r.method == walk {
		return sum(unindexed) <= tinyPages
	}
	return sum(unindexed) <= smallPages && (p.Cost <= maxCost || p.Cost >= disabledCost)
}

func sum(pages map[stats.OID]int64) (total int64) {
	for _, n := range pages {
		total += n
	}
	return total
}

// wasted reports whether a reading passed over far more rows than it counted.
func wasted(r reading, p plan, rows, pages int64) bool {
	filters := r.method == firstRows || (r.method == walk && slices.ContainsFunc(p.scans(), func(scan plan) bool { return scan.Filter != "" }))
	return filters && pages > smallPages+3*rows
}

// indexAdvice gives the index with which the depth and the age are cheap. given is SQL whose values may show.
func (t *target) indexAdvice(given []string, showValues bool) string {
	index := query.Index{Method: "btree", Where: t.waiting}
	if c := t.clock(); c != nil {
		index.Keys = []query.Key{c.Key}
	} else {
		index.Keys = []query.Key{query.ColumnKey(append(t.columns(), t.table.Columns...)[0])}
	}
	values := fix.ValuesOf(query.Source{}, t.catalog, false, given...)
	values.HideAll = !showValues
	// A partitioned table's index cannot be built concurrently, so that one takes several steps.
	written := fix.Write(fix.Candidate{Indexes: []fix.NewIndex{{Table: t.table, Index: index}}},
		fix.Target{Catalog: t.catalog, Indexes: query.NewIndexes(t.catalog), Values: values, Scan: &query.Scan{Table: t.table, Query: &query.Query{}}}, nil)
	steps, _ := written.WithPlaceholders()
	if len(steps) > maxAdviceSteps {
		return strings.Join(steps[:maxAdviceSteps], " ") + " And so on: each partition needs its own, attached to the parent's."
	}
	return strings.Join(steps, " ")
}

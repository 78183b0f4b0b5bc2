package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

const (
	maxKeys = 5
	// maxEntryBytes is just under what a B-tree takes.
	maxEntryBytes = 2600
	// maxCandidates bounds the indexes that one proof builds.
	maxCandidates = 16
)

// An indexKind returns its indexes for a scan's requirements. Each is a candidate of its own.
type indexKind func(indexRequirements) []query.Index

// indexKinds are in order of preference.
var indexKinds = []indexKind{
	orderedIndex,
	rangeIndexes,
	equalityIndex,
	longValueIndexes,
	orderedIndexWithFilters,
	listThenOrderIndex,
	joinIndex,
	containmentIndexes,
}

// btree returns no index if there are no keys, or if it would hold every row and not be searched.
func (r indexRequirements) btree(lists ...[]query.Key) []query.Index {
	var keys []query.Key
	bytes := 0
	for _, key := range slices.Concat(lists...) {
		if slices.ContainsFunc(keys, func(k query.Key) bool { return k.SQL == key.SQL }) {
			continue
		}
		if column := key.Columns[0]; column.LongestBytes != nil {
			bytes += *column.LongestBytes
		} else if r.toasted {
			bytes += column.MaxBytes
		}
		if len(keys) < maxKeys && (bytes <= maxEntryBytes || len(keys) == 0) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return []query.Index{{Method: "btree", Keys: keys, Where: r.predicate}}
}

// orderedIndex returns the rows in order, so that a LIMIT stops the scan.
func orderedIndex(r indexRequirements) []query.Index {
	if len(r.order) == 0 {
		return nil
	}
	return r.btree(r.equal, r.order)
}

// orderedIndexWithFilters also rejects rows without fetching them.
func orderedIndexWithFilters(r indexRequirements) []query.Index {
	if len(r.order) == 0 {
		return nil
	}
	// A trailing key is checked in every entry, so the rows that have no value for it are better left out.
	for _, keys := range r.ranges {
		if column := keys[0].Column; column != nil && !column.NotNull && keys[0].SQL != r.order[0].SQL {
			if notNull := query.IsNotNull(column); r.scan.Where.Implies(notNull) && !r.predicate.Implies(notNull) {
				r.predicate = query.And(r.predicate, notNull)
			}
		}
	}
	return r.btree(r.equal, r.order, r.lists, slices.Concat(r.ranges...))
}

func listThenOrderIndex(r indexRequirements) []query.Index {
	if len(r.order) == 0 || len(r.lists) == 0 {
		return nil
	}
	return r.btree(r.equal, r.lists, r.order)
}

// rangeIndexes read only the rows that match. The other ranges follow, to reject rows without fetching them.
func rangeIndexes(r indexRequirements) (indexes []query.Index) {
	for _, keys := range r.ranges[:min(len(r.ranges), 3)] {
		indexes = append(indexes, r.btree(r.equal, r.lists, keys, slices.Concat(r.ranges...))...)
	}
	return indexes
}

// equalityIndex needs a key even if the predicate does all the work.
func equalityIndex(r indexRequirements) []query.Index {
	if indexes := r.btree(r.equal, r.lists); indexes != nil || len(r.ranges)+len(r.long) > 0 {
		return indexes
	}
	for _, t := range r.predicate.Predicates() {
		if column := t.Columns[0]; t.Operator == query.Equal || t.Operator == query.IsNull || (column.MaxBytes > 0 && column.MaxBytes <= maxKeyBytes) {
			return r.btree([]query.Key{query.ColumnKey(column)})
		}
	}
	for _, column := range r.scan.Table.Columns {
		if !r.predicate.IsTrue() && column.Virtual == "" && (column.Category == stats.CategoryNumber || column.Category == stats.CategoryTime || column.BaseType == "uuid") {
			return r.btree([]query.Key{query.ColumnKey(column)})
		}
	}
	return nil
}

// longValueIndexes take a value of any length. A hash index is slow with many equal values, so it needs proof that there are none.
func longValueIndexes(r indexRequirements) (indexes []query.Index) {
	for _, key := range r.long {
		method := "hash"
		if c := key.Column; c != nil && (c.BaseType == "text" || c.BaseType == "varchar") &&
			(c.Stats == nil || c.Stats.Distinct < float64(r.scan.Table.LiveRows)/manyRows || !pins(r.scan.Where, key)) {
			method = "spgist"
		}
		if method == "spgist" || pins(r.scan.Where, key) {
			indexes = append(indexes, query.Index{Method: method, Keys: []query.Key{key}, Where: r.predicate})
		}
	}
	return indexes
}

// joinIndex lets the table be probed for each row of the other side.
func joinIndex(r indexRequirements) (indexes []query.Index) {
	for _, key := range r.joins[:min(len(r.joins), 2)] {
		indexes = append(indexes, r.btree([]query.Key{key}, r.equal, r.order)...)
	}
	return indexes
}

func containmentIndexes(r indexRequirements) (indexes []query.Index) {
	for _, key := range r.contains {
		indexes = append(indexes, query.Index{Method: "gin", Keys: []query.Key{key}, Where: r.predicate})
	}
	return indexes
}

// searchingIndex returns the index that applies the most conditions, whatever the order.
func searchingIndex(r indexRequirements) []query.Index {
	indexes := slices.Concat(rangeIndexes(r), equalityIndex(r), longValueIndexes(r), containmentIndexes(r))
	return indexes[:min(len(indexes), 1)]
}

// constantState picks the tests that every plan can match with a predicate.
func (a *analysis) constantState(s *query.Scan) func(*query.Predicate) bool {
	return func(t *query.Predicate) bool {
		return t.Operand == query.Constant && a.isState(t, s) && a.mayShow(t.SQL)
	}
}

// branchIndexes returns an index for each branch of an OR, to be combined in a bitmap, or nil.
func (a *analysis) branchIndexes(r indexRequirements) (indexes []query.Index) {
	for _, branch := range r.branches {
		// The branch's own keys come first, and the rest of the conditions add only their predicate.
		own := a.requirements(r.scan, branch, a.constantState(r.scan))
		found := searchingIndex(own)
		if len(found) == 0 {
			return nil
		}
		shared := slices.DeleteFunc(r.predicate.Conjuncts(), own.predicate.Implies)
		found[0].Where = query.And(append(shared, own.predicate)...)
		if !slices.ContainsFunc(indexes, func(i query.Index) bool { return includes(i, found[0]) }) {
			indexes = append(indexes, found[0])
		}
	}
	return indexes
}

// fixWith returns the fix that builds those of the indexes that the table lacks.
func (a *analysis) fixWith(s *query.Scan, indexes ...query.Index) (fix Fix) {
	for _, wanted := range indexes {
		if !a.exists(s, wanted) {
			fix.Indexes = append(fix.Indexes, NewIndex{s.Table, wanted})
		}
	}
	return fix
}

// exists reports whether every partition that has rows has the index.
func (a *analysis) exists(s *query.Scan, wanted query.Index) bool {
	return !slices.ContainsFunc(a.Catalog.Family(s.Table), func(r *stats.Relation) bool {
		return r.HasStorage() && (r.Pages > 0 || r == a.hot) && !slices.ContainsFunc(a.indexesOf(r), func(i *index) bool { return i.Valid && includes(i.Index, wanted) })
	})
}

// scanCandidates lists one scan's indexes: partial ones, plain ones, those whose predicate needs a custom plan, and last those with a value that may not show.
func (a *analysis) scanCandidates(s *query.Scan) (fixes []Fix) {
	predicates := []func(*query.Predicate) bool{
		a.constantState(s),
		func(*query.Predicate) bool { return false },
		func(t *query.Predicate) bool { return a.isState(t, s) && a.mayShow(t.SQL) },
		func(t *query.Predicate) bool { return a.isState(t, s) },
	}
	for _, inPredicate := range predicates {
		r := a.requirements(s, s.Where, inPredicate)
		for _, kind := range indexKinds {
			for _, i := range kind(r) {
				if i.Method != "btree" || (&index{Index: i}).usable(s) || len(s.Order) > 0 {
					fixes = append(fixes, a.fixWith(s, i))
				}
			}
		}
		fixes = append(fixes, a.fixWith(s, a.branchIndexes(r)...))
	}
	return measurable(fixes)
}

// indexCandidates lists the indexes to try: for each costly scan, and then for two scans together.
func (a *analysis) indexCandidates() []Fix {
	const perOtherScan, pairsPerSide = 3, 2
	main := a.scanCandidates(a.scan)
	var single, pairs []Fix
	for _, s := range a.others {
		other := a.scanCandidates(s)
		single = append(single, other[:min(len(other), perOtherScan)]...)
		for _, x := range main[:min(len(main), pairsPerSide)] {
			for _, y := range other[:min(len(other), pairsPerSide)] {
				pairs = append(pairs, x.With(y))
			}
		}
	}
	rest := slices.Concat(single, pairs)
	rest = rest[:min(len(rest), maxCandidates/2)]
	fixes := measurable(slices.Concat(main[:min(len(main), maxCandidates-len(rest))], rest))
	for i := range fixes {
		fixes[i].Analyze = a.needsAnalyze(fixes[i])
	}
	return fixes
}

// needsAnalyze returns the tables whose statistics must be as fresh as a copy's for a fix to work.
func (a *analysis) needsAnalyze(fix Fix) (tables []*stats.Relation) {
	if a.stale() {
		tables = append(tables, a.table)
	}
	for _, i := range fix.Indexes {
		if slices.ContainsFunc(i.Keys, func(key query.Key) bool { return key.Column == nil }) && !slices.Contains(tables, i.Table) {
			tables = append(tables, i.Table)
		}
	}
	return tables
}

// statistics returns extended statistics on the columns that the scan tests, or nil if there are not several.
func (a *analysis) statistics() *Statistics {
	const maxColumns = 8
	var columns []*stats.Column
	for _, t := range a.scan.Where.Predicates() {
		if t.Column != nil && t.Operand < query.Joined && t.Operator != query.Other && t.Operator != query.Contains && t.Column.BaseType != "json" {
			columns = union(columns, []*stats.Column{t.Column})
		}
	}
	if len(columns) < 2 || a.hot != a.table {
		return nil
	}
	return &Statistics{a.table, columns[:min(len(columns), maxColumns)]}
}

// additions are what may get the planner to use an index that it passes over.
func (a *analysis) additions() (fixes []Fix) {
	if statistics := a.statistics(); statistics != nil {
		fixes = append(fixes, Fix{Statistics: statistics})
	}
	fixes = append(fixes, Fix{Settings: []Setting{CheapRandomReads}})
	if a.driver != nil && !a.driver.Unique && !a.driver.Constraint && !a.driver.Attached && a.hot == a.table {
		fixes = append(fixes, Fix{Drop: &ExistingIndex{a.hot, a.driver.IndexDefinition}})
	}
	return fixes
}

package advise

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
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
type indexKind func(indexNeeds) []query.Index

// indexKinds are in order of preference.
var indexKinds = []indexKind{
	orderedIndex,
	rangeIndexes,
	equalityIndex,
	longValueIndexes,
	orderedIndexWithFilters,
	listThenOrderIndex,
	joinIndex,
	operatorIndexes,
}

// btree returns no index if there are no keys, or if it would hold every row and not be searched.
func (r indexNeeds) btree(lists ...[]query.Key) []query.Index {
	var keys []query.Key
	bytes := 0
	for _, key := range slices.Concat(lists...) {
		if slices.ContainsFunc(keys, func(k query.Key) bool { return k.SQL == key.SQL }) {
			continue
		}
		if longest, measured := r.scan.Table.LongestBytes[key.SQL]; measured {
			bytes += longest
		} else if column := key.Columns[0]; column.LongestBytes != nil {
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
func orderedIndex(r indexNeeds) []query.Index {
	if len(r.order) == 0 {
		return nil
	}
	return r.btree(r.equal, r.order)
}

// orderedIndexWithFilters also rejects rows without fetching them.
func orderedIndexWithFilters(r indexNeeds) []query.Index {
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

func listThenOrderIndex(r indexNeeds) []query.Index {
	if len(r.order) == 0 || len(r.lists) == 0 {
		return nil
	}
	return r.btree(r.equal, r.lists, r.order)
}

// rangeIndexes read only the rows that match. The other ranges follow, to reject rows without fetching them.
func rangeIndexes(r indexNeeds) (indexes []query.Index) {
	for _, keys := range firstOf(r.ranges, 3) {
		indexes = append(indexes, r.btree(r.equal, r.lists, keys, slices.Concat(r.ranges...))...)
	}
	return indexes
}

// prefixIndexes are the rangeIndexes for a LIKE, whose operator class gives no useful order.
func prefixIndexes(r indexNeeds) []query.Index {
	return slices.DeleteFunc(rangeIndexes(r), func(i query.Index) bool {
		return !slices.ContainsFunc(i.SearchKeys(r.scan), func(key query.Key) bool { return key.OperatorClass != "" })
	})
}

// equalityIndex needs a key even if the predicate does all the work.
func equalityIndex(r indexNeeds) []query.Index {
	if indexes := r.btree(r.equal, r.lists); indexes != nil || len(r.ranges)+len(r.long) > 0 {
		return indexes
	}
	for _, t := range r.predicate.Predicates() {
		column := t.Columns[0]
		// A predicate on a field says nothing of the length of its column.
		short := (t.Column != nil && (t.Operator == query.Equal || t.Operator == query.IsNull)) || (column.MaxBytes > 0 && column.MaxBytes <= maxKeyBytes)
		if short && !r.classes.Lacks(column.BaseType, "btree") {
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
func longValueIndexes(r indexNeeds) (indexes []query.Index) {
	for _, key := range r.long {
		method := "hash"
		if c := key.Column; c != nil && (c.BaseType == "text" || c.BaseType == "varchar") &&
			(c.Stats == nil || c.Stats.Distinct < float64(r.scan.Table.LiveRows)/manyRows || !r.scan.Where.HasEqualityOn(key)) {
			method = "spgist"
		}
		if method == "spgist" || r.scan.Where.HasEqualityOn(key) {
			indexes = append(indexes, query.Index{Method: method, Keys: []query.Key{key}, Where: r.predicate})
		}
	}
	return indexes
}

// joinIndex lets the table be probed for each row of the other side.
func joinIndex(r indexNeeds) (indexes []query.Index) {
	for _, key := range firstOf(r.joins, 2) {
		indexes = append(indexes, r.btree([]query.Key{key}, r.equal, r.order)...)
	}
	return indexes
}

// operatorIndexes have the operator class that pg_amop lists for each comparison.
func operatorIndexes(r indexNeeds) (indexes []query.Index) {
	for _, t := range r.operators {
		key := t.Keys[0]
		class := r.classes.Serving(key.Type, t.Symbol, "gin", "gist", "spgist")
		if class == nil {
			continue
		}
		if key.Operators = []string{t.Symbol}; !class.Default {
			key.OperatorClass = class.Name.String()
		}
		indexes = append(indexes, query.Index{Method: class.Method, Keys: []query.Key{key}, Where: r.predicate, Extension: class.Extension})
	}
	return indexes
}

// searchingIndex returns the index that applies the most conditions, whatever the order.
func searchingIndex(r indexNeeds) []query.Index {
	return firstOf(slices.Concat(rangeIndexes(r), equalityIndex(r), longValueIndexes(r), operatorIndexes(r)), 1)
}

// branchIndexes returns an index for each branch of an OR, to be combined in a bitmap, or nil.
func (p poll) branchIndexes(r indexNeeds) (indexes []query.Index) {
	for _, branch := range r.branches {
		// The branch's own keys come first, and the rest of the conditions add only their predicate.
		own := p.needs(r.scan, branch, func(t *query.Predicate) bool { return p.isConstantState(r.scan, t) })
		found := searchingIndex(own)
		if len(found) == 0 {
			return nil
		}
		shared := slices.DeleteFunc(r.predicate.Conjuncts(), own.predicate.Implies)
		found[0].Where = query.And(append(shared, own.predicate)...)
		if !slices.ContainsFunc(indexes, func(i query.Index) bool { return i.Includes(found[0]) }) {
			indexes = append(indexes, found[0])
		}
	}
	return indexes
}

// building returns the candidate that builds those of the indexes that some partition with rows lacks.
func (p poll) building(s *query.Scan, indexes ...query.Index) (c fix.Candidate) {
	for _, wanted := range indexes {
		if !slices.ContainsFunc(p.catalog.Family(s.Table), func(r *stats.Relation) bool {
			return p.catalog.HoldsRows(r) && (r.Pages > 0 || r == p.Partition) && !slices.ContainsFunc(p.indexes.Of(r), func(i query.TableIndex) bool { return i.Valid && i.Includes(wanted) })
		}) {
			continue
		}
		c.Indexes = append(c.Indexes, fix.NewIndex{Table: s.Table, Index: wanted})
		// The statistics must be as fresh as a copy's, and an expression has statistics of its own.
		if (s == p.Scan && p.needsAnalyze()) || slices.ContainsFunc(wanted.Keys, func(key query.Key) bool { return key.Column == nil }) {
			c.Analyze = []*stats.Relation{s.Table}
		}
	}
	return c
}

// scanCandidates lists one scan's indexes: partial ones, plain ones, those whose predicate needs a custom plan, and last those with a value that may not show.
func (p poll) scanCandidates(s *query.Scan) (candidates []fix.Candidate) {
	for _, inPredicate := range []func(*query.Predicate) bool{
		func(t *query.Predicate) bool { return p.isConstantState(s, t) },
		func(*query.Predicate) bool { return false },
		func(t *query.Predicate) bool { return queue.IsFixed(p.queues[s], t) && p.values.MayShow(t.SQL) },
		func(t *query.Predicate) bool { return p.needsPredicate(s, t) },
	} {
		r := p.needs(s, s.Where, inPredicate)
		for _, kind := range indexKinds {
			for _, i := range kind(r) {
				if i.Method != "btree" || i.Narrows(s) || len(s.Order) > 0 {
					candidates = append(candidates, p.building(s, i))
				}
			}
		}
		candidates = append(candidates, p.building(s, p.branchIndexes(r)...))
	}
	return fix.Distinct(candidates)
}

// indexCandidates lists the indexes to try: for each costly scan, and then for two scans together.
func (p poll) indexCandidates() []fix.Candidate {
	const perOtherScan, pairsPerSide = 3, 2
	main := p.scanCandidates(p.Scan)
	var single, pairs []fix.Candidate
	for _, s := range p.OtherScans {
		other := p.scanCandidates(s)
		single = append(single, firstOf(other, perOtherScan)...)
		for _, x := range firstOf(main, pairsPerSide) {
			for _, y := range firstOf(other, pairsPerSide) {
				pairs = append(pairs, x.With(y))
			}
		}
	}
	rest := firstOf(slices.Concat(single, pairs), maxCandidates/2)
	return slices.Concat(firstOf(main, maxCandidates-len(rest)), rest)
}

func firstOf[T any](items []T, most int) []T { return items[:min(len(items), most)] }

// additions are what may get the planner to use an index that it passes over.
func (p poll) additions() (additions []fix.Candidate) {
	const maxColumns = 8
	var columns []string
	for _, t := range p.Scan.Where.Predicates() {
		if t.Column != nil && t.Operand < query.Joined && t.Operator != query.Other && t.Operator != query.Contains && !p.catalog.Classes.Lacks(t.Column.BaseType, "btree") && !slices.Contains(columns, t.Key) {
			columns = append(columns, t.Key)
		}
	}
	if len(columns) > 1 && p.Partition == p.Table {
		additions = append(additions, fix.Candidate{Statistics: &fix.Statistics{Table: p.Table, Columns: strings.Join(firstOf(columns, maxColumns), ", ")}})
	}
	additions = append(additions, fix.Candidate{Settings: []fix.Setting{fix.CheapRandomReads}})
	if i := p.Index; i != nil && !i.Unique && !i.Constraint && !i.Attached && p.Partition == p.Table {
		additions = append(additions, fix.Candidate{Drop: &fix.ExistingIndex{Table: p.Table, IndexDefinition: i.IndexDefinition}})
	}
	return additions
}

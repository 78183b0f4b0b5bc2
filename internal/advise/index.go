package advise

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// An index is one that exists, with its definition parsed.
type index struct {
	*stats.IndexDefinition
	query.Index
}

// indexesOf leaves out an index whose definition cannot be parsed.
func (a *analysis) indexesOf(table *stats.Relation) []*index {
	if _, done := a.parsed[table]; !done {
		a.parsed[table] = nil
		for _, definition := range table.Indexes {
			if parsed, err := query.ReadIndex(definition.SQL, table, a.Catalog); err == nil {
				a.parsed[table] = append(a.parsed[table], &index{definition, parsed})
			}
		}
	}
	return a.parsed[table]
}

// indexesFor returns the indexes of the busiest partition that a scan reads.
func (a *analysis) indexesFor(s *query.Scan) []*index { return a.indexesOf(a.hottest(s.Table)) }

// firstIndex returns the first of the hot table's indexes that matches, or nil.
func (a *analysis) firstIndex(matches func(*index) bool) *index {
	if at := slices.IndexFunc(a.indexes, matches); at >= 0 {
		return a.indexes[at]
	}
	return nil
}

// idle reports whether an index is valid, but is not how the table is being read.
func (a *analysis) idle(i *index) bool { return i.Valid && i != a.driver }

// rightIndex returns an idle index that serves the scan, or nil.
func (a *analysis) rightIndex() *index {
	return a.firstIndex(func(i *index) bool { return a.idle(i) && i.serves(a.scan) })
}

func isBytewise(key query.Key) bool {
	return strings.HasSuffix(key.OperatorClass, "_pattern_ops") || key.OperatorClass == `COLLATE "C"` || (key.Column != nil && key.Column.Bytewise)
}

// bounds reports whether a test limits the part of an index that is read on a key.
func bounds(t *query.Predicate, key query.Key) bool {
	return t.Key == key.SQL && t.Operand != query.Volatile && t.Operator != query.Other && t.Operator != query.NotEqual &&
		(t.Operator != query.Prefix || isBytewise(key))
}

// narrows reports whether every branch of a condition bounds a key.
func narrows(c query.Condition, key query.Key) bool {
	return !withoutOptions(c).KeepOnly(func(t *query.Predicate) bool { return bounds(t, key) }).IsTrue()
}

// pins reports whether a condition leaves a key a few values, so that the next key can narrow the search.
func pins(c query.Condition, key query.Key) bool {
	return narrows(withoutOptions(c).KeepOnly(func(t *query.Predicate) bool { return t.Operator == query.Equal || t.Operator == query.IsNull }), key)
}

// withoutOptions reads "$1 IS NULL OR a = $1" as "a = $1", as a custom plan does when there is a value.
func withoutOptions(c query.Condition) query.Condition {
	parts := c.Conjuncts()
	for i, part := range parts {
		branches := slices.DeleteFunc(slices.Clone(part.Any), func(branch query.Condition) bool {
			return branch.Predicate != nil && len(branch.Predicate.Columns) == 0 && branch.Predicate.HasParams
		})
		if len(branches) == 1 {
			parts[i] = branches[0]
		}
	}
	return query.And(parts...)
}

// searchKeys are the leading keys that a scan's conditions let the index be searched by.
func (i *index) searchKeys(s *query.Scan) []query.Key {
	for n, key := range i.Keys {
		if !narrows(s.Where, key) {
			return i.Keys[:n]
		}
		if !pins(s.Where, key) {
			return i.Keys[:n+1]
		}
	}
	return i.Keys
}

// usable reports whether the index can lead a scan to fewer rows than the table has.
func (i *index) usable(s *query.Scan) bool {
	return s.Where.Implies(i.Where) && (!i.Where.IsTrue() || len(i.searchKeys(s)) > 0)
}

// leftover returns the conditions that an index could apply, but that this one does not.
func (i *index) leftover(s *query.Scan) []query.Condition {
	keys := i.searchKeys(s)
	return slices.DeleteFunc(withoutOptions(s.Where).Conjuncts(), func(part query.Condition) bool {
		indexable := !part.KeepOnly(func(t *query.Predicate) bool {
			return !alwaysTrue(t) && (t.Immutable || (len(t.Keys) > 0 && bounds(t, patternKey(t.Keys[0])) && (t.Operand != query.Joined || s.Correlated)))
		}).IsTrue()
		// A predicate that excludes the finished rows does the work of the query's test of the same column.
		excluded := i.Where.Has(func(p *query.Predicate) bool {
			return p.Operator != query.NotNull && p.Key != "" && narrows(part, query.Key{SQL: p.Key})
		})
		return !indexable || excluded || i.Where.Implies(part) || slices.ContainsFunc(keys, func(key query.Key) bool { return narrows(part, key) })
	})
}

// serves reports whether the index applies all of a scan's conditions.
func (i *index) serves(s *query.Scan) bool { return i.usable(s) && len(i.leftover(s)) == 0 }

// orders reports whether the index can return a scan's rows in the order of its first sort keys.
func (i *index) orders(s *query.Scan) bool {
	single := s.Where.KeepOnly(func(t *query.Predicate) bool { return t.Operator == query.Equal && !t.Many })
	free := func(keys []query.Key) []query.Key {
		return slices.DeleteFunc(slices.Clone(keys), func(key query.Key) bool { return narrows(single, key) })
	}
	have, want := free(i.Keys), free(s.Order)
	n := min(len(have), len(want))
	return i.Method == "btree" && s.Where.Implies(i.Where) && n > 0 && sameKeys(have[:n], want[:n])
}

// sameKeys also allows for an index that is read backwards.
func sameKeys(have, want []query.Key) bool {
	return slices.EqualFunc(have, want, func(h, w query.Key) bool {
		return h.SQL == w.SQL && isBytewise(h) == isBytewise(w) && h.NullsReversed == w.NullsReversed &&
			(h.Descending != w.Descending) == (have[0].Descending != want[0].Descending)
	})
}

// includes reports whether an index with these keys and this predicate can do all that another does.
func includes(i, other query.Index) bool {
	return i.Method == other.Method && len(i.Keys) >= len(other.Keys) && sameKeys(i.Keys[:len(other.Keys)], other.Keys) &&
		i.Where.Implies(other.Where) && other.Where.Implies(i.Where)
}

// sharesColumn reports whether an index's predicate tests a column that the test does.
func (i *index) sharesColumn(t *query.Predicate) bool {
	return i.Where.Has(func(p *query.Predicate) bool {
		return slices.ContainsFunc(p.Columns, func(c *stats.Column) bool { return slices.Contains(t.Columns, c) })
	})
}

// alwaysTrue is IS NOT NULL on a NOT NULL column. PostgreSQL 17 drops that from a query, and then ignores an index that has it.
func alwaysTrue(t *query.Predicate) bool {
	return t.Operator == query.NotNull && t.Column != nil && t.Column.NotNull
}

// hasOrderedIndex reports whether the planner has an index that spares it a scan's sort.
func (a *analysis) hasOrderedIndex(s *query.Scan) bool {
	return slices.ContainsFunc(a.indexesFor(s), func(i *index) bool { return i.Valid && i.orders(s) })
}

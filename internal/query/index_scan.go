package query

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// This file says which of a scan's conditions an index can apply, as a plan's Index Cond and Filter do.

// Bytewise reports whether the key sorts by bytes, so that LIKE can search it for a prefix.
func (k Key) Bytewise() bool {
	return strings.HasSuffix(k.OperatorClass, "_pattern_ops") || k.OperatorClass == `COLLATE "C"` || (k.Column != nil && k.Column.Bytewise)
}

// ForLike returns the key with the operator class that LIKE needs.
func (k Key) ForLike() Key {
	switch {
	case k.Bytewise():
	case k.Column != nil && (k.Column.BaseType == "bpchar" || k.Column.BaseType == "citext"):
		k.OperatorClass = k.Column.BaseType + "_pattern_ops"
	default:
		k.OperatorClass = "text_pattern_ops"
	}
	return k
}

func (p *Predicate) isIndexCond(key Key) bool {
	if p.Key != key.SQL || p.Operand == Volatile {
		return false
	}
	return slices.Contains(key.Operators, p.Symbol) ||
		(p.Operator != Other && p.Operator != NotEqual && (p.Operator != Prefix || key.Bytewise()) && (p.Operator != Contains || key.Operators == nil))
}

// Bounds reports whether every branch of the condition has an index condition on one of the keys.
func (c Condition) Bounds(keys ...Key) bool {
	return slices.ContainsFunc(keys, func(key Key) bool {
		return !c.WithoutOptional().KeepOnly(func(p *Predicate) bool { return p.isIndexCond(key) }).IsTrue()
	})
}

// HasEqualityOn reports whether the condition leaves a key a few values, so that the next key can narrow the search.
func (c Condition) HasEqualityOn(key Key) bool {
	return c.WithoutOptional().KeepOnly(func(p *Predicate) bool { return p.Operator == Equal || p.Operator == IsNull }).Bounds(key)
}

// WithoutOptional reads "$1 IS NULL OR a = $1" as "a = $1", as a custom plan does when there is a value.
func (c Condition) WithoutOptional() Condition {
	parts := c.Conjuncts()
	for i, part := range parts {
		branches := slices.DeleteFunc(slices.Clone(part.Any), func(branch Condition) bool {
			return branch.Predicate != nil && len(branch.Predicate.Columns) == 0 && branch.Predicate.HasParams
		})
		if len(branches) == 1 {
			parts[i] = branches[0]
		}
	}
	return And(parts...)
}

// SearchKeys are the leading keys by which a scan can search the index.
func (i Index) SearchKeys(s *Scan) []Key {
	for n, key := range i.Keys {
		if !s.Where.Bounds(key) {
			return i.Keys[:n]
		}
		if !s.Where.HasEqualityOn(key) {
			return i.Keys[:n+1]
		}
	}
	return i.Keys
}

// Narrows reports whether the index can lead a scan to fewer rows than the table has.
func (i Index) Narrows(s *Scan) bool {
	return s.Where.Implies(i.Where) && (!i.Where.IsTrue() || len(i.SearchKeys(s)) > 0)
}

// FilterQuals returns the conditions that some index could apply, but that this one does not.
func (i Index) FilterQuals(s *Scan) []Condition {
	keys := i.SearchKeys(s)
	return slices.DeleteFunc(s.Where.WithoutOptional().Conjuncts(), func(part Condition) bool {
		indexable := !part.KeepOnly(func(p *Predicate) bool {
			return !p.AlwaysTrue() && (p.Immutable || (len(p.Keys) > 0 && p.isIndexCond(p.Keys[0].ForLike()) && (p.Operand != Joined || s.Correlated)))
		}).IsTrue()
		// An index that leaves the finished rows out does the work of the query's condition on the same column.
		excluded := i.Where.Has(func(p *Predicate) bool { return p.Operator != NotNull && p.Key != "" && part.Bounds(Key{SQL: p.Key}) })
		return !indexable || excluded || i.Where.Implies(part) || part.Bounds(keys...)
	})
}

// NeedsNoFilter reports whether the index applies all of a scan's conditions.
func (i Index) NeedsNoFilter(s *Scan) bool { return i.Narrows(s) && len(i.FilterQuals(s)) == 0 }

// NeedsNoSort reports whether the index can return a scan's rows in the order of its first sort keys.
func (i Index) NeedsNoSort(s *Scan) bool {
	single := s.Where.KeepOnly(func(p *Predicate) bool { return p.Operator == Equal && !p.Many })
	varying := func(keys []Key) []Key {
		return slices.DeleteFunc(slices.Clone(keys), func(key Key) bool { return single.Bounds(key) })
	}
	have, want := varying(i.Keys), varying(s.Order)
	n := min(len(have), len(want))
	return i.Method == "btree" && s.Where.Implies(i.Where) && n > 0 && sameKeys(have[:n], want[:n])
}

// sameKeys also allows for an index that is read backwards.
func sameKeys(have, want []Key) bool {
	return slices.EqualFunc(have, want, func(h, w Key) bool {
		lacks := func(operator string) bool { return h.Operators != nil && !slices.Contains(h.Operators, operator) }
		return h.SQL == w.SQL && !slices.ContainsFunc(w.Operators, lacks) && h.Bytewise() == w.Bytewise() && h.NullsReversed == w.NullsReversed &&
			(h.Descending != w.Descending) == (have[0].Descending != want[0].Descending)
	})
}

// Includes reports whether the index can do all that another does.
func (i Index) Includes(other Index) bool {
	return i.Method == other.Method && len(i.Keys) >= len(other.Keys) && sameKeys(i.Keys[:len(other.Keys)], other.Keys) &&
		i.Where.Implies(other.Where) && other.Where.Implies(i.Where)
}

// SharesColumn reports whether the condition is on a column of the predicate's.
func (c Condition) SharesColumn(other *Predicate) bool {
	return c.Has(func(p *Predicate) bool {
		return slices.ContainsFunc(p.Columns, func(column *stats.Column) bool { return slices.Contains(other.Columns, column) })
	})
}

// Indexes has a catalog's indexes, and parses a table's when they are first asked for.
type Indexes struct {
	catalog *stats.Catalog
	parsed  map[*stats.Relation][]TableIndex
}

// NewIndexes parses nothing yet.
func NewIndexes(catalog *stats.Catalog) Indexes {
	return Indexes{catalog, map[*stats.Relation][]TableIndex{}}
}

// Of is IndexesOf.
func (x Indexes) Of(table *stats.Relation) []TableIndex {
	if _, done := x.parsed[table]; !done {
		x.parsed[table] = IndexesOf(table, x.catalog)
	}
	return x.parsed[table]
}

// InBTree reports whether a B-tree has the key already, for all of a table's rows that meet a condition.
func (x Indexes) InBTree(table *stats.Relation, key Key, where Condition) bool {
	return slices.ContainsFunc(x.Of(x.catalog.Largest(table)), func(i TableIndex) bool {
		return i.Valid && i.Method == "btree" && where.Implies(i.Where) && slices.ContainsFunc(i.Keys, func(k Key) bool { return k.SQL == key.SQL })
	})
}

// Bytes is about the size of a new B-tree with so many rows.
func (i Index) Bytes(rows float64) float64 {
	const entryHeader, fillFactor, usualText = 12, 0.9, 32
	keyBytes := 0
	for _, column := range (Index{Keys: i.Keys, Included: i.Included}).Columns() {
		switch {
		case column.Stats != nil:
			keyBytes += column.Stats.MeanBytes
		case column.MaxBytes > 0 && column.MaxBytes < usualText:
			keyBytes += column.MaxBytes
		default:
			keyBytes += usualText
		}
	}
	return rows * float64(entryHeader+(keyBytes+7)/8*8) / fillFactor
}

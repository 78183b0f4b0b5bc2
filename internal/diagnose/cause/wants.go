package cause

import (
	"regexp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
)

// wants is what a scan asks of an index.
type wants struct {
	where shape.Condition
	// state is the part of where that tells waiting rows from finished ones, and is the same in every call.
	state shape.Condition
	// stateTests also has the tests of state whose values are not known.
	stateTests []*shape.Test
	// equal and ranges are the keys that every row must match or fall within, besides.
	equal, ranges []string
	order         []shape.SortKey
}

// Without a privilege on the table we cannot count a column's values, so its name and type have to tell.
// In doubt it is a key: that index is larger, but it serves every value and shows none.
var (
	stateName = regexp.MustCompile(`(?i)status|state|estado|état|etat|zustand|phase|stage|step|done|sent|processed|published|attempts|tries|retries`)
	keyName   = regexp.MustCompile(`(?i)(^|_)(id|uuid|key|name|type|kind|topic|queue|channel|tenant|shard|partition|email|code|worker|owner)$|[a-z](?-i:Id|ID)$`)
)

func wantsOf(scan shape.Scan, table shape.Table) wants {
	w := wants{where: scan.Where, order: scan.Order}
	w.stateTests = slices.DeleteFunc(scan.Where.Tests(), func(t *shape.Test) bool { return !isState(t, table) })
	w.state = scan.Where.Weakened(func(t *shape.Test) bool { return t.Fixed && slices.Contains(w.stateTests, t) })

	for _, part := range scan.Where.Conjuncts() {
		switch t := part.Test; {
		case t == nil:
			// Every branch of an OR may test one key.
			if first := part.Tests()[0]; first.Indexable && first.Operator == shape.In && narrows(part, first.Subject) && !slices.Contains(w.stateTests, first) {
				w.equal = append(w.equal, first.Subject)
			}
		case !t.Indexable || slices.Contains(w.stateTests, t):
		case t.Joins && !w.state.IsTrue(): // the few waiting rows drive the join, and its key would spoil their order
		case t.Operator == shape.In:
			w.equal = append(w.equal, t.Subject)
		case t.Operator == shape.Range:
			w.ranges = append(w.ranges, t.Subject)
		}
	}
	return w
}

func isState(t *shape.Test, table shape.Table) bool {
	if len(t.Columns) == 0 || (!t.Fixed && !t.Unknown) {
		return false
	}
	name, columnType := t.Columns[0], table.Columns[t.Columns[0]]
	keyLike := keyName.MatchString(name)
	named := stateName.MatchString(t.Subject) && !keyLike
	switch t.Operator {
	case shape.Null, shape.NotNull:
		return true
	case shape.NotIn:
		return columnType != shape.Time
	case shape.Range:
		return named && columnType == shape.Number
	case shape.In:
		fewValues := columnType == shape.Enum || (table.MostlyOne[name] && !t.Computed)
		return columnType == shape.Boolean || (columnType != shape.Time && (named || (fewValues && !keyLike)))
	}
	return t.Fixed && (len(t.Columns) > 1 || columnType == shape.Boolean || named)
}

func hasKey(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return shape.SameKey(k, key) })
}

// pinpoints reports whether the scan looks rows up by the whole of a unique index.
func (w wants) pinpoints(i *index) bool {
	return i.Unique && !slices.ContainsFunc(i.keys, func(key string) bool { return !hasKey(w.equal, key) })
}

// narrows reports whether the condition, in every branch, gives a B-tree a bound on the key.
func narrows(c shape.Condition, key string) bool {
	return !c.Weakened(func(t *shape.Test) bool {
		return t.Operator != shape.Other && t.Operator != shape.NotIn && shape.SameKey(t.Subject, key)
	}).IsTrue()
}

func (w wants) testsState(column string) bool {
	return slices.ContainsFunc(w.stateTests, func(t *shape.Test) bool { return slices.Contains(t.Columns, column) })
}

// aboutState reports whether an index's predicate tests a column that the scan's state does.
func (w wants) aboutState(i *index) bool {
	return slices.ContainsFunc(i.predicate.Tests(), func(t *shape.Test) bool { return slices.ContainsFunc(t.Columns, w.testsState) })
}

// covers reports whether the index can lead the scan to the waiting rows alone.
func (w wants) covers(i *index) bool {
	if i.Predicate != "" {
		return w.where.Implies(i.predicate) && (w.aboutState(i) || len(w.stateTests) == 0)
	}
	for _, key := range i.keys {
		if !narrows(w.where, key) {
			return false
		}
		if len(w.stateTests) == 0 || slices.ContainsFunc(w.stateTests, func(t *shape.Test) bool { return shape.SameKey(t.Subject, key) }) {
			return true
		}
	}
	return false
}

// keySets are the keys worth trying: first those that serve the ORDER BY, then those that serve a range.
func (w wants) keySets() [][]shape.SortKey {
	lead := func(more []shape.SortKey) []shape.SortKey {
		var keys []shape.SortKey
		for _, key := range slices.Concat(plain(w.equal...), more) {
			if !slices.ContainsFunc(keys, func(k shape.SortKey) bool { return k.Expression == key.Expression }) {
				keys = append(keys, key)
			}
		}
		return keys
	}
	var sets [][]shape.SortKey
	// Order alone, with no state and no equality, would walk every row.
	if len(w.order) > 0 && (!w.state.IsTrue() || len(w.equal) > 0 || hasKey(w.ranges, w.order[0].Expression)) {
		sets = append(sets, lead(w.order))
	}
	for _, key := range w.ranges {
		if keys := lead(plain(key)); len(sets) == 0 || len(sets[0]) < len(keys) || sets[0][len(keys)-1].Expression != key {
			sets = append(sets, keys)
		}
	}
	if len(sets) == 0 && len(w.equal) > 0 {
		sets = append(sets, lead(nil))
	}
	return sets
}

func plain(expressions ...string) []shape.SortKey {
	keys := make([]shape.SortKey, len(expressions))
	for i, expression := range expressions {
		keys[i].Expression = expression
	}
	return keys
}

package cause

import (
	"regexp"
	"slices"
	"strconv"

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
var (
	stateName = regexp.MustCompile(`(?i)status|state|phase|stage|step|done|sent|processed|published|attempts|tries|retries`)
	keyName   = regexp.MustCompile(`(?i)(^|_)(id|uuid|key|name|type|kind|topic|queue|channel|tenant|shard|partition|email|code|worker|owner)$|[a-z](?-i:Id|ID)$`)
)

// largestState is the largest number that is taken for a state's code, or a limit on attempts.
const largestState = 100

func wantsOf(scan shape.Scan, table shape.Table) wants {
	w := wants{where: scan.Where, order: scan.Order}
	var maybe []*shape.Test
	for _, test := range scan.Where.Tests() {
		switch stateLikelihood(test, table) {
		case surely:
			w.stateTests = append(w.stateTests, test)
		case perhaps:
			maybe = append(maybe, test)
		}
	}
	// A value that might be a state is one if nothing else is, and if only one column could be.
	sure := scan.Where.Weakened(func(t *shape.Test) bool { return slices.Contains(w.stateTests, t) })
	if sure.IsTrue() && !slices.ContainsFunc(maybe, func(t *shape.Test) bool { return t.Subject != maybe[0].Subject }) {
		w.stateTests = append(w.stateTests, maybe...)
	}
	w.state = scan.Where.Weakened(func(t *shape.Test) bool { return t.Fixed && slices.Contains(w.stateTests, t) })

	for _, part := range scan.Where.Conjuncts() {
		switch t := part.Test; {
		case t == nil || !t.Indexable || slices.Contains(w.stateTests, t):
		case t.Joins && !w.state.IsTrue(): // the few waiting rows drive the join, and its key would spoil their order
		case t.Operator == shape.In:
			w.equal = append(w.equal, t.Subject)
		case t.Operator == shape.Range:
			w.ranges = append(w.ranges, t.Subject)
		}
	}
	return w
}

type likelihood int

const (
	not likelihood = iota
	perhaps
	surely
)

func stateLikelihood(t *shape.Test, table shape.Table) likelihood {
	if len(t.Columns) == 0 || (!t.Fixed && !t.Unknown) {
		return not
	}
	name, columnType := t.Columns[0], table.Columns[t.Columns[0]]
	named := stateName.MatchString(t.Subject) && !keyName.MatchString(name)
	switch t.Operator {
	case shape.Null, shape.NotNull:
		return surely
	case shape.NotIn:
		if columnType != shape.Time {
			return surely
		}
	case shape.Other:
		if t.Fixed && (len(t.Columns) > 1 || columnType == shape.Boolean || named) {
			return surely
		}
	case shape.Range:
		if named && columnType == shape.Number {
			return surely
		}
	case shape.In:
		switch {
		case columnType == shape.Boolean || (named && columnType != shape.Time) || (columnType == shape.Enum && !keyName.MatchString(name)):
			return surely
		case keyName.MatchString(name):
		case columnType == shape.Text || t.Computed || (columnType == shape.Number && smallNumbers(t.Values)):
			return perhaps
		}
	}
	return not
}

func smallNumbers(values []string) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool {
		n, err := strconv.Atoi(value)
		return err != nil || n > largestState
	})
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

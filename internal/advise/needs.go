package advise

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/queue"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// indexNeeds are what a scan asks of an index.
type indexNeeds struct {
	scan      *query.Scan
	predicate query.Condition
	// equal keys have one value, lists have several, and joins take theirs from another table.
	equal, lists, joins []query.Key
	// ranges has the LIKE prefixes first, then the enums, then the times. A row comparison has several keys.
	ranges [][]query.Key
	order  []query.Key
	// long keys are compared for equality, but may be too long for a B-tree, or have no order.
	long []query.Key
	// operators are the comparisons that no B-tree is sure to serve, such as @> and LIKE.
	operators []*query.Predicate
	classes   stats.OperatorClasses
	// branches are those of an OR that no one key serves.
	branches []query.Condition
	// toasted is set if the table has rows of several kB, so that keys of limited length could add up to too much.
	toasted bool
}

// isConstantState reports whether every plan can match a predicate with that of a partial index, and the fix may show it.
func (p poll) isConstantState(s *query.Scan, t *query.Predicate) bool {
	return t.Operand == query.Constant && queue.IsFixed(p.queues[s], t) && p.values.MayShow(t.SQL)
}

// needsPredicate also takes a value that may not show, where no key can do without it: no index can be searched by <>.
func (p poll) needsPredicate(s *query.Scan, t *query.Predicate) bool {
	return queue.IsFixed(p.queues[s], t) && (p.values.MayShow(t.SQL) || t.Operator == query.NotEqual || t.Distinct)
}

func (p poll) constantNeeds(s *query.Scan) indexNeeds {
	return p.needs(s, s.Where, func(t *query.Predicate) bool { return p.isConstantState(s, t) })
}

// needs sorts a scan's conditions into a predicate, of the predicates that inPredicate picks, and keys.
func (p poll) needs(s *query.Scan, where query.Condition, inPredicate func(*query.Predicate) bool) indexNeeds {
	r := indexNeeds{scan: s, predicate: where.KeepOnly(inPredicate), toasted: p.catalog.HasToast(s.Table), classes: p.catalog.Classes}
	for _, part := range where.WithoutOptional().Conjuncts() {
		switch {
		case !r.predicate.IsTrue() && r.predicate.Implies(part):
		case part.Predicate != nil:
			p.addKey(&r, part.Predicate, part.Predicate.Operator, part.Predicate.Many)
		default:
			p.addOr(&r, part, inPredicate)
		}
	}
	for _, key := range s.Order {
		if p.mayOverflow(key, s) {
			break
		}
		r.order = append(r.order, key)
	}
	rank := func(keys []query.Key) int {
		switch {
		case keys[0].OperatorClass != "":
			return 0
		case keys[0].Column != nil && keys[0].Column.Category == stats.CategoryEnum:
			return 1
		case keys[0].Column != nil && keys[0].Column.Category == stats.CategoryTime:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(r.ranges, func(x, y []query.Key) int { return rank(x) - rank(y) })
	return r
}

func (p poll) addKey(r *indexNeeds, t *query.Predicate, operator query.Operator, many bool) {
	if len(t.Keys) == 0 || t.Operand == query.Volatile || (t.Operand == query.Joined && operator != query.Equal && !r.scan.Correlated && !t.Subquery) {
		return
	}
	key := t.Keys[0]
	sorts := !r.classes.Lacks(key.Type, "btree")
	if operator == t.Operator && !r.scan.Table.Restricted && needsOtherIndex(t, sorts) {
		r.operators = append(r.operators, t)
	}
	switch {
	case r.scan.Table.Restricted && !isLeakproof(t, key), operator == query.Contains:
	case !sorts:
		if operator == query.Equal && !r.classes.Lacks(key.Type, "hash") {
			r.long = append(r.long, key)
		}
	case p.mayOverflow(key, r.scan):
		if operator == query.Equal || operator == query.Prefix && isText(key) {
			r.long = append(r.long, key)
		}
	case operator == query.Equal && t.Operand == query.Joined && !r.scan.Correlated && (many || !t.Subquery):
		r.joins = append(r.joins, key)
	case operator == query.Equal && many:
		r.lists = append(r.lists, key)
	case operator == query.Equal || operator == query.IsNull:
		r.equal = append(r.equal, key)
	case operator == query.Range:
		r.ranges = append(r.ranges, t.Keys)
	case operator == query.Prefix && isText(key):
		r.ranges = append(r.ranges, []query.Key{key.ForLike()})
	}
}

// trigram matches a pattern that has one. A trigram index is read in full for any other.
var trigram = regexp.MustCompile(`[\pL\pN]{3}`)

// needsOtherIndex reports whether a comparison may need GIN, GiST or SP-GiST. A LIKE whose pattern is not known may have no prefix.
func needsOtherIndex(t *query.Predicate, sorts bool) bool {
	switch {
	case t.Keys[0].IsText() && strings.HasPrefix(t.Symbol, "~") && len(t.Values) > 0:
		return t.Operator != query.Prefix && !slices.ContainsFunc(t.Values, func(pattern string) bool { return !trigram.MatchString(pattern) })
	case t.Operator == query.Other || t.Operator == query.Contains || t.Operator == query.Prefix:
		return true
	}
	return !sorts
}

// addOr looks for a key that every branch bounds.
func (p poll) addOr(r *indexNeeds, or query.Condition, inPredicate func(*query.Predicate) bool) {
	var seen []string
	for _, t := range or.Predicates() {
		if len(t.Keys) == 0 || slices.Contains(seen, t.Key) || inPredicate(t) && t.Operator != query.IsNull || !or.Bounds(t.Keys[0]) {
			continue
		}
		if seen = append(seen, t.Key); or.HasEqualityOn(t.Keys[0]) {
			p.addKey(r, t, query.Equal, true)
		} else {
			p.addKey(r, t, query.Range, false)
		}
	}
	const maxBranches = 4
	if len(or.Any) <= maxBranches && (len(seen) == 0 || r.branches == nil) && len(or.Predicates()) > 1 {
		r.branches = or.Any
	}
}

// isLeakproof reports whether the planner may search an index by a test before it has applied a row security policy.
func isLeakproof(t *query.Predicate, key query.Key) bool {
	return key.Column != nil && key.Column.Category != stats.CategoryEnum && key.Column.BaseType != "numeric" && t.Operator != query.Prefix && t.Operator != query.Contains
}

func isText(key query.Key) bool {
	return key.Column == nil || key.Column.Category == stats.CategoryString
}

const (
	// maxKeyBytes keeps a few keys together under a B-tree's limit of about 2,700 bytes.
	maxKeyBytes = 1100
	// shortBytes is far enough below that limit to say that a column holds names, not documents.
	shortBytes = 256
)

// mayOverflow reports whether a value could be too long for a B-tree, which would make an INSERT fail.
func (p poll) mayOverflow(key query.Key, s *query.Scan) bool {
	if longest, measured := s.Table.LongestBytes[key.SQL]; measured && longest <= shortBytes {
		return false
	}
	return slices.ContainsFunc(key.Columns, func(column *stats.Column) bool {
		switch {
		case column.MaxBytes > 0 && column.MaxBytes <= maxKeyBytes:
			return false
		case p.indexes.InBTree(s.Table, key, s.Where):
			return false
		case key.Column == nil && (column.BaseType == "jsonb" || column.BaseType == "json"):
			// A field that is compared with a short constant holds short values.
			return !comparedWithShort(key, s) && p.catalog.HasToast(s.Table)
		case column.LongestBytes != nil:
			return *column.LongestBytes > shortBytes
		}
		if column.Stats != nil && column.Stats.MeanBytes > shortBytes {
			return true
		}
		_, hasDefault := query.DefaultValue(column)
		return p.catalog.HasToast(s.Table) && !hasDefault && !comparedWithShort(key, s) && (column.Stats == nil || column.Stats.Distinct > manyRows)
	})
}

func comparedWithShort(key query.Key, s *query.Scan) bool {
	return s.Where.Has(func(t *query.Predicate) bool {
		return t.Key == key.SQL && t.Operator == query.Equal && t.Operand == query.Constant && len(t.Values) > 0 && len(t.Values[0]) <= shortBytes
	})
}

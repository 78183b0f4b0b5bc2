package queue

import (
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A state has at most maxStates values, of at most maxStateBytes each.
const maxStates, maxStateBytes = 12, 32

// A poll is a scan, with its table's indexes and checks parsed.
type poll struct {
	*query.Scan
	indexes []query.TableIndex
	checks  query.Condition
}

// infer gives a reading for each column that may hold the state. known, if not nil, overrides what it says.
func infer(scan *query.Scan, catalog *stats.Catalog, known *Queue) (queues []Queue) {
	p := poll{Scan: scan, indexes: query.IndexesOf(catalog.Largest(scan.Table), catalog)}
	for _, check := range scan.Table.Checks {
		p.checks = query.And(p.checks, query.ReadCheck(check, scan.Table, catalog))
	}
	base := Queue{Table: scan.Table, Basis: FromPoll}
	var states [][]*stats.Column
	if known != nil {
		base, states = *known, [][]*stats.Column{query.Index{Where: known.Waiting}.Columns()}
	}
	base.Order = scan.Order
	for _, t := range scan.Where.Predicates() {
		if known == nil && p.isFlag(t) && !slices.ContainsFunc(states, func(columns []*stats.Column) bool { return slices.Equal(columns, t.Columns) }) {
			states = append(states, t.Columns)
		}
	}
	if len(states) == 0 {
		states = append(states, nil)
	}
	for _, columns := range states {
		q := base
		q.roles = map[*query.Predicate]Role{}
		for _, t := range scan.Where.Predicates() {
			switch q.roles[t] = p.role(t, columns); {
			case q.roles[t] == Due && q.Due == nil && len(t.Keys) > 0:
				q.Due = &t.Keys[0]
			case q.roles[t] == Selector && known == nil:
				q.Selectors = append(q.Selectors, t.Keys...)
			}
		}
		if known == nil {
			q.Waiting = scan.Where.KeepOnly(func(t *query.Predicate) bool { return q.roles[t] == State })
		}
		queues = append(queues, q)
	}
	return queues
}

func (p poll) role(t *query.Predicate, state []*stats.Column) Role {
	onTime := slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return c.Category == stats.CategoryTime })
	switch {
	case t.Operator == query.Range && onTime && strings.HasPrefix(t.Comparison, "<"):
		return Due
	case len(t.Columns) > 0 && !slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return !slices.Contains(state, c) }):
		return State
	case p.isFlag(t):
		return Flag
	case t.Operator == query.Range && strings.HasPrefix(t.Comparison, ">"):
		return Cursor
	case t.Operator == query.Equal && t.Operand < query.Joined:
		return Selector
	}
	return Other
}

// isFlag reports whether a predicate is the same in every call, on a column of few values. The catalogs or the data must show that.
func (p poll) isFlag(t *query.Predicate) bool {
	column := t.Column
	if t.Distinct && column != nil {
		excludes := *t
		excludes.Operator, excludes.Distinct = query.NotEqual, false
		return p.isFlag(&excludes)
	}
	switch {
	case !t.Immutable || len(t.Columns) == 0 || t.AlwaysTrue() || t.Operator == query.Prefix:
		return false
	case t.Operator == query.IsNull || t.Operator == query.NotNull:
		return true
	case column == nil:
		// An expression of booleans and counters, or one that an index's predicate has already.
		counts := func(c *stats.Column) bool {
			return (c.Category == stats.CategoryNumber || c.Category == stats.CategoryBoolean) && !p.numbersRows(c)
		}
		return (t.Operator == query.Other && !slices.ContainsFunc(t.Columns, func(c *stats.Column) bool { return !counts(c) })) ||
			slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
				return i.Where.Implies(query.Condition{Predicate: t}) && t.Operand == query.Constant
			})
	case t.Operator == query.Other || t.Operator == query.Contains:
		return false
	case column.Category == stats.CategoryBoolean || column.Category == stats.CategoryEnum:
		return len(t.Values) > 0
	case len(t.Values) == 0 || len(t.Values) > maxStates || slices.ContainsFunc(t.Values, func(v string) bool { return len(v) > maxStateBytes }):
		return false
	case p.numbersRows(column) || (t.Operator != query.Equal && t.Operator != query.NotEqual && column.Category != stats.CategoryNumber):
		return false
	}
	return p.namesCatalogValue(t) || skipsCommonValue(t)
}

func (p poll) numbersRows(column *stats.Column) bool {
	return column.Identity || slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
		return i.Unique && i.Where.IsTrue() && len(i.Keys) == 1 && i.Keys[0].Column == column
	})
}

// catalogValues are those in a column's default, and in the checks and the indexes' predicates on it.
func (p poll) catalogValues(column *stats.Column) (values []string) {
	if value, ok := query.DefaultValue(column); ok {
		values = append(values, value)
	}
	conditions := p.checks
	for _, i := range p.indexes {
		conditions = query.And(conditions, i.Where)
	}
	for _, t := range conditions.Predicates() {
		if t.Column == column && t.Operator != query.Prefix && (t.Operator != query.Range || len(t.Values) == 1) {
			values = append(values, t.Values...)
		}
	}
	return values
}

// namesCatalogValue reports whether the poll compares the column with a value from the catalogs, or a counter with a limit.
func (p poll) namesCatalogValue(t *query.Predicate) bool {
	if _, hasDefault := query.DefaultValue(t.Column); hasDefault && t.Operator == query.Range {
		return true
	}
	values := p.catalogValues(t.Column)
	// An empty default is the lack of a value, and says nothing of the others.
	names := func(other *query.Predicate) bool {
		return slices.ContainsFunc(other.Values, func(value string) bool {
			return slices.Contains(values, value) && (value != "" || (other == t && len(t.Values) == 1))
		})
	}
	return names(t) || (t.Operator == query.Equal && p.Where.Has(func(other *query.Predicate) bool {
		return other.Column == t.Column && other.Operand <= query.Bound && names(other)
	}))
}

// skipsCommonValue reports whether the column has a few short values, and the predicate rejects one that most rows have.
// A column whose values are evenly spread names a tenant or a worker.
func skipsCommonValue(t *query.Predicate) bool {
	observed := t.Column.Stats
	if observed == nil || observed.Distinct < 1 || observed.Distinct > maxStates || observed.MeanBytes > maxStateBytes || observed.NullShare > 0.5 {
		return false
	}
	for value, share := range observed.Common {
		if share >= 0.5 && value != "" && !t.Accepts(value) {
			return t.Operator != query.NotEqual || len(t.Values) == 1 || !slices.ContainsFunc(t.Values, func(v string) bool { return observed.Common[v] == 0 })
		}
	}
	return false
}

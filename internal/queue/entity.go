package queue

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// EntityRows returns the most rows that a scan can match if it is about one entity, such as a customer.
// It returns 0 if the scan may instead be about a queue, one of its states or its history.
func EntityRows(scan *query.Scan, catalog *stats.Catalog, declarations []Declaration) float64 {
	known, err := Known(scan.Table, catalog, declarations)
	if err != nil || (known != nil && !known.NotQueue) {
		return 0
	}
	p := newPoll(scan, catalog, known)
	period := scan.Where.Has(func(t *query.Predicate) bool {
		return compares(t, ">") && t.Column != nil && t.Column.Category == stats.CategoryTime
	})
	picked := false
	for _, t := range scan.Where.Predicates() {
		switch {
		case t.Column == nil:
			return 0
		case t.AlwaysTrue() || (t.Operator == query.Range && !isEnum(t)) || p.keepsMostRows(t):
		case t.Operator != query.Equal:
			return 0
		case p.isIdentifier(t):
			picked = true
		case t.Column.Stats != nil || p.hasFewValues(t) || p.assigns(t):
			return 0
		case picksEntity(t) || period: // without the statistics, a name may be a state's
			picked = true
		default:
			return 0
		}
	}
	if !picked {
		return 0
	}
	return float64(p.rows) / maxStates
}

// keepsMostRows reports whether a partial index shows that most rows pass a predicate, as they do one that leaves out deleted rows.
func (p poll) keepsMostRows(t *query.Predicate) bool {
	return slices.ContainsFunc(p.indexes, func(i query.TableIndex) bool {
		return 2*i.Rows > p.rows && i.Where.Implies(query.Condition{Predicate: t})
	})
}

package advise

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/query"
)

func invalidIndex(a *analysis) *result {
	if a.driver != nil && a.driver.serves(a.scan) {
		return nil
	}
	i := a.firstIndex(func(i *index) bool {
		return !i.Valid && (i.serves(a.scan) || (i.usable(a.scan) && !i.Where.IsTrue()) || a.valuesHidden(i))
	})
	switch {
	case i == nil:
		return nil
	case i.Building:
		return &result{
			evidence: fmt.Sprintf("%s would serve the statement, but is still being built. %s", quote(i.Name), a.describeAccess()),
			fix:      &Fix{Advice: []string{"Wait for the build. pg_stat_progress_create_index shows how far it is, and what it waits for."}},
			final:    true, incurable: true,
		}
	}
	return &result{
		evidence: fmt.Sprintf("%s would serve the statement, but is invalid, as a failed concurrent build leaves it. %s", quote(i.Name), a.describeAccess()),
		fix:      &Fix{Reindex: &ExistingIndex{a.hot, i.IndexDefinition}},
		final:    true,
	}
}

// valuesHidden reports whether a partial index is on a column that the scan compares with a parameter of unknown value.
func (a *analysis) valuesHidden(i *index) bool {
	return a.scan.Where.Has(func(t *query.Predicate) bool {
		return t.HasParams && t.Operand == query.Variable && i.Where.Has(func(p *query.Predicate) bool { return p.Key == t.Key && len(p.Values) > 0 })
	})
}

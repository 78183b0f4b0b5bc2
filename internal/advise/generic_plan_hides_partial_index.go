package advise

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/query"
)

func hiddenPartialIndex(a *analysis) *result {
	// In pg_stat_statements' text, a state that looks like a parameter is most often a constant.
	mayBeConstant := a.Statement.Source.Normalized && a.scan.Query.Function == nil && !a.reproduced()
	if !a.mayBeGenericOnly() || mayBeConstant || (a.driver != nil && !a.driver.Where.IsTrue()) {
		return nil
	}
	i := a.firstIndex(func(i *index) bool {
		byParameter := a.scan.Where.Has(func(t *query.Predicate) bool { return t.HasParams && i.sharesColumn(t) })
		constants := a.scan.Where.KeepOnly(func(t *query.Predicate) bool { return !t.HasParams })
		return a.idle(i) && byParameter && !constants.Implies(i.Where) && (a.scan.Where.Implies(i.Where) || a.valuesHidden(i))
	})
	if i == nil {
		return nil
	}
	fix := &Fix{Settings: []Setting{CustomPlans}, Advice: []string{"Writing the state as a literal in the query does as well."}}
	return &result{
		evidence: fmt.Sprintf("The state is a parameter. From its sixth call a prepared statement may get one plan for all values, "+
			"which cannot use the partial index %s. %s", quote(i.Name), a.describeAccess()),
		fix: fix, final: true,
	}
}

// mayBeGenericOnly is false if a custom plan is known to cost as much.
func (a *analysis) mayBeGenericOnly() bool {
	if a.reproduced() {
		return a.mayBeGeneric() && !a.Copy.Custom
	}
	// A custom plan would sort a backlog too.
	return a.mayBeGeneric() && backlogSorted(a) == nil
}

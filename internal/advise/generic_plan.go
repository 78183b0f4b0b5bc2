package advise

import (
	"fmt"

	"github.com/pgflatline/pgflatline/internal/query"
)

func genericPlan(a *analysis) *result {
	if !a.mayBeGenericOnly() {
		return nil
	}
	fix := &Fix{Settings: []Setting{CustomPlans}}
	if a.Copy != nil && a.Copy.Generic {
		return &result{fix: fix, final: true, evidence: "On a copy, a plan for the statement's own values is cheap. The plan for all values, " +
			"which a prepared statement gets from its sixth call, is not. " + a.describeAccess()}
	}
	i := a.rightIndex()
	if i == nil || (a.driver != nil && a.driver.usable(a.scan)) {
		return nil
	}
	searchedByParameter := a.scan.Where.Has(func(t *query.Predicate) bool {
		// In pg_stat_statements' text a $n may be a constant, but a bound that moves, such as a watermark, is not.
		bound := t.HasParams && (!a.Statement.Source.Normalized || a.scan.Query.Function != nil || (t.Operator == query.Range && a.scan.OneRow))
		return bound && narrowsAny(query.Condition{Predicate: t}, i.searchKeys(a.scan))
	})
	if !searchedByParameter {
		return nil
	}
	return &result{fix: fix, final: true, evidence: fmt.Sprintf("%s serves the statement, but is searched by a parameter. From its sixth call a prepared "+
		"statement may get one plan for all values, which expects many rows to match. %s", quote(i.Name), a.describeAccess())}
}

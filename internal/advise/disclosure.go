package advise

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Disclosure says which of a statement's values a fix may hold.
type Disclosure int

// The disclosures, most open first.
const (
	// AnyState suits a reader who has a login of their own. The data may show that a column is a state.
	AnyState Disclosure = iota
	// DeclaredStates suits a page or a label. The catalogs must show it.
	DeclaredStates
	// NoValues also hides the statement's text.
	NoValues
)

const runDiagnose = "which the exporter does not show. pgflatline diagnose prints it."

// mayShowTest reports whether a test that is a state may also be shown. If not, its column becomes a key.
func (a *analysis) mayShowTest(t *query.Test, s *query.Scan) bool {
	if a.Disclosure == DeclaredStates && t.Column != nil && len(t.Values) > 0 {
		// A declared value shows that the column is a state, but not that a name beside it is public.
		declared := a.declaredValues(t.Column, s)
		return t.Column.Category == stats.CategoryBoolean || t.Column.Category == stats.CategoryEnum || (declaredState(t, s, declared) && !mayBePrivate(t, declared))
	}
	return a.mayShow(t.SQL, s.Table)
}

// mayBePrivate reports whether a test has a value that is neither in the catalogs, nor a common word for a state, nor one digit.
func mayBePrivate(t *query.Test, declared []string) bool {
	return slices.ContainsFunc(t.Values, func(value string) bool {
		digit := len(value) == 1 && t.Column.Category == stats.CategoryNumber
		return !slices.Contains(declared, value) && !query.MeansWaiting(value) && !query.MeansFinished(value) && !digit
	})
}

// mayShow reports whether a table's definition has all the literals of an expression already.
func (a *analysis) mayShow(sql string, table *stats.Relation) bool {
	if a.Disclosure == AnyState {
		return true
	}
	var public []string
	if a.Disclosure == DeclaredStates {
		public = a.catalogLiterals(table)
	}
	return !slices.ContainsFunc(sqltext.Literals(sql), func(literal string) bool { return !slices.Contains(public, literal) })
}

func (a *analysis) catalogLiterals(table *stats.Relation) []string {
	literals := []string{"true", "false"}
	for _, column := range table.Columns {
		literals = slices.Concat(literals, column.Labels, sqltext.Literals(column.Default))
	}
	for _, check := range table.Checks {
		literals = append(literals, sqltext.Literals(check)...)
	}
	for _, i := range a.hottest(table).Indexes {
		literals = append(literals, sqltext.Literals(i.SQL)...)
	}
	return literals
}

// disclosed returns the fix, or where that would show too much, one that says how to get it.
func (a *analysis) disclosed(fix *Fix) *Fix {
	switch {
	case fix == nil:
	case slices.ContainsFunc(fix.Indexes, func(i NewIndex) bool { return !a.mayShow(i.KeysSQL(), i.Table) }):
		return &Fix{Advice: []string{"The fix is an index on an expression with a value from the query, " + runDiagnose}}
	case len(fix.Rewrites) > 0 && a.Disclosure == NoValues:
		return &Fix{Advice: append(slices.Clip(fix.Advice), "The fix is a change to the query's text, "+runDiagnose)}
	}
	return fix
}

// changes writes a fix's rewrites out, with ? for the values that may not be shown.
func (a *analysis) changes(fix Fix) (changes []Change) {
	for _, rewrite := range fix.Rewrites {
		change := Change{rewrite.From, rewrite.To}
		if a.Disclosure != AnyState {
			// A comment may be as private as a literal.
			change.From = sqltext.Redact(rewrite.From, maxQueryBytes)
			if !a.mayShow(rewrite.To, a.table) || rewrite.Enum == nil {
				change.To = sqltext.Redact(rewrite.To, maxQueryBytes)
			}
		}
		changes = append(changes, change)
	}
	return changes
}

package advise

import (
	"fmt"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
)

func wrappedColumn(a *analysis) *result {
	plain := a.requirements(a.scan, a.scan.Where.KeepOnly(func(t *query.Predicate) bool { return !isWrapped(t) }), a.constantState(a.scan))
	otherWay := !plain.predicate.IsTrue()
	var found *result
	var fix Fix
	indexed := false
	for _, t := range a.scan.Where.Predicates() {
		if !isWrapped(t) || a.firstIndex(func(i *index) bool { return i.Valid && i.Keys[0].SQL == t.Key }) != nil {
			continue
		}
		hidden := a.firstIndex(func(i *index) bool {
			next := len(i.searchKeys(a.scan))
			return i.Valid && ((next < len(i.Keys) && i.Keys[next].Column == t.Columns[0]) || (a.idle(i) && i.sharesColumn(t)))
		})
		// Beside a condition that needs an index of its own, a wrapped column is only a filter.
		filter := t.Rewrite == nil && otherWay && (hidden == nil || len(hidden.leftover(a.scan)) > 1 || (len(t.Keys) == 0 && !hidden.serves(a.scan)))
		if filter || (hidden == nil && len(t.Keys) > 0) {
			continue
		}
		if found == nil {
			unusable := "no index on it can"
			if hidden != nil {
				unusable = quote(hidden.Name) + " cannot"
			}
			found = &result{indexCures: true, evidence: fmt.Sprintf("The statement compares %s, not the column %s itself, so %s be used. %s",
				redact(t.Key), quote(t.Columns[0].Name), unusable, a.describeAccess())}
		}
		switch {
		case t.Rewrite != nil && !a.scan.Query.Inner:
			fix.Rewrites, indexed = append(fix.Rewrites, t.Rewrite), indexed || hidden != nil
		case len(t.Keys) == 0:
			fix.Advice = []string{"Only a change to the query helps. Compare the column itself, and move the cast or function to the other side: " +
				"a day becomes a range of times, and a JSON field is compared as text. An index on the expression is impossible, or could make an INSERT fail."}
		}
	}
	if len(fix.Rewrites)+len(fix.Advice) > 0 {
		if !indexed && len(fix.Rewrites) > 0 {
			fix = fix.With(a.indexAfter(fix.Rewrites))
		}
		found.fix, found.final = &fix, true
	}
	return found
}

func isWrapped(t *query.Predicate) bool {
	return t.Key != "" && t.Column == nil && t.Operator != query.Other && len(t.Columns) == 1
}

// indexAfter returns the index that the statement needs once it is rewritten.
func (a *analysis) indexAfter(rewrites []*query.Rewrite) Fix {
	rewritten, err := a.Statement.Rewritten(rewrites)
	if err != nil {
		return Fix{}
	}
	after := *a
	after.Statement, after.scan = rewritten, rewritten.Scans()[slices.Index(a.Statement.Scans(), a.scan)]
	return after.unprovedFor(after.scan)
}

package queue

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Evidence is what a table's other statements show of its rows' lives.
type Evidence struct {
	// deletes is set if one deletes a row by its key, as a worker does that has finished it. A purge by age or state shows the opposite.
	deletes bool
	// sets has all that they set, and claims the part that is set under SKIP LOCKED.
	sets, claims []query.Assignment
	skipsLocked  bool
}

// EvidenceOf reads the other statements.
func EvidenceOf(table *stats.Relation, others []*query.Statement) (e Evidence) {
	for _, s := range others {
		for _, scan := range s.Scans() {
			if scan.Table != table {
				continue
			}
			sets := assignmentsTo(scan)
			if e.sets = append(e.sets, sets...); scan.SkipLocked && !scan.Query.OnlyDeletes() {
				e.claims, e.skipsLocked = append(e.claims, sets...), true
			}
			byClientsKey := *scan
			byClientsKey.Where = scan.Where.KeepOnly(func(t *query.Predicate) bool { return t.Operand != query.Joined })
			e.deletes = e.deletes || (deletesFrom(scan) && newPoll(&byClientsKey, s.Catalog(), nil).looksUpByKey())
		}
	}
	return e
}

func assignmentsTo(scan *query.Scan) []query.Assignment {
	return slices.DeleteFunc(scan.Query.Assignments(), func(a query.Assignment) bool { return a.Table != scan.Table.Name.Name })
}

func deletesFrom(scan *query.Scan) bool {
	writes, _ := query.WritesOf(scan.Query.Text)
	return slices.ContainsFunc(writes, func(w query.Write) bool { return w.Deletes && w.Table == scan.Table.Name.Name })
}

// Weigh revises the interpretations that All returned, for a caller that needs to know what finished rows are, and not only which rows wait.
func (e Evidence) Weigh(all []Queue, scan *query.Scan, catalog *stats.Catalog) []Queue {
	p := newPoll(scan, catalog, nil)
	var weighed []Queue
	for _, q := range all {
		if q.Fit == NoState || q.Fit == Certain || q.Deleted || q.Finished != nil || q.Role(q.states[0]) == Cursor {
			weighed = append(weighed, q)
			continue
		}
		state := q.states[0]
		moved := slices.ContainsFunc(e.sets, func(a query.Assignment) bool { return takesOut(a, q.states) })
		taken := hasTwoValues(state) && p.assigns(state)
		owned := taken && p.namesOwner(state)
		rivalled := slices.ContainsFunc(all, func(other Queue) bool {
			return other.Fit >= Fair && !other.ExcludesFinished(state) && !p.assigns(other.states[0])
		})
		switch {
		case owned && rivalled:
			continue // a lease
		case taken && rivalled:
			q.Fit = Strong
		case moved:
			q.Fit = VeryStrong
		case q.Fit <= Weak && !p.hasFewValues(state) && isComparison(state):
			if e.deletes || deletesFrom(scan) || (state.Operator == query.Equal && state.Columns[0].BaseType == "int8") {
				continue // a lane
			}
			q.MayBeDeleted = true
		}
		q.Deleted = e.deletes && (!moved || owned)
		q.MayBeDeleted = q.MayBeDeleted || owned || e.deletes
		weighed = append(weighed, q)
	}
	slices.SortStableFunc(weighed, func(a, b Queue) int { return int(b.Fit - a.Fit) })
	last := &weighed[len(weighed)-1]
	last.Deleted = last.Deleted || (e.deletes && last.Fit == NoState && last.Finished == nil && len(e.sets) == 0)
	return weighed
}

// takesOut reports whether an assignment may leave a row in a state that the predicates do not ask for.
func takesOut(a query.Assignment, states []*query.Predicate) bool {
	on := filter(states, func(t *query.Predicate) bool { return len(t.Columns) == 1 && t.Columns[0].Name == a.Column })
	return len(on) > 0 && !slices.ContainsFunc(on, func(t *query.Predicate) bool { return asksFor(t, a.Value) })
}

func asksFor(t *query.Predicate, value *query.Value) bool {
	switch {
	case value == nil:
		return false
	case value.Null || t.Operator == query.IsNull || t.Operator == query.NotNull:
		return value.Null == (t.Operator == query.IsNull)
	case t.Column != nil && t.Column.Category == stats.CategoryBoolean && value.Text != "":
		return t.Accepts(value.Text[:1])
	}
	return len(t.Values) > 0 && t.Accepts(value.Text)
}

func hasTwoValues(t *query.Predicate) bool {
	return t.Operator == query.IsNull || (t.Column != nil && t.Column.Category == stats.CategoryBoolean)
}

func isComparison(t *query.Predicate) bool {
	return t.Operator != query.Other && t.Operator != query.Contains
}

// namesOwner reports whether the poll writes who has taken a row: a name of the client's, in a column that is empty until then.
func (p poll) namesOwner(state *query.Predicate) bool {
	return slices.ContainsFunc(assignmentsTo(p.Scan), func(a query.Assignment) bool {
		c := p.Table.Column(a.Column)
		isName := c != nil && (c.Category == stats.CategoryString || c.BaseType == "uuid" || (c.Category == stats.CategoryNumber && c != state.Column))
		return isName && !c.NotNull && (a.HasParams || (a.Value != nil && !a.Value.Null && c.Category == stats.CategoryString))
	})
}

// AsksForRunning reports whether a scan is after rows that a worker holds, of which there are only as many as there are workers.
// Those are the rows that another statement's claim leaves, or that have been in a later state than the first for too long.
func (e Evidence) AsksForRunning(q Queue, scan *query.Scan) bool {
	states := filter(q.states, func(t *query.Predicate) bool { return q.Role(t) == State })
	if len(states) == 0 || q.Basis == Declared {
		return false
	}
	unknown := slices.ContainsFunc(states, func(t *query.Predicate) bool { return t.HasParams && len(t.Values) == 0 })
	if unknown && e.skipsLocked && !scan.SkipLocked {
		return true
	}
	if slices.ContainsFunc(states, func(t *query.Predicate) bool { return !unknown && !rejectsNewRow(t) }) {
		return false
	}
	claimed := slices.ContainsFunc(e.claims, func(a query.Assignment) bool {
		return states[0].Column != nil && states[0].Column.Name == a.Column && asksFor(states[0], a.Value)
	})
	return claimed || scan.Where.Has(func(t *query.Predicate) bool {
		sorted := slices.Contains(query.Index{Keys: scan.Order}.Columns(), t.Column)
		setLater := t.Column != nil && !t.Column.NotNull && t.Column.Default == ""
		return q.Role(t) == Due && ((LiesBack(t) && !unknown) || (setLater && (LiesBack(t) || (t.HasParams && !sorted))))
	})
}

// rejectsNewRow reports whether the catalogs show that rows do not start in a state that the predicate wants.
func rejectsNewRow(t *query.Predicate) bool {
	if t.Column == nil || t.Operator == query.NotNull {
		return t.Operator == query.NotNull
	}
	initial := slices.Concat(defaultOf(t.Column), t.Column.Labels)
	if t.Column.Category == stats.CategoryBoolean {
		initial = append(initial, "f")
	}
	return len(initial) > 0 && len(t.Values) > 0 && !t.Accepts(initial[0])
}

// LiesBack reports whether a predicate's time is some way off the present.
func LiesBack(t *query.Predicate) bool {
	return slices.ContainsFunc(sqltext.Tokens(t.SQL), func(token sqltext.Token) bool { return token.Text == "-" || token.Text == "+" })
}

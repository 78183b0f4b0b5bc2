package cause

import (
	"cmp"
	"slices"

	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// These are the causes in which the right index is there, but cannot be used.

func (c *casework) firstIndex(matches func(*index) bool) *index {
	if at := slices.IndexFunc(c.indexes, matches); at >= 0 {
		return c.indexes[at]
	}
	return nil
}

// idle reports whether an index is valid but is not how the table is being read.
func (c *casework) idle(i *index) bool { return i.Valid && i != c.driver }

func (c *casework) valuesUnknown() bool {
	return slices.ContainsFunc(c.wants.stateTests, func(t *shape.Test) bool { return t.Unknown })
}

func (c *casework) invalidIndex() bool {
	if c.driver != nil && c.wants.covers(c.driver) {
		return false
	}
	i := c.firstIndex(func(i *index) bool {
		return !i.Valid && (c.wants.covers(i) || (c.valuesUnknown() && c.wants.aboutState(i)))
	})
	if i == nil {
		return false
	}
	if i.Building {
		c.blame(InvalidIndex, "%s would serve it, but is still being built. %s", quote(i.Name), c.describeAccess())
		c.Fixes = []Fix{{Advice: []string{"Wait for the build. pg_stat_progress_create_index shows how far it is, and what it waits for."}}}
		return true
	}
	c.blame(InvalidIndex, "%s would serve it but is invalid, as a failed concurrent build leaves it, so the planner ignores it. %s", quote(i.Name), c.describeAccess())
	c.Fixes = []Fix{{
		SQL:   []string{"REINDEX INDEX CONCURRENTLY " + c.hot.Sibling(i.Name) + ";"},
		Trial: Trial{Indexes: map[stats.OID]string{c.hot.OID: i.Using}},
	}}
	return true
}

// castColumn blames a cast or function that hides a column from its index. It settles the case unless an index on the expression is the cure.
func (c *casework) castColumn() bool {
	var fix Fix
	indexed := false
	for _, t := range c.scan.Where.Tests() {
		// Beside a state that needs an index of its own, another wrapped column is only a filter.
		if (!t.Cast && !t.Computed) || t.Operator == shape.Other || (!c.wants.state.IsTrue() && !slices.Contains(c.wants.stateTests, t)) {
			continue
		}
		column := quote(t.Columns[0])
		hidden := c.firstIndex(func(i *index) bool {
			return c.idle(i) && (i.keys[0] == column || slices.ContainsFunc(i.predicate.Tests(), func(p *shape.Test) bool { return p.Subject == column }))
		})
		if hidden == nil && (t.Plain == "" || t.Indexable) {
			continue
		}
		if len(c.Causes) == 0 {
			unusable := "no index on it can"
			if hidden != nil {
				unusable = quote(hidden.Name) + " cannot"
			}
			c.blame(WrappedColumn, "It compares %s, not the column %s itself, so %s be used. %s", redact(t.Subject), column, unusable, c.describeAccess())
		}
		if indexed = indexed || hidden != nil; t.Plain != "" {
			c.change(&fix, t, t.Plain)
		} else if !t.Indexable {
			fix.Advice = []string{"Compare the column itself, moving the cast or function to the other side: a day, for one, becomes a range of times."}
		}
	}
	if len(fix.Changes)+len(fix.Advice) == 0 {
		return false
	}
	if !indexed && c.ownText() {
		c.addIndexFor(&fix)
	}
	c.Fixes = []Fix{fix}
	return true
}

// addIndexFor adds the index that the statement wants once the fix's changes are made.
func (c *casework) addIndexFor(fix *Fix) {
	c.Sources = []Source{c.source}
	c.Sources[0].SQL = shape.Apply(c.source.SQL, fix.Trial.Edits)
	c.findScan()
	if indexes := c.indexFixes(nil); len(indexes) > 0 {
		fix.SQL, fix.Trial.Indexes = indexes[0].SQL, indexes[0].Trial.Indexes
	}
}

func (c *casework) change(fix *Fix, t *shape.Test, to string) {
	fix.Changes = append(fix.Changes, Change{From: c.source.SQL[t.Start:t.End], To: to})
	if c.ownText() {
		fix.Trial.Edits = append(fix.Trial.Edits, shape.Edit{Start: t.Start, End: t.End, With: to})
	}
}

func (c *casework) stateIsParameter() bool {
	return slices.ContainsFunc(c.wants.stateTests, func(t *shape.Test) bool { return t.Parameter })
}

func (c *casework) hiddenPartialIndex() bool {
	// Were the state a constant, a partial index would only be idle because the query does not imply it.
	if !c.stateIsParameter() || (c.driver != nil && c.driver.Predicate != "") {
		return false
	}
	i := c.firstIndex(func(i *index) bool {
		return c.idle(i) && c.wants.aboutState(i) && (c.wants.covers(i) || c.valuesUnknown())
	})
	if i == nil {
		return false
	}
	c.blame(GenericPlan, "The state is a parameter. From its sixth run a prepared statement may get one plan for all values, which cannot use the partial index %s. %s",
		quote(i.Name), c.describeAccess())
	var fix Fix
	c.revealState(&fix)
	c.Fixes = []Fix{fix}
	return true
}

// revealState adds to a fix what lets the planner see the state's value.
func (c *casework) revealState(fix *Fix) {
	switch {
	case !c.stateIsParameter():
	case c.source.Function != "":
		fix.SQL = append(fix.SQL, "ALTER ROUTINE "+c.source.Function+" SET plan_cache_mode = force_custom_plan;")
		fix.Advice = append(fix.Advice, "The setting has the function plan for each value. Writing the state as a literal in its body does as well.")
		fix.Trial.CustomPlans = true
	case c.valuesUnknown():
		fix.Advice = append(fix.Advice, "Write the state as a literal in the query, or set plan_cache_mode = force_custom_plan for this poller's connections.")
		c.NeedsValues = true
	default:
		for _, t := range c.wants.stateTests {
			if t.Parameter {
				c.change(fix, t, cmp.Or(t.Plain, shape.Source{SQL: c.source.SQL[t.Start:t.End], Parameters: c.source.Parameters}.Inlined()))
			}
		}
		fix.Advice = append(fix.Advice, "The planner can use a partial index only if it sees the state's value, so that has to be a plain literal.")
	}
}

package query

import (
	"strings"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Scan is one reading of a table.
type Scan struct {
	Table *stats.Relation
	Query *Query
	Alias string
	// Where has the conditions that the planner can apply to the table's rows.
	Where Condition
	// Order is the leading keys of ORDER BY that are the table's, or the argument of a lone min() or max().
	Order []Key
	// Limited is set under a LIMIT or an EXISTS, where the planner hopes to stop early.
	Limited bool
	// Limit is the LIMIT's count, or 0 if that is not a constant. OneRow is set under EXISTS, min() and max(), which return a row whatever they find.
	Limit  float64
	OneRow bool
	// Aggregated is set if the rows are grouped or added up, so that every one that matches is needed.
	// Counted is set if they only go into one count, and CountsRows if that reads no column, as count(*) does.
	Aggregated, Counted, CountsRows bool
	// Sifted is set if HAVING, or a condition in each aggregate, decides which of those rows matter.
	Sifted bool
	// Joined is set if other tables have a say in which rows are wanted. Correlated is set if it runs for each row of an outer query.
	Joined, Correlated bool
	Locks, SkipLocked  bool
	// Anti is set if a row of it keeps another table's row out, as under NOT EXISTS.
	Anti bool
	// Fenced is set if a condition on its rows stands outside a materialized CTE, a LIMIT or a grouping.
	Fenced bool
	// Incomplete is set if it may have conditions that could not be followed.
	Incomplete bool

	// limitAt is the offset in the query's text of the count of a LIMIT without ORDER BY, or 0.
	limitAt int
	// view is the innermost view that has it, or nil.
	view *stats.Relation
}

// InnerText returns the view's or the function's query that has the scan, or "" if the statement itself has it.
func (s *Scan) InnerText() string {
	switch {
	case s.view != nil:
		return strings.TrimSuffix(strings.TrimSpace(s.view.ViewSQL), ";")
	case s.Query.Inner:
		return s.Query.Text
	}
	return ""
}

// A Key is a column or an expression of an index or an ORDER BY.
type Key struct {
	// SQL is as CREATE INDEX takes it. The same key is always written the same way.
	SQL string
	// Column is nil for an expression.
	Column *stats.Column
	// Columns are those that it is made of.
	Columns []*stats.Column
	// Type is pg_type.typname, or "" if only the server could tell it.
	Type       string
	Descending bool
	// NullsReversed is set for NULLS FIRST when ascending, and NULLS LAST when descending.
	NullsReversed bool
	OperatorClass string
	// Operators are those by which the key can be searched, if its index is no B-tree and they are known.
	Operators []string
}

// IsText reports whether the key is of a type that text's operator classes take.
func (k Key) IsText() bool { return k.Type == "text" || k.Type == "varchar" }

// Definition writes the key with its operator class and direction.
func (k Key) Definition() string {
	sql := k.SQL
	if k.OperatorClass != "" {
		sql += " " + k.OperatorClass
	}
	if k.Descending {
		sql += " DESC"
	}
	switch {
	case k.NullsReversed && k.Descending:
		sql += " NULLS LAST"
	case k.NullsReversed:
		sql += " NULLS FIRST"
	}
	return sql
}

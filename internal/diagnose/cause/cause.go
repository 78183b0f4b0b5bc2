// Package cause works out why a statement reads so many pages, and what would
// cure it, from its text, its tables' definitions and their counters. It does no I/O.
package cause

import (
	"fmt"
	"time"

	"github.com/pgflatline/pgflatline/internal/diagnose/shape"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Code names a cause.
type Code string

// The causes.
const (
	LeadingColumnSkipped Code = "leading_column_skipped"
	MiddleColumnSkipped  Code = "middle_column_skipped"
	ScanPerOrBranch      Code = "scan_per_or_branch"
	NoIndex              Code = "no_index"
	PrimaryKeyWalk       Code = "primary_key_walk"
	RowsFiltered         Code = "rows_filtered_after_index"
	StaleStatistics      Code = "stale_statistics"
	PartialNotImplied    Code = "partial_index_not_implied"
	GenericPlan          Code = "generic_plan_hides_partial_index"
	WrappedColumn        Code = "cast_or_function_on_column"
	InvalidIndex         Code = "invalid_index"
	VacuumLag            Code = "dead_rows_vacuum_lag"
	OldSnapshot          Code = "dead_rows_old_snapshot"
	PartitionsUnindexed  Code = "partitions_without_index"
	NeedsItsRows         Code = "needs_the_rows_it_reads"
	Unknown              Code = "unknown"
)

// A Cause is a reason, with the figures that show it.
type Cause struct {
	Code     Code   `json:"code"`
	Evidence string `json:"evidence"`
}

// Facts are what is known of one statement.
type Facts struct {
	// Sources are the statement, and then the functions and views under it.
	Sources   []Source
	Relations []*postgres.Relation
	// TakenNames are the names that match IndexNames in their schemas.
	TakenNames []string
	// Accesses, Pages and Rows are those of one call.
	Accesses    map[stats.OID]stats.Access
	Pages, Rows float64
	// Holders have held their snapshots for a while. Roles names theirs.
	Holders []stats.XminHolder
	Roles   map[stats.OID]string
	// OnCopy means that the accesses were measured on a fresh copy, which has no dead rows and no stale statistics.
	OnCopy bool
	Now    time.Time
}

// A Source is a text in which tables are read. Function is set if it is a function's body.
type Source struct {
	shape.Source
	Function string
}

// A Diagnosis is what the facts come to.
type Diagnosis struct {
	// Table has most of the pages, its partitions included. It is nil if none shows any.
	Table *postgres.Relation
	// Inner is the query that reads it, if that is not in the statement's own text.
	Inner  string
	Causes []Cause
	// Fixes are alternatives, the likeliest first.
	Fixes []Fix
	// NeedsValues is set if the statement's values would allow a fix, or a better one.
	NeedsValues bool
	// Upkeep is what keeps it cured.
	Upkeep []string
}

// A Fix is one way to cure it.
type Fix struct {
	SQL    []string
	Advice []string
	// Changes are to be made in the statement.
	Changes []Change
	// Tentative fixes are worth trying on a copy, but not worth advising unproved.
	Tentative bool
	Trial     Trial
}

// A Change replaces a part of the statement.
type Change struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A Trial is a fix as a copy of the table can have it. The zero Trial is the copy as it stands.
type Trial struct {
	// Indexes has, by table, a definition from "USING" on.
	Indexes     map[stats.OID]string
	Edits       []shape.Edit
	CustomPlans bool
}

// IsEmpty reports whether the trial changes nothing.
func (t Trial) IsEmpty() bool { return len(t.Indexes) == 0 && len(t.Edits) == 0 && !t.CustomPlans }

// productivePagesPerRow is the most pages a row at which a statement is plainly paying for its result.
const productivePagesPerRow = 10

// Diagnose says "unknown" rather than guess.
func Diagnose(facts Facts) Diagnosis {
	c := examine(facts)
	if c == nil {
		return Diagnosis{Causes: []Cause{{Unknown, "No table that it names shows its pages. It may read a system catalog, " +
			"or reach its tables through a trigger or dynamic SQL, which pg_stat_statements.track = all would show."}}}
	}
	switch {
	case c.Rows >= 2 && c.Pages <= productivePagesPerRow*c.Rows:
		c.blame(NeedsItsRows, "It touches %s for %s, so its pages go on the result itself.", count(c.Pages, "page"), count(c.Rows, "row"))
		c.Fixes = []Fix{{Advice: []string{"No index cures this. Ask for fewer rows at a time, or less often."}}}
	case c.deadRowsDominate():
		c.blameDeadRows()
	case c.scan == nil:
		c.blame(Unknown, "%s Its conditions on that table could not be read.", c.describeAccess())
	case c.invalidIndex(), c.castColumn(), c.hiddenPartialIndex():
	default:
		c.wrongIndex()
	}
	return c.Diagnosis
}

func (c *casework) blame(code Code, format string, args ...any) {
	c.Causes = append(c.Causes, Cause{code, fmt.Sprintf(format, args...)})
}

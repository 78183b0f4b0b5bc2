// Package advise works out why a statement reads so many pages, and what could cure that,
// from its scans, its tables' definitions and their counters. It does no I/O.
//
// A cause is a row of checks, with a file named after its code. A kind of index is a row of indexKinds.
package advise

import (
	"time"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Code names a cause.
type Code string

// The causes.
const (
	NeedsItsRows         Code = "needs_the_rows_it_reads"
	OldSnapshot          Code = "dead_rows_old_snapshot"
	VacuumLag            Code = "dead_rows_vacuum_lag"
	IndexBloat           Code = "index_bloat"
	InvalidIndex         Code = "invalid_index"
	WrappedColumn        Code = "cast_or_function_on_column"
	VolatileValue        Code = "volatile_value"
	FencedCondition      Code = "condition_not_pushed_down"
	HiddenPartialIndex   Code = "generic_plan_hides_partial_index"
	GenericPlan          Code = "generic_plan"
	LimitWithoutOrder    Code = "limit_without_order_by"
	JoinRejectsBacklog   Code = "join_rejects_backlog"
	PrefixLike           Code = "like_prefix_not_indexed"
	UnindexedJoin        Code = "join_key_not_indexed"
	BacklogSorted        Code = "backlog_read_to_be_sorted"
	PartitionsUnindexed  Code = "partitions_without_index"
	NoIndex              Code = "no_index"
	PrimaryKeyWalk       Code = "primary_key_walk"
	RowsFiltered         Code = "rows_filtered_after_index"
	LeadingColumnSkipped Code = "leading_column_skipped"
	MiddleColumnSkipped  Code = "middle_column_skipped"
	ScanPerOrBranch      Code = "scan_per_or_branch"
	BacklogNotWanted     Code = "backlog_of_other_rows"
	PartialNotImplied    Code = "partial_index_not_implied"
	IndexIgnored         Code = "planner_ignores_index"
	StaleStatistics      Code = "stale_statistics"
	Unknown              Code = "unknown"
)

// A check looks for one cause, and returns nil if the evidence does not show it.
type check struct {
	code  Code
	title string
	run   func(*analysis) *result
}

// checks run in this order, until one gives a final result.
var checks = []check{
	{OldSnapshot, "Dead rows, kept by an old snapshot", oldSnapshot},
	{VacuumLag, "Dead rows, because vacuum lags", vacuumLag},
	{IndexBloat, "A bloated index", indexBloat},
	{NeedsItsRows, "The statement needs the rows that it reads", needsItsRows},
	{Unknown, "Cause unknown", unreadScan},
	{InvalidIndex, "An invalid index", invalidIndex},
	{WrappedColumn, "A cast or function on the column", wrappedColumn},
	{VolatileValue, "A comparison with a volatile function", volatileValue},
	{FencedCondition, "The condition applies only after the table is read", fencedCondition},
	{HiddenPartialIndex, "A parameter hides the partial index", hiddenPartialIndex},
	{GenericPlan, "A generic plan", genericPlan},
	{LimitWithoutOrder, "LIMIT without ORDER BY", limitWithoutOrder},
	{JoinRejectsBacklog, "A join rejects the backlog", joinRejectsBacklog},
	{PrefixLike, "LIKE cannot use an index in this collation", prefixLike},
	{UnindexedJoin, "No index on the join key", unindexedJoin},
	{BacklogSorted, "The backlog is read only to be sorted", backlogSorted},
	{PartitionsUnindexed, "Partitions without the index", partitionsUnindexed},
	{NoIndex, "No index", noIndex},
	{PrimaryKeyWalk, "A walk of the primary key", primaryKeyWalk},
	{RowsFiltered, "Rows are filtered after the index", rowsFiltered},
	{LeadingColumnSkipped, "The index's leading column is skipped", leadingColumnSkipped},
	{MiddleColumnSkipped, "A middle column of the index is skipped", middleColumnSkipped},
	{ScanPerOrBranch, "A scan for each branch of an OR", scanPerOrBranch},
	{BacklogNotWanted, "A backlog of rows that are not due, or are for another queue", backlogNotWanted},
	{PartialNotImplied, "A partial index that the query does not imply", partialNotImplied},
	{IndexIgnored, "The planner ignores the right index", indexIgnored},
	{StaleStatistics, "Stale statistics", staleStatistics},
}

// A result is what a check found.
type result struct {
	evidence string
	// fix, if not nil, is this cause's own cure.
	fix *Fix
	// final means that no later cause applies, and that no index is advised without a trial.
	final bool
	// incurable means that no index is worth a trial either.
	incurable bool
	// indexCures means that the index which the scan needs is the cure.
	indexCures bool
}

// A Cause is a reason, with the figures that show it.
type Cause struct {
	Code            Code
	Title, Evidence string
}

// UnknownCause says why no cause is given.
func UnknownCause(evidence string) Cause { return Cause{Unknown, "Cause unknown", evidence} }

// Evidence is what is known of one statement.
type Evidence struct {
	Statement *query.Statement
	Catalog   *stats.Catalog
	// Accesses, Pages and Rows are those of one call.
	Accesses    map[stats.OID]stats.Access
	Pages, Rows float64
	// Plan is the server's, if the role may ask for it.
	Plan *stats.Plan
	// Copy is set once the statement has been measured on a copy of its tables.
	Copy *CopyEvidence
	// Holders have held their snapshots for a while. Roles names theirs.
	Holders []stats.XminHolder
	Roles   map[stats.OID]string
	// Role and Database are the client's.
	Role, Database string
	Now            time.Time
	// OnlyStatementOfRole is set if the role was seen to send next to nothing else.
	OnlyStatementOfRole bool
	// FromFile is set if the user gave the text, and so its values. HideText keeps the text and all its values out of the advice.
	FromFile, HideText bool
	OtherStatements    []OtherStatement
	// OtherFixes is the SQL that other findings were given. It may be run before this one's.
	OtherFixes []string
}

// CopyEvidence is what a copy shows. A copy has no dead rows and fresh statistics.
type CopyEvidence struct {
	// Custom and Generic say which plans reproduce the cost there. Generic is the plan that a prepared statement settles on.
	Custom, Generic bool
	// Generated is set if its rows are made up, and so say nothing of which values are states.
	Generated bool
	// Steered is set if they do so only when the planner is held to the real plan.
	Steered bool
	// Query is the one of the statement's that does, or nil.
	Query *query.Query
	// FreshPages has the size that each index has when it is newly built.
	FreshPages map[stats.OID]float64
}

// A Diagnosis is what the evidence comes to.
type Diagnosis struct {
	// Table has most of the pages, its partitions included. Scan is how it is read. Either may be nil.
	Table  *stats.Relation
	Scan   *query.Scan
	Causes []Cause
	// Fix is the one to advise without a trial, or nil.
	Fix *Fix
	// Candidates are the fixes to try, the simplest first. Each may be tried with one of the Additions, the least intrusive first.
	Candidates, Additions []Fix
	// Reading is how Table is read, by the counters, or nil. Outdated is set if its rows have changed since ANALYZE, and no other cause explains that.
	Reading  *stats.PlanScan
	Outdated bool
	// Notes are things noticed on the way.
	Notes []string

	analysis *analysis
}

// Diagnose says "unknown" rather than guess.
func Diagnose(e Evidence) Diagnosis {
	a := analyze(e)
	if a == nil {
		return Diagnosis{Causes: []Cause{UnknownCause("No table that the statement names shows its pages. It may read a system catalog, " +
			"or reach its tables through a trigger or dynamic SQL, which pg_stat_statements.track = all would show.")}}
	}
	d := Diagnosis{Table: a.table, Scan: a.scan, analysis: a, Notes: a.unusedAdvice()}
	var all result
	var ownFixes []Fix
	for _, c := range checks {
		r := c.run(a)
		if r == nil {
			continue
		}
		d.Causes, a.found = append(d.Causes, Cause{c.code, c.title, r.evidence}), append(a.found, c.code)
		if r.fix != nil {
			ownFixes = append(ownFixes, *r.fix)
		}
		all.indexCures = all.indexCures || r.indexCures
		if all.final, all.incurable = r.final, r.incurable; r.final {
			break
		}
	}
	if len(d.Causes) == 0 {
		d.Causes = []Cause{UnknownCause(a.describeAccess() + " Nothing in the catalogs says why.")}
	}
	if all.indexCures && !all.final {
		d.Fix = a.unprovedIndex()
	}
	if last := len(ownFixes) - 1; d.Fix == nil && last >= 0 {
		d.Fix = &ownFixes[last]
	}
	if d.Fix == nil && all.indexCures {
		d.Fix = a.withoutValue()
	}
	d.Candidates = measurable(ownFixes)
	if a.scan != nil && !all.incurable {
		d.Candidates, d.Additions = append(d.Candidates, a.indexCandidates()...), a.additions()
	}
	d.Reading, d.Outdated = a.reading(), a.outdated()
	return d
}

package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/query"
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

const unknownTitle = "Cause unknown"

// A Cause is a reason, with the figures that show it.
type Cause struct {
	Code            Code
	Title, Evidence string
}

type causeKind int

const (
	contributes  causeKind = iota // a new index is not its cure
	missingIndex                  // names what the indexes lack
	costlyAccess                  // only describes the access path, so a missingIndex takes its place
)

// checks each look at the poll alone, and return nil if it does not show their cause. The weightier come first.
var checks = []struct {
	code  Code
	title string
	kind  causeKind
	run   func(poll) *checkResult
}{
	{OldSnapshot, "Dead rows, kept by an old snapshot", contributes, oldSnapshot},
	{VacuumLag, "Dead rows, because vacuum lags", contributes, vacuumLag},
	{IndexBloat, "A bloated index", contributes, indexBloat},
	{NeedsItsRows, "The statement needs the rows that it reads", contributes, needsItsRows},
	{Unknown, unknownTitle, contributes, unreadableScan}, // the checks below may rely on the scan
	{InvalidIndex, "An invalid index", contributes, invalidIndex},
	{WrappedColumn, "A cast or function on the column", missingIndex, wrappedColumn},
	{VolatileValue, "A comparison with a volatile function", contributes, volatileValue},
	{FencedCondition, "The condition applies only after the table is read", contributes, fencedCondition},
	{HiddenPartialIndex, "A parameter hides the partial index", contributes, hiddenPartialIndex},
	{StaleStatistics, "Stale statistics", contributes, staleStatistics},
	{GenericPlan, "A generic plan", contributes, genericPlan},
	{LimitWithoutOrder, "LIMIT without ORDER BY", contributes, limitWithoutOrder},
	{JoinRejectsBacklog, "A join rejects the backlog", contributes, joinRejectsBacklog},
	{PrefixLike, "LIKE cannot search the column's index", missingIndex, prefixLike},
	{UnindexedJoin, "No index on the join key", missingIndex, unindexedJoin},
	{BacklogSorted, "The backlog is read only to be sorted", missingIndex, backlogSorted},
	{PartialNotImplied, "A partial index that the query does not imply", contributes, partialNotImplied},
	{PartitionsUnindexed, "Partitions without the index", costlyAccess, partitionsUnindexed},
	{NoIndex, "No index", costlyAccess, noIndex},
	{PrimaryKeyWalk, "A walk of the primary key", costlyAccess, primaryKeyWalk},
	{RowsFiltered, "Rows are filtered after the index", costlyAccess, rowsFiltered},
	{LeadingColumnSkipped, "The index's leading column is skipped", costlyAccess, leadingColumnSkipped},
	{MiddleColumnSkipped, "A middle column of the index is skipped", costlyAccess, middleColumnSkipped},
	{ScanPerOrBranch, "A scan for each branch of an OR", costlyAccess, scanPerOrBranch},
	{BacklogNotWanted, "A backlog of rows that are not due, or are for another queue", costlyAccess, backlogNotWanted},
	{IndexIgnored, "The planner ignores the right index", contributes, indexIgnored},
}

// A checkResult is what a check found.
type checkResult struct {
	Cause
	kind causeKind
	// remedy, if not nil, is this cause's own cure.
	remedy *fix.Candidate
	// sufficient is set if the cause explains all the pages, and noIndexHelps if no index is even worth a trial.
	sufficient, noIndexHelps bool
	// minor is set if the evidence for it is weak, so that it is listed after the others.
	minor bool
}

func because(format string, args ...any) *checkResult {
	return &checkResult{Cause: Cause{Evidence: fmt.Sprintf(format, args...)}}
}

// curedBy makes the checkResult sufficient, with its own cure.
func (f *checkResult) curedBy(remedy fix.Candidate) *checkResult {
	f.remedy, f.sufficient = &remedy, true
	return f
}

func (f *checkResult) advising(advice string) *checkResult {
	return f.curedBy(fix.Candidate{Advice: []string{advice}})
}

func (f *checkResult) withoutTrials() *checkResult {
	f.sufficient, f.noIndexHelps = true, true
	return f
}

// causes runs the checks up to the first sufficient one.
func (p poll) causes() (found []checkResult) {
	var minor []checkResult
	for _, check := range checks {
		f := check.run(p)
		if f == nil || (check.kind == costlyAccess && slices.ContainsFunc(found, func(f checkResult) bool { return f.kind == missingIndex })) {
			continue
		}
		f.Code, f.Title, f.kind = check.code, check.title, check.kind
		if f.minor {
			minor = append(minor, *f)
		} else if found = append(found, *f); f.sufficient {
			return found
		}
	}
	if found = append(found, minor...); len(found) == 0 {
		return []checkResult{{Cause: Cause{Unknown, unknownTitle, p.describe() + " Nothing in the catalogs says why."}}}
	}
	return found
}

func unreadableScan(p poll) *checkResult {
	if p.Scan != nil && (!p.Scan.Incomplete || !p.Scan.Where.IsTrue()) {
		return nil
	}
	var why string
	if gaps := p.Statement.Gaps; len(gaps) > 0 {
		why = ": " + gaps[0]
	}
	return because("%s The statement's conditions on that table could not be followed%s.", p.describe(), why).withoutTrials()
}

// columnsOf lists the columns of conditions, for a message.
func columnsOf(conditions ...query.Condition) string {
	var names []string
	for _, t := range query.And(conditions...).Predicates() {
		for _, column := range t.Columns {
			if name := quote(column.Name); t.Operand != query.Volatile && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return strings.Join(names, ", ")
}

package fix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Candidate is one way to cure a statement, in the terms of its catalog.
type Candidate struct {
	Indexes []NewIndex
	// Drop is only ever tried. It has no step.
	Reindex, Drop *ExistingIndex
	Statistics    *Statistics
	Analyze       []*stats.Relation
	// Settings are for the function that has the query, or else for the poll's transaction or its role.
	Settings []Setting
	// Rewrites are to be made in the statement's text.
	Rewrites []*query.Rewrite
	// Vacuum is a table to vacuum and to give the StorageParameters. No copy can try that.
	Vacuum            *stats.Relation
	StorageParameters []Setting
	Advice, Upkeep    []string
}

// A NewIndex is to be built on a table and all its partitions.
type NewIndex struct {
	Table *stats.Relation
	query.Index
}

// An ExistingIndex is one of a table's.
type ExistingIndex struct {
	Table *stats.Relation
	*stats.IndexDefinition
}

// Statistics are extended statistics on columns that are not independent.
type Statistics struct {
	Table *stats.Relation
	// Columns are as CREATE STATISTICS takes them.
	Columns string
}

// A Setting is a planner setting or a storage parameter.
type Setting struct{ Name, Value string }

// The planner settings that a candidate can have.
var (
	CustomPlans      = Setting{"plan_cache_mode", "force_custom_plan"}
	CheapRandomReads = Setting{"random_page_cost", "1.1"}
)

// With returns both candidates together.
func (c Candidate) With(other Candidate) Candidate {
	for _, i := range other.Indexes {
		if !slices.ContainsFunc(c.Indexes, func(have NewIndex) bool { return have.Table == i.Table && have.Includes(i.Index) }) {
			c.Indexes = append(slices.Clip(c.Indexes), i)
		}
	}
	c.Reindex, c.Drop, c.Statistics = cmp.Or(c.Reindex, other.Reindex), cmp.Or(c.Drop, other.Drop), cmp.Or(c.Statistics, other.Statistics)
	c.Analyze, c.Settings, c.Rewrites = union(c.Analyze, other.Analyze...), union(c.Settings, other.Settings...), union(c.Rewrites, other.Rewrites...)
	c.Advice = union(c.Advice, other.Advice...)
	return c
}

func union[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// CanBeTried reports whether the candidate changes anything on a copy.
func (c Candidate) CanBeTried() bool { return c.identity() != "" }

// identity may hold values that must not show.
func (c Candidate) identity() string { return c.summary(func(sql string) string { return sql }) }

func (c Candidate) summary(mask func(sql string) string) string {
	var parts []string
	for _, i := range c.Indexes {
		parts = append(parts, "an index on "+quote(i.Table.Name.Name)+" "+mask(i.Definition()))
	}
	if c.Reindex != nil {
		parts = append(parts, "rebuilding "+quote(c.Reindex.Name))
	}
	if len(c.Rewrites) > 0 {
		parts = append(parts, "a change to the query")
	}
	if c.Statistics != nil {
		parts = append(parts, "statistics on "+c.Statistics.Columns)
	}
	for _, s := range c.Settings {
		parts = append(parts, s.Name+" = "+s.Value)
	}
	if c.Drop != nil {
		parts = append(parts, "dropping "+quote(c.Drop.Name))
	}
	if len(parts) == 0 && len(c.Analyze) > 0 {
		return "ANALYZE"
	}
	return strings.Join(parts, ", with ")
}

// Distinct returns the candidates that a copy can try, each once.
func Distinct(candidates []Candidate) (distinct []Candidate) {
	seen := map[string]bool{"": true}
	for _, c := range candidates {
		if identity := c.identity(); !seen[identity] {
			distinct, seen[identity] = append(distinct, c), true
		}
	}
	return distinct
}

package advise

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Fix is one way to cure a statement.
type Fix struct {
	Indexes []NewIndex
	Reindex *ExistingIndex
	// Drop is only ever tried. It has no SQL.
	Drop       *ExistingIndex
	Statistics *Statistics
	Analyze    []*stats.Relation
	// Settings are for the function that has the query, or else for the poll's transaction or its role.
	Settings []Setting
	// Rewrites are to be made in the statement's text.
	Rewrites []*query.Rewrite
	// Maintenance is what no copy can try, with the statements that undo it.
	Maintenance, UndoMaintenance []string
	Advice                       []string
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
	Table   *stats.Relation
	Columns []*stats.Column
}

// A Setting is a planner setting.
type Setting struct{ Name, Value string }

// The settings that a fix can have.
var (
	CustomPlans      = Setting{"plan_cache_mode", "force_custom_plan"}
	CheapRandomReads = Setting{"random_page_cost", "1.1"}
)

// With returns both fixes together.
func (f Fix) With(other Fix) Fix {
	for _, i := range other.Indexes {
		if !slices.ContainsFunc(f.Indexes, func(have NewIndex) bool { return have.Table == i.Table && includes(have.Index, i.Index) }) {
			f.Indexes = append(slices.Clip(f.Indexes), i)
		}
	}
	f.Reindex, f.Drop, f.Statistics = cmp.Or(f.Reindex, other.Reindex), cmp.Or(f.Drop, other.Drop), cmp.Or(f.Statistics, other.Statistics)
	f.Analyze, f.Settings, f.Rewrites = union(f.Analyze, other.Analyze), union(f.Settings, other.Settings), union(f.Rewrites, other.Rewrites)
	f.Advice = union(f.Advice, other.Advice)
	return f
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// Summary names what a trial of the fix changes. It is empty if a copy cannot try the fix.
// It may hold values that must not show.
func (f Fix) Summary() string { return f.summary(func(sql string) string { return sql }) }

func (f Fix) summary(mask func(sql string) string) string {
	var parts []string
	for _, i := range f.Indexes {
		parts = append(parts, "an index on "+quote(i.Table.Name.Name)+" "+mask(i.Definition()))
	}
	if f.Reindex != nil {
		parts = append(parts, "rebuilding "+quote(f.Reindex.Name))
	}
	if len(f.Rewrites) > 0 {
		parts = append(parts, "a change to the query")
	}
	if f.Statistics != nil {
		parts = append(parts, "statistics on "+f.Statistics.ColumnList())
	}
	for _, s := range f.Settings {
		parts = append(parts, s.Name+" = "+s.Value)
	}
	if f.Drop != nil {
		parts = append(parts, "dropping "+quote(f.Drop.Name))
	}
	if len(parts) == 0 && len(f.Analyze) > 0 {
		return "ANALYZE"
	}
	return strings.Join(parts, ", with ")
}

// ColumnList writes the columns as CREATE STATISTICS takes them.
func (s *Statistics) ColumnList() string {
	names := make([]string, len(s.Columns))
	for i, column := range s.Columns {
		names[i] = quote(column.Name)
	}
	return strings.Join(names, ", ")
}

// measurable returns the fixes that a copy can try, each once.
func measurable(fixes []Fix) []Fix {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(slices.Clone(fixes), func(f Fix) bool {
		summary := f.Summary()
		defer func() { seen[summary] = true }()
		return seen[summary]
	})
}

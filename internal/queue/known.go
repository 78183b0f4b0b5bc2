package queue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// Known returns what a declaration or a library says of a table, or nil if none does. declarations are those of the table's database.
// Waiting is true if neither has a condition for it.
func Known(table *stats.Relation, catalog *stats.Catalog, declarations []Declaration) (*Queue, error) {
	names := lineage(table, catalog)
	d := declarationOf(names, declarations)
	if d == nil {
		return fromLibrary(table, names, catalog), nil
	}
	q := &Queue{Table: table, Basis: Declared, NotQueue: d.NotQueue}
	if d.NotQueue {
		return q, nil
	}
	if q = cmp.Or(fromLibrary(table, names, catalog), q); d.Waiting.SQL != "" {
		// If only some rows wait, the others stay.
		q.Basis, q.Deleted = Declared, q.Deleted && d.Waiting.SQL == EveryRow
	}
	q.Declaration = *d
	if err := d.apply(q, catalog); err != nil {
		return nil, err
	}
	return q, nil
}

// lineage returns the name of a table, and then those of its parents that the catalog has.
func lineage(table *stats.Relation, catalog *stats.Catalog) []sqltext.Name {
	if at := slices.IndexFunc(catalog.Relations, func(r *stats.Relation) bool { return table.Parent != 0 && r.OID == table.Parent }); at >= 0 {
		return append([]sqltext.Name{table.Name}, lineage(catalog.Relations[at], catalog)...)
	}
	return []sqltext.Name{table.Name}
}

// declarationOf prefers a partition's own entry, then one that names the schema, then one that names the database.
func declarationOf(names []sqltext.Name, declarations []Declaration) *Declaration {
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(declarations), func(d Declaration) bool { return !d.Table.Matches(name) })
		if len(matches) > 0 {
			return new(slices.MaxFunc(matches, func(a, b Declaration) int {
				return cmp.Or(cmp.Compare(a.Table.Schema, b.Table.Schema), cmp.Compare(a.Database, b.Database))
			}))
		}
	}
	return nil
}

// apply overrides the fields that the declaration has.
func (d Declaration) apply(q *Queue, catalog *stats.Catalog) (failure error) {
	fail := func(e Expression, err error) {
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s: %w", e.At, err)
		}
	}
	condition := func(e Expression) query.Condition {
		c, err := query.ReadDeclaredCondition(e.SQL, q.Table, catalog)
		fail(e, err)
		return c
	}
	key := func(e Expression) query.Key {
		k, err := query.ReadDeclaredKey(e.SQL, q.Table, catalog)
		fail(e, err)
		return k
	}
	if d.Waiting.SQL == EveryRow {
		q.Waiting = query.Condition{}
	} else if d.Waiting.SQL != "" {
		q.Waiting = condition(d.Waiting)
	}
	if d.Finished.SQL == Deleted {
		q.Finished, q.Deleted = nil, true
	} else if d.Finished.SQL != "" {
		q.Finished, q.Deleted = new(condition(d.Finished)), false
	}
	if d.Due.SQL != "" {
		q.Due = new(key(d.Due))
		if c := q.Due.Column; c != nil && c.Category != stats.CategoryTime && c.Category != stats.CategoryNumber {
			fail(d.Due, fmt.Errorf("%s is neither a time nor a number", q.Due.SQL))
		}
	}
	if d.Lanes != nil {
		q.Lanes = nil
		for _, lane := range d.Lanes {
			q.Lanes = append(q.Lanes, key(lane))
		}
		q.Selectors = slices.Clone(q.Lanes)
	}
	if d.Backlogs != nil {
		q.Backlogs = d.Backlogs
	}
	q.MaxAge = d.MaxAge
	return failure
}

// LibraryColumns are the names of all the columns by which libraries' tables are recognised.
func LibraryColumns() []string {
	var names []string
	for _, library := range libraries() {
		for _, t := range library.Tables {
			names = slices.AppendSeq(names, maps.Keys(t.Columns))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// MayBeKnown reports whether Known could say something of a table, given only its name and its columns' names.
func MayBeKnown(name sqltext.Name, columns []string, declarations []Declaration) bool {
	if d := declarationOf([]sqltext.Name{name}, declarations); d != nil {
		return !d.NotQueue
	}
	return slices.ContainsFunc(libraries(), func(library *Library) bool {
		return slices.ContainsFunc(library.Tables, func(t libraryTable) bool {
			for column := range t.Columns {
				if !slices.Contains(columns, column) {
					return false
				}
			}
			return t.Name == nil || t.Name.MatchString(name.Name)
		})
	})
}

// SaysWhichWait reports whether a queue that Known returned needs no poll to tell which rows wait.
func (q Queue) SaysWhichWait() bool {
	return !q.Waiting.IsTrue() || q.Declaration.Waiting.SQL == EveryRow || (q.Deleted && q.Library != nil)
}

// StateColumns names the columns that change when a row is taken.
func (q Queue) StateColumns() (names []string) {
	columns := query.Index{Where: q.Waiting}.Columns()
	if q.Finished != nil {
		columns = append(columns, query.Index{Where: *q.Finished}.Columns()...)
	}
	if q.Due != nil {
		columns = append(columns, q.Due.Columns...)
	}
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

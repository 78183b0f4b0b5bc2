package queue

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

// sampleOf returns the least table that a library's file describes.
func sampleOf(t *testing.T, name string, index int) *stats.Relation {
	at := slices.IndexFunc(libraries(), func(l *Library) bool { return l.Name == name })
	if at < 0 {
		t.Fatalf("no library %s", name)
	}
	described := libraries()[at].Tables[index]
	table := &stats.Relation{OID: 1, Name: sqltext.Name{Schema: "any", Name: "chosen"}}
	if described.Name != nil {
		table.Name.Name = regexp.MustCompile(`\w+`).FindString(described.Name.String())
	}
	categories := map[string]string{"integer": stats.CategoryNumber, "time": stats.CategoryTime, "bool": stats.CategoryBoolean, "enum": stats.CategoryEnum}
	for name, kind := range described.Columns {
		column := &stats.Column{Name: name, Type: kind, BaseType: append(typeFamilies[kind], kind)[0], Category: cmp.Or(categories[kind], "U")}
		if kind == "enum" {
			column.Labels = strings.Split(described.Waiting+described.Finished, "'")
		}
		table.Columns = append(table.Columns, column)
	}
	return table
}

func TestATableThatPartlyMatchesIsNotTheLibrarys(t *testing.T) {
	libraryOf := func(table *stats.Relation) *Library {
		q, err := Known(table, &stats.Catalog{}, nil)
		if err != nil || q == nil {
			return nil
		}
		return q.Library
	}
	for _, library := range libraries() {
		for i, described := range library.Tables {
			table := sampleOf(t, library.Name, i)
			if got := libraryOf(table); got != library {
				t.Errorf("%s: its own table %s is taken for %+v", library.Name, table.Name, got)
			}
			changes := map[string]stats.Relation{}
			for n, column := range table.Columns {
				// An older version's table may lack it.
				if slices.ContainsFunc(library.Tables[i+1:], func(older libraryTable) bool {
					return older.Columns[column.Name] == "" && len(older.Columns) == len(described.Columns)-1 && older.Name != nil
				}) {
					continue
				}
				others := slices.Delete(slices.Clone(table.Columns), n, n+1)
				with := func(c stats.Column) stats.Relation {
					return stats.Relation{Name: table.Name, Columns: append(slices.Clone(others), &c)}
				}
				changes["without "+column.Name] = stats.Relation{Name: table.Name, Columns: others}
				changes["with another type of "+column.Name] = with(stats.Column{Name: column.Name, BaseType: "numeric", Category: stats.CategoryNumber})
				if column.Category == stats.CategoryEnum {
					changes["with another enum"] = with(stats.Column{Name: column.Name, Category: stats.CategoryEnum, Labels: []string{"new", "done"}})
				}
			}
			if described.Name != nil {
				changes["as an archive"] = stats.Relation{Name: sqltext.Name{Name: "a_" + table.Name.Name + "_archive"}, Columns: table.Columns}
			}
			for change, changed := range changes {
				if got := libraryOf(&changed); got != nil {
					t.Errorf("%s: %s %s is taken for %s's", library.Name, table.Name, change, got.Name)
				}
			}
		}
	}
}

func TestEachLibraryIsComplete(t *testing.T) {
	for _, library := range libraries() {
		if len(library.Versions) == 0 {
			t.Errorf("%s has no versions", library.Name)
		}
		for _, table := range library.Tables {
			if len(table.Backlogs) == 0 || slices.ContainsFunc(table.Backlogs, func(b Backlog) bool { return !slices.Contains(Backlogs, b) }) ||
				slices.Contains(table.Backlogs, OtherLaneBacklog) != (len(table.Lanes) > 0) || (slices.Contains(table.Backlogs, FutureBacklog) && table.Due == "") {
				t.Errorf("%s: the backlogs %v do not fit its lanes and its due column", library.Name, table.Backlogs)
			}
			if (table.Columns[table.Due] == "integer") != (library.DueUnit > 0) {
				t.Errorf("%s: due_unit goes with a due column that is a number", library.Name)
			}
		}
	}
}

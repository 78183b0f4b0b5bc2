package query

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func appName(name string) sqltext.Name { return sqltext.Name{Schema: "app", Name: name} }

// testCatalog has the tables app.jobs and app.owners, and some built-in functions.
func testCatalog(functions ...*stats.Function) *stats.Catalog {
	column := func(name, baseType, category string) *stats.Column {
		return &stats.Column{Name: name, Type: baseType, BaseType: baseType, Category: category}
	}
	number := func(name string) *stats.Column { return column(name, "int4", stats.CategoryNumber) }
	phase := column("phase", "phase", stats.CategoryEnum)
	phase.Type, phase.Labels = "app.phase", []string{"new", "retry", "done"}
	catalog := &stats.Catalog{SearchPath: []string{"app"}, Functions: functions, Relations: []*stats.Relation{
		{OID: 1, Name: appName("jobs"), Kind: "r", Columns: []*stats.Column{
			number("id"), number("a"), number("b"), column("status", "text", stats.CategoryString), column("done", "bool", stats.CategoryBoolean),
			column("due", "timestamptz", stats.CategoryTime), phase, column("payload", "jsonb", "U"), column("email", "citext", stats.CategoryString),
		}},
		{OID: 2, Name: appName("owners"), Kind: "r", Columns: []*stats.Column{number("a"), column("name", "text", stats.CategoryString)}},
	}}
	for name, volatility := range map[string]string{"now": "s", "random": "v", "clock_timestamp": "v", "lower": "i", "min": "i", "max": "i", "sum": "i"} {
		catalog.Functions = append(catalog.Functions, &stats.Function{
			Name: sqltext.Name{Schema: "pg_catalog", Name: name}, Builtin: true, Volatility: volatility, Variadic: true, Aggregate: len(name) == len("min") && name != "now",
		})
	}
	return catalog
}

func withView(catalog *stats.Catalog, name, sql string) *stats.Catalog {
	catalog.Relations = append(catalog.Relations, &stats.Relation{Name: appName(name), Kind: "v", ViewSQL: sql})
	return catalog
}

// function takes a definition from "FUNCTION app.name(" or "PROCEDURE app.name(" on.
func function(definition string, argumentTypes ...string) *stats.Function {
	_, name, _ := strings.Cut(definition, "app.")
	name, _, _ = strings.Cut(name, "(")
	f := &stats.Function{Name: appName(name), Language: "sql", Volatility: "s", SQL: "CREATE OR REPLACE " + definition, ArgumentTypes: argumentTypes}
	if strings.Contains(definition, "LANGUAGE plpgsql") {
		f.Language = "plpgsql"
	}
	return f
}

func inlinable(f *stats.Function, results ...string) *stats.Function {
	f.Inlinable, f.Results = true, results
	return f
}

func mustRead(t *testing.T, source Source, catalog *stats.Catalog) *Statement {
	t.Helper()
	s, err := Read(source, catalog)
	if err != nil {
		t.Fatalf("%s: %v", source.SQL, err)
	}
	return s
}

// where reads a condition on app.jobs.
func where(t *testing.T, condition string, values ...Value) Condition {
	t.Helper()
	return mustRead(t, Source{SQL: "SELECT FROM jobs WHERE " + condition, Values: values}, testCatalog()).Scans()[0].Where
}

// describe writes each scan as "table: conditions by order [flags]".
func describe(s *Statement) string {
	var scans []string
	for _, scan := range s.Scans() {
		text := strings.TrimSpace(scan.Table.Name.Name + ": " + strings.ReplaceAll(scan.Where.SQL(), `other."column"`, "?"))
		for i, key := range scan.Order {
			text += map[bool]string{true: " by ", false: ", "}[i == 0] + key.Definition()
		}
		var flags []string
		for i, set := range []bool{scan.Limited, scan.OneRow, scan.Aggregated, scan.Joined, scan.Correlated, scan.Locks, scan.SkipLocked, scan.Fenced, scan.Incomplete} {
			if set {
				flags = append(flags, strings.Fields("limited one aggregated joined correlated locks skips fenced incomplete")[i])
			}
		}
		if flags != nil {
			text += fmt.Sprint(" ", flags)
		}
		scans = append(scans, text)
	}
	return strings.Join(scans, "; ")
}

func checkScans(t *testing.T, catalog *stats.Catalog, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if s := mustRead(t, Source{SQL: c[0]}, catalog); describe(s) != c[1] {
			t.Errorf("%s\n got %s\nwant %s\ngaps %q", c[0], describe(s), c[1], s.Gaps)
		}
	}
}

package sandbox

import (
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func TestCheck(t *testing.T) {
	builtin := func(name, volatility string) *stats.Function {
		return &stats.Function{Name: sqltext.Name{Schema: "pg_catalog", Name: name}, Volatility: volatility, Builtin: true, Packaged: true, Public: true, Variadic: true}
	}
	written := func(name, language, body string) *stats.Function {
		return &stats.Function{
			Name: sqltext.Name{Schema: "app", Name: name}, Language: language, Volatility: "i", Variadic: true,
			SQL: "CREATE FUNCTION app." + name + "(n int) RETURNS int LANGUAGE " + language + " AS $$" + body + "$$",
		}
	}
	catalog := &stats.Catalog{
		Relations: []*stats.Relation{
			{OID: 1, Name: sqltext.Name{Schema: "app", Name: "jobs"}, Kind: "r", Columns: []*stats.Column{{Name: "id"}}},
			{OID: 2, Name: sqltext.Name{Schema: "app", Name: "sly"}, Kind: "v", ViewSQL: "SELECT setval('s', 1)"},
		},
		PublicCatalogs: []sqltext.Name{{Schema: "pg_catalog", Name: "pg_locks"}},
		Functions: []*stats.Function{
			builtin("now", "s"), builtin("random", "v"), builtin("setval", "v"), builtin("nextval", "v"), builtin("pg_terminate_backend", "v"),
			builtin("table_to_xml", "s"), builtin("current_setting", "s"), builtin("pg_try_advisory_lock", "v"),
			{Name: sqltext.Name{Schema: "app", Name: "snake"}, Language: "plpython3u", Volatility: "i", Variadic: true},
			written("twice", "sql", "SELECT 2 * n"), written("countdown", "plpgsql", "BEGIN IF n > 0 THEN RETURN countdown(n - 1); END IF; RETURN n; END"),
			written("draws", "sql", "SELECT nextval('s')"), written("peeks", "sql", "SELECT id FROM app.jobs"),
			written("asks", "sql", "SELECT current_setting('is_superuser')"), written("who", "sql", "SELECT current_user"),
			written("dynamic", "plpgsql", "BEGIN EXECUTE 'SELECT 1'; RETURN 1; END"), written("logs", "plpgsql", "BEGIN RAISE LOG 'x'; RETURN 1; END"),
			written("ping", "sql", "SELECT pong(n) + draws(n)"), written("pong", "sql", "SELECT ping(n)"),
		},
		FunctionNames: []string{"id"},
	}
	for _, f := range catalog.Functions {
		catalog.FunctionNames = append(catalog.FunctionNames, f.Name.Name)
	}
	for expression, want := range map[string]string{
		"now(), random(), twice(j.id), countdown(3), current_setting('app.tenant')": "",
		"nextval('s'), pg_try_advisory_lock(id), (SELECT 1 FROM pg_locks)":          "",
		"pg_terminate_backend(1)":   "outside the transaction",
		"(1).pg_terminate_backend":  "outside the transaction",
		"j.draws":                   "outside the transaction",
		"pong(1)":                   "outside the transaction",
		"(SELECT 1 FROM sly)":       "reads the view app.sly",
		"(SELECT 1 FROM pg_authid)": "does not exist",
		"table_to_xml(1)":           "more than the statement's tables",
		"snake(1)":                  "nothing shows what it does",
		"peeks(1)":                  "reads or writes app.jobs",
		"asks(1)":                   "depends on the role",
		"who(1)":                    "which role",
		"dynamic(1)":                "dynamic SQL",
		"logs(1)":                   "RAISE",
		"unread(1)":                 "was not read",
	} {
		statement, err := query.Read(query.Source{SQL: "SELECT " + expression + " FROM jobs j"}, catalog)
		if err != nil {
			t.Fatal(err)
		}
		if err := Check(statement.Queries[0], catalog); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", expression, err, want)
		}
	}
}

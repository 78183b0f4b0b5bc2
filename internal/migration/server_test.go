package migration

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// awkward has what each language or tool would take for its own.
const awkward = "'\"\\ #{x} %s %(a)s :a \\:b ? \\? ${x} $$ $1; é\n-- +goose Down\n"

var now = time.Date(2020, 3, 4, 5, 6, 7, 0, time.UTC)

func undone(s fix.Step, kind fix.Kind) fix.Step {
	s.Undo = &fix.Step{Kind: kind, Table: s.Table, Name: s.Name}
	return s
}

// A runner applies the migrations in a directory, or takes them all back.
type runner struct{ up, down func() error }

// exercise has a build fail, runs the migration again, and undoes it. start gets a directory with the files.
func exercise(t *testing.T, pg *testenv.Postgres, database string, tool Tool, existing []File, start func(dir string) runner) {
	t.Helper()
	in := func(name string) sqltext.Name { return sqltext.Name{Schema: "public", Name: name} }
	table, index := in("t"+awkward[:50]), "i"+awkward[:50]
	pg.Exec(t, "postgres", "CREATE DATABASE "+database)
	pg.Exec(t, database,
		"CREATE TABLE "+table.String()+" (n int, state text)", "INSERT INTO "+table.String()+" VALUES (0, "+sqltext.QuoteLiteral(awkward)+")",
		"CREATE TABLE parent (n int, m int) PARTITION BY LIST (n)", "CREATE TABLE child PARTITION OF parent DEFAULT", "CREATE INDEX bloated ON child (m)")
	f := fix.Fix{Steps: []fix.Step{
		{Kind: fix.Vacuum, Table: table},
		{Kind: fix.Reindex, Table: in("child"), Name: "bloated"},
		undone(fix.Step{Kind: fix.CreateParentIndex, Table: in("parent"), Name: "parent_poll", Keys: "(n)"}, fix.DropParentIndex),
		{Kind: fix.CreateIndex, Table: in("child"), Name: "child_poll", Keys: "(n)"},
		{Kind: fix.AttachIndex, Table: in("child"), Name: "child_poll", Parent: in("parent_poll")},
		undone(fix.Step{Kind: fix.CreateStatistics, Table: in("child"), Name: "both_poll", Keys: "n, m"}, fix.DropStatistics),
		undone(fix.Step{
			Kind: fix.CreateIndex, Table: table, Name: index, Keys: "((1 / n))",
			Predicate: "state = '" + strings.ReplaceAll(awkward, "'", "''") + "'\n AND n % 2 = 0",
		}, fix.DropIndex),
		{Kind: fix.Analyze, Table: table},
	}}
	files, err := tool.Render(f, Directory{Files: existing, Parent: "shop"}, now)
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(t.TempDir(), "shop", "migrations")
	write(t, dir, slices.Concat(existing, files)...)

	conn := pg.Connect(t, database)
	// Each object is given with its OID, and with whether it is valid.
	objects := func() (oids map[string]int, invalid []string) {
		t.Helper()
		if err := conn.QueryRow(t.Context(), `
			SELECT json_object_agg(name, oid::int8), array_agg(name) FILTER (WHERE NOT valid) FROM (
			  SELECT relname::text, oid, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
			  WHERE indrelid IN (SELECT oid FROM pg_class WHERE relname IN ($1, 'parent', 'child'))
			  UNION ALL SELECT stxname, oid, true FROM pg_statistic_ext) o(name, oid, valid)`, table.Name).Scan(&oids, &invalid); err != nil {
			t.Fatal(err)
		}
		return oids, invalid
	}
	run := start(dir)
	if err := run.up(); err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Fatalf("the build must fail on the row that its predicate matches: %v", err)
	}
	before, invalid := objects()
	if !slices.Equal(invalid, []string{index}) {
		t.Fatalf("invalid after the failure: %q", invalid)
	}
	pg.Exec(t, database, "UPDATE "+table.String()+" SET n = 2")
	if err := run.up(); err != nil {
		t.Fatal(err)
	}
	after, invalid := objects()
	if len(invalid) > 0 || len(after) != 5 || after[index] == 0 || after["child_poll"] != before["child_poll"] {
		t.Fatalf("running again must replace only the invalid index: %v became %v, with %q invalid", before, after, invalid)
	}
	if err := run.down(); err != nil {
		t.Fatal(err)
	}
	if left, _ := objects(); len(left) != 1 || left["bloated"] == 0 {
		t.Fatalf("down left %q", slices.Sorted(maps.Keys(left)))
	}
}

func write(t *testing.T, dir string, files ...File) {
	t.Helper()
	for _, f := range files {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, f.Name), []byte(f.Text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheSQLFilesReplaceAnInvalidIndexAndKeepAValidOne(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	send := func(database, pattern string, split func(string) []string, backwards bool) func() error {
		return func() error {
			names, err := filepath.Glob(pattern)
			if err != nil {
				return err
			}
			if backwards {
				slices.Reverse(names)
			}
			conn := pg.Connect(t, database)
			for _, name := range names {
				text, err := os.ReadFile(name)
				if err != nil {
					return err
				}
				for _, sql := range split(string(text)) {
					if _, err := conn.Exec(t.Context(), sql); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
	exercise(t, pg, "flyway", Tools["flyway"], nil, func(dir string) runner {
		return runner{send("flyway", dir+"/V*.sql", sqltext.Split, false), send("flyway", dir+"/U*.sql", sqltext.Split, false)}
	})
	whole := func(text string) []string { return []string{text} }
	exercise(t, pg, "migrate", Tools["golang-migrate"], nil, func(dir string) runner {
		up := func() error {
			err := send("migrate", dir+"/*.up.sql", whole, false)()
			if err != nil { // versions 16 and 17 are the failed build and its check
				resumed := errors.Join(send("migrate", dir+"/*_16.up.sql", whole, false)(), send("migrate", dir+"/*_17.up.sql", whole, false)())
				if resumed == nil || !strings.Contains(resumed.Error(), "left the index invalid") {
					t.Errorf("resuming at the failed build must not pass: %v", resumed)
				}
			}
			return err
		}
		return runner{up, send("migrate", dir+"/*.down.sql", whole, true)}
	})
}

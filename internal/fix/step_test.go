package fix_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
)

// kindNames reads the constants from the source, so that a new one cannot be missed.
func kindNames(t *testing.T) (names []string) {
	file, err := parser.ParseFile(token.NewFileSet(), "step.go", nil, 0)
	must(t, err)
	for _, declaration := range file.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok || group.Tok != token.CONST {
			continue
		}
		if name, ok := group.Specs[0].(*ast.ValueSpec).Type.(*ast.Ident); ok && name.Name == "Kind" {
			for _, spec := range group.Specs {
				names = append(names, spec.(*ast.ValueSpec).Names[0].Name)
			}
		}
	}
	if len(names) == 0 {
		t.Fatal("step.go declares no Kind")
	}
	return names
}

func TestEveryKindHasARow(t *testing.T) {
	for kind, name := range kindNames(t) {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() != nil {
					t.Error("it has no row in kinds")
				}
			}()
			if sql := (fix.Step{Kind: fix.Kind(kind)}).SQL(); len(sql) < 2 || !strings.HasSuffix(sql, ";") {
				t.Errorf("its SQL is %q", sql)
			}
		})
	}
}

const (
	jobs     = `"Büro 1"."Auf""träge"`
	pollJobs = `SELECT id FROM ` + jobs + ` WHERE "Zu stand" = 'neu' ORDER BY "order" LIMIT 1`
)

// longName fills a name's 63 bytes, so that an index's must be cut between two characters.
var longName = strings.Repeat("ä", 31) + "x"

func tenant(schema string) string {
	return strings.ReplaceAll(`CREATE SCHEMA @;
		CREATE TYPE @."Stand" AS ENUM ('neu', 'fertig');
		CREATE TABLE @."Auf""träge" (id int CONSTRAINT "Schlüssel 1" PRIMARY KEY, "Zu stand" @."Stand", "order" int) WITH (autovacuum_vacuum_threshold = 77);
		INSERT INTO @."Auf""träge" SELECT n, 'fertig', n FROM generate_series(1, 10) n;
		CREATE FUNCTION @."Nächster"(n int) RETURNS int LANGUAGE plpgsql SET random_page_cost = 3 AS
			$$ BEGIN RETURN (SELECT id FROM @."Auf""träge" WHERE "order" = n); END $$;
		CREATE TABLE @.notes (body text);
		CREATE TABLE @."Teile" (id int, "Zu stand" @."Stand", "order" int) PARTITION BY RANGE (id);
		CREATE TABLE @."Teil 1" PARTITION OF @."Teile" FOR VALUES FROM (0) TO (10);
		CREATE TABLE @."Teil 2" PARTITION OF @."Teile" FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
		CREATE TABLE @."Teil 2a" PARTITION OF @."Teil 2" FOR VALUES FROM (10) TO (15);
		CREATE TABLE @."Teil 2b" PARTITION OF @."Teil 2" DEFAULT;
		CREATE INDEX "Schon da" ON @."Teil 2a" ("order") WHERE "Zu stand" = 'neu'`, "@", schema)
}

func index(definition string) func(*testing.T, fix.Target) fix.Candidate {
	return func(t *testing.T, target fix.Target) fix.Candidate {
		i, err := query.ReadIndex("CREATE INDEX ON t "+definition, target.Scan.Table, target.Catalog)
		must(t, err)
		return fix.Candidate{Indexes: []fix.NewIndex{{Table: target.Scan.Table, Index: i}}}
	}
}

func settings(*testing.T, fix.Target) fix.Candidate {
	return fix.Candidate{Settings: []fix.Setting{fix.CustomPlans, fix.CheapRandomReads}}
}

func TestStepsOnAServer(t *testing.T) {
	d := startDatabase(t, tenant(`"Büro 1"`), tenant(`"büro.2"`), `CREATE ROLE "Zähler ""1"""`,
		`CREATE TABLE `+longName+` (id int)`, `CREATE TABLE taken (id int, a int)`, `CREATE INDEX taken_poll ON taken (a)`,
		`CREATE TABLE parent (id int)`, `CREATE TABLE child () INHERITS (parent)`,
		`CREATE FOREIGN DATA WRAPPER nowhere`, `CREATE SERVER archive FOREIGN DATA WRAPPER nowhere`, `CREATE TABLE mixed (id int) PARTITION BY LIST (id)`,
		`CREATE FOREIGN TABLE mixed_old PARTITION OF mixed FOR VALUES IN (1) SERVER archive`,
		`CREATE TABLE mixed_new PARTITION OF mixed DEFAULT PARTITION BY LIST (id)`, `CREATE TABLE mixed_newest PARTITION OF mixed_new DEFAULT`)
	const pollParts = `SELECT id FROM "Büro 1"."Teile" WHERE "Zu stand" = 'neu' ORDER BY "order" LIMIT 1`
	cases := []struct {
		name, sql string
		candidate func(*testing.T, fix.Target) fix.Candidate
		// added has a part of each definition that the fix adds or changes.
		added []string
	}{
		{"partial index", pollJobs, index(`("order" DESC) WHERE "Zu stand" = 'neu'`), []string{`("order" DESC) WHERE ("Zu stand" = 'neu'`}},
		{"index that names a type", pollJobs, index(`("order") WHERE "Zu stand" = 'neu'::"Büro 1"."Stand"`), []string{`'neu'::"Büro 1"."Stand"`}},
		{"long name", "SELECT FROM " + longName, index("(id)"), []string{`ä_poll" ON`}},
		{"taken name", "SELECT FROM taken", index("(id)"), []string{"taken_poll2 ON"}},
		{"inheritance", "SELECT FROM parent", index("(id)"), []string{"ON public.parent", "ON public.child"}},
		{"foreign partition", "SELECT FROM mixed", index("(id)"), []string{"ON ONLY public.mixed_new ", "ON public.mixed_newest"}},
		{"sub-partitions", pollParts, index(`("order", id)`), []string{
			`ON ONLY "Büro 1"."Teile"`, `ON "Büro 1"."Teil 1"`, `ON ONLY "Büro 1"."Teil 2"`, `ON "Büro 1"."Teil 2a"`, `ON "Büro 1"."Teil 2b"`,
		}},
		{"adopted index", pollParts, index(`("order") WHERE "Zu stand" = 'neu'`), []string{
			`ON ONLY "Büro 1"."Teile"`, `ON "Büro 1"."Teil 1"`, `ON ONLY "Büro 1"."Teil 2"`, `"Schon da" ON "Büro 1"."Teil 2a"`, `ON "Büro 1"."Teil 2b"`,
		}},
		{"extension", "SELECT FROM \"Büro 1\".notes WHERE body ILIKE '%word%'", func(_ *testing.T, target fix.Target) fix.Candidate {
			class := target.Catalog.Classes.Serving("text", "~~*", "gin")
			key := query.Key{SQL: "body", OperatorClass: class.Name.String()}
			return fix.Candidate{Indexes: []fix.NewIndex{{Table: target.Scan.Table, Index: query.Index{Method: "gin", Keys: []query.Key{key}, Extension: class.Extension}}}}
		}, []string{`"Büro 1".notes USING gin (body gin_trgm_ops) WITH (fastupdate=off)`, `"Büro 1".notes_poll fastupdate=off`}},
		{"reindex", pollJobs, func(_ *testing.T, target fix.Target) fix.Candidate {
			return fix.Candidate{Reindex: &fix.ExistingIndex{Table: target.Scan.Table, IndexDefinition: target.Scan.Table.Indexes[0]}}
		}, nil},
		{"statistics", pollJobs, func(_ *testing.T, target fix.Target) fix.Candidate {
			return fix.Candidate{Statistics: &fix.Statistics{Table: target.Scan.Table, Columns: `"Zu stand", "order"`}}
		}, []string{`(mcv) ON "Zu stand", "order" FROM ` + jobs}},
		{"vacuum", pollJobs, func(_ *testing.T, target fix.Target) fix.Candidate {
			return fix.Candidate{Vacuum: target.Scan.Table, StorageParameters: []fix.Setting{
				{Name: "autovacuum_vacuum_threshold", Value: "1000"}, {Name: "autovacuum_vacuum_scale_factor", Value: "0"},
			}}
		}, []string{jobs + " autovacuum_vacuum_threshold=1000", jobs + " autovacuum_vacuum_scale_factor=0"}},
		{"role's settings", pollJobs, settings, []string{`"Zähler ""1""" in postgres plan_cache_mode=force_custom_plan`, "in postgres random_page_cost=1.1"}},
		{"routine's settings", `SELECT "Büro 1"."Nächster"(1)`, settings, []string{
			`"Büro 1"."Nächster"(integer) plan_cache_mode=force_custom_plan`, `"Büro 1"."Nächster"(integer) random_page_cost=1.1`,
		}},
	}
	var started int
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			started++
			target := d.target(t, c.sql)
			f := fix.Write(c.candidate(t, target), target, &fix.Proof{Status: fix.Proved})
			d.applyAndUndo(t, f, c.added)
			if !strings.Contains(c.sql, "Büro 1") {
				return
			}
			t.Run("in two schemas", func(t *testing.T) {
				added := slices.Clone(c.added)
				for _, part := range c.added {
					if !strings.Contains(part, "in postgres") { // a role is set only once
						added = append(added, strings.ReplaceAll(part, "Büro 1", "büro.2"))
					}
				}
				d.applyAndUndo(t, f.WithSchema(f, "Büro 1", "büro.2"), added)
			})
		})
	}
	if started < len(cases) { // -run chose some
		return
	}
	for kind, name := range kindNames(t) {
		t.Run("ran "+name, func(t *testing.T) {
			if fix.Kind(kind) == fix.CreateChunkIndexes {
				t.Skip("it needs TimescaleDB, which the test servers do not have")
			}
			if !d.ran[fix.Kind(kind)] {
				t.Error("no case runs a step of this kind")
			}
		})
	}
}

func TestPastedSQL(t *testing.T) {
	d := startDatabase(t, tenant("app"), `CREATE SCHEMA chunks`, `CREATE TABLE app.metrics (id int)`, `CREATE TABLE chunks.first () INHERITS (app.metrics)`)

	t.Run("a blocking step gives up", func(t *testing.T) {
		target := d.target(t, `SELECT FROM app."Teile"`)
		sql := fix.Write(index("(id)")(t, target), target, nil).SQL()
		execute(t, d.blocker, `BEGIN; LOCK app."Teile" IN ROW EXCLUSIVE MODE`)
		execute(t, d.runner, "SET statement_timeout = '20s'; "+sql[0])
		if _, err := d.runner.Exec(t.Context(), sql[1]); postgres.SQLState(err) != postgres.LockNotAvailable {
			t.Errorf("%s: %v", sql[1], err)
		}
		execute(t, d.blocker, "ROLLBACK")
		for _, statement := range sql[1:] {
			var timeout string
			must(t, d.runner.QueryRow(t.Context(), "SHOW lock_timeout").Scan(&timeout))
			if execute(t, d.runner, statement); strings.Contains(statement, "CONCURRENTLY") && timeout != "0" {
				t.Errorf("%s runs under a lock_timeout of %s", statement, timeout)
			}
		}
	})
	t.Run("a hypertable is one that TimescaleDB's catalog lists", func(t *testing.T) {
		isHypertable := func() bool { return d.target(t, "SELECT FROM app.metrics").Scan.Table.Hypertable }
		before := isHypertable()
		execute(t, d.runner, `CREATE SCHEMA _timescaledb_catalog;
			CREATE TABLE _timescaledb_catalog.hypertable AS SELECT name 'other' AS schema_name, name 'metrics' AS table_name`)
		namesake := isHypertable()
		execute(t, d.runner, "INSERT INTO _timescaledb_catalog.hypertable VALUES ('app', 'metrics')")
		if listed := isHypertable(); before || namesake || !listed {
			t.Errorf("without the catalog %t, beside a namesake %t, and when listed %t", before, namesake, listed)
		}
	})
	t.Run("autovacuum is off for the server", func(t *testing.T) {
		if !d.target(t, "SELECT FROM app.notes").Scan.Table.ServerAutovacuumOff {
			t.Error("it was not seen")
		}
	})
}

func (d *database) applyAndUndo(t *testing.T, f fix.Fix, want []string) {
	t.Helper()
	if len(f.SQL()) == 0 {
		t.Fatalf("the fix has no SQL: %+v", f)
	}
	before := d.definitions(t)
	for _, step := range fix.WithLockTimeouts(f.Steps) {
		d.run(t, step)
	}
	added := slices.DeleteFunc(d.definitions(t), func(definition string) bool { return slices.Contains(before, definition) })
	all := strings.Join(added, "\n")
	if len(added) != len(want) || strings.Contains(all, "INVALID") || slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(all, part) }) {
		t.Errorf("the fix added\n%s\nwant valid ones with %q", all, want)
	}
	for _, sql := range f.Undo() {
		if strings.Contains(sql, "SET lock_timeout") {
			execute(t, d.runner, sql)
			continue
		}
		at := slices.IndexFunc(f.Steps, func(s fix.Step) bool { return s.Undo != nil && s.Undo.SQL() == sql })
		if at < 0 {
			t.Fatalf("%s undoes no step", sql)
		}
		d.run(t, *f.Steps[at].Undo)
	}
	if diff := cmp.Diff(before, d.definitions(t)); diff != "" {
		t.Errorf("the undo did not restore the catalogs (-before +after):\n%s", diff)
	}
}

package diagnose_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// jobs has about 400 pages, and nothing that waits.
var jobs = []string{
	`CREATE SCHEMA "Büro"`, `CREATE TYPE "Büro".phase AS ENUM ('new', 'over')`,
	`CREATE TABLE "Büro"."Aufträge" ("Nr" bigserial PRIMARY KEY, "Größe" int, "état" varchar(20), "order" int, sent boolean, "doneAt" timestamptz,
		due timestamptz, tenant_id int, email text, meta jsonb, step "Büro".phase, tries int, lage text, pad text)`,
	`INSERT INTO "Büro"."Aufträge" SELECT n, n % 7, 'fini', n, true, now(), now() - n * interval '1 min', n % 50, 'User' || n, '{"stage": "done"}', 'over', 5, 'zu', repeat('x', 150)
		FROM generate_series(1, 12000) n`,
	`SELECT setval('"Büro"."Aufträge_Nr_seq"', 12000)`,
	`CREATE TABLE tenants (id int PRIMARY KEY, active boolean)`, `INSERT INTO tenants SELECT n, true FROM generate_series(0, 49) n`,
	`VACUUM ANALYZE "Büro"."Aufträge", tenants`,
}

const auftraege = `"Büro"."Aufträge"`

// Each fix is proved on the copy, and then really made.
func TestOtherSchemasAndShapes(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", jobs...)
	for name, c := range map[string]struct {
		setUp  []string
		sql    string
		params []string
		causes []advise.Code
		fix    string
	}{
		"quoted and non-ASCII": {sql: `SELECT * FROM T WHERE "état" = 'l''attente' ORDER BY "order" DESC NULLS LAST LIMIT 5`,
			fix: `("order" DESC NULLS LAST) WHERE "état" = 'l''attente';`},
		"three-part names": {sql: `SELECT T."Nr" FROM T WHERE T."doneAt" IS NULL AND T.due < current_timestamp`, fix: `(due) WHERE "doneAt" IS NULL`},
		"a join": {sql: `SELECT a."Nr" FROM tenants t JOIN T AS a ON a.tenant_id = t.id AND NOT a.sent WHERE t.active ORDER BY a.due LIMIT 9 FOR UPDATE OF a`,
			fix: `(due) WHERE NOT sent`},
		"a count of every row's state": {sql: `SELECT count(*) FROM T WHERE sent`, fix: `(sent) WHERE sent`},
		"a key and a state": {sql: `DELETE FROM T j WHERE j.tenant_id = 7 AND j.sent IS FALSE AND j.due BETWEEN '2020-01-01' AND now() RETURNING 1`,
			fix: `(tenant_id, due) WHERE sent IS FALSE`},
		"an expression":                   {sql: `SELECT count(*) FROM T WHERE meta ->> 'stage' = 'new'`, fix: `((meta ->> 'stage'));`},
		"an enum and min":                 {sql: `SELECT min(due) FROM T WHERE step <> 'over'`, fix: `(due) WHERE step <> 'over'`},
		"a limit on tries":                {sql: `UPDATE T SET tries = tries + 1 WHERE "Nr" IN (SELECT "Nr" FROM T WHERE tries < 5 ORDER BY due LIMIT 1)`, fix: `(due) WHERE tries < 5`},
		"only a time":                     {sql: `SELECT "Nr" FROM T WHERE due > now() + interval '1 day'`, fix: `(due);`},
		"an insert":                       {sql: `INSERT INTO T (pad) SELECT 'tick' WHERE NOT EXISTS (SELECT FROM T WHERE sent = false)`, fix: `WHERE sent = false`},
		"a secret is a key":               {sql: `SELECT pad FROM T WHERE email = 'canary'`, fix: `(email);`},
		"a state known by its statistics": {sql: `SELECT 1 FROM T WHERE "Größe" = 1 AND tries = 0 AND lage = 'offen'`, fix: `("Größe") WHERE tries = 0 AND lage = 'offen'`},
		"a name that is taken":            {setUp: []string{`CREATE INDEX "Aufträge_pending" ON T (pad)`}, sql: `SELECT 1 FROM T WHERE NOT sent`, fix: `"Aufträge_pending2"`},
		"an advisory lock":                {sql: `SELECT 1 FROM T WHERE NOT sent AND pg_try_advisory_xact_lock("Nr") AND "Nr" % 4 = 1`, fix: `WHERE NOT sent`},
		"an ORM's cast value":             {sql: `SELECT 1 FROM T j WHERE j.step = CAST('new'::text AS "Büro".phase) ORDER BY due`, fix: `(step, due);`},
		"a cast with no index":            {sql: `SELECT 1 FROM T j WHERE j.step::text = 'new' ORDER BY due`, causes: []advise.Code{advise.WrappedColumn}, fix: `(due) WHERE step = 'new';j.step = 'new'`},
		"a function on the column": {setUp: []string{`CREATE INDEX ON T (email)`}, sql: `SELECT pad FROM T WHERE lower(email) = 'nobody'`,
			causes: []advise.Code{advise.WrappedColumn}, fix: `((lower(email)));`},
		"a partial index not implied": {setUp: []string{`CREATE INDEX ON T (due) WHERE "état" = 'neu'`}, sql: `SELECT 1 FROM T WHERE "état" IN ('neu', 'encore') ORDER BY due`,
			causes: []advise.Code{advise.NoIndex, advise.PartialNotImplied}, fix: `(due) WHERE "état" IN ('neu', 'encore')`},
		"a parameter": {setUp: []string{`CREATE INDEX ON T (due) WHERE "état" <> 'fini'`, "ALTER ROLE reader SET plan_cache_mode = force_generic_plan"},
			sql: `SELECT 1 FROM T WHERE "état" = $1 ORDER BY due LIMIT $2`, params: []string{"neu", "5"}, causes: []advise.Code{advise.HiddenPartialIndex}, fix: `SET LOCAL plan_cache_mode = force_custom_plan`},
	} {
		t.Run(name, func(t *testing.T) {
			b := b
			b.t = t
			named := strings.NewReplacer(" T ", " "+auftraege+" ", " T.", " "+auftraege+".").Replace
			admin := b.Connect(t, "postgres")
			for _, sql := range c.setUp {
				execute(t, admin, named(sql))
			}
			defer execute(t, admin, "ALTER ROLE reader RESET ALL", `DO $$ DECLARE i regclass; BEGIN
				FOR i IN SELECT indexrelid FROM pg_index WHERE indrelid = '`+auftraege+`'::regclass AND NOT indisprimary LOOP EXECUTE 'DROP INDEX ' || i; END LOOP; END $$`)
			if c.causes == nil {
				c.causes = []advise.Code{advise.NoIndex}
			}
			result, err := b.explain(named(c.sql), func(o *explain.Options) { o.Params = c.params })
			f := only(t, result, err, c.causes...)
			if !proved(f) || !*f.Fix.SameResults || f.Table != auftraege || !strings.Contains(dumpFix(f.Fix), c.fix) {
				t.Fatalf("want %s in %s", c.fix, dump(f))
			}
			execute(t, admin, f.Fix.SQL...)
			if sql := named(c.sql); len(f.Fix.SQL) > 0 && c.params == nil {
				for _, change := range f.Fix.Changes {
					sql = strings.Replace(sql, change.From, change.To, 1)
				}
				execute(t, admin, "BEGIN")
				after := pagesOf(t, admin, sql)
				if execute(t, admin, "ROLLBACK"); after*20 > *f.PagesPerCall {
					t.Errorf("%v pages after %s", after, dump(f))
				}
			}
		})
	}
}

func dumpFix(fix *report.Fix) string {
	text := strings.Join(slices.Concat(fix.SQL, fix.Advice), " ")
	for _, change := range fix.Changes {
		text += change.To
	}
	return text
}

func TestNoIndexIsAdvisedWhereItIsNotTheCure(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", jobs...)
	for _, sql := range []string{
		"SELECT count(pad) FROM T", "SELECT * FROM T WHERE sent", `SELECT sum("Größe") FROM T WHERE "Größe" <> 3`,
		`SELECT 1 FROM T a LEFT JOIN tenants t ON t.id = a.tenant_id WHERE t.id IS NULL ORDER BY a."Nr"`, "SELECT 1 FROM T WHERE pad LIKE '%y%'", "SELECT 1 FROM T WHERE random() < 0 OR NOT sent",
	} {
		result, err := b.explain(strings.Replace(sql, " T", " "+auftraege, 1))
		if err != nil || len(result.Findings) != 1 || (result.Findings[0].Fix != nil && (len(result.Findings[0].Fix.SQL) > 0 || proved(result.Findings[0]))) {
			t.Errorf("%s: %v, %s", sql, err, dump(result))
		}
	}
}

func TestWhatACopyCannotShowIsNotPassed(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", jobs...)
	const locking = `SELECT 1 FROM ` + auftraege + ` WHERE NOT sent FOR UPDATE`
	if result, err := b.explain(locking, func(o *explain.Options) { o.Limits.MaxRows = 1200 }); err != nil || result.Explained.Pages < 400 {
		t.Errorf("with a small sample: %v, %s", err, dump(result))
	}
	writes := `WITH a AS (UPDATE ` + auftraege + ` SET tries = 0 WHERE NOT sent), b AS (DELETE FROM ` + auftraege + ` WHERE pad = '') SELECT 1`
	if result, err := b.explain(writes); err != nil || result.Explained.Pages < 800 {
		t.Errorf("two scans in unread CTEs: %v, %s", err, dump(result))
	}
	if _, err := b.explain(`SELECT 'canary'::int`); err == nil || strings.Contains(err.Error(), "canary") {
		t.Errorf("a bad value: %v", err)
	}
	b.Exec(t, "postgres", "ALTER TABLE "+auftraege+" ENABLE ROW LEVEL SECURITY")
	b.Exec(t, "postgres", "CREATE POLICY few ON "+auftraege+" USING (tenant_id < 9)")
	if result, err := b.explain(locking); err != nil || proved(result.Findings[0]) || !strings.Contains(dump(result.Findings[0].Notes), "row security on") {
		t.Errorf("under row security: %v, %s", err, dump(result))
	}
}

func TestNoCauseIsGivenWhenTheNumbersDisagree(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", jobs...)
	app := b.Connect(t, "postgres")
	const poll = `SELECT "Nr" FROM ` + auftraege + ` WHERE step = $1 ORDER BY due`
	work := func() {
		b.polling(app, 10, `SELECT * FROM `+auftraege)()
		b.polling(app, 5, poll, "new")()
	}
	f := only(t, b.watch(b.monitorDSN, app, work, func(o *live.Options) { o.Window = 2 * time.Second }), nil, advise.Unknown)
	if f.Fix != nil || *f.ExplainedRatio > 0.5 || len(f.OtherReaders) != 1 || !strings.HasPrefix(f.OtherReaders[0].Query, "SELECT * FROM") {
		t.Fatalf("%s", dump(f))
	}
	// The copy has counters of its own.
	if f = only(t, b.watch(b.readerDSN, app, work, proving), nil, advise.NoIndex); !proved(f) || !f.Fix.GuessedValues || strings.Contains(dumpFix(f.Fix), "new") {
		t.Errorf("%s", dump(f))
	}
	// Look-ups are not mistaken for the poll's scan.
	f = only(t, b.watch(b.monitorDSN, app, func() {
		b.polling(app, 1000, `SELECT pad FROM `+auftraege+` WHERE "Nr" = 7`)()
		b.polling(app, 5, poll, "new")()
	}, func(o *live.Options) { o.Window = 2 * time.Second }), nil, advise.NoIndex)
	if *f.ExplainedRatio > 0.6 || f.Fix == nil {
		t.Errorf("%s", dump(f))
	}
}

func TestDynamicSQLIsFollowedUnderTrackAll(t *testing.T) {
	t.Parallel()
	b := newBench(t, "pg_stat_statements.track=all")
	if b.Major < 14 {
		t.Skip("PostgreSQL 13 cannot tell nested statements from top-level ones")
	}
	b.Exec(t, "postgres", append(slices.Clone(jobs),
		`CREATE FUNCTION take() RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT 1 FROM `+auftraege+` WHERE NOT sent ORDER BY due'; END $$`)...)
	app := b.Connect(t, "postgres")
	execute(t, app, "SELECT take()")
	f := only(t, b.watch(b.monitorDSN, app, b.polling(app, 10, "SELECT take()")), nil, advise.NoIndex)
	if !strings.Contains(f.InnerQuery, "WHERE NOT sent") || !strings.Contains(dumpFix(f.Fix), "(due) WHERE NOT sent") {
		t.Errorf("%s", dump(f))
	}
}

func TestReadsThatNoStatementExplains(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", jobs...)
	app := b.Connect(t, "postgres")
	expect := func(result *report.Diagnosis, blind int) {
		t.Helper()
		if len(result.Findings) > 0 || len(result.Unexplained) != 1 || result.Unexplained[0].Relations[0].Table != "Aufträge" || len(result.Blind) != blind {
			t.Errorf("%s", dump(result))
		}
	}
	scan := func(sql string) {
		for range 10 {
			_, _ = app.Exec(t.Context(), sql)
		}
		flush(t, b.Postgres, app, "marker")
	}
	const failing = `SELECT 1 / count(*) FROM ` + auftraege + ` WHERE NOT sent` // at the end, as one that times out would
	watch := func(inSecondWindow func()) *report.Diagnosis {
		first, second := sync.OnceFunc(func() { scan(failing) }), sync.OnceFunc(inSecondWindow)
		return b.watch(b.monitorDSN, app, nil, func(o *live.Options) {
			o.Progress = func(step string) {
				if first(); strings.HasPrefix(step, "Checking") {
					second()
				}
			}
		})
	}
	expect(watch(func() { scan(failing) }), 0)
	// The scans go on, though maintenance or a statement now accounts for their pages.
	expect(watch(func() { execute(t, app, slices.Repeat([]string{"ANALYZE " + auftraege}, 4)...); scan(failing) }), 0)
	expect(watch(func() { scan(`SELECT count(*) FROM ` + auftraege + ` WHERE NOT sent`) }), 0)
	if stopped := watch(func() {}); len(stopped.Unexplained) > 0 || len(stopped.Warnings) != 1 {
		t.Errorf("%s", dump(stopped))
	}
	execute(t, app, "DROP EXTENSION pg_stat_statements")
	expect(b.watch(b.monitorDSN, app, b.polling(app, 10, `SELECT 1 FROM `+auftraege+` WHERE NOT sent`)), 1)
}

func TestEndingTheHolderIsTheCure(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(jobs), `UPDATE `+auftraege+` SET sent = false`, `CREATE INDEX ON `+auftraege+` (due) WHERE NOT sent`, "VACUUM")...)
	holder, app := b.Connect(t, "postgres"), b.Connect(t, "postgres")
	execute(t, holder, "SET application_name = 'nightly report'", "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
	execute(t, app, `UPDATE `+auftraege+` SET sent = true`, "VACUUM ANALYZE")
	const poll = `SELECT pad FROM ` + auftraege + ` WHERE NOT sent ORDER BY due LIMIT 10`
	f := only(t, b.watch(b.readerDSN, app, b.polling(app, 10, poll), proving), nil, advise.OldSnapshot)
	_, terminate, _ := strings.Cut(f.Fix.Advice[0], "last resort, ")
	if !strings.Contains(dump(f.Notes), "a fresh copy costs") || proved(f) {
		t.Errorf("%s", dump(f))
	}
	// The holder is named even when nothing is a finding.
	quiet := b.watch(b.monitorDSN, app, b.polling(app, 10, `SELECT pad FROM `+auftraege+` WHERE "Nr" = 1`))
	if h := quiet.OldestSnapshot; len(quiet.Findings) > 0 || h == nil || h.PID != int(holder.PgConn().PID()) || h.Application != "nightly report" ||
		h.User == "" || h.Seconds <= 0 || len(quiet.DeadRows) != 1 || !strings.Contains(quiet.Document().Markdown(), "nightly report") {
		t.Errorf("%s", dump(quiet))
	}
	execute(t, app, terminate)
	testenv.Eventually(t, "the poll to be cheap", func() error {
		if execute(t, app, f.Fix.SQL...); pagesOf(t, app, poll) > 10 {
			return errors.New("still dear")
		}
		return nil
	})
}

func TestAnIndexComesAfterEndingTheHolder(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", "CREATE TABLE events (id bigserial PRIMARY KEY, done bool NOT NULL DEFAULT false, pad text)",
		"INSERT INTO events (done, pad) SELECT true, repeat('x', 80) FROM generate_series(1, 20000)", "VACUUM ANALYZE")
	holder, app := b.Connect(t, "postgres"), b.Connect(t, "postgres")
	execute(t, holder, "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
	execute(t, app, slices.Repeat([]string{"UPDATE events SET pad = pad"}, 4)...)
	const poll = "SELECT id FROM events WHERE NOT done LIMIT 10"
	var f report.Finding
	for _, prove := range []bool{false, true} {
		f = b.watch(b.readerDSN, app, b.polling(app, 10, poll), func(o *live.Options) { o.Prove = prove }).Findings[0]
		if f.Causes[0].Code != advise.OldSnapshot || f.Fix == nil || !strings.Contains(dump(f.Fix.SQL), "CREATE INDEX") ||
			len(f.Fix.Advice) == 0 || !strings.HasPrefix(f.Fix.Advice[0], "First end process") {
			t.Fatalf("proving %t: %s", prove, dump(f))
		}
	}
	_, terminate, _ := strings.Cut(f.Fix.Advice[0], "last resort, ")
	if execute(t, app, append([]string{terminate}, f.Fix.SQL...)...); pagesOf(t, app, poll) > 10 {
		t.Errorf("not cured by %s", dump(f))
	}
}

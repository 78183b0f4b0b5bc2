package diagnose_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestAStatementKnownOnlyByItsStoredText(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", queueTable...)
	app := b.Connect(t, "postgres")
	// It is longer than track_activity_query_size.
	poll := "SELECT id, " + strings.Repeat("length(pad) + ", 100) + "1 FROM jobs WHERE status IN ('pending', 'failed') AND " +
		"run_at < now() - interval '5 min' AND extract(epoch FROM run_at) > 0 AND run_at > now() - '90 days'::interval ORDER BY id LIMIT 20"
	work := b.polling(app, 10, poll)
	result := b.watch(b.readerDSN, app, work, proving)
	f := result.Findings[0]
	if proved(f) || !f.Fix.GuessedValues || *f.Fix.PagesAfter > 10 || strings.Contains(dumpFix(f.Fix), "WHERE") || !strings.Contains(dump(f.Notes), "--param") {
		t.Fatalf("%s", dump(f))
	}
	execute(t, app, f.Fix.SQL...)
	if after := pagesOf(t, app, poll); after > 10 {
		t.Errorf("%v pages after %s", after, dump(f))
	}
	execute(t, app, f.Fix.Undo...)

	bound := "SELECT " + strings.Repeat("length(pad) + ", 100) + "id FROM jobs WHERE worker = $1"
	given := b.watch(b.readerDSN, app, b.polling(app, 10, bound, "host-9"), proving, func(o *live.Options) { o.Params = values("host-9") })
	if f = given.Findings[0]; !proved(f) || f.Fix.GuessedValues || strings.Contains(dump(f), "host-9") {
		t.Errorf("%s", dump(f))
	}
}

func TestAStandbysFindingIsProvedElsewhere(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", queueTable...)
	standby := b.StartStandby(t)
	app := standby.Connect(t, "postgres")
	const poll = "SELECT id FROM jobs WHERE phase = $1 ORDER BY run_at"
	watch := func(change func(*live.Options)) report.Finding {
		b := b
		b.Postgres = standby
		return only(t, b.watch(standby.MonitorDSN(t), app, b.polling(app, 10, poll, "new"), proving, change), nil, advise.NoIndex)
	}
	if f := watch(func(*live.Options) {}); proved(f) || !strings.Contains(dump(f.Notes), "--prove.dsn") {
		t.Errorf("%s", dump(f))
	}
	if f := watch(func(o *live.Options) { o.OtherServer = &postgres.Credentials{DSN: b.readerDSN} }); !proved(f) {
		t.Errorf("%s", dump(f))
	}
	empty := testenv.StartPostgres(t)
	if f := watch(func(o *live.Options) { o.OtherServer = &postgres.Credentials{DSN: empty.DSN("postgres")} }); proved(f) || !strings.Contains(dump(f.Notes), "has no table public.jobs") {
		t.Errorf("%s", dump(f))
	}
}

// The rows of a compact copy would fit in a page, and its statistics are fresh.
func TestExplainMeasuresTheRealTable(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "ALTER TABLE jobs SET (autovacuum_enabled = off)", "DELETE FROM jobs WHERE id > 1")...)
	for _, sql := range []string{"SELECT id FROM jobs WHERE status = 'pending' FOR UPDATE SKIP LOCKED", "DELETE FROM jobs WHERE status = 'pending'"} {
		if result, err := b.explain(sql); err != nil || result.Explained.Pages < 250 || len(result.Findings) != 1 || proved(result.Findings[0]) {
			t.Errorf("%s: %v, %s", sql, err, dump(result))
		}
	}
	b.Exec(t, "postgres", "CREATE SCHEMA other", "CREATE TABLE other.outbox ()")
	if _, err := b.explain("SELECT FROM outbox"); err == nil || !strings.Contains(err.Error(), `relation "outbox" does not exist`) {
		t.Errorf("off the search_path: %v", err)
	}
}

func TestWhatIsLessThanAProofIsCalledSo(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", queueTable...)
	for sql, want := range map[string]fix.Status{
		// A fifth of the rows match, and lie together.
		"SELECT sum(length(pad)) FROM jobs WHERE run_at > now() - interval '2400 min'": fix.Helps,
		"SELECT id FROM jobs WHERE run_at < now() AND pad LIKE '%y%'":                  fix.NothingHelped,
	} {
		result, err := b.explain(sql)
		if err != nil {
			t.Fatal(err)
		}
		if f := result.Findings[0].Fix; f == nil || f.Status != want || *f.Proved || len(f.Tried) == 0 || (len(f.SQL) > 0) != (want == fix.Helps) {
			t.Errorf("%s: %s", sql, dump(result))
		}
	}
}

func TestOtherKindsOfFix(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setUp  []string
		poll   string
		cause  advise.Code
		fix    string
		proved bool
	}{
		"the other side of a join": {
			setUp: []string{"CREATE TABLE tokens (token text)", "INSERT INTO tokens VALUES ('a'), ('b')"},
			poll:  "SELECT j.id FROM tokens t JOIN jobs j ON j.consent_token = t.token", cause: advise.UnindexedJoin, fix: "(consent_token);", proved: true,
		},
		"an index for each branch": {
			poll: "SELECT id FROM jobs WHERE consent_token = 'x' OR run_at > now()", cause: advise.NoIndex, fix: "(run_at);", proved: true,
		},
		"containment": {
			setUp: []string{`ALTER TABLE jobs ADD COLUMN tags jsonb DEFAULT '{"a": 1}'`},
			poll:  `SELECT id FROM jobs WHERE tags @> '{"b": 2}'`, cause: advise.NoIndex, fix: "USING gin (tags)", proved: true,
		},
		"values too long for a B-tree": {
			setUp: []string{"UPDATE jobs SET consent_token = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n) WHERE id = 1"},
			poll:  "SELECT id FROM jobs WHERE consent_token = 'x'", cause: advise.NoIndex, fix: "USING hash (consent_token)", proved: true,
		},
		"children by inheritance": {
			setUp: []string{"CREATE TABLE more (extra int) INHERITS (jobs)", "INSERT INTO more SELECT * FROM ONLY jobs"},
			poll:  "SELECT id FROM jobs WHERE phase = 'new'", cause: advise.NoIndex, fix: "ON public.more", proved: true,
		},
		"a bloated index": {
			setUp: []string{
				"INSERT INTO jobs (phase, worker, run_at) SELECT 'new', 'w', now() + n * interval '1 s' FROM generate_series(1, 100000) n",
				"CREATE INDEX waiting ON jobs (run_at, id) WHERE phase = 'new'", "DELETE FROM jobs WHERE phase = 'new' AND id % 200 <> 0",
			},
			poll: "SELECT count(*) FROM jobs WHERE phase = 'new'", cause: advise.IndexBloat, fix: "REINDEX INDEX CONCURRENTLY public.waiting",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "random_page_cost=1.1")
			admin := b.Connect(t, "postgres")
			execute(t, admin, slices.Concat(queueTable, c.setUp)...)
			flush(t, b.Postgres, admin, "marker")
			execute(t, admin, "VACUUM ANALYZE")
			flush(t, b.Postgres, admin, "marker")
			result, err := b.explain(c.poll)
			f := only(t, result, err, c.cause)
			if f.Fix == nil || proved(f) != c.proved || !strings.Contains(dumpFix(f.Fix), c.fix) {
				t.Fatalf("%s", dump(f))
			}
			execute(t, admin, f.Fix.SQL...)
			if after := pagesOf(t, admin, c.poll); after*10 > *f.PagesPerCall {
				t.Errorf("%v pages after %s", after, dump(f))
			}
		})
	}
}

func TestAnOwnerIsNotLentOurRights(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "CREATE ROLE app", "CREATE VIEW shown AS SELECT id FROM jobs", "ALTER VIEW shown OWNER TO app",
		`CREATE FUNCTION peek() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT count(*) FROM jobs); END'`, "ALTER FUNCTION peek OWNER TO app",
		`CREATE FUNCTION listed() RETURNS SETOF bigint STABLE LANGUAGE sql AS 'SELECT id FROM jobs'`, "ALTER FUNCTION listed OWNER TO app")...)
	asSuperuser := func(o *explain.Options) { o.Server.Credentials.DSN = b.DSN("postgres") }
	polls := []string{"SELECT peek()", "SELECT * FROM listed()", "DELETE FROM shown"}
	for _, poll := range polls {
		if _, err := b.explain(poll, asSuperuser); err == nil || !strings.Contains(err.Error(), "its owner may not read") {
			t.Errorf("%s: %v", poll, err)
		}
	}
	b.Exec(t, "postgres", "GRANT SELECT ON jobs TO app")
	for _, poll := range polls {
		if result, err := b.explain(poll, asSuperuser); err != nil || result.Explained.Pages < 10 {
			t.Errorf("%s, after the grant: %v", poll, err)
		}
	}
}

func TestRowSecurityIsPartOfTheAdviceAndOfNoProof(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "CREATE ROLE app", "GRANT SELECT ON jobs, marker TO app", "ALTER TABLE jobs ENABLE ROW LEVEL SECURITY",
		"CREATE POLICY own ON jobs USING (worker = current_setting('app.worker'))")...)
	app := b.Connect(t, "postgres")
	execute(t, app, "SET ROLE app", "SET app.worker = 'other'")
	const poll = "SELECT pad FROM jobs WHERE run_at < now()"
	result := b.watch(b.DSN("postgres"), app, b.polling(app, 10, poll), proving)
	f := only(t, result, nil, advise.NoIndex)
	if proved(f) || !strings.Contains(dump(f.Notes), "row security") {
		t.Fatalf("%s", dump(f))
	}
	b.Exec(t, "postgres", f.Fix.SQL...)
	if after := pagesOf(t, app, poll); after > 10 {
		t.Errorf("%v pages after %s", after, dump(f))
	}
}

func TestAVirtualColumnIsIndexedByItsExpression(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	if b.Major < 18 {
		t.Skip("virtual generated columns are new in PostgreSQL 18")
	}
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "ALTER TABLE jobs ADD ready bool GENERATED ALWAYS AS (pad IS NULL) VIRTUAL",
		"ALTER TABLE jobs ADD twice bigint GENERATED ALWAYS AS (id * 2) STORED", "VACUUM ANALYZE jobs")...)
	result, err := b.explain("SELECT * FROM jobs WHERE ready")
	f := only(t, result, err, advise.NoIndex)
	if !proved(f) || !strings.Contains(dumpFix(f.Fix), "WHERE pad IS NULL") {
		t.Fatalf("%s", dump(f))
	}
	execute(t, b.Connect(t, "postgres"), f.Fix.SQL...)
}

func TestExplainSaysWhatItLeftOut(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "CREATE TABLE attempts (job bigint REFERENCES jobs ON DELETE CASCADE)",
		`CREATE FUNCTION each_id() RETURNS void LANGUAGE plpgsql AS 'BEGIN FOR n IN 1..2000 LOOP PERFORM FROM jobs WHERE id = n; END LOOP; END'`,
		`CREATE FUNCTION each_row(wanted bigint) RETURNS void LANGUAGE plpgsql AS
			'DECLARE n bigint; BEGIN FOR n IN SELECT id FROM jobs WHERE id = wanted LOOP PERFORM FROM jobs WHERE id = n; END LOOP; END'`)...)
	for sql, unknown := range map[string]bool{"SELECT each_id()": true, "SELECT each_row(1)": true, "SELECT each_row(-1)": false} {
		if _, err := b.explain(sql); (err != nil) != unknown || (unknown && !strings.Contains(err.Error(), "in a loop")) {
			t.Errorf("%s: %v", sql, err)
		}
	}
	if result, err := b.explain("DELETE FROM jobs WHERE id = 5"); err != nil || !strings.Contains(dump(result.Warnings), "foreign key attempts_job_fkey") {
		t.Errorf("%v, %s", err, dump(result))
	}
}

// Every unsent row has used up its tries, and the planner takes the two conditions as independent.
func TestGuessesIncludeABacklogThatARangeRejects(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", "CREATE TABLE mail (id bigserial PRIMARY KEY, sent bool NOT NULL, tries int NOT NULL, pad text)",
		"INSERT INTO mail (sent, tries, pad) SELECT n % 10 > 0, CASE WHEN n % 10 > 0 THEN 1 ELSE 3 END, repeat('x', 100) FROM generate_series(1, 30000) n", "VACUUM ANALYZE mail")
	app := b.Connect(t, "postgres")
	f := b.watch(b.readerDSN, app, b.polling(app, 20, "SELECT pad FROM mail WHERE sent = $1 AND tries < $2 ORDER BY id LIMIT 10", false, 3), proving).Findings[0]
	execute(t, app, f.Fix.SQL...)
	if after := pagesOf(t, b.Connect(t, "postgres"), "SELECT pad FROM mail WHERE sent = false AND tries < 3 ORDER BY id LIMIT 10"); !proved(f) || after*10 > *f.PagesPerCall {
		t.Errorf("%v pages after %s", after, dump(f))
	}
}

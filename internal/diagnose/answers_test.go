package diagnose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/input"
)

// queueTable has about 330 pages, and nothing that waits.
var queueTable = []string{
	`CREATE TYPE phase AS ENUM ('new', 'retry', 'done')`,
	`CREATE TABLE jobs (id bigserial PRIMARY KEY, status text NOT NULL DEFAULT 'pending', phase phase NOT NULL, worker text NOT NULL,
		consent_token text, run_at timestamptz NOT NULL, pad text)`,
	`INSERT INTO jobs (status, phase, worker, consent_token, run_at, pad)
		SELECT 'done', 'done', 'host-' || n % 5, md5(n::text), now() - n * interval '1 min', repeat('x', 100) FROM generate_series(1, 12000) n`,
	`VACUUM ANALYZE jobs`,
}

func TestConditionsAreFollowedToTheTable(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "CREATE VIEW all_jobs AS SELECT id, status AS state FROM public.jobs", "CREATE VIEW outer_view AS SELECT * FROM all_jobs",
		"CREATE TABLE done (id bigint PRIMARY KEY)", "CREATE SEQUENCE ticket",
		`CREATE FUNCTION listed() RETURNS SETOF jobs STABLE LANGUAGE sql AS 'SELECT * FROM public.jobs'`,
		`CREATE FUNCTION take() RETURNS bigint LANGUAGE plpgsql AS $$ DECLARE found_id bigint; p public.phase := 'retry'; BEGIN
			SELECT id INTO found_id FROM public.jobs WHERE status = 'pending' FOR UPDATE SKIP LOCKED;
			UPDATE public.jobs SET phase = p WHERE id = found_id; RETURN found_id; END $$`)...)
	polls := []string{
		"WITH j AS (SELECT * FROM jobs) SELECT id FROM j WHERE status = 'pending'",
		"SELECT n FROM (SELECT id AS n, status AS s FROM jobs) j WHERE s = 'pending'",
		"SELECT id FROM outer_view WHERE state = 'pending'",
		"UPDATE all_jobs SET state = 'running' WHERE state = 'pending'",
		"SELECT * FROM (SELECT id, status FROM jobs UNION ALL SELECT id, 'done' FROM done) u WHERE status = 'pending'",
		"SELECT id FROM listed() WHERE status = 'pending'",
		"SELECT take()",
		"SELECT nextval('ticket') FROM jobs WHERE status = 'pending'",
		"INSERT INTO done SELECT id FROM jobs WHERE status = 'pending' ON CONFLICT ON CONSTRAINT done_pkey DO NOTHING RETURNING id",
	}
	if b.Major >= 15 { // MERGE is new in 15
		polls = append(polls, "MERGE INTO done d USING (SELECT id FROM jobs WHERE status = 'pending') j ON j.id = d.id WHEN NOT MATCHED THEN INSERT VALUES (j.id)")
	}
	for _, poll := range polls {
		result, err := b.explain(poll)
		if err != nil {
			t.Errorf("%s: %v", poll, err)
		} else if f := only(t, result, err, advise.NoIndex); !proved(f) || !strings.Contains(dumpFix(f.Fix), "WHERE status = 'pending'") {
			t.Errorf("%s: %s", poll, dump(f))
		}
	}
	result, err := b.explain("WITH j AS MATERIALIZED (SELECT * FROM jobs) SELECT id FROM j WHERE status = 'pending'")
	if f := only(t, result, err, advise.FencedCondition); len(f.Fix.SQL) > 0 {
		t.Errorf("%s", dump(f))
	}
}

func TestARewriteMeansTheSame(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "CREATE INDEX ON jobs (phase)")...)
	for condition, want := range map[string]string{
		"phase::text = ANY (ARRAY['new', 'retry'])":            "phase IN ('new', 'retry')",
		"CAST(phase AS varchar) IN ('new')":                    "phase = 'new'",
		"phase::text = ALL (ARRAY['new', 'retry'])":            "",
		"phase::text <> ANY (ARRAY['done', 'done'])":           "",
		"phase::text = 'no such label'":                        "",
		"phase::text < 'd'":                                    "",
		"phase::varchar(3) = 'new'":                            "",
		"NOT (phase::text = ANY (ARRAY['done', 'new', NULL]))": "",
	} {
		result, err := b.explain("SELECT pad FROM jobs WHERE " + condition)
		if err != nil || len(result.Findings) != 1 {
			t.Fatalf("%s: %v, %s", condition, err, dump(result))
		}
		var got string
		if f := result.Findings[0]; f.Fix != nil && len(f.Fix.Changes) > 0 && (want == "" || (proved(f) && f.Fix.Changes[0].From == condition)) {
			got = f.Fix.Changes[0].To
		}
		if got != want {
			t.Errorf("%s: want the rewrite %q: %s", condition, want, dump(result))
		}
	}
}

func TestOnlyAStateEntersAPredicate(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", queueTable...)
	app := b.Connect(t, "postgres")
	for name, c := range map[string]struct{ poll, secret string }{
		"a token":           {"SELECT id FROM jobs WHERE consent_token = 's3cr3t' AND %d >= 0", "s3cr3t"},
		"a list of IDs":     {"SELECT pad FROM jobs WHERE status = 'pending' AND id NOT IN (77701, 7770%d)", "7770"},
		"a worker":          {"SELECT id FROM jobs WHERE status = 'pending' AND worker <> 'host-3%d'", "host-"},
		"a row comparison":  {"SELECT id FROM jobs WHERE (run_at, id) > (now(), 7770%d)", "7770"},
		"a state that goes": {"SELECT worker FROM jobs WHERE phase = '%s'", "phase ="},
	} {
		// Two pollers, each of which shows its own last call.
		other := b.Connect(t, "postgres")
		calls := []string{fmt.Sprintf(c.poll, 4), fmt.Sprintf(c.poll, 5)}
		if strings.Contains(c.poll, "%s") {
			calls = []string{fmt.Sprintf(c.poll, "new"), fmt.Sprintf(c.poll, "retry")}
		}
		for _, dsn := range []string{b.monitorDSN, b.readerDSN} {
			flush(t, b.Postgres, other, "marker")
			result := b.watch(dsn, app, func() {
				execute(t, other, calls[1])
				b.polling(app, 20, calls[0])()
			}, proving)
			f := only(t, result, nil, advise.NoIndex)
			if f.Fix == nil || len(f.Fix.SQL) == 0 || strings.Contains(dump(f.Fix), c.secret) || proved(f) != (dsn == b.readerDSN) {
				t.Fatalf("%s: %s", name, dump(f))
			}
			execute(t, app, f.Fix.SQL...)
			if after := pagesOf(t, app, calls[1]); after > 10 {
				t.Errorf("%s: %v pages after %s", name, after, dump(f))
			}
			execute(t, app, f.Fix.Undo...)
		}
		b.Disconnect(t, other)
	}
}

func TestACandidateThatFailsLeavesTheOthers(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	// The type xid has no B-tree operator class.
	b.Exec(t, "postgres", append(slices.Clone(queueTable), "ALTER TABLE jobs ADD COLUMN seen xid DEFAULT '1'")...)
	result, err := b.explain("SELECT id FROM jobs WHERE seen = '2' AND status = 'pending' ORDER BY run_at")
	if err != nil || !proved(result.Findings[0]) {
		t.Errorf("%v, %s", err, dump(result))
	}
}

func TestExplainFollowsTheFilesSettings(t *testing.T) {
	b := newBench(t)
	b.Exec(t, "postgres", `CREATE SCHEMA "My App"`, `CREATE TABLE public.jobs (state text)`,
		`CREATE TABLE "My App".jobs AS SELECT n AS id, 'done' AS state FROM generate_series(1, 100000) n`, "ANALYZE")
	explain := func(text string, params ...string) func(*explain.Options) {
		return func(o *explain.Options) {
			var err error
			if o.SQLFile, err = input.ReadSQLFile(strings.NewReader(text)); err != nil {
				t.Fatal(err)
			}
			o.Params = params
		}
	}
	const poll = "SELECT id FROM jobs WHERE state = :state"
	r, err := b.explain("", explain(`BEGIN; SET LOCAL search_path = "My App"; `+poll+"; COMMIT", "state='pending'"))
	if f := only(t, r, err, advise.NoIndex); !proved(f) || !strings.Contains(f.Fix.SQL[0], `"My App".jobs`) {
		t.Error(dump(f))
	}
	if _, err := b.explain("", explain("SET search_path = other; "+poll, "x")); err == nil || !strings.Contains(err.Error(), `relation "jobs" does not exist`) {
		t.Error(err)
	}
}

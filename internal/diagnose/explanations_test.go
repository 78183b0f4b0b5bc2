package diagnose_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
)

// drainedQueue has statistics from a backlog that is gone.
func drainedQueue(t *testing.T) (b bench, app *pgx.Conn) {
	b = newBench(t)
	app = b.Connect(t, "postgres")
	for _, sql := range []string{
		"CREATE TABLE jobs (id bigserial PRIMARY KEY, status text NOT NULL, pad text DEFAULT repeat('x', 150))", "CREATE INDEX ON jobs (status)",
		"INSERT INTO jobs (status) SELECT CASE WHEN n > 18000 THEN 'pending' ELSE 'done' END FROM generate_series(1, 20000) n",
		"VACUUM ANALYZE jobs", "UPDATE jobs SET status = 'done' WHERE status = 'pending'", "VACUUM jobs",
	} {
		execute(t, app, sql)
		flush(t, b.Postgres, app, "marker")
	}
	return b, app
}

func hasSQL(f report.Finding) bool { return f.Fix != nil && len(f.Fix.SQL) > 0 }

func TestStaleStatisticsAreNotTakenForAGenericPlan(t *testing.T) {
	t.Parallel()
	b, app := drainedQueue(t)
	const literal = "SELECT id FROM jobs WHERE status = 'pending' ORDER BY id LIMIT 10"
	f := b.watch(b.readerDSN, app, b.polling(app, 10, literal), proving).Findings[0]
	if !proved(f) || !slices.Equal(f.Fix.SQL, []string{"ANALYZE public.jobs;"}) {
		t.Errorf("with a literal: %s", dump(f))
	}

	unprepared := b.polling(app, 10, "SELECT pad FROM jobs WHERE status = $1 ORDER BY id LIMIT 10", pgx.QueryExecModeExec, "pending")
	f = b.watch(b.readerDSN, app, unprepared, proving).Findings[0]
	if !proved(f) || !strings.Contains(dump(f.Causes), string(advise.StaleStatistics)) || !strings.Contains(dump(f.Fix.Assumes), "compared with status") {
		t.Fatalf("%s", dump(f))
	}
	execute(t, app, f.Fix.SQL...)
	if after := pagesOf(t, app, literal); after > 10 {
		t.Errorf("%v pages after %s", after, dump(f))
	}
}

func TestTheRealPlanIsCheckedWhenTheCountersDisagree(t *testing.T) {
	t.Parallel()
	b, _ := drainedQueue(t)
	server, err := postgres.NewServer(postgres.Credentials{DSN: b.readerDSN})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	s, err := diagnose.FromFile(t.Context(), server, monitor.Options{}, input.SQLFile{SQL: "SELECT id FROM jobs WHERE status = 'pending' ORDER BY id LIMIT 10"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Sandbox(t.Context(), patientLimits(), func(ctx context.Context, box *sandbox.Sandbox) error {
		m, err := box.Measure(ctx, s.Statement.Queries[0])
		s.Pages, s.Accesses, s.CountersAgree = m.Pages, m.Accesses(s.Catalog()), false
		return err
	}); err != nil {
		t.Fatal(err)
	}
	f := s.Prove(t.Context(), diagnose.ProofOptions{Prove: true, Limits: patientLimits()}).Fix
	if f == nil || f.Proof == nil || f.Proof.Status != fix.Proved || !slices.Equal(f.SQL(), []string{"ANALYZE public.jobs;"}) {
		t.Errorf("%s", dump(f))
	}
}

func TestAPatternMayStartWithAWildcard(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", queueTable...)
	app := b.Connect(t, "postgres")
	f := b.watch(b.readerDSN, app, b.polling(app, 10, "SELECT id FROM jobs WHERE consent_token LIKE $1", "%secret%"), proving).Findings[0]
	if f.Fix == nil || !strings.Contains(dump(f.Fix.Assumes), "wildcard") || strings.Contains(dump(f), "secret") {
		t.Fatalf("%s", dump(f))
	}
	execute(t, app, f.Fix.SQL...)
	if after := pagesOf(t, app, "SELECT id FROM jobs WHERE consent_token LIKE '%secret%'"); hasSQL(f) && after*5 > *f.PagesPerCall {
		t.Errorf("%v pages after %s", after, dump(f))
	}
}

// Before PostgreSQL 19 the setting is only a placeholder, which is stored in the same way.
func TestAPinnedPlanGetsNoSQL(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", queueTable...)
	app := b.Connect(t, "postgres")
	work := b.polling(app, 10, "SELECT id FROM jobs WHERE status = 'pending'")
	execute(t, app, "ALTER DATABASE postgres SET pg_stash_advice.stash_name = 'pinned'")
	if f := b.watch(b.readerDSN, app, work, proving).Findings[0]; hasSQL(f) || !strings.Contains(dump(f.Notes), "pg_stash_advice.stash_name") {
		t.Errorf("%s", dump(f))
	}
	execute(t, app, "ALTER ROLE CURRENT_USER SET pg_stash_advice.stash_name = ''")
	if f := b.watch(b.readerDSN, app, work, proving).Findings[0]; !proved(f) {
		t.Errorf("with the role's own empty setting: %s", dump(f))
	}
}

// The copy costs as much if the child table is read, but the counters show that it is not.
func TestValuesThatReadAnotherTableAreRuledOut(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	app := b.Connect(t, "postgres")
	execute(t, app, "CREATE TABLE parent (id int PRIMARY KEY, seen int, pad text)", "CREATE TABLE child (id int PRIMARY KEY, kind int, pad text)",
		"INSERT INTO parent SELECT n, n, repeat('x', 200) FROM generate_series(1, 10000) n", "INSERT INTO child SELECT id, id % 2, pad FROM parent")
	flush(t, b.Postgres, app, "marker")
	execute(t, app, "VACUUM ANALYZE")
	const poll = "DELETE FROM child WHERE kind = $1 AND id IN (SELECT id FROM parent WHERE seen < $2)"
	f := b.watch(b.readerDSN, app, b.polling(app, 10, poll, pgx.QueryExecModeExec, 1, 0), proving).Findings[0]
	if !proved(f) || len(f.Fix.SQL) != 1 || !strings.Contains(f.Fix.SQL[0], "parent (seen") {
		t.Errorf("%s", dump(f))
	}
}

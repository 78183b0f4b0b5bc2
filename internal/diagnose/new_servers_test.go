package diagnose_test

import (
	"context"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/stats"
)

func (b bench) subject(sql string, params ...string) *diagnose.Subject {
	b.t.Helper()
	server, err := postgres.NewServer(postgres.Credentials{DSN: b.readerDSN})
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(server.Close)
	s, err := diagnose.FromFile(b.t.Context(), server, monitor.Options{}, input.SQLFile{SQL: sql}, values(params...))
	if err == nil {
		err = s.Sandbox(b.t.Context(), patientLimits(), func(ctx context.Context, box *sandbox.Sandbox) error {
			m, err := box.Measure(ctx, s.Statement.Queries[0])
			s.Pages, s.Accesses = m.Pages, m.Accesses(s.Catalog())
			return err
		})
	}
	if err != nil {
		b.t.Fatal(err)
	}
	return s
}

func TestAMeasurementCountsIndexesByTheirOwnFunctions(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.SplitCounters(t, "idx_")
	b.Exec(t, "postgres", "CREATE TABLE keyed (id int PRIMARY KEY, pad text)", "INSERT INTO keyed SELECT generate_series(1, 5000)", "ANALYZE keyed")
	s := b.subject("SELECT pad FROM keyed WHERE id = 2500")
	table := s.Catalog().Roots()[0]
	if index := s.Accesses[table.Indexes[0].OID]; index.Scans != 1 || index.Tuples != 1 || index.Fetched != 1 || index.Pages == 0 || s.Accesses[table.OID].Pages != 1 {
		t.Errorf("%+v", s.Accesses)
	}
}

func TestPlanCountsDecideWhichPlansExplainTheCost(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Exec(t, "postgres", "CREATE TABLE jobs (id int PRIMARY KEY, lane int, pad text DEFAULT repeat('x', 150))", "CREATE INDEX ON jobs (lane)",
		"INSERT INTO jobs SELECT n, n % 2 FROM generate_series(1, 10000) n", "VACUUM ANALYZE jobs")
	s := b.subject("SELECT pad FROM jobs WHERE lane = $1 LIMIT 1", "7")
	prove := func(calls stats.PlanCalls) string {
		s.PlanCalls = calls
		advice := s.Prove(t.Context(), diagnose.ProofOptions{Prove: true, Limits: patientLimits()})
		said := []any{advice.Causes, advice.Notes}
		if advice.Fix != nil {
			said = append(said, advice.Fix.SQL(), advice.Fix.Remarks)
		}
		return dump(said)
	}
	if got := prove(stats.PlanCalls{Generic: 95, Custom: 5}); !strings.Contains(got, "a generic plan for 95 of 100 calls") || !strings.Contains(got, "force_custom_plan") {
		t.Errorf("with generic plans: %s", got)
	}
	if got := prove(stats.PlanCalls{Custom: 100}); strings.Contains(got, "generic_plan") || strings.Contains(got, "force_custom_plan") || !strings.Contains(got, "a fresh copy") {
		t.Errorf("with custom plans: %s", got)
	}
}

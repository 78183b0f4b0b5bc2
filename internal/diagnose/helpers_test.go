package diagnose_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/advise"
	"github.com/pgflatline/pgflatline/internal/diagnose"
	"github.com/pgflatline/pgflatline/internal/explain"
	"github.com/pgflatline/pgflatline/internal/input"
	"github.com/pgflatline/pgflatline/internal/live"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/query"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sandbox"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// flush makes a connection's counters show at once, or as soon as the version allows.
func flush(t *testing.T, pg *testenv.Postgres, conn *pgx.Conn, marker string) {
	t.Helper()
	// Before 15 the wait takes many readings, which must not count as statements of the connection's role.
	reader := conn
	if pg.Major < 15 {
		reader = pg.Connect(t, conn.Config().Database)
		defer pg.Disconnect(t, reader)
	}
	read := func() (scans int64) {
		if err := reader.QueryRow(t.Context(), "SELECT pg_stat_get_numscans($1::regclass)", marker).Scan(&scans); err != nil {
			t.Fatal(err)
		}
		return scans
	}
	before := read()
	execute(t, conn, "SELECT FROM "+marker)
	testenv.Eventually(t, "the counters to arrive", func() error {
		if pg.Major >= 15 {
			execute(t, conn, "SELECT pg_stat_force_next_flush()")
		} else if err := conn.Ping(t.Context()); err != nil { // a backend reports when it goes idle
			return err
		}
		if read() == before {
			return fmt.Errorf("still %d", before)
		}
		return nil
	})
}

func execute(t *testing.T, conn *pgx.Conn, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
	}
}

// A bench is a server with a role that has only pg_monitor, and one that may also read every table.
type bench struct {
	*testenv.Postgres
	t                     *testing.T
	monitorDSN, readerDSN string
}

func newBench(t *testing.T, settings ...string) bench {
	pg := testenv.StartPostgres(t, append(settings, "autovacuum_naptime=1h", "max_parallel_workers_per_gather=0")...)
	b := bench{Postgres: pg, t: t, monitorDSN: pg.MonitorDSN(t), readerDSN: pg.DSNAs("reader", "reader", "postgres")}
	pg.Exec(t, "postgres", "CREATE ROLE reader LOGIN PASSWORD 'reader' IN ROLE pg_monitor", "CREATE TABLE marker ()",
		"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader", "ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader")
	return b
}

// watch diagnoses a window in which work is done exactly once, and its counters have arrived.
// Only the window's end waits, so that the figures are exact however slow the machine is.
func (b bench) watch(dsn string, app *pgx.Conn, work func(), change ...func(*live.Options)) *report.Diagnosis {
	b.t.Helper()
	flush(b.t, b.Postgres, app, "public.marker")
	options := live.Options{Server: monitor.DefaultOptions(), Window: 300 * time.Millisecond, ProofOptions: diagnose.ProofOptions{Limits: patientLimits()}}
	options.Server.Credentials.DSN, options.Server.Thresholds.PagesPerSecond = dsn, 50
	once := sync.OnceFunc(work)
	options.Progress = func(string) { once() }
	for _, apply := range change {
		apply(&options)
	}
	result, err := live.Watch(b.t.Context(), options)
	if err != nil {
		b.t.Fatal(err)
	}
	return report.Watched("", result, nil)
}

// polling leaves the poll as the connection's last statement, where pg_stat_activity shows it.
func (b bench) polling(app *pgx.Conn, calls int, sql string, args ...any) func() {
	return func() {
		for n := range calls {
			if n == calls-1 {
				flush(b.t, b.Postgres, app, "public.marker")
			}
			if _, err := app.Exec(context.Background(), sql, args...); err != nil {
				b.t.Fatalf("%s: %v", sql, err)
			}
		}
	}
}

// patientLimits keep a busy machine from cutting a search short.
func patientLimits() sandbox.Limits {
	limits := sandbox.DefaultLimits()
	limits.Timeout = 10 * time.Minute
	return limits
}

func proving(o *live.Options) { o.Prove = true }

func (b bench) explain(sql string, change ...func(*explain.Options)) (*report.Diagnosis, error) {
	options := explain.Options{Server: monitor.Options{Credentials: postgres.Credentials{DSN: b.readerDSN}}, SQLFile: input.SQLFile{SQL: sql}, MaxPages: diagnose.DefaultMaxPages}
	options.Prove, options.Limits = true, patientLimits()
	for _, apply := range change {
		apply(&options)
	}
	result, err := explain.Run(b.t.Context(), options)
	if err != nil {
		return nil, err
	}
	return report.Explanation(result, options.MaxPages), nil
}

// pagesOf runs a statement often enough to settle its plan, and returns the pages of one more run.
func pagesOf(t *testing.T, conn *pgx.Conn, sql string) float64 {
	t.Helper()
	var plan string
	for range 8 {
		if err := conn.QueryRow(t.Context(), "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+sql, pgx.QueryExecModeSimpleProtocol).Scan(&plan); err != nil {
			t.Fatal(err)
		}
	}
	var plans []struct {
		Plan struct {
			Hit  float64 `json:"Shared Hit Blocks"`
			Read float64 `json:"Shared Read Blocks"`
		}
	}
	if err := json.Unmarshal([]byte(plan), &plans); err != nil {
		t.Fatal(err)
	}
	return plans[0].Plan.Hit + plans[0].Plan.Read
}

func values(texts ...string) (all []query.Value) {
	for _, text := range texts {
		all = append(all, query.Value{Text: text})
	}
	return all
}

func only(t *testing.T, r *report.Diagnosis, err error, want ...advise.Code) report.Finding {
	t.Helper()
	if err != nil || len(r.Findings) != 1 || len(r.Unexplained) > 0 {
		t.Fatalf("want one finding, got %v: %s", err, dump(r))
	}
	var got []advise.Code
	for _, c := range r.Findings[0].Causes {
		got = append(got, c.Code)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("causes %v, want %v: %s", got, want, dump(r))
	}
	return r.Findings[0]
}

func proved(f report.Finding) bool { return f.Fix != nil && f.Fix.Proved != nil && *f.Fix.Proved }

func dump(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

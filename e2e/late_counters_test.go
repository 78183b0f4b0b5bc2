package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// startWithCountedOutbox waits for the load's counters, which would be mixed with a window's. Before PostgreSQL 15 they can be half a second late.
func startWithCountedOutbox(t *testing.T, setup ...string) *testenv.Postgres {
	t.Helper()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", slices.Concat(createOutbox, setup)...)
	conn := pg.Connect(t, "postgres")
	testenv.Eventually(t, "the load to be counted", func() error {
		return conn.QueryRow(t.Context(), "SELECT FROM pg_stat_user_tables WHERE n_tup_ins > 0 AND vacuum_count > 0 AND analyze_count > 0").Scan()
	})
	return pg
}

func TestScansThatAreCountedLateAreNoFinding(t *testing.T) {
	t.Parallel()
	pg := startWithCountedOutbox(t)
	// pg_stat_statements has these calls at once. The table's counters get them when the transaction is over.
	conn := pg.Connect(t, "postgres")
	for _, sql := range append([]string{"BEGIN"}, slices.Repeat([]string{outboxPoll}, 50)...) {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	diagnose := testenv.StartProcess(t, nil, testenv.Binary(t), "diagnose", "--window=4s", "--dsn", pg.MonitorDSN(t))
	expectOutput(t, diagnose, "Watching the server")
	pg.Disconnect(t, conn)
	if exitCode := diagnose.Wait(); exitCode != 0 || !strings.Contains(diagnose.Stdout(), "Table public.outbox in database postgres had long scans") {
		t.Errorf("exit %d:\n%s", exitCode, diagnose.Output())
	}
}

func TestUnexplainedReadsThatGoOnAreReported(t *testing.T) {
	t.Parallel()
	pg := startWithCountedOutbox(t)
	conn := pg.Connect(t, "postgres")
	if _, err := conn.Exec(t.Context(), "SET pg_stat_statements.track = none"); err != nil {
		t.Fatal(err)
	}
	keepRunning(t, conn, outboxPoll, 100*time.Millisecond)
	if d, exitCode := diagnoseJSON(t, pg.MonitorDSN(t), "--window=4s"); exitCode != 1 || len(d.Unexplained) != 1 || len(d.Warnings) > 0 {
		t.Errorf("exit %d: %+v", exitCode, d)
	}
}

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestDiagnoseSaysWhenItsWindowWasTooShort(t *testing.T) {
	t.Parallel()
	pg := startWithCountedOutbox(t)
	pg.Exec(t, "postgres", outboxPoll, outboxPoll, outboxPoll)
	dsn, app := pg.MonitorDSN(t), pg.Connect(t, "postgres")
	expect := func(when string, wantCode int, want string, inWindow ...string) {
		t.Helper()
		process := testenv.StartProcess(t, nil, testenv.Binary(t), "diagnose", "--dsn", dsn, "--window=4s", "--pages-per-second=20")
		expectOutput(t, process, "Watching")
		for _, sql := range inWindow {
			if _, err := app.Exec(t.Context(), sql); err != nil {
				t.Fatal(err)
			}
		}
		if code := process.Wait(); code != wantCode || !strings.Contains(process.Output(), want) {
			t.Errorf("%s, exit %d:\n%s", when, code, process.Output())
		}
	}
	expect("with one call in the window", 2, "--window=3m0s", outboxPoll)
	expect("once the poll has stopped, beside a report's first run", 0, "No findings", "SELECT sum(id) FROM outbox")
	pg.Exec(t, "postgres", "CREATE INDEX ON outbox (id) WHERE status = 'pending'")
	expect("after the fix", 0, "No findings", outboxPoll)
}

func TestDiagnoseFindsOneCostlyCallerAmongCheapOnes(t *testing.T) {
	t.Parallel()
	pg := startWithCountedOutbox(t)
	pg.Exec(t, "postgres", "UPDATE outbox SET topic = 'large' WHERE id > 100", "CREATE INDEX ON outbox (topic)", "VACUUM FULL ANALYZE outbox")
	const poll = "SELECT id FROM outbox WHERE status = 'pending' AND topic = "
	keepRunning(t, pg.Connect(t, "postgres"), strings.Repeat(poll+"'t1';", 10)+poll+"'large'", 100*time.Millisecond)
	output, code := run(t, nil, "diagnose", "--dsn", pg.MonitorDSN(t), "--window=8s")
	if words := strings.Join(strings.Fields(output), " "); code != 1 || !strings.Contains(words, "for its costly calls alone") || !strings.Contains(words, "log_min_duration_statement") {
		t.Errorf("exit %d:\n%s", code, output)
	}
}

package e2e

import (
	"flag"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

var quietFor = flag.Duration("quiet-for", 15*time.Second, "how long TestAHealthyServerRaisesNothing runs pgbench")

// The scale and the scrape interval grow with the duration: ten minutes get a million accounts and a scrape every 15 seconds.
func TestAHealthyServerRaisesNothing(t *testing.T) {
	t.Parallel()
	const scrapes = 40
	interval := max(*quietFor/scrapes, time.Second)
	pg := testenv.StartPostgres(t, "autovacuum=on", "autovacuum_naptime="+strconv.Itoa(int(interval.Seconds())), "autovacuum_vacuum_scale_factor=0.002", "autovacuum_analyze_scale_factor=0.002")
	start := func(tool string, args ...string) *testenv.Process {
		return testenv.StartProcess(t, nil, filepath.Join(pg.BinDir, tool), append(args, pg.DSN("postgres"))...)
	}
	finish := func(process *testenv.Process) {
		if process.Wait() != 0 {
			t.Fatal(process.Output())
		}
	}
	finish(start("pgbench", "--initialize", "--scale", strconv.Itoa(max(int(quietFor.Minutes()), 2))))
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t))
	bench := start("pgbench", "--client=2", "--rate=200", "--time", strconv.Itoa(int(quietFor.Seconds())))

	var list report.FindingList
	for n, end, ticks := 1, time.Now().Add(*quietFor), time.Tick(interval); time.Now().Before(end); n++ {
		switch n % 12 {
		case 3:
			finish(start("pg_dump", "--file", filepath.Join(t.TempDir(), "dump")))
		case 6:
			pg.Exec(t, "postgres", "CREATE INDEX CONCURRENTLY built ON pgbench_accounts (bid)", "DROP INDEX CONCURRENTLY built")
		}
		<-ticks
		expectHealthy(t, testenv.Scrape(t, exporter.URL+"/metrics"))
		if getJSON(t, exporter.URL+"/api/v1/findings", &list); len(list.Findings)+len(list.Unexplained)+len(list.Cleared) > 0 {
			t.Fatalf("at scrape %d: %+v", n, list)
		}
		if queues := listQueues(t, exporter); len(queues) > 0 {
			t.Fatalf("at scrape %d, these are listed as queues: %+v", n, queues)
		}
	}
	finish(bench)
	var autovacuums int
	if err := pg.Connect(t, "postgres").QueryRow(t.Context(), "SELECT sum(autovacuum_count) FROM pg_stat_user_tables").Scan(&autovacuums); err != nil || autovacuums == 0 || list.Verdict != detect.AllClear {
		t.Errorf("the verdict is %s, after %d autovacuums (%v)", list.Verdict, autovacuums, err)
	}
	t.Logf("%d autovacuums\n%s", autovacuums, bench.Stdout())
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/fix"
	"github.com/pgflatline/pgflatline/internal/report"
	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func diagnoseJSON(t *testing.T, dsn string, args ...string) (d report.Diagnosis, exitCode int) {
	t.Helper()
	process := testenv.StartProcess(t, nil, testenv.Binary(t), append([]string{"diagnose", "--format=json", "--dsn", dsn}, args...)...)
	exitCode = process.Wait()
	if err := json.Unmarshal([]byte(process.Stdout()), &d); err != nil {
		t.Fatalf("exit %d, %v:\n%s", exitCode, err, process.Output())
	}
	return d, exitCode
}

// keepCycling sends the statements one after the other, round and round, until the test ends.
func keepCycling(t *testing.T, conn *pgx.Conn, statements []string, every time.Duration) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for n, ticks := 0, time.Tick(every); t.Context().Err() == nil; n++ {
			if _, err := conn.PgConn().Exec(t.Context(), statements[n%len(statements)]).ReadAll(); err != nil && t.Context().Err() == nil {
				t.Errorf("%s: %v", statements[n%len(statements)], err)
				return
			}
			<-ticks
		}
	})
}

func TestTenantsAreOneFindingWithAFixForEachSchema(t *testing.T) {
	t.Parallel()
	for style, c := range map[string]struct {
		tenants int
		poll    string
	}{
		"search_path":     {300, "SET search_path = %s; SELECT id FROM outbox WHERE status = 'pending' ORDER BY id LIMIT 10"},
		"qualified names": {40, "SELECT id FROM %s.outbox WHERE status = 'pending' ORDER BY id LIMIT 10"},
	} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			pg := testenv.StartPostgres(t, "autovacuum=off")
			var setup, polls []string
			for n := range c.tenants {
				schema := fmt.Sprintf(`"Tenant %d"`, n)
				setup, polls = append(setup, fmt.Sprintf(`CREATE SCHEMA %s; CREATE TABLE %[1]s.outbox (id int, status text, payload text) WITH (fillfactor = 10);
					INSERT INTO %[1]s.outbox SELECT n, 'sent', repeat('x', 60) FROM generate_series(1, 1200) n; ANALYZE %[1]s.outbox`, schema)), append(polls, fmt.Sprintf(c.poll, schema))
			}
			// The costliest tenant's table differs, and has taken the name that the others' index gets.
			pg.Exec(t, "postgres", append(setup, `CREATE INDEX outbox_pending ON "Tenant 7".outbox (payload) WHERE id < 0`,
				`INSERT INTO "Tenant 7".outbox TABLE "Tenant 6".outbox`,
				// One tenant is not polled, and one table has only the name in common.
				`CREATE SCHEMA idle; CREATE TABLE idle.outbox (LIKE "Tenant 6".outbox)`, "CREATE SCHEMA archive; CREATE TABLE archive.outbox (status text)")...)
			dsn := pg.MonitorDSN(t)
			keepCycling(t, pg.Connect(t, "postgres"), polls, 2*time.Second/time.Duration(c.tenants))
			exporter := testenv.StartExporter(t, "--dsn", dsn, "--collect.min-interval=2s")
			fingerprint := sqltext.FingerprintOf("SELECT id FROM outbox WHERE status = 'pending' ORDER BY id LIMIT 10").String()
			if pg.Major >= 18 && c.tenants < 100 {
				fingerprint = sqltext.FingerprintOf(polls[0]).String() // the one entry has the first text
			}
			testenv.Eventually(t, "one finding", func() error {
				info := testenv.Scrape(t, exporter.URL+"/metrics").Find("pgflatline_finding_info")
				if len(info) != 1 || info[0].Labels["fingerprint"] != fingerprint || info[0].Labels["relname"] != "outbox" || info[0].Labels["schemaname"] != "" {
					return fmt.Errorf("%v", info)
				}
				return nil
			})

			d, exitCode := diagnoseJSON(t, pg.DSN("postgres"), "--fingerprint", fingerprint, "--prove", "--window=6s")
			if exitCode != 1 || len(d.Findings) != 1 || d.Findings[0].Fix == nil {
				t.Fatalf("exit %d: %+v", exitCode, d)
			}
			f := d.Findings[0]
			if f.Fix.Status != fix.Proved || len(f.Schemas) != c.tenants || !strings.Contains(strings.Join(f.Notes, " "), "--prove measured only schema") {
				t.Fatalf("%d schemas, %s, notes %q", len(f.Schemas), f.Fix.Status, f.Notes)
			}
			indexes := func() (n int) {
				const sql = "SELECT count(*) FROM pg_indexes WHERE tablename = 'outbox' AND indexdef LIKE '%status%'"
				if err := pg.Connect(t, "postgres").QueryRow(t.Context(), sql).Scan(&n); err != nil {
					t.Fatal(err)
				}
				return n
			}
			if pg.Exec(t, "postgres", f.Fix.SQL...); indexes() != c.tenants+1 {
				t.Errorf("the fix built %d indexes", indexes())
			}
			if after, exitCode := diagnoseJSON(t, dsn, "--window=2s"); exitCode != 0 {
				t.Errorf("after the fix: %+v", after)
			}
			if pg.Exec(t, "postgres", f.Fix.Undo...); indexes() != 0 {
				t.Errorf("the undo left %d indexes", indexes())
			}
		})
	}
}

func TestAcceptedFindings(t *testing.T) {
	t.Parallel()
	pg := startWithCountedOutbox(t)
	dsn, file := pg.MonitorDSN(t), writeFile(t, "accept.yml", "")
	keepRunning(t, pg.Connect(t, "postgres"), outboxPoll, 100*time.Millisecond)
	config := writeFile(t, "targets.yml", fmt.Sprintf("targets: [{name: main, dsn: %q}]", dsn))
	exporter := testenv.StartExporter(t, "--config.file", config, "--accept.file", file, "--collect.min-interval=0s")
	expect := func(content string, accepted float64) {
		t.Helper()
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		exporter.Signal(syscall.SIGHUP)
		testenv.Eventually(t, "the gauges", func() error {
			scraped := testenv.Scrape(t, exporter.URL+"/probe?target=main")
			got, exists := scraped.Value("pgflatline_finding_accepted")
			if exempt := scraped.Find("pgflatline_statement_exempt", "reason", "accepted"); !exists || got != accepted || float64(len(exempt)) != accepted {
				return fmt.Errorf("accepted is %v (%v), exempt %v", got, exists, exempt)
			}
			return nil
		})
	}
	expect("", 0)

	diagnose := []string{"diagnose", "--window=2s", "--config.file", config, "--accept.file", file}
	output, exitCode := run(t, nil, diagnose...)
	entry := regexp.MustCompile(`(?m)^- fingerprint:.*\n(  .*\n)+`).FindString(output)
	if exitCode != 1 || !strings.Contains(entry, `target: "main"`) || !strings.Contains(entry, `table: "public.outbox"`) {
		t.Fatalf("exit %d:\n%s", exitCode, output)
	}
	entry = regexp.MustCompile(`reason: .*`).ReplaceAllString(entry, "reason: <b>Known</b>")
	expect("\ufeff"+strings.ReplaceAll(entry, "\n", " \t\r\n"), 1)
	if output, exitCode := run(t, nil, diagnose...); exitCode != 0 || !strings.Contains(output, "<b>Known</b>") {
		t.Errorf("exit %d:\n%s", exitCode, output)
	}
	var list report.FindingList
	getJSON(t, exporter.URL+"/api/v1/findings", &list)
	if list.Verdict == detect.HasFindings || len(list.Findings) != 0 || len(list.Accepted) != 1 {
		t.Errorf("%+v", list)
	}
	if _, page := fetch(t.Context(), http.DefaultClient, exporter.URL); !strings.Contains(page, "&lt;b&gt;Known") {
		t.Errorf("the page lacks the reason:\n%s", page)
	}

	expect("- table: outbox\n  reasn: typo\n", 1)
	expectOutput(t, exporter.Process, "line 2: unknown key")
	for _, limit := range []string{"expires: 2020-01-01", "max_pages_per_second: 10", "target: other", "database: other"} {
		expect("- {table: public.outbox, reason: r, "+limit+"}", 0)
		expect("- {table: public.outbox, reason: r}", 1)
	}
}

func TestDiagnoseSaysWhichThresholdAStatementMisses(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", append(createOutbox, outboxPoll)...)
	var queryID string
	if err := pg.Connect(t, "postgres").QueryRow(t.Context(), "SELECT queryid::text FROM pg_stat_statements WHERE query LIKE 'SELECT id, payload%'").Scan(&queryID); err != nil {
		t.Fatal(err)
	}
	keepRunning(t, pg.Connect(t, "postgres"), outboxPoll, 100*time.Millisecond)
	d, exitCode := diagnoseJSON(t, pg.MonitorDSN(t), "--queryid="+queryID, "--pages-per-second=900000", "--busy-cores=10", "--window=2s")
	if said := strings.Join(d.Warnings, " "); exitCode != 0 || !strings.Contains(said, "is under --pages-per-second=900000") || strings.Contains(said, "--pages-per-work") {
		t.Errorf("exit %d: %s", exitCode, said)
	}
}

func TestDiagnoseFixesPollsThatUsedToHide(t *testing.T) {
	t.Parallel()
	const aliased = "SELECT id FROM %s o WHERE status = 'pending'"
	for name, c := range map[string]struct {
		setup []string
		poll  string
	}{
		"INSERT … SELECT": {[]string{"CREATE TABLE moved (id bigint)"}, "INSERT INTO moved SELECT id FROM outbox WHERE status = 'pending'"},
		"an alias first used for a healthy table": {
			[]string{"CREATE TABLE healthy (LIKE outbox)", fmt.Sprintf(aliased, "healthy")}, fmt.Sprintf(aliased, "outbox"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pg := startWithCountedOutbox(t, c.setup...)
			keepCycling(t, pg.Connect(t, "postgres"), []string{c.poll}, 100*time.Millisecond)
			d, _ := diagnoseJSON(t, pg.MonitorDSN(t), "--window=4s")
			if len(d.Findings) != 1 || len(d.Unexplained) > 0 || d.Findings[0].Fix == nil || !strings.Contains(strings.Join(d.Findings[0].Fix.SQL, ""), "ON public.outbox") {
				t.Errorf("%+v", d)
			}
		})
	}
}

package e2e

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// startPgBouncer pools in transaction mode, and returns the monitoring role's DSN through it.
func startPgBouncer(t *testing.T, pg *testenv.Postgres, poolSize int) string {
	t.Helper()
	dsn, err := url.Parse(pg.MonitorDSN(t))
	if err != nil {
		t.Fatal(err)
	}
	password, _ := dsn.User.Password()
	dsn.Host = testenv.FreeAddress(t)
	dir := scratchDir(t)
	for name, content := range map[string]string{
		"users.txt": fmt.Sprintf("%q %q\n", dsn.User.Username(), password),
		"pgbouncer.ini": fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\n"+
			"pool_mode = transaction\ndefault_pool_size = %d\nauth_type = scram-sha-256\nauth_file = %s/users.txt\n", pg.Port, dsn.Port(), poolSize, dir),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{filepath.Join(dir, "pgbouncer.ini")}
	if os.Geteuid() == 0 {
		args = append(args, "--user=nobody")
	}
	testenv.StartProcess(t, nil, testenv.Tool(t, "pgbouncer"), args...)
	testenv.Eventually(t, "PgBouncer to listen", func() error {
		conn, err := net.Dial("tcp", dsn.Host)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return dsn.String()
}

func TestThroughPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE DATABASE shop")
	pg.Exec(t, "shop", append(createOutbox, outboxPoll)...)
	dsn := startPgBouncer(t, pg, 1)
	exporter := testenv.StartExporter(t, "--dsn", dsn, "--collect.min-interval=0s")
	neighbour, err := pgx.Connect(t.Context(), dsn+"&default_query_exec_mode=simple_protocol")
	if err != nil {
		t.Fatal(err)
	}
	defer neighbour.Close(t.Context())

	for range 3 {
		scraped := testenv.Scrape(t, exporter.URL+"/metrics")
		expectHealthy(t, scraped)
		if len(scraped.Find("pgflatline_index_valid", "datname", "shop")) != 1 || !strings.Contains(scraped.Text, "FROM outbox WHERE status = $1") {
			t.Fatalf("series are missing:\n%s", scraped.Text)
		}
		// The pool has one connection, so the neighbour gets the one that we used.
		var settings string
		const sql = "SELECT concat_ws(' ', current_setting('statement_timeout'), current_setting('transaction_read_only'), current_setting('work_mem'))"
		if err := neighbour.QueryRow(t.Context(), sql).Scan(&settings); err != nil || settings != "0 off 4MB" {
			t.Errorf("the neighbour has %q, %v", settings, err)
		}
	}
}

func TestAProofThroughPgBouncerLeavesNothingInThePool(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	dsn := startPgBouncer(t, pg, 2)
	pg.Exec(t, "postgres", append(createOutbox, "GRANT SELECT ON outbox TO monitor")...)
	// The second would meet the first one's tables and prepared statement.
	for range 2 {
		report := runReport(t, "explain", "--prove", "--dsn", dsn, writeFile(t, "poll.sql", outboxPoll))
		if len(report.Findings) != 1 || !report.Findings[0].Fix.Proved {
			t.Fatal(report.output)
		}
	}
	if left := text(t, pg.Connect(t, "postgres"), "SELECT count(*)::text FROM pg_class WHERE relpersistence = 't'"); left != "0" {
		t.Errorf("%s temporary relations are left", left)
	}
}

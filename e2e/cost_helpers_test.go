//go:build bench

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// These read /proc, so the cost benchmarks need Linux.

func procFields(path string) []string {
	content, _ := os.ReadFile(path) // a process that has just ended has no figures
	return strings.Fields(string(content))
}

func field(fields []string, n int) float64 {
	if n >= len(fields) {
		return 0
	}
	value, _ := strconv.ParseFloat(fields[n], 64)
	return value
}

// cpuMillis is the CPU time of a process, of its children, and of those that have ended.
func cpuMillis(pid int) float64 {
	stat := procFields(fmt.Sprintf("/proc/%d/stat", pid))
	total := (field(stat, 15) + field(stat, 16)) * 10
	tasks, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, task := range tasks {
		total += field(procFields(task+"/schedstat"), 0) / 1e6
		for _, child := range procFields(task + "/children") {
			total += field(procFields("/proc/"+child+"/schedstat"), 0) / 1e6
		}
	}
	return total
}

func peakMB(pid int) float64 {
	status := procFields(fmt.Sprintf("/proc/%d/status", pid))
	return field(status, slices.Index(status, "VmHWM:")+1) / 1024
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value / float64(len(values))
	}
	return sum
}

const scaleDatabase = "app"

// startAtScale loads testdata/scale.sql at so many times 5,000 statements, 2,000 tables and 10,000 indexes.
// They are in a database of their own, and the exporter's DSN names postgres.
func startAtScale(b *testing.B, times int) *testenv.Postgres {
	pg := testenv.StartPostgres(b, fmt.Sprint("pg_stat_statements.max=", 10_000*times), "autovacuum=off", "shared_buffers=512MB", "checkpoint_timeout=1h", "max_wal_size=8GB")
	pg.Exec(b, "postgres", "CREATE DATABASE "+scaleDatabase)
	pg.Exec(b, scaleDatabase, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
	load := exec.Command(filepath.Join(pg.BinDir, "psql"), "-Xq", pg.DSN(scaleDatabase), "-f", "../testdata/scale.sql", "-v", "calls=1",
		"-v", fmt.Sprint("statements=", 5000*times), "-v", fmt.Sprint("tables=", 2000*times), "-v", fmt.Sprint("indexes=", 10_000*times))
	if output, err := load.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	pg.Exec(b, scaleDatabase, "VACUUM ANALYZE pg_class, pg_index", "CHECKPOINT")
	return pg
}

// download scrapes as Prometheus does, with gzip, and returns the number of series.
func download(b *testing.B, url string) int {
	request, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", "60")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if text := string(body); err != nil || !strings.Contains(text, "_up 1\n") || strings.Contains(text, `source_success{source="statements"} 0`) {
		b.Fatalf("%s: %v: %.500s", url, err, body)
	}
	return strings.Count(string(body), "\n") - strings.Count(string(body), "\n#") - 1
}

// counterSQL has the peer's queries.
var counterSQL = []struct{ name, columns, from, names, labels string }{
	{"statement", `calls, rows, total_exec_time, total_plan_time, shared_blks_hit, shared_blks_read, shared_blks_dirtied,
		temp_blks_read, temp_blks_written, local_blks_hit, local_blks_read, wal_records, wal_bytes::float8 AS wal_bytes`,
		"pg_stat_statements(false)", "dbid::text, userid::text, queryid::text, toplevel::text", "dbid userid queryid toplevel"},
	{"index", `pg_stat_get_numscans(oid) AS scans, pg_stat_get_tuples_returned(oid) AS tuples_read, pg_stat_get_tuples_fetched(oid) AS tuples_fetched,
		pg_stat_get_blocks_fetched(oid) AS blocks, pg_stat_get_blocks_hit(oid) AS blocks_hit`,
		"pg_class WHERE relkind = 'i' AND oid >= 16384", "relname::text, relpages, relnatts, relchecks", "relname"},
	{"table", `pg_stat_get_blocks_fetched(oid) AS blocks, pg_stat_get_blocks_hit(oid) AS blocks_hit, pg_stat_get_numscans(oid) AS scans,
		pg_stat_get_tuples_returned(oid) AS rows_read, pg_stat_get_tuples_inserted(oid) AS inserted, pg_stat_get_tuples_updated(oid) AS updated,
		pg_stat_get_tuples_deleted(oid) AS deleted, pg_stat_get_live_tuples(oid) AS live, pg_stat_get_dead_tuples(oid) AS dead`,
		"pg_class WHERE relkind = 'r' AND oid >= 16384", "relname::text, relpages, relnatts, relchecks, relallvisible, reltuples", "relname"},
}

// startPeer runs postgres_exporter with only custom queries, padded with cheap columns to about as many series as ours.
func startPeer(b *testing.B, dsn string) (process *testenv.Process, url string) {
	var queries strings.Builder
	for _, q := range counterSQL {
		fmt.Fprintf(&queries, "%s:\n  query: %q\n  metrics:\n", q.name, "SELECT "+q.names+", "+q.columns+" FROM "+q.from)
		for column := range strings.SplitSeq(q.names+","+q.columns, ",") {
			words := strings.Fields(column)
			name, usage := strings.TrimSuffix(words[len(words)-1], "::text"), "COUNTER"
			if slices.Contains(strings.Fields(q.labels), name) {
				usage = "LABEL"
			}
			fmt.Fprintf(&queries, "    - %s: {usage: %s, description: x}\n", name, usage)
		}
	}
	address := testenv.FreeAddress(b)
	process = testenv.StartProcess(b, []string{"DATA_SOURCE_NAME=" + dsn}, testenv.Tool(b, "prometheus-postgres-exporter", "postgres_exporter"),
		"--web.listen-address", address, "--disable-default-metrics", "--disable-settings-metrics", "--no-collector.bgwriter", "--no-collector.database",
		"--extend.query-path", writeFile(b, "queries.yaml", queries.String()))
	testenv.Eventually(b, "the peer to listen", func() error {
		if status, body := fetch(b.Context(), http.DefaultClient, "http://"+address); status != http.StatusOK {
			return fmt.Errorf("%s", body)
		}
		return nil
	})
	return process, "http://" + address + "/metrics"
}

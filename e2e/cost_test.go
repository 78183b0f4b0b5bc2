//go:build bench

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// A contender is something that reads the counters. pid is 0 for the floor, which has no process of its own.
type contender struct {
	name   string
	pg     *testenv.Postgres
	pid    int
	url    string
	scrape func() (series int)

	series          int
	server, process []float64
	total           float64
}

// floorSQL is the least that shows pages and rows for every statement, index and table.
var floorSQL = []string{
	"SELECT dbid, userid, queryid, toplevel, calls, rows, total_exec_time, shared_blks_hit, shared_blks_read FROM pg_stat_statements(false)",
	`SELECT indexrelid, pg_stat_get_numscans(indexrelid), pg_stat_get_tuples_returned(indexrelid), pg_stat_get_blocks_fetched(indexrelid),
		pg_stat_get_blocks_hit(indexrelid) FROM pg_index`,
	"SELECT oid, pg_stat_get_numscans(oid), pg_stat_get_blocks_fetched(oid), pg_stat_get_blocks_hit(oid) FROM pg_class WHERE relkind = 'r'",
}

func floor(b *testing.B, pg *testenv.Postgres) *contender {
	conn := pg.Connect(b, scaleDatabase).PgConn()
	_ = conn.Exec(b.Context(), "SET work_mem = '64MB'; SET jit = off; SET max_parallel_workers_per_gather = 0").Close()
	return &contender{name: "floor", pg: pg, scrape: func() int {
		for _, sql := range floorSQL {
			if _, err := conn.ExecParams(b.Context(), sql, nil, nil, nil, []int16{1}).Close(); err != nil {
				b.Fatal(err)
			}
		}
		return 0
	}}
}

func ours(b *testing.B, name string, pg *testenv.Postgres, args ...string) *contender {
	exporter := testenv.StartExporter(b, append(args, "--dsn", pg.MonitorDSN(b), "--collect.min-interval=0s")...)
	return &contender{name: name, pg: pg, url: exporter.URL, pid: exporter.PID(), scrape: func() int { return download(b, exporter.URL+"/metrics") }}
}

const warmUp = 5

// takeTurns measures the contenders in turn, so that changes in the machine's load affect all alike, and reports each against the first.
func takeTurns(rounds int, between func(round int), contenders ...*contender) {
	for _, c := range contenders {
		c.server, c.process = nil, nil
	}
	for round := range warmUp + rounds {
		between(round)
		// A backend reports its counters at most once a second.
		time.Sleep(time.Second)
		for _, c := range contenders {
			before := cpuMillis(c.pg.PID())
			c.series = c.scrape()
			// The backends that a scrape opened are still ending.
			time.Sleep(50 * time.Millisecond)
			if round >= warmUp {
				c.server = append(c.server, cpuMillis(c.pg.PID())-before)
			}
			// Read at the same point of each round, so that a collection of garbage after a scrape is counted too.
			if round == warmUp-1 || round == warmUp+rounds-1 {
				c.process = append(c.process, cpuMillis(c.pid))
			}
		}
	}
	base := mean(contenders[0].server)
	for _, c := range contenders {
		server, process := mean(c.server), (c.process[1]-c.process[0])/float64(rounds)
		c.total = server + process
		fmt.Printf("  %-22s server %7.1f ms (%5.2fx)   in all %7.1f ms (%5.2fx)   peak %4.0f MB   %7d series\n",
			c.name, server, server/base, server+process, (server+process)/base, peakMB(c.pid), c.series)
	}
}

// changing runs a different tenth of the statements before each round, twenty new ones, and a bad poll.
func changing(b *testing.B, pg *testenv.Postgres, times int) func(int) {
	pg.Exec(b, scaleDatabase, append(createOutbox, "GRANT SELECT ON outbox TO scale_app")...)
	conn := pg.Connect(b, scaleDatabase)
	if _, err := conn.Exec(b.Context(), "SET ROLE scale_app; SET enable_seqscan = off"); err != nil {
		b.Fatal(err)
	}
	fresh := 0
	return func(round int) {
		var batch strings.Builder
		batch.WriteString(strings.Repeat(outboxPoll+";", 10))
		for n, tables := round%10, 2000*times; n < 5000*times; n += 10 {
			fmt.Fprintf(&batch, "SELECT c0%s FROM scale.t%d WHERE c%d = 1;", strings.Repeat(", c1", n/tables), n%tables, n/tables%5)
		}
		for range 20 {
			fresh++
			fmt.Fprintf(&batch, "SELECT c4 FROM scale.t%d WHERE c%d = 1;", fresh%2000, 3-fresh/2000%3)
		}
		batch.WriteString("SELECT pg_stat_force_next_flush()")
		if _, err := conn.Exec(b.Context(), batch.String(), pgx.QueryExecModeSimpleProtocol); err != nil {
			b.Fatal(err)
		}
	}
}

func tempFiles(b *testing.B, pg *testenv.Postgres) (files int) {
	const sql = "SELECT coalesce(sum(temp_blks_written), 0) FROM pg_stat_statements(false) WHERE userid = 'monitor'::regrole"
	if err := pg.Connect(b, "postgres").QueryRow(b.Context(), sql).Scan(&files); err != nil {
		b.Fatal(err)
	}
	return files
}

// requireAdvice makes sure that the figures include the work on a finding.
func (c *contender) requireAdvice(b *testing.B) {
	if _, body := fetch(b.Context(), http.DefaultClient, c.url+"/api/v1/findings"); !strings.Contains(body, "CREATE INDEX") {
		b.Errorf("%s has no finding with a fix: %.500s", c.name, body)
	}
}

func BenchmarkScrape(b *testing.B) {
	pg := startAtScale(b, 1)
	bare, work := floor(b, pg), changing(b, pg, 1)
	b.Run("defaults", func(b *testing.B) {
		exporter := ours(b, "pgflatline", pg)
		fmt.Println("Changing statements, and a bad poll:")
		takeTurns(40, work, bare, exporter)
		exporter.requireAdvice(b)
		fmt.Println("  Temporary blocks that it wrote:", tempFiles(b, pg))
	})
	b.Run("limits off", func(b *testing.B) {
		// postgres_exporter reads only the database that its DSN names.
		peer, url := startPeer(b, strings.Replace(pg.MonitorDSN(b), "/postgres?", "/"+scaleDatabase+"?", 1))
		takeTurns(5, work, bare, ours(b, "pgflatline", pg, "--statements.limit=0", "--indexes.limit=0", "--tables.limit=0"),
			&contender{name: "postgres_exporter", pg: pg, pid: peer.PID(), scrape: func() int { return download(b, url) }})
	})
}

func BenchmarkIdleDatabases(b *testing.B) {
	few, many := startAtScale(b, 1), startAtScale(b, 1)
	for n := range 300 {
		many.Exec(b, "postgres", fmt.Sprint("CREATE DATABASE idle", n))
	}
	many.Exec(b, "postgres", "CHECKPOINT")
	// After one window, each collection also visits an idle database.
	without, with := ours(b, "pgflatline", few), ours(b, "with 300 idle", many)
	fewWork, manyWork := changing(b, few, 1), changing(b, many, 1)
	for range 2 {
		takeTurns(45, func(round int) { fewWork(round); manyWork(round) }, floor(b, few), without, with)
		fmt.Printf("  300 idle databases take %.2f times the CPU.\n", with.total/without.total)
	}
	with.requireAdvice(b)
}

func BenchmarkTenTimesTheSize(b *testing.B) {
	small, large := startAtScale(b, 1), startAtScale(b, 10)
	usual, tenfold := ours(b, "pgflatline", small), ours(b, "pgflatline, 10 times", large)
	smallWork, largeWork := changing(b, small, 1), changing(b, large, 10)
	atStart := 0
	takeTurns(20, func(round int) {
		if smallWork(round); round == warmUp {
			atStart = tempFiles(b, large)
		}
		largeWork(round)
	}, floor(b, small), usual, tenfold)
	tenfold.requireAdvice(b)
	fmt.Printf("  Ten times the size takes %.1f times the CPU. Temporary blocks: %d at the start, %d since.\n",
		tenfold.total/usual.total, atStart, tempFiles(b, large)-atStart)
}

// BenchmarkFleet has a real Prometheus scrape one server under 100 names, for longer than the window.
func BenchmarkFleet(b *testing.B) {
	const targets, interval, rounds = 100, 15 * time.Second, 24
	pg := startAtScale(b, 1)
	pg.Exec(b, "postgres", "ALTER SYSTEM SET max_connections = 200")
	pg.Restart(b)
	var named []string
	for n := range targets {
		named = append(named, fmt.Sprint("server", n), pg.MonitorDSN(b))
	}
	exporter := testenv.StartExporter(b, "--config.file", writeFile(b, "targets.yaml", targetsFile(named...)))
	prometheus := testenv.StartPrometheus(b, fmt.Sprintf(`
global: {scrape_interval: %s}
scrape_configs: [{job_name: pgflatline, http_sd_configs: [{url: %q}]}]`, interval, exporter.URL+"/api/v1/targets"))

	work, ticks := changing(b, pg, 1), time.Tick(interval)
	for round := range rounds + 1 {
		work(round)
		<-ticks
	}
	value := func(query string) float64 { return float64(prometheus.Query(b, query)[0].Value) }
	_, own := fetch(b.Context(), http.DefaultClient, exporter.URL+"/metrics")
	resident, _ := testenv.ParseMetrics(b, own).Value("process_resident_memory_bytes")
	fmt.Printf("%d targets every %s: peak %.0f MB, now %.0f MB; %.0f scrapes, %.0f failed, slowest %.2f s; %.0f series\n",
		targets, interval, peakMB(exporter.PID()), resident/(1<<20), value("sum(count_over_time(up[5m]))"),
		value("sum(count_over_time(up[5m])) - sum(sum_over_time(pgflatline_up[5m]))"), value("max(max_over_time(scrape_duration_seconds[5m]))"),
		value("sum(scrape_samples_scraped)"))
}

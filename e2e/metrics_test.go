package e2e

import (
	"errors"
	"fmt"
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

// serverViews gives, from the server's own views, the labels (text columns) and values (the rest) that must be exported.
func serverViews(major int) []string {
	ioPrefix := "blk"
	if major >= 17 {
		ioPrefix = "shared_blk"
	}
	return []string{
		fmt.Sprintf(`SELECT queryid::text, calls AS statement_calls_total, rows AS statement_rows_total,
			total_exec_time / 1000 AS statement_exec_seconds_total, total_plan_time / 1000 AS statement_plan_seconds_total,
			shared_blks_hit AS statement_shared_blocks_hit_total, shared_blks_read AS statement_shared_blocks_read_total,
			shared_blks_dirtied AS statement_shared_blocks_dirtied_total,
			temp_blks_read AS statement_temp_blocks_read_total, temp_blks_written AS statement_temp_blocks_written_total,
			%[1]s_read_time / 1000 AS statement_block_read_seconds_total, %[1]s_write_time / 1000 AS statement_block_write_seconds_total,
			wal_records AS statement_wal_records_total, wal_bytes::int8 AS statement_wal_bytes_total
		FROM pg_stat_statements WHERE query LIKE '%%outbox%%'`, ioPrefix),
		`SELECT s.schemaname::text, s.relname::text, s.indexrelname::text, idx_scan AS index_scans_total, idx_tup_read AS index_tuples_read_total,
			idx_tup_fetch AS index_tuples_fetched_total, idx_blks_hit AS index_blocks_hit_total, idx_blks_read AS index_blocks_read_total,
			relpages::int8 * 8192 AS index_size_bytes, indisvalid::int::int8 AS index_valid, (indpred IS NOT NULL)::int::int8 AS index_partial
		FROM pg_stat_user_indexes s JOIN pg_statio_user_indexes USING (indexrelid) JOIN pg_index USING (indexrelid) JOIN pg_class ON oid = indexrelid`,
		`SELECT s.schemaname::text, s.relname::text, heap_blks_hit AS table_heap_blocks_hit_total, heap_blks_read AS table_heap_blocks_read_total,
			idx_blks_hit AS table_index_blocks_hit_total, idx_blks_read AS table_index_blocks_read_total,
			toast_blks_hit AS table_toast_blocks_hit_total, toast_blks_read AS table_toast_blocks_read_total,
			seq_scan AS table_seq_scans_total, seq_tup_read AS table_seq_rows_read_total, n_tup_ins AS table_rows_inserted_total,
			n_tup_upd AS table_rows_updated_total, n_tup_del AS table_rows_deleted_total, n_live_tup AS table_live_rows, n_dead_tup AS table_dead_rows,
			floor(extract(epoch FROM last_vacuum))::int8 AS table_last_vacuum_timestamp_seconds,
			floor(extract(epoch FROM last_analyze))::int8 AS table_last_analyze_timestamp_seconds
		FROM pg_stat_user_tables s JOIN pg_statio_user_tables USING (relid)`,
	}
}

func TestCountersEqualTheServersOwn(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t, "shared_buffers=1MB", "work_mem=64kB", "track_io_timing=on", "pg_stat_statements.track_planning=on")
	pg.Exec(t, "postgres", createOutbox...)
	pg.Exec(t, "postgres", "CREATE INDEX ON outbox (topic) WHERE status = 'published'", outboxPoll,
		"UPDATE outbox SET payload = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000) n) WHERE id < 9",
		"DELETE FROM outbox WHERE id BETWEEN 100 AND 104", "SELECT * FROM outbox ORDER BY payload",
		"UPDATE outbox SET topic = topic WHERE id > 1000", "SELECT sum(length(payload)) FROM outbox",
		"SELECT count(payload) FROM outbox WHERE topic = 't1' AND status = 'published'")
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=0s")
	conn := pg.Connect(t, "postgres")

	var scraped testenv.Metrics
	testenv.Eventually(t, "the counters to match", func() error {
		scraped = testenv.Scrape(t, exporter.URL+"/metrics")
		moved := map[string]bool{}
		for _, sql := range serverViews(pg.Major) {
			if err := compare(t, conn, sql, scraped, moved); err != nil {
				return err
			}
		}
		for name, nonZero := range moved {
			if !nonZero {
				return fmt.Errorf("%s is zero everywhere, which proves nothing", name)
			}
		}
		return nil
	})

	lint := exec.Command(testenv.Tool(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(scraped.Text)
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, output)
	}
}

func compare(t *testing.T, conn *pgx.Conn, sql string, scraped testenv.Metrics, moved map[string]bool) error {
	rows, _ := conn.Query(t.Context(), sql)
	records, err := pgx.CollectRows(rows, pgx.RowToMap)
	if err != nil || len(records) == 0 {
		return errors.Join(errors.New("the server's view gave nothing"), err)
	}
	for _, record := range records {
		labels, values := []string{"datname", "postgres"}, map[string]float64{}
		for column, value := range record {
			switch value := value.(type) {
			case string:
				labels = append(labels, column, value)
			case int64:
				values[column] = float64(value)
			case float64:
				values[column] = value
			default:
				return fmt.Errorf("%s is %v", column, value)
			}
		}
		for name, want := range values {
			if got, ok := scraped.Value("pgflatline_"+name, labels...); !ok || math.Abs(got-want) > 1e-12 {
				return fmt.Errorf("%s%v = %v (present: %v), the server has %v", name, labels, got, ok, want)
			}
			moved[name] = moved[name] || want > 0
		}
	}
	return nil
}

func TestExporterStartsWithoutTheServerAndRecovers(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	dsn := pg.MonitorDSN(t)
	if err := pg.Stop(); err != nil {
		t.Fatal(err)
	}
	exporter := testenv.StartExporter(t, "--dsn", dsn, "--collect.min-interval=0s")
	for range 3 {
		scraped := testenv.Scrape(t, exporter.URL+"/metrics")
		up, present := scraped.Value("pgflatline_up")
		if blind, _ := scraped.Value("pgflatline_blind", "reason", "unreachable"); !present || up != 0 || blind != 1 {
			t.Fatalf("without a server:\n%s", scraped.Text)
		}
	}
	if err := pg.Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	if up, _ := testenv.Scrape(t, exporter.URL+"/metrics").Value("pgflatline_up"); up != 1 {
		t.Error("still down after the server started")
	}
	testenv.Eventually(t, "one line with the reason and one for the recovery", func() error {
		if log := exporter.Output(); strings.Count(log, "connection refused\"") != 1 || strings.Count(log, "Recovered") != 1 {
			return errors.New(log)
		}
		return nil
	})
}

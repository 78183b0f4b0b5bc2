package collector_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/pgflatline/pgflatline/collector"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func gather(t *testing.T, registry *prometheus.Registry) testenv.Metrics {
	t.Helper()
	families, err := registry.Gather()
	var text strings.Builder
	for i := 0; err == nil && i < len(families); i++ {
		_, err = expfmt.MetricFamilyToText(&text, families[i])
	}
	if err != nil {
		t.Fatal(err)
	}
	return testenv.ParseMetrics(t, text.String())
}

func TestEmbeddedCollectorPassesAPedanticRegistry(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE a (id int PRIMARY KEY)", "CREATE TABLE b (id int PRIMARY KEY)")
	c, err := collector.New(pg.MonitorDSN(t), collector.WithLimits(0, 0, 1), collector.WithMinInterval(0), collector.WithoutQueryText())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)

	got := gather(t, registry)
	if up, _ := got.Value("pgflatline_up"); up != 1 || len(got.Find("pgflatline_index_valid")) != 2 || len(got.Find("pgflatline_table_size_bytes")) != 1 ||
		len(got.Find("pgflatline_statement_info", "kind", "utility")) < 2 || strings.Contains(got.Text, "CREATE TABLE") {
		t.Errorf("unexpected series:\n%s", got.Text)
	}
	c.Close()
	if up, present := gather(t, registry).Value("pgflatline_up"); !present || up != 0 {
		t.Errorf("after Close, up = %v", up)
	}
}

func TestNewRejectsBadSettings(t *testing.T) {
	for want, option := range map[string]collector.Option{
		"timeout": collector.WithTimeout(0), "tables.limit": collector.WithLimits(1, 1, -1), "password file": collector.WithPasswordFile("/nonexistent"),
		"queues.limit": collector.WithQueueLimit(-1), "queues.stall-after": collector.WithQueueStallAfter(0), "queues file": collector.WithQueuesFile("/nonexistent"),
	} {
		if _, err := collector.New("host=127.0.0.1", option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about the %s", err, want)
		}
	}
}

func TestAFailingPasswordCommandIsLogged(t *testing.T) {
	var log strings.Builder
	c, err := collector.New("host=127.0.0.1 port=1", collector.WithPasswordCommand("false"), collector.WithoutAdvice(),
		collector.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(c)
	_, err = registry.Gather()
	if c.Close(); err != nil || !strings.Contains(log.String(), "the password command false failed") {
		t.Errorf("%v, and the log has %q", err, log.String())
	}
}

func TestADeclaredQueueIsMeasured(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	dsn, file := pg.MonitorDSN(t), filepath.Join(t.TempDir(), "queues.yaml")
	for _, table := range []string{"jobs", "mails"} {
		pg.Exec(t, "postgres", "CREATE TABLE "+table+" AS SELECT now() AS due_at FROM generate_series(1, 3)", "CREATE INDEX ON "+table+" (due_at)", "GRANT SELECT ON "+table+" TO monitor")
	}
	if err := os.WriteFile(file, []byte("- {table: jobs, waiting: due_at IS NOT NULL, due: due_at}\n- {table: mails, waiting: due_at IS NOT NULL, due: due_at}"), 0o600); err != nil {
		t.Fatal(err)
	}
	// WithLimits must leave the queues' limit as it is.
	c, err := collector.New(dsn, collector.WithQueuesFile(file), collector.WithQueueMeasurement(), collector.WithQueueLimit(1), collector.WithLimits(0, 0, 0), collector.WithMinInterval(0))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	testenv.Eventually(t, "one queue with its depth, and one left out", func() error {
		got := gather(t, registry)
		depth, _ := got.Value("pgflatline_queue_depth")
		if omitted, _ := got.Value("pgflatline_omitted_queues"); depth != 3 || omitted != 1 {
			return fmt.Errorf("depth %v, omitted %v", depth, omitted)
		}
		return nil
	})
}

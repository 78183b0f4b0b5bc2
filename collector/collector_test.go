package collector_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/pgflatline/pgflatline/collector"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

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
	gather := func() testenv.Metrics {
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

	got := gather()
	if up, _ := got.Value("pgflatline_up"); up != 1 || len(got.Find("pgflatline_index_valid")) != 2 || len(got.Find("pgflatline_table_size_bytes")) != 1 ||
		len(got.Find("pgflatline_statement_info", "kind", "utility")) < 2 || strings.Contains(got.Text, "CREATE TABLE") {
		t.Errorf("unexpected series:\n%s", got.Text)
	}
	c.Close()
	if up, present := gather().Value("pgflatline_up"); !present || up != 0 {
		t.Errorf("after Close, up = %v", up)
	}
}

func TestNewRejectsBadSettings(t *testing.T) {
	for want, option := range map[string]collector.Option{
		"timeout": collector.WithTimeout(0), "tables.limit": collector.WithLimits(1, 1, -1), "password file": collector.WithPasswordFile("/nonexistent"),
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

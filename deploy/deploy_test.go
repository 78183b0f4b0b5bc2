package deploy_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func succeed(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Each go:generate line is run again with another output, and must give the committed files.
func TestTheGeneratedCopiesAreCurrent(t *testing.T) {
	compared := 0
	for line := range strings.Lines(string(read(t, "doc.go"))) {
		command, found := strings.CutPrefix(line, "//go:generate go run .. ")
		if !found {
			continue
		}
		args, fresh := strings.Fields(command), t.TempDir()
		committed := args[len(args)-1]
		if args[len(args)-1] = fresh; filepath.Ext(committed) != "" {
			args[len(args)-1], committed = filepath.Join(fresh, filepath.Base(committed)), filepath.Dir(committed)
		}
		succeed(t, testenv.Binary(t), args...)
		files, _ := os.ReadDir(fresh)
		for _, file := range files {
			if compared++; !bytes.Equal(read(t, filepath.Join(fresh, file.Name())), read(t, filepath.Join(committed, file.Name()))) {
				t.Errorf("%s/%s is out of date: run make generate", committed, file.Name())
			}
		}
	}
	if compared != 7 {
		t.Errorf("%d files compared", compared)
	}
}

func TestPrometheusAcceptsEveryConfiguration(t *testing.T) {
	dir := t.TempDir()
	configs := []string{"compose/prometheus.yml"}
	for _, source := range []string{"../alerts/pgflatline.rules.yaml", "prometheus/one-server.yml", "prometheus/many-servers.yml"} {
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(source)), read(t, source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	configs = append(configs, filepath.Join(dir, "one-server.yml"), filepath.Join(dir, "many-servers.yml"))
	if output := succeed(t, testenv.Tool(t, "promtool"), append([]string{"check", "config"}, configs...)...); strings.Count(output, "1 rule files found") != 3 {
		t.Error(output)
	}
}

// This is the Compose stack's database, poller and exporter, without their containers.
func TestTheRoleScriptAndTheStacksWorkloadGiveAFindingWithSpans(t *testing.T) {
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "DROP EXTENSION pg_stat_statements")
	for _, script := range []string{"sql/setup.sql", "sql/setup.sql", "compose/outbox.sql"} {
		succeed(t, testenv.Tool(t, filepath.Join(pg.BinDir, "psql"), "psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", script, pg.DSN("postgres"))
	}
	dsn := "--dsn=" + pg.DSNAs("pgflatline", "demo", "postgres")
	succeed(t, testenv.Binary(t), "check", dsn)

	poller, receiver := filepath.Join(t.TempDir(), "poller"), testenv.FreeAddress(t)
	succeed(t, "go", "build", "-buildvcs=false", "-o", poller, "./compose/poller")
	exporter := testenv.StartExporter(t, dsn, "--otlp.http-address="+receiver)
	testenv.StartProcess(t, []string{"PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", pg.Port), "PGDATABASE=postgres", "PGUSER=relay", "PGPASSWORD=demo",
		"OTEL_SERVICE_NAME=relay", "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + receiver}, poller)
	testenv.Eventually(t, "a statement with the fingerprint of the poller's spans", func() error {
		scraped := testenv.Scrape(t, "http://"+exporter.Address+"/metrics")
		for _, span := range scraped.Find("pgflatline_span_calls_total", "service", "relay") {
			if len(scraped.Find("pgflatline_statement_info", "fingerprint", span.Labels["fingerprint"], "user", "relay")) > 0 {
				return nil
			}
		}
		return errors.New("there is none")
	})
	diagnose := testenv.StartProcess(t, nil, testenv.Binary(t), "diagnose", dsn, "--window=5s", "--format=json")
	var report struct {
		Findings []struct{ User, Class string }
	}
	if code := diagnose.Wait(); code != 1 || json.Unmarshal([]byte(diagnose.Stdout()), &report) != nil || len(report.Findings) != 1 || report.Findings[0].User != "relay" {
		t.Errorf("exit %d: %s", code, diagnose.Output())
	}
}

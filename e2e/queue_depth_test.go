package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestCheckPrintsTheGrantWithWhichDepthIsExported(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", "CREATE TABLE outbox (id serial PRIMARY KEY, sent bool, created_at timestamptz DEFAULT now(), secret text)",
		"INSERT INTO outbox (sent) VALUES (true), (false), (false)")
	file := filepath.Join(t.TempDir(), "queues.yaml")
	if err := os.WriteFile(file, []byte("- table: outbox\n  waiting: NOT sent\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--dsn", pg.MonitorDSN(t), "--queues.measure", "--queues.file", file}
	const grant = "GRANT SELECT (sent, created_at) ON public.outbox TO monitor;"
	check := testenv.StartProcess(t, nil, testenv.Binary(t), append([]string{"check", "--window=1s"}, flags...)...)
	if code := check.Wait(); code != 1 || !strings.Contains(check.Stdout(), grant) {
		t.Fatalf("check exited %d:\n%s", code, check.Output())
	}
	pg.Exec(t, "postgres", grant)
	exporter := testenv.StartExporter(t, flags...)
	testenv.Eventually(t, "the depth", func() error {
		if depth, _ := testenv.Scrape(t, exporter.URL+"/metrics").Value("pgflatline_queue_depth", "relname", "outbox"); depth != 2 {
			return fmt.Errorf("it is %g", depth)
		}
		return nil
	})
}

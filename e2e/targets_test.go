package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/pgflatline/pgflatline/internal/testenv"
)

func targetsFile(namesAndDSNs ...string) string {
	file := "targets:\n"
	for i := 0; i < len(namesAndDSNs); i += 2 {
		file += fmt.Sprintf("  - name: %s\n    dsn: %q\n    labels: {cluster: eu}\n", namesAndDSNs[i], namesAndDSNs[i+1])
	}
	return file
}

func TestPrometheusDiscoversTheTargets(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	config := writeFile(t, "targets.yaml", targetsFile("live", pg.MonitorDSN(t), "dead", startMuteServer(t).dsn))
	exporter := testenv.StartExporter(t, "--config.file", config)
	prometheus := testenv.StartPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 3s, scrape_timeout: 3s}
scrape_configs: [{job_name: pgflatline, http_sd_configs: [{url: %q}]}]`, exporter.URL+"/api/v1/targets"))
	testenv.Eventually(t, "both targets to be scraped within the timeout", func() error {
		const query = `(pgflatline_up{instance="live",cluster="eu"} == 1 or pgflatline_up{instance="dead"} == 0) and on (instance) up == 1`
		if got := prometheus.Query(t, query); len(got) != 2 {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
}

func TestADeadTargetDelaysNoOtherAndARequestNamesNoHost(t *testing.T) {
	t.Parallel()
	pg, dead, stranger := testenv.StartPostgres(t), startMuteServer(t), startMuteServer(t)
	exporter := testenv.StartExporter(t, "--config.file", writeFile(t, "targets.yaml", targetsFile("live", pg.MonitorDSN(t), "dead", dead.dsn)))

	deadAnswered := make(chan struct{})
	go func() {
		defer close(deadAnswered)
		fetch(t.Context(), http.DefaultClient, exporter.URL+"/probe?target=dead", "X-Prometheus-Scrape-Timeout-Seconds", "100")
	}()
	<-dead.accepted
	expectHealthy(t, testenv.Scrape(t, exporter.URL+"/probe?target=live"))
	select {
	case <-deadAnswered:
		t.Error("the live target answered only after the dead one")
	default:
	}

	host := strings.Split(strings.Split(stranger.dsn, "@")[1], "/")[0]
	for target, want := range map[string]int{"": http.StatusBadRequest, host: http.StatusNotFound, stranger.dsn: http.StatusNotFound} {
		if status, body := fetch(t.Context(), http.DefaultClient, exporter.URL+"/probe?target="+url.QueryEscape(target)); status != want || strings.Contains(body, host) {
			t.Errorf("target %q: %d %s", target, status, body)
		}
	}
	if _, own := testenv.Scrape(t, exporter.URL+"/metrics").Value("pgflatline_up"); own || len(stranger.accepted) > 0 {
		t.Error("the exporter connected to a server that its file does not name")
	}
}

func TestReloadTakesOnlyAValidFile(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	dsn := pg.MonitorDSN(t)
	config := writeFile(t, "targets.yaml", targetsFile("kept", dsn+"&application_name=kept", "removed", dsn, "changed", dsn))
	exporter := testenv.StartExporter(t, "--config.file", config)
	admin := pg.Connect(t, "postgres")
	backends := func() (list string) {
		const sql = "SELECT string_agg(application_name || ':' || pid, ' ' ORDER BY application_name) FROM pg_stat_activity WHERE usename = 'monitor'"
		if err := admin.QueryRow(t.Context(), sql).Scan(&list); err != nil {
			t.Fatal(err)
		}
		return list
	}
	reload := func(content, logged string, successful float64, targets ...string) {
		t.Helper()
		if err := os.WriteFile(config, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		exporter.Signal(syscall.SIGHUP)
		expectOutput(t, exporter.Process, logged)
		if got, _ := testenv.Scrape(t, exporter.URL+"/metrics").Value("pgflatline_config_last_reload_successful"); got != successful {
			t.Errorf("last reload successful = %v", got)
		}
		for _, target := range targets {
			expectHealthy(t, testenv.Scrape(t, exporter.URL+"/probe?target="+target))
		}
	}

	reload(targetsFile("added", dsn)+"    limit: 5\n", `line 5: unknown key \"limit\"`, 0, "kept", "removed", "changed")
	kept := strings.Fields(backends())[0]
	reload(targetsFile("kept", dsn+"&application_name=kept", "changed", dsn+"&application_name=new"), "Reloaded", 1, "kept", "changed")
	if now := strings.Fields(backends()); len(now) != 2 || now[0] != kept || !strings.HasPrefix(now[1], "new:") {
		t.Errorf("backends are %v; %s should have stayed", now, kept)
	}
	if status, _ := fetch(t.Context(), http.DefaultClient, exporter.URL+"/probe?target=removed"); status != http.StatusNotFound {
		t.Errorf("a removed target gives %d", status)
	}
}

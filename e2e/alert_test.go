package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func scrapeEvery(interval string, exporter *testenv.Exporter) string {
	return fmt.Sprintf(`
global: {scrape_interval: %s, scrape_timeout: %[1]s}
scrape_configs: [{job_name: pgflatline, static_configs: [{targets: [%q]}]}]`, interval, exporter.Address)
}

func TestAWebhookGetsAFixThatResolvesItsAlert(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createOutbox...)
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=0s", "--web.external-url=http://exporter.test/pgflatline/")

	rules := printed(t, "generate", "rules", "--window=16s", "--for=2s", "--interval=1s")
	webhook := testenv.StartWebhook(t)
	alertmanager := testenv.StartAlertmanager(t, fmt.Sprintf(`
route: {receiver: hook, group_by: ['...'], group_wait: 0s, group_interval: 1s, repeat_interval: 2s}
receivers: [{name: hook, webhook_configs: [{url: %q, send_resolved: true}]}]`, webhook.URL))
	testenv.StartRuler(t, scrapeEvery("2s", exporter), writeFile(t, "rules.yaml", rules), alertmanager.Address)

	pollAs(t, pg, "postgres", "relay", outboxPoll)
	keepRunning(t, pg.Connect(t, "postgres"), "SELECT payload FROM outbox WHERE id = -1", 20*time.Millisecond)
	// This would fire an alert of its own, but for the mark.
	keepRunning(t, pg.Connect(t, "postgres"), "DO $$ BEGIN PERFORM FROM outbox WHERE payload IS NULL; END $$"+postgres.OwnMark, 200*time.Millisecond)

	delivered := func(status string) (alert testenv.Alert) {
		testenv.Eventually(t, "a "+status+" alert", func() error {
			for _, alert = range webhook.Alerts() {
				if alert.Labels["alertname"] == "PgflatlineEmptyPoll" && alert.Status == status && (status == "resolved" || strings.Contains(alert.Annotations["description"], "\nFix")) {
					return nil
				}
			}
			return fmt.Errorf("got %v", webhook.Alerts())
		})
		return alert
	}
	firing := delivered("firing")
	description := firing.Annotations["description"]
	for _, want := range []string{"Query: SELECT id, payload FROM outbox WHERE status = $1 ORDER BY id LIMIT $2\n", "Table: public.outbox\n", "Sent by: relay\n", "Cause: No index.", "Pages per call: "} {
		if !strings.Contains(description, want) || strings.Contains(description, "pending") || firing.Labels["severity"] != "warning" || firing.Labels["datname"] != "postgres" {
			t.Errorf("no %q, or the query's literal, in %+v", want, firing)
		}
	}
	t.Run("its runbook opens", func(t *testing.T) {
		path, anchor, _ := strings.Cut(strings.TrimPrefix(firing.Annotations["runbook_url"], "http://exporter.test/pgflatline"), "#")
		if _, page := fetch(t.Context(), http.DefaultClient, exporter.URL+path); !strings.Contains(page, `<h2 id="`+anchor+`">PgflatlineEmptyPoll</h2>`) {
			t.Errorf("%s has no such runbook:\n%s", firing.Annotations["runbook_url"], page)
		}
	})
	t.Run("its link opens its finding", func(t *testing.T) {
		path := strings.TrimPrefix(firing.Annotations["page_url"], "http://exporter.test/pgflatline")
		if _, page := fetch(t.Context(), http.DefaultClient, exporter.URL+path); !regexp.MustCompile(`class="finding [^>]* data-linked open>`).MatchString(page) {
			t.Errorf("%q does not:\n%s", firing.Annotations["page_url"], page)
		}
	})

	_, after, _ := strings.Cut(description, "\nFix, unproved:\n")
	var fix []string
	for line := range strings.Lines(after) {
		if !strings.HasSuffix(line, ";\n") {
			break
		}
		fix = append(fix, line)
	}
	if len(fix) == 0 {
		t.Fatalf("no SQL in:\n%s", description)
	}
	pg.Exec(t, "postgres", fix...)
	delivered("resolved")
	for _, alert := range webhook.Alerts() {
		if id := alert.Labels["queryid"]; id != "" && id != firing.Labels["queryid"] {
			t.Errorf("an alert about another statement: %+v", alert)
		}
	}

	t.Log("the fix has helped, and dropping it raises an alert with the undo")
	testenv.Eventually(t, "the outcome", func() error {
		if _, body := fetch(t.Context(), http.DefaultClient, exporter.URL+"/api/v1/findings"); !strings.Contains(body, `"helped"`) {
			return errors.New(body)
		}
		return nil
	})
	index := regexp.MustCompile(`CREATE INDEX CONCURRENTLY (\w+)`).FindStringSubmatch(strings.Join(fix, ""))[1]
	pg.Exec(t, "postgres", "DROP INDEX "+index)
	testenv.Eventually(t, "an alert about the drop", func() error {
		if !slices.ContainsFunc(webhook.Alerts(), func(a testenv.Alert) bool {
			return a.Labels["alertname"] == "PgflatlineIndexChangeHurt" && strings.Contains(a.Annotations["description"], "\nCREATE INDEX CONCURRENTLY "+index+" ON public.outbox")
		}) {
			return fmt.Errorf("got %v", webhook.Alerts())
		}
		return nil
	})
}

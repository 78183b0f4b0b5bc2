package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

func TestAlertReachesAWebhookAndResolvesAfterTheFix(t *testing.T) {
	t.Parallel()
	pg := testenv.StartPostgres(t)
	pg.Exec(t, "postgres", createOutbox...)
	exporter := testenv.StartExporter(t, "--dsn", pg.MonitorDSN(t), "--collect.min-interval=0s")

	rules, code := run(t, nil, "generate", "rules", "--window=8s", "--for=2s", "--interval=1s")
	if code != 0 {
		t.Fatal(rules)
	}
	webhook := testenv.StartWebhook(t)
	alertmanager := testenv.StartAlertmanager(t, fmt.Sprintf(`
route: {receiver: hook, group_by: ['...'], group_wait: 0s, group_interval: 1s}
receivers: [{name: hook, webhook_configs: [{url: %q, send_resolved: true}]}]`, webhook.URL))
	testenv.StartPrometheus(t, fmt.Sprintf(`
global: {scrape_interval: 2s, scrape_timeout: 2s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: pgflatline, static_configs: [{targets: [%q]}]}]`,
		writeFile(t, "rules.yaml", rules), alertmanager.Address, strings.TrimPrefix(exporter.URL, "http://")))

	keepRunning(t, pg.Connect(t, "postgres"), outboxPoll, 200*time.Millisecond)
	keepRunning(t, pg.Connect(t, "postgres"), "SELECT payload FROM outbox WHERE id = -1", 20*time.Millisecond)
	// This would fire an alert of its own, but for the mark.
	keepRunning(t, pg.Connect(t, "postgres"), "DO $$ BEGIN PERFORM FROM outbox WHERE payload IS NULL; END $$"+postgres.OwnMark, 200*time.Millisecond)

	delivered := func(status string) (alert testenv.Alert) {
		testenv.Eventually(t, "a "+status+" alert", func() error {
			for _, alert = range webhook.Alerts() {
				if alert.Labels["alertname"] == "PgflatlineEmptyPoll" && alert.Status == status {
					return nil
				}
			}
			return fmt.Errorf("got %v", webhook.Alerts())
		})
		return alert
	}
	firing := delivered("firing")
	const text = "SELECT id, payload FROM outbox WHERE status = $1 ORDER BY id LIMIT $2"
	if !strings.Contains(fmt.Sprint(firing.Annotations), text) || firing.Labels["severity"] != "warning" || firing.Labels["datname"] != "postgres" {
		t.Errorf("the alert does not name the poll: %+v", firing)
	}

	pg.Exec(t, "postgres", "CREATE INDEX CONCURRENTLY outbox_pending ON outbox (id) WHERE status <> 'published'")
	delivered("resolved")
	for _, alert := range webhook.Alerts() {
		if id := alert.Labels["queryid"]; id != "" && id != firing.Labels["queryid"] {
			t.Errorf("an alert about another statement: %+v", alert)
		}
	}
}

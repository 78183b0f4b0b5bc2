package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAnAlertTravelsFromPrometheusToTheWebhook(t *testing.T) {
	webhook := StartWebhook(t)
	alertmanager := StartAlertmanager(t, fmt.Sprintf(`
route: {receiver: hook, group_wait: 0s}
receivers: [{name: hook, webhook_configs: [{url: %q}]}]`, webhook.URL))
	rules := filepath.Join(t.TempDir(), "rules.yml")
	must(t, "write the rules", os.WriteFile(rules, []byte(
		`groups: [{name: test, rules: [{alert: Always, expr: vector(1), annotations: {summary: hello}}]}]`), 0o600))
	prometheus := StartPrometheus(t, fmt.Sprintf(`
global: {evaluation_interval: 200ms}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}`, rules, alertmanager.Address))

	Eventually(t, "the alert", func() error {
		if len(webhook.Alerts()) == 0 {
			return errors.New("none delivered")
		}
		return nil
	})
	want := Alert{Status: "firing", Labels: map[string]string{"alertname": "Always"}, Annotations: map[string]string{"summary": "hello"}}
	if diff := cmp.Diff(want, webhook.Alerts()[0]); diff != "" {
		t.Error(diff)
	}
	if vector := prometheus.Query(t, `ALERTS{alertname="Always"} + 1`); len(vector) != 1 || vector[0].Value != 2 {
		t.Errorf("the query gave %v, want one sample of 2", vector)
	}
}

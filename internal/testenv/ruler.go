package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// UsesVmalert reports whether PGFLATLINE_TEST_RULER asks for VictoriaMetrics and vmalert instead of Prometheus.
func UsesVmalert() bool { return os.Getenv("PGFLATLINE_TEST_RULER") == "vmalert" }

// StartRuler scrapes as scrapeYAML says, and evaluates a rule file. alertmanager is an address, or empty.
func StartRuler(t testing.TB, scrapeYAML, ruleFile, alertmanager string) *Prometheus {
	t.Helper()
	if !UsesVmalert() {
		config := fmt.Sprintf("%s\nrule_files: [%q]\n", scrapeYAML, ruleFile)
		if alertmanager != "" {
			config += fmt.Sprintf("alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}", alertmanager)
		}
		return StartPrometheus(t, config)
	}
	config := filepath.Join(t.TempDir(), "scrape.yml")
	must(t, "write the configuration", os.WriteFile(config, []byte(scrapeYAML), 0o600))
	start := func(program string, args ...string) (*Process, string) {
		address := FreeAddress(t)
		process := StartProcess(t, nil, Tool(t, program), append(args, "-httpListenAddr="+address)...)
		Eventually(t, program+" to listen", func() error { _, err := get("http://" + address + "/health"); return err })
		return process, "http://" + address
	}
	// By default both look 30 seconds back, which is longer than the tests' windows.
	_, storage := start("victoria-metrics", "-storageDataPath="+t.TempDir(), "-promscrape.config="+config, "-search.latencyOffset=1s", "-search.disableCache")
	notifier := "-notifier.blackhole"
	if alertmanager != "" {
		notifier = "-notifier.url=http://" + alertmanager
	}
	process, ruler := start("vmalert", "-rule="+ruleFile, "-datasource.url="+storage, "-remoteWrite.url="+storage, "-remoteWrite.flushInterval=500ms",
		notifier, "-rule.evalDelay=2s", "-external.label=ruler=vmalert")
	return &Prometheus{Process: process, URL: storage, RulerURL: ruler}
}

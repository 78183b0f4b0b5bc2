package testenv

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/common/model"
)

// Prometheus is a running Prometheus server.
type Prometheus struct {
	*Process
	// URL answers queries, and RulerURL has the rules' state. Neither has a path.
	URL, RulerURL string
}

// StartPrometheus starts Prometheus and waits until it is ready. Name rule files by absolute path.
func StartPrometheus(t testing.TB, configYAML string) *Prometheus {
	t.Helper()
	return StartPrometheusOn(t, t.TempDir(), configYAML)
}

// StartPrometheusOn is StartPrometheus with a data directory, which may have blocks in it.
func StartPrometheusOn(t testing.TB, dataDir, configYAML string) *Prometheus {
	t.Helper()
	// An alert that fires before Prometheus has discovered Alertmanager would wait a minute to be sent again.
	process, address := startConfigured(t, Tool(t, "prometheus"), configYAML,
		"--storage.tsdb.path="+dataDir, "--rules.alert.resend-delay=1s")
	return &Prometheus{Process: process, URL: "http://" + address, RulerURL: "http://" + address}
}

// Query evaluates an expression that yields an instant vector.
func (p *Prometheus) Query(t testing.TB, promql string) model.Vector {
	t.Helper()
	body, err := get(p.URL + "/api/v1/query?query=" + url.QueryEscape(promql))
	must(t, promql, err)
	var answer struct {
		Data struct {
			ResultType model.ValueType `json:"resultType"`
			Result     json.RawMessage `json:"result"`
		} `json:"data"`
	}
	must(t, promql, json.Unmarshal(body, &answer))
	if answer.Data.ResultType != model.ValVector {
		t.Fatalf("%s yields a %s, not an instant vector", promql, answer.Data.ResultType)
	}
	var vector model.Vector
	must(t, promql, json.Unmarshal(answer.Data.Result, &vector))
	return vector
}

// Alertmanager is a running Alertmanager, with clustering off.
type Alertmanager struct {
	*Process
	// Address is the host:port to give Prometheus.
	Address string
}

// StartAlertmanager starts Alertmanager and waits until it is ready.
func StartAlertmanager(t testing.TB, configYAML string) *Alertmanager {
	t.Helper()
	process, address := startConfigured(t, Tool(t, "prometheus-alertmanager", "alertmanager"), configYAML,
		"--storage.path="+t.TempDir(), "--cluster.listen-address=")
	return &Alertmanager{Process: process, Address: address}
}

func startConfigured(t testing.TB, path, configYAML string, args ...string) (*Process, string) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "config.yml")
	must(t, "write the configuration", os.WriteFile(config, []byte(configYAML), 0o600))
	return startListener(t, path, append(args, "--config.file="+config), func(address string) error {
		_, err := get("http://" + address + "/-/ready")
		return err
	})
}

// Alert is one alert as Alertmanager delivered it.
type Alert struct {
	// Status is "firing" or "resolved".
	Status      string            `json:"status"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Webhook is a receiver for Alertmanager's webhook_configs.
type Webhook struct {
	URL string

	mu     sync.Mutex
	alerts []Alert
}

// StartWebhook starts a receiver on loopback.
func StartWebhook(t testing.TB) *Webhook {
	t.Helper()
	webhook := &Webhook{}
	server := httptest.NewServer(http.HandlerFunc(webhook.receive))
	t.Cleanup(server.Close)
	webhook.URL = server.URL
	return webhook
}

func (w *Webhook) receive(response http.ResponseWriter, request *http.Request) {
	var notification struct {
		Alerts []Alert `json:"alerts"`
	}
	if err := json.NewDecoder(request.Body).Decode(&notification); err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.alerts = append(w.alerts, notification.Alerts...)
}

// Alerts returns every alert delivered so far, oldest first, repeats included.
func (w *Webhook) Alerts() []Alert {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.alerts)
}

package pgflatlineconnector

import (
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/confmap/confmaptest"
)

func load(t *testing.T, name string) (*Config, error) {
	t.Helper()
	file, err := confmaptest.LoadConf("testdata/config.yaml")
	if err != nil || !file.IsSet(name) {
		t.Fatalf("no fixture %s: %v", name, err)
	}
	section, err := file.Sub(name)
	if err != nil {
		t.Fatal(err)
	}
	config := NewFactory().CreateDefaultConfig().(*Config)
	if err := section.Unmarshal(config); err != nil {
		return nil, err
	}
	return config, config.Validate()
}

func TestGoodConfigurations(t *testing.T) {
	for name, want := range map[string]Config{
		"defaults":   {Limit: 100, QueryText: true, MetricsFlushInterval: 15 * time.Second},
		"everything": {MetricsFlushInterval: time.Minute},
	} {
		if got, err := load(t, name); err != nil || *got != want {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestBadConfigurationsNameTheSetting(t *testing.T) {
	for name, want := range map[string]string{
		"negative-limit":        "limit is -1: it must be 0 (no limit) or more",
		"no-interval":           "metrics_flush_interval is 0s: it must be at least 100ms",
		"interval-without-unit": "metrics_flush_interval is 15ns: it must be at least 100ms",
		"unknown-key":           "invalid keys: limits",
	} {
		if _, err := load(t, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

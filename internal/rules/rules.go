// Package rules defines pgflatline's Prometheus recording rules and alerts.
// Generate renders them; the result for DefaultOptions is committed in alerts/.
package rules

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/pgflatline/pgflatline/internal/detect"
	"github.com/pgflatline/pgflatline/internal/metrics"
)

// lookback is how long Prometheus, by default, lets a rule see the previous evaluation's result.
const lookback = 5 * time.Minute

// Options are the settings that the rules are generated with.
type Options struct {
	Thresholds detect.Thresholds
	// Window is the range that rates are taken over. It should hold four scrapes or more.
	Window time.Duration
	// For is how long a finding lasts before its alert fires.
	For time.Duration
	// Interval is the time between evaluations; 0 leaves it to Prometheus's configuration.
	Interval time.Duration
	// Selector holds PromQL label matchers that limit the series judged; empty judges all.
	Selector string
	// GrowthPeriod is the step, a day, over which growth is compared.
	GrowthPeriod time.Duration
	// Labels are a target's labels that tell servers apart, besides instance.
	Labels []string
	// RunbookURL is the page with the runbooks. GrafanaURL may be empty, for links that are only paths.
	RunbookURL, GrafanaURL string
	// Resource, if not nil, asks for the Prometheus operator's form.
	Resource *Resource
}

// Resource is a PrometheusRule's metadata.
type Resource struct {
	Name      string            `yaml:"name"`
	Namespace string            `yaml:"namespace,omitempty"`
	Labels    map[string]string `yaml:"labels,omitempty"`
}

// DefaultOptions returns the settings of the committed rules.
func DefaultOptions() Options {
	return Options{
		Thresholds: detect.DefaultThresholds(), Window: 5 * time.Minute, For: 10 * time.Minute,
		GrowthPeriod: 24 * time.Hour, RunbookURL: "docs/runbooks.md",
	}
}

func (o Options) validate() error {
	switch {
	case o.Window < time.Second:
		return fmt.Errorf("window is %v: it must be 1s or more, and hold at least four scrapes", o.Window)
	case o.For < 0:
		return fmt.Errorf("for is %v: it must be 0s or more", o.For)
	case o.Interval < 0 || o.Interval >= lookback:
		return fmt.Errorf("interval is %v: it must be from 0s to under %s, after which Prometheus forgets an alert's state",
			o.Interval, duration(lookback))
	case o.Interval > o.Window/4:
		return fmt.Errorf("interval is %v: the window of %v must hold at least four evaluations", o.Interval, o.Window)
	case o.GrowthPeriod < o.Window:
		return fmt.Errorf("growth-period is %v: it must be at least the window", o.GrowthPeriod)
	case strings.ContainsAny(o.RunbookURL+o.GrafanaURL, "{} \t\n"):
		return errors.New("runbook-url and grafana-url must be URLs, without braces or spaces")
	}
	for i, label := range o.Labels {
		if !model.LegacyValidation.IsValidLabelName(label) || metrics.UseOf(label) != metrics.Unreserved || slices.Contains(o.Labels[:i], label) {
			return fmt.Errorf("label %q: it must be the name of one of your targets' labels, other than instance, given once", label)
		}
	}
	return o.Thresholds.Validate()
}

type group struct {
	Name     string         `yaml:"name"`
	Interval model.Duration `yaml:"interval,omitempty"`
	Rules    []rule         `yaml:"rules"`
}

type rule struct {
	Record      string            `yaml:"record,omitempty"`
	Alert       string            `yaml:"alert,omitempty"`
	Expr        string            `yaml:"expr"`
	For         model.Duration    `yaml:"for,omitempty"`
	KeepFiring  model.Duration    `yaml:"keep_firing_for,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

// A Pack is a set of checked options. Its methods build the rules, and select series for the dashboards.
type Pack struct {
	Options
	matchers []string
}

// NewPack names the option that is unusable, if one is.
func NewPack(options Options) (Pack, error) {
	if err := options.validate(); err != nil {
		return Pack{}, err
	}
	matchers, err := parseSelector(options.Selector)
	if err != nil {
		return Pack{}, fmt.Errorf("selector: %w", err)
	}
	return Pack{Options: options, matchers: matchers}, nil
}

// Generate returns a Prometheus rule file, or a PrometheusRule if options have a Resource.
func Generate(options Options) ([]byte, error) {
	p, err := NewPack(options)
	if err != nil {
		return nil, err
	}
	// Rules of one group run in order, so each reads what those before it have just recorded.
	interval := model.Duration(p.Interval)
	var file any = map[string][]group{"groups": {
		{"pgflatline.polls", interval, slices.Concat(p.statementRecords(), p.findingRecords(), p.pollAlerts(), p.growthRules())},
		{"pgflatline.findings", interval, p.findingAlerts()},
		{"pgflatline.relations", interval, slices.Concat(p.relationRecords(), p.indexAlerts(), p.tableAlerts())},
		{"pgflatline.watcher", interval, p.exporterAlerts()},
	}}
	if p.Resource != nil {
		file = map[string]any{"apiVersion": "monitoring.coreos.com/v1", "kind": "PrometheusRule", "metadata": p.Resource, "spec": file}
	}

	out := bytes.NewBufferString("# Code generated by \"pgflatline generate rules\". DO NOT EDIT.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(file), encoder.Close()); err != nil {
		return nil, fmt.Errorf("encode rules: %w", err)
	}
	return out.Bytes(), nil
}

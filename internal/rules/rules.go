// Package rules defines pgflatline's Prometheus alerts and recording rules.
// Generate renders them; the result for DefaultOptions is committed in alerts/.
package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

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
	// RunbookURL may be empty, to link to the exporter's runbooks, and so may GrafanaURL, for links that are only paths.
	RunbookURL, GrafanaURL string
	// Records adds the recording rules, which nothing of ours reads.
	Records bool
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
		GrowthPeriod: 24 * time.Hour, Records: true,
	}
}

func (o Options) validate() error {
	switch {
	case o.Window < time.Second:
		return fmt.Errorf("window is %v: it must be 1s or more, and hold at least four scrapes", o.Window)
	case o.For < 0:
		return fmt.Errorf("for is %v: it must be 0s or more", o.For)
	case o.Interval < 0 || o.Interval >= lookback:
		return fmt.Errorf("interval is %v: it must be from 0s to under %s, after which Prometheus takes a recorded series to have ended",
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

// A Builder is a set of checked options. Its methods build the rules, and select series for the dashboards.
type Builder struct {
	Options
	matchers []string
}

// NewBuilder names the option that is unusable, if one is.
func NewBuilder(options Options) (Builder, error) {
	if err := options.validate(); err != nil {
		return Builder{}, err
	}
	matchers, err := parseSelector(options.Selector)
	if err != nil {
		return Builder{}, fmt.Errorf("selector: %w", err)
	}
	return Builder{Options: options, matchers: matchers}, nil
}

// Generate returns a Prometheus rule file, or a PrometheusRule if options have a Resource.
func Generate(options Options) ([]byte, error) {
	b, err := NewBuilder(options)
	if err != nil {
		return nil, err
	}
	interval := model.Duration(b.Interval)
	groups := []group{
		{"pgflatline.polls", interval, b.alertRules(b.pollAlerts(), []alert{b.unexplainedAlert(), b.growthAlert()})},
		{"pgflatline.queues", interval, b.alertRules(b.queueAlerts())},
		{"pgflatline.relations", interval, b.alertRules(b.indexAlerts(), b.tableAlerts())},
		{"pgflatline.watcher", interval, b.alertRules(b.exporterAlerts())},
	}
	if b.Records {
		// They cost far more than the alerts, and a rate changes little in a fifth of its window.
		slower := model.Duration(max(b.Interval, min(b.Window/5, time.Minute)).Truncate(time.Millisecond))
		groups = append(groups, group{"pgflatline.statement-records", slower, b.statementRecords()}, group{"pgflatline.relation-records", slower, b.relationRecords()})
	}
	return encode(groups, b.Resource)
}

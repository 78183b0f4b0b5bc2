// Package collector embeds pgflatline's exporter in another program.
//
//	c, err := collector.New("postgres://monitor@db/app")
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//	prometheus.MustRegister(c)
//
// It exports the same series as the pgflatline command, so the same rules and dashboards apply.
package collector

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/pgflatline/pgflatline/internal/adviser"
	"github.com/pgflatline/pgflatline/internal/config"
	"github.com/pgflatline/pgflatline/internal/depth"
	"github.com/pgflatline/pgflatline/internal/inventory"
	"github.com/pgflatline/pgflatline/internal/metrics"
	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/queue"
)

// A Collector is a prometheus.Collector over one PostgreSQL server. It is safe for concurrent use.
type Collector struct {
	monitor *monitor.Monitor
	timeout time.Duration
	descs   map[string]*prometheus.Desc
	labels  map[string][]string
}

// New returns a collector for the server at dsn: a URL, a keyword/value string,
// or "" for libpq's PG* variables. It does not connect, so the server need not be up.
func New(dsn string, options ...Option) (*Collector, error) {
	s := settings{Options: monitor.DefaultOptions(), timeout: monitor.DefaultTimeout}
	s.Credentials.DSN = dsn
	for _, option := range options {
		option(&s)
	}
	if s.timeout <= 0 {
		return nil, fmt.Errorf("the timeout is %s: it must be more than 0s", s.timeout)
	}
	if s.queuesFile != "" {
		declarations, err := config.LoadQueues(s.queuesFile)
		if err != nil {
			return nil, err
		}
		s.Queues = new(atomic.Pointer[[]queue.Declaration])
		s.Queues.Store(&declarations)
	}
	m, err := monitor.New(s.Options)
	if err != nil {
		return nil, err
	}
	adviser.Start(m)
	inventory.Start(m)
	depth.Start(m)
	c := &Collector{monitor: m, timeout: s.timeout, descs: map[string]*prometheus.Desc{}, labels: map[string][]string{}}
	for _, family := range metrics.Catalog() {
		c.descs[family.Name] = prometheus.NewDesc(family.Name, family.Help, family.Labels, nil)
		c.labels[family.Name] = family.Labels
	}
	return c, nil
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		descs <- desc
	}
}

// Collect implements prometheus.Collector. A failure shows in pgflatline_up and pgflatline_source_success.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	for family := range metrics.Render(c.monitor.Collect(ctx)) {
		desc, names := c.descs[family.GetName()], c.labels[family.GetName()]
		for _, series := range family.Metric {
			kind, value := prometheus.GaugeValue, series.Gauge.GetValue()
			if series.Counter != nil {
				kind, value = prometheus.CounterValue, series.Counter.GetValue()
			}
			out <- prometheus.MustNewConstMetric(desc, kind, value, labelValues(names, series.Label)...)
		}
	}
}

// Close ends the collector's connections. Later collections report the server as down.
func (c *Collector) Close() { c.monitor.Close() }

func labelValues(names []string, pairs []*dto.LabelPair) []string {
	values := make([]string, len(names))
	for i, name := range names {
		for _, pair := range pairs {
			if pair.GetName() == name {
				values[i] = pair.GetValue()
			}
		}
	}
	return values
}

// Package goapi compiles only while every released Go name keeps its signature.
package goapi

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/pgflatline/pgflatline/collector"
	"github.com/pgflatline/pgflatline/tracing"
)

var (
	_ func(string, ...collector.Option) (*collector.Collector, error) = collector.New
	_ func(int, int, int) collector.Option                            = collector.WithLimits
	_ func(*slog.Logger) collector.Option                             = collector.WithLogger
	_ func(time.Duration) collector.Option                            = collector.WithMinInterval
	_ func(string) collector.Option                                   = collector.WithPasswordFile
	_ func(time.Duration) collector.Option                            = collector.WithTimeout
	_ func() collector.Option                                         = collector.WithoutQueryText
	_ func() collector.Option                                         = collector.WithoutAdvice
	_ func(string) collector.Option                                   = collector.WithPasswordCommand

	_ interface {
		Close()
		Collect(chan<- prometheus.Metric)
		Describe(chan<- *prometheus.Desc)
	} = (*collector.Collector)(nil)
)

var (
	_ func(...tracing.Option) *tracing.Processor = tracing.NewProcessor
	_ func(int) tracing.Option                   = tracing.WithLimit
	_ func() tracing.Option                      = tracing.WithoutQueryText

	_ interface {
		Collect(chan<- prometheus.Metric)
		Describe(chan<- *prometheus.Desc)
		ForceFlush(context.Context) error
		OnEnd(sdktrace.ReadOnlySpan)
		OnStart(context.Context, sdktrace.ReadWriteSpan)
		Recent() tracing.Ranking
		ServeHTTP(http.ResponseWriter, *http.Request)
		Shutdown(context.Context) error
		SinceStart() tracing.Ranking
	} = (*tracing.Processor)(nil)

	r tracing.Ranking
	_ = []time.Duration{r.Period, r.OtherTime, r.MaxError}
	_ = []int64{r.OtherCalls}
	_ = [][]tracing.Query{r.Queries}

	q tracing.Query
	_ = []string{q.Service, q.Database, q.System, q.Fingerprint, q.Text, q.TraceID}
	_ = []int64{q.Calls, q.Errors, q.CallsWithRowCount, q.EmptyResults}
	_ = []time.Duration{q.Total, q.Mean, q.P50, q.P95, q.P99}
	_ = []float64{q.Share}
)

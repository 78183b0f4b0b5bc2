package pgflatlineconnector

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/consumer"

	"github.com/pgflatline/pgflatline/connector/pgflatlineconnector/internal/metadata"
	"github.com/pgflatline/pgflatline/internal/spans"
)

// NewFactory returns the factory of the "pgflatline" connector.
func NewFactory() connector.Factory {
	return connector.NewFactory(metadata.Type, createDefaultConfig,
		connector.WithTracesToMetrics(createTracesToMetrics, metadata.TracesToMetricsStability))
}

func createDefaultConfig() component.Config {
	return &Config{Limit: spans.DefaultLimit, QueryText: true, MetricsFlushInterval: 15 * time.Second}
}

func createTracesToMetrics(_ context.Context, settings connector.Settings, config component.Config, next consumer.Metrics) (connector.Traces, error) {
	return newSpanConnector(config.(*Config), settings.Logger, next)
}

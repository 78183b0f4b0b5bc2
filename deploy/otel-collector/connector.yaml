# Ranks database spans inside the Collector, and serves the pgflatline_span_* series to Prometheus.
# It needs a Collector that was built with the connector: see docs/collector.md.
#
#   otelcol-pgflatline --config=connector.yaml
#
# Every endpoint is on localhost. Change those that other hosts must reach.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:4317
      http:
        endpoint: localhost:4318

connectors:
  pgflatline: # these are the defaults
    limit: 100
    query_text: true
    metrics_flush_interval: 15s

exporters:
  prometheus/pgflatline:
    endpoint: localhost:8889
    without_scope_info: true # adds no otel_scope_* labels

service:
  pipelines:
    # A pipeline of its own, so that it sees the spans before any sampling.
    traces/pgflatline-connector:
      receivers: [otlp]
      exporters: [pgflatline]
    metrics/pgflatline:
      receivers: [pgflatline]
      exporters: [prometheus/pgflatline]

# A manifest for the OpenTelemetry Collector Builder: the connector, and what the files in deploy/otel-collector use.
# "make otelcol" builds it. Its paths are relative to the repository's root.
dist:
  name: otelcol-pgflatline
  description: An OpenTelemetry Collector with the pgflatline connector
  output_path: bin/otelcol

receivers:
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.166.0

processors:
  - gomod: go.opentelemetry.io/collector/processor/batchprocessor v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/processor/filterprocessor v0.166.0

connectors:
  - gomod: github.com/pgflatline/pgflatline/connector/pgflatlineconnector v0.0.0

exporters:
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.166.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter v0.166.0

# Both modules come from this checkout. These paths are relative to output_path.
replaces:
  - github.com/pgflatline/pgflatline => ../..
  - github.com/pgflatline/pgflatline/connector/pgflatlineconnector => ../../connector/pgflatlineconnector

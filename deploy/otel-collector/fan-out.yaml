# Sends a copy of the database spans to pgflatline, beside your usual pipeline.
# Merge it into your Collector's configuration, which must already have an otlp receiver:
#
#   otelcol-contrib --config=yours.yaml --config=fan-out.yaml
#
# It is a pipeline of its own so that it sees the spans before any sampling.
processors:
  filter/pgflatline:
    error_mode: ignore
    trace_conditions:
      # Drops what pgflatline would ignore. Batch and rows spans have no text, but carry time.
      - >-
        span.attributes["db.query.text"] == nil and span.attributes["db.statement"] == nil and
        span.attributes["db.operation.batch.size"] == nil and span.attributes["pgx.batch.size"] == nil and
        span.name != "sql.rows"
  batch/pgflatline:
    send_batch_size: 2000
    send_batch_max_size: 2000

exporters:
  otlp_grpc/pgflatline:
    endpoint: pgflatline:4317 # pgflatline --otlp.grpc-address=:4317
    tls:
      insecure: true
    sending_queue:
      num_consumers: 1 # keeps a call's spans in order

service:
  pipelines:
    traces/pgflatline:
      receivers: [otlp]
      processors: [filter/pgflatline, batch/pgflatline]
      exporters: [otlp_grpc/pgflatline]

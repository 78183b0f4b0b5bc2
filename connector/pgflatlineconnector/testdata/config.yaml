defaults:
everything:
  limit: 0
  query_text: false
  metrics_flush_interval: 1m
negative-limit:
  limit: -1
no-interval:
  metrics_flush_interval: 0s
interval-without-unit:
  metrics_flush_interval: 15
unknown-key:
  limits: 5

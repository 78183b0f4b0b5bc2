type: pgflatline
display_name: pgflatline Connector
description: Ranks database spans by total time, and emits the pgflatline_span_* metrics.

status:
  class: connector
  stability:
    alpha: [traces_to_metrics]
  distributions: []

# The metrics are not declared here, because internal/spans defines them for the exporter and the connector alike.
tests:
  config:

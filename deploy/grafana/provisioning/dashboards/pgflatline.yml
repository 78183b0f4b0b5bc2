apiVersion: 1
providers:
  - name: pgflatline
    folder: pgflatline
    type: file
    options:
      path: /etc/grafana/dashboards/pgflatline # put dashboards/*.json here

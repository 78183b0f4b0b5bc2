# No image is published: build the Dockerfile, push it to your registry, and name it here.
image: pgflatline:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# One server: an existing Secret with its DSN.
dsnSecret:
  name: ""
  key: dsn

# Many servers, as in the config file. The keys of the existing Secret passwordsSecret appear in passwords/.
#   - name: orders
#     dsn: postgres://pgflatline@orders-rw/postgres
#     password_file: passwords/orders
targets: []
passwordsSecret: ""

# Receive spans on 4317 (gRPC) and 4318 (HTTP).
otlp:
  enabled: false

extraArgs: []
# For a private CA, a client certificate or --web.config.file.
extraVolumes: []
extraVolumeMounts: []
# Set it when --web.config.file turns on HTTPS or passwords, and scrape with a ServiceMonitor of your own.
tcpProbes: false
resources:
  requests: {cpu: 20m, memory: 64Mi}
podLabels: {}
nodeSelector: {}
tolerations: []

# kube-prometheus-stack selects on the label release: <its release's name>.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

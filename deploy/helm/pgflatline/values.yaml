# No image is published: build the Dockerfile, push it to your registry, and name it here.
image: pgflatline:latest
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# One server: an existing Secret with its DSN.
dsnSecret:
  name: ""
  key: dsn
# A program that prints that server's password or token. The Dockerfile's image has none: build yours on one that does.
passwordCommand: ""
# An existing ServiceAccount, for a password command that uses the pod's cloud identity.
serviceAccountName: ""

# Many servers, as in the config file. The keys of the existing Secret passwordsSecret appear in passwords/.
#   - name: orders
#     dsn: postgres://pgflatline@orders-rw/postgres
#     password_file: passwords/orders # or password_command
targets: []
passwordsSecret: ""

# Findings that are known and accepted, as in the accept file.
#   - {fingerprint: "0123456789abcdef", reason: a nightly report}
accept: []

queues:
  # Read the queues' rows, for their depth and age. "pgflatline check --queues.measure" prints the grants that it needs.
  measure: false
  # How long rows must arrive, with nothing to take them, for a queue to be stalled.
  stallAfter: 5m
  # How many queues of each server are exported, worst first. 0 is no limit.
  limit: 50
  # As in the queues file. Queues are found without it.
  #   - {table: public.outbox, max_age: 10m}
  declared: []

# Receive spans on 4317 (gRPC) and 4318 (HTTP).
otlp:
  enabled: false

extraArgs: []
# For a private CA, a client certificate or --web.config.file.
extraVolumes: []
extraVolumeMounts: []
# Set it when --web.config.file turns on HTTPS or passwords, and scrape with a ServiceMonitor of your own.
tcpProbes: false
# The memory request defaults to 64Mi, with 136Mi more for otlp and 10Mi for each of the targets.
resources:
  requests: {cpu: 20m}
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

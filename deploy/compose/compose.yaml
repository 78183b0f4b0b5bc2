# A whole stack with a bad poll in it, for trying things out: docker compose up --build
# The passwords are no secret, so every port is on loopback.
name: pgflatline
services:
  postgres:
    image: postgres:17
    command: [postgres, -c, shared_preload_libraries=pg_stat_statements]
    environment: {POSTGRES_DB: shop, POSTGRES_PASSWORD: demo}
    ports: ["127.0.0.1:15432:5432"]
    volumes:
      - ../sql/setup.sql:/docker-entrypoint-initdb.d/1-setup.sql:ro
      - ./outbox.sql:/docker-entrypoint-initdb.d/2-outbox.sql:ro
    healthcheck: # over TCP, which opens only once the outbox is loaded
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 90

  poller:
    build: {context: ../.., dockerfile: deploy/compose/poller/Dockerfile}
    environment:
      PGHOST: postgres
      PGDATABASE: shop
      PGUSER: relay
      PGPASSWORD: demo
      PGAPPNAME: relay
      OTEL_SERVICE_NAME: relay
      OTEL_EXPORTER_OTLP_ENDPOINT: http://pgflatline:4318
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}

  pgflatline:
    build: ../..
    command: ["--web.external-url=http://localhost:10187", "--otlp.http-address=:4318"]
    environment: {PGFLATLINE_DSN: "postgres://pgflatline:demo@postgres/shop"}
    ports: ["127.0.0.1:10187:10187"]
    read_only: true
    cap_drop: [ALL]
    depends_on:
      postgres: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./rules.yaml:/etc/prometheus/rules.yaml:ro

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["../alertmanager:/etc/alertmanager:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pgflatline/pgflatline-flat-line.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../helm/pgflatline/files:/etc/grafana/dashboards/pgflatline:ro

.DEFAULT_GOAL := help

VERSION  ?= $(patsubst v%,%,$(shell git describe --tags --match "v*" 2>/dev/null || echo 0.0.0-g$$(git rev-parse --short HEAD 2>/dev/null)))
REVISION ?= $(shell git rev-parse HEAD 2>/dev/null || echo unknown)
BRANCH   ?= $(shell git rev-parse --abbrev-ref HEAD 2>/dev/null || echo unknown)
# The commit's date, not today's, so that one commit always builds the same binary.
DATE     ?= $(shell git log -1 --format=%cI 2>/dev/null || echo unknown)

STAMP   := github.com/prometheus/common/version
LDFLAGS  = -X $(STAMP).Version=$(VERSION) -X $(STAMP).Revision=$(REVISION) \
           -X $(STAMP).Branch=$(BRANCH) -X $(STAMP).BuildDate=$(DATE)
GO_BUILD = go build -buildvcs=false -ldflags '$(LDFLAGS)'

PACKAGES ?= ./...
# The seed of the property tests. 0 picks a new one.
SEED ?= 1
RACE ?= -race
# Most tests wait for servers, so more run at once than there are cores.
PARALLEL ?= 6
CASES ?= testdata/field
BENCH ?= .
# Another build of pgflatline, for BENCH=Queues to compare with.
BASELINE ?=
VERSIONS ?= 13 14 15 16 17 18
# The packages whose tests depend on the version of PostgreSQL.
DATABASE_PACKAGES = ./collector ./e2e ./internal/diagnose ./internal/monitor ./internal/postgres
# A module of its own, so that nothing else requires the OpenTelemetry Collector.
CONNECTOR = connector/pgflatlineconnector
WITH_NODE_24 = bin=$$(scripts/tools.sh node-24) && export PATH="$$bin:$$PATH" &&

.PHONY: help build demo test test-field record test-all test-rulers test-dashboards test-deploy test-libraries test-queues test-migrations otelcol test-connector test-collector dist test-dist screenshot soak quiet bench lint generate need-go need-node-queues

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: need-go ## Build bin/pgflatline
	@echo "Building bin/pgflatline"
	@CGO_ENABLED=0 $(GO_BUILD) -trimpath -o bin/pgflatline .

demo: build ## Find and fix a bad poll on a throwaway PostgreSQL; ARGS=--once exits afterwards
	@scripts/tools.sh postgresql >/dev/null
	@bin/pgflatline demo $(ARGS)

# -count=1, because Go's test cache cannot see the servers change.
test: need-go ## Install the servers that are lacking, then run the tests; PACKAGES and ARGS narrow them
	scripts/tools.sh postgresql prometheus alertmanager pgbouncer chromium
	@$(GO_BUILD) $(RACE) -o bin/test/pgflatline .
	RAPID_SEED=$(SEED) PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/test/pgflatline" go test $(RACE) -count=1 -parallel=$(PARALLEL) -timeout=30m $(PACKAGES) $(ARGS)

test-field: ## Diagnose, fix and measure every case in the directory CASES
	PGFLATLINE_TEST_FIELD="$(CASES)" $(MAKE) --no-print-directory test RACE= PACKAGES=./e2e ARGS="-v -timeout=1h -run TestFieldCases $(ARGS)"

record: need-go ## Record again what a real server answers during each scenario and case, for the tests that replay it
	scripts/tools.sh postgresql
	go test -tags soak -count=1 -timeout=1h -run TestSoakLiveWorkloads ./internal/monitor -record $(ARGS)

test-all: need-go ## Run the database tests on conda-forge's PostgreSQL 13 to 18 (needs micromamba); VERSIONS narrows them
	@set -e; for version in $(VERSIONS); do \
	  echo "PostgreSQL $$version"; \
	  bin=$$(scripts/tools.sh postgresql-$$version); \
	  PGFLATLINE_PG_BIN=$$bin $(MAKE) --no-print-directory test PACKAGES="-tags=versions $(DATABASE_PACKAGES)"; \
	done

test-rulers: need-go ## Run the alerts and dashboards on Prometheus 3, and on VictoriaMetrics with vmalert; the first run builds them
	bin=$$(scripts/tools.sh prometheus-3) && PATH="$$bin:$$PATH" $(MAKE) --no-print-directory test RACE= PACKAGES="./alerts" && \
	  PATH="$$bin:$$PATH" $(MAKE) --no-print-directory test RACE= PACKAGES=./e2e ARGS="-run 'ThePack|Webhook'"
	bin=$$(scripts/tools.sh victoriametrics) && PATH="$$bin:$$PATH" PGFLATLINE_TEST_RULER=vmalert \
	  $(MAKE) --no-print-directory test RACE= PACKAGES=./e2e ARGS="-run 'ThePack|Webhook'"

test-dashboards: need-go ## Run the dashboards' transformations and units through @grafana/data, on live results
	scripts/tools.sh postgresql prometheus node
	cd dashboards/check && npm ci --no-audit --no-fund --loglevel=error
	@mkdir -p bin
	PGFLATLINE_TEST_PANELS="$(CURDIR)/bin/panels.json" go test -count=1 -run TestThePackOnALiveRuler ./e2e
	node dashboards/check/check.js bin/panels.json

test-deploy: build ## Check the chart, the Compose file, the unit and the workflow against their own types and tools (Linux; needs micromamba)
	helm=$$(scripts/tools.sh helm) && compose=$$(scripts/tools.sh docker-compose) && actionlint=$$(scripts/tools.sh actionlint) && \
	  scripts/tools.sh systemd-analyze && cd deploy/check && \
	  HELM=$$helm ACTIONLINT=$$actionlint DOCKER_COMPOSE=$$compose PGFLATLINE="$(CURDIR)/bin/pgflatline" go test -count=1 .

test-libraries: need-go need-node-queues ## Have real queue libraries create their tables, and recognise those (Debian 12; needs micromamba)
	scripts/tools.sh postgresql debian-queues
	$(WITH_NODE_24) go test -tags libraries -count=1 -run TestLibraries ./internal/queue $(ARGS)

test-queues: build need-node-queues ## Watch River, pg-boss, graphile-worker and watermill-sql at work, kill their workers, and rehearse their polls (needs micromamba)
	scripts/tools.sh postgresql prometheus alertmanager
	$(WITH_NODE_24) PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/pgflatline" go test -tags libraries -count=1 -timeout=30m -v -run TestLiveLibraries ./e2e $(ARGS)

test-migrations: need-go ## Run a fix up, again after a failed build, and down, in each migration tool but Flyway (Debian; needs micromamba)
	scripts/tools.sh postgresql node active-record
	cd internal/migration/check && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	go_bin=$$(scripts/tools.sh go-migrations) && python_bin=$$(scripts/tools.sh python-migrations) && \
	  PATH="$$go_bin:$$python_bin:$$PATH" go test -tags libraries -count=1 -v -run TestRealTools ./internal/migration $(ARGS)

otelcol: need-go ## Build bin/otelcol/otelcol-pgflatline, an OpenTelemetry Collector with the connector; the first run takes minutes
	@mkdir -p bin
	go tool -modfile=connector/tools/go.mod builder --config=connector/builder.yaml

test-connector: need-go ## Run the Collector connector's unit and lifecycle tests
	cd $(CONNECTOR) && go test $(RACE) -count=1 ./...

test-collector: build otelcol ## Send the captured spans through a real Collector, to the connector and through fan-out.yaml
	scripts/tools.sh postgresql prometheus
	PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/pgflatline" PGFLATLINE_TEST_OTELCOL="$(CURDIR)/bin/otelcol/otelcol-pgflatline" \
	  go test -tags otelcol -count=1 -v -run TestOtelcol ./e2e

dist: need-go ## Build archives, Debian packages and checksums into dist/; PLATFORMS narrows them
	@VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' scripts/dist.sh

test-dist: dist ## Run the demo from the archive, the package and go install, and import the public packages
	VERSION='$(VERSION)' scripts/test-dist.sh

soak: build ## Make 2,000 scrapes under churn with flat memory, prove on a 2 GB table, and run and rehearse every case live
	scripts/tools.sh postgresql
	PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/pgflatline" go test -tags soak -count=1 -timeout=2h -v -run TestSoak ./e2e
	go test -tags soak -count=1 -timeout=1h ./internal/monitor -real-time

quiet: build ## Run pgbench for ten minutes with autovacuum, backups and index builds, and require that nothing is found
	scripts/tools.sh postgresql
	PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/pgflatline" go test -count=1 -timeout=20m -v -run TestAHealthyServerRaisesNothing ./e2e -quiet-for=10m

bench: build ## Measure what pgflatline costs (Linux); BENCH narrows the server benchmarks
	scripts/tools.sh postgresql prometheus postgres-exporter
	PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/pgflatline" PGFLATLINE_TEST_BASELINE="$(abspath $(BASELINE))" \
	  go test -tags bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h ./e2e
	go test -p 1 -cpu 1,2 -run '^$$' -bench 'Overhead|OnEnd|Protobuf' -benchtime 3s ./tracing ./internal/otlp
	go test -run '^$$' -bench Memory -benchtime 1x ./tracing

screenshot: need-go ## Take the README's picture of the status page, from the demo
	scripts/tools.sh postgresql chromium
	PGFLATLINE_TEST_SCREENSHOTS="$(CURDIR)/bin" go test -count=1 -run TestTheDemoOnATerminal ./e2e
	cp bin/demo-finding.png docs/status-page.png

# golangci-lint caches findings by content, with their paths. Shared between checkouts, it cannot find the files, nor their nolint comments.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: need-go ## Run go vet and golangci-lint
	go vet -tags bench,libraries,otelcol,soak $(PACKAGES)
	linter=$$(scripts/tools.sh golangci-lint) && "$$linter" run $(PACKAGES) && cd deploy/check && go vet . && "$$linter" run .
	linter=$$(scripts/tools.sh golangci-lint) && cd $(CONNECTOR) && go vet ./... && "$$linter" run ./...

generate: need-go ## Refresh the generated files
	go generate ./...
	cd $(CONNECTOR) && go generate ./...

need-go:
	@scripts/tools.sh go >/dev/null

need-node-queues:
	$(WITH_NODE_24) cd internal/queue/libraries/check && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

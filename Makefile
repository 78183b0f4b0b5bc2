.DEFAULT_GOAL := help

VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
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
BENCH ?= .
VERSIONS ?= 13 14 15 16 17 18
# The packages whose tests depend on the version of PostgreSQL.
DATABASE_PACKAGES = ./collector ./e2e ./internal/diagnose ./internal/monitor ./internal/postgres

.PHONY: help build demo test test-all test-dashboards screenshot soak bench lint generate need-go

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: need-go ## Build bin/pgflatline
	@echo "Building bin/pgflatline"
	@CGO_ENABLED=0 $(GO_BUILD) -trimpath -o bin/pgflatline .

demo: build ## Find and cure a bad poll on a throwaway PostgreSQL; ARGS=--once exits afterwards
	@scripts/tools.sh postgresql >/dev/null
	@bin/pgflatline demo $(ARGS)

# -count=1, because Go's test cache cannot see the servers change.
test: need-go ## Install the servers that are lacking, then run the tests; PACKAGES and ARGS narrow them
	scripts/tools.sh postgresql prometheus alertmanager pgbouncer chromium
	@$(GO_BUILD) $(RACE) -o bin/test/pgflatline .
	RAPID_SEED=$(SEED) PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/test/pgflatline" go test $(RACE) -count=1 -timeout=20m $(PACKAGES) $(ARGS)

test-all: need-go ## Run the database tests on conda-forge's PostgreSQL 13 to 18 (needs micromamba); VERSIONS narrows them
	@set -e; for version in $(VERSIONS); do \
	  echo "PostgreSQL $$version"; \
	  bin=$$(scripts/tools.sh postgresql-$$version); \
	  PGFLATLINE_PG_BIN=$$bin $(MAKE) --no-print-directory test PACKAGES="$(DATABASE_PACKAGES)"; \
	done

test-dashboards: need-go ## Run the dashboards' transformations and units through @grafana/data, on live results
	scripts/tools.sh postgresql prometheus node
	cd dashboards/check && npm ci --no-audit --no-fund --loglevel=error
	@mkdir -p bin
	PGFLATLINE_TEST_PANELS="$(CURDIR)/bin/panels.json" go test -count=1 -run TestThePackOnALivePrometheus ./e2e
	node dashboards/check/check.js bin/panels.json

soak: build ## Make 2,000 scrapes under churn and restarts, and require flat memory
	scripts/tools.sh postgresql
	PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/pgflatline" go test -tags soak -count=1 -timeout=20m -v -run TestSoak ./e2e

bench: build ## Measure what pgflatline costs (Linux); BENCH narrows the server benchmarks
	scripts/tools.sh postgresql prometheus postgres-exporter
	PGFLATLINE_TEST_BINARY="$(CURDIR)/bin/pgflatline" go test -tags bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h ./e2e
	go test -p 1 -cpu 1,2 -run '^$$' -bench 'Overhead|OnEnd|Protobuf' -benchtime 3s ./tracing ./internal/otlp
	go test -run '^$$' -bench Memory -benchtime 1x ./tracing

screenshot: need-go ## Take the README's picture of the status page, from the demo
	scripts/tools.sh postgresql chromium
	PGFLATLINE_TEST_SCREENSHOTS="$(CURDIR)/bin" go test -count=1 -run TestTheDemoOnATerminal ./e2e
	cp bin/demo-finding.png docs/status-page.png

lint: need-go ## Run go vet and golangci-lint
	go vet -tags bench,soak $(PACKAGES)
	linter=$$(scripts/tools.sh golangci-lint) && "$$linter" run $(PACKAGES)

generate: need-go ## Refresh the generated files
	go generate ./...

need-go:
	@scripts/tools.sh go >/dev/null

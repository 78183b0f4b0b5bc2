#!/usr/bin/env bash
# Installs those of the named tools that are missing, and prints where each one is.
#
#   scripts/tools.sh postgresql prometheus alertmanager
#
# To add a tool, write a provide_NAME function. Keep to bash 3.2, which macOS ships.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/lib/install.sh
source scripts/lib/install.sh

readonly golangci_lint_version=2.12.2
# The module of Prometheus 3.16.0 has the version 0.316.0.
readonly prometheus_3_module=github.com/prometheus/prometheus@v0.316.0
readonly victoriametrics_module=github.com/VictoriaMetrics/VictoriaMetrics@v1.151.0
readonly goose_program=github.com/pressly/goose/v3/cmd/goose@v3.30.2
readonly golang_migrate_program=github.com/golang-migrate/migrate/v4/cmd/migrate@v4.20.1

provide_go() {
  command -v go || die "Go is not installed: install Go $(awk '$1 == "go" {print $2}' go.mod) or later, and put it on PATH"
}

# Prints a bin directory.
provide_postgresql() {
  provide_go >/dev/null
  local bin install
  # apt gives the system's own version.
  for install in true "apt_install postgresql" "brew_install postgresql@17" "conda_install postgresql-17 postgresql=17" unpack_postgresql; do
    $install || continue
    bin=$(go run ./scripts/locate-postgres -optional) || return
    [[ -n $bin ]] && echo "$bin" && return
  done
  go run ./scripts/locate-postgres # for its reasons
}

unpack_postgresql() {
  debian_unpack postgresql || return
  local bin prefix=$tools/postgresql-debian
  for bin in "$unpacked"/usr/lib/postgresql/*/bin; do
    expose "$prefix/bin" "$bin"/* && ln -sfn "${bin%/bin}/lib" "$prefix/lib" || return
  done
}

# postgresql-NN. Prints a bin directory, for PGFLATLINE_PG_BIN.
provide_postgresql_major() {
  local bin=$tools/postgresql-$1/bin
  { [[ -x $bin/postgres ]] || conda_install "postgresql-$1" "postgresql=$1"; } && echo "$bin"
}

provide_prometheus() {
  find_program promtool >/dev/null && find_program prometheus && return
  # Later releases of Debian package promtool apart.
  apt_install prometheus '?exact-name(promtool)' || brew_install prometheus || unpack_prometheus ||
    conda_install prometheus prometheus || return
  find_program promtool >/dev/null && find_program prometheus
}

unpack_prometheus() {
  debian_unpack prometheus '?exact-name(promtool)' && expose "$tools/bin" "$unpacked"/usr/bin/{prometheus,promtool}
}

# These two print a directory, for PATH.
provide_prometheus_3() {
  go_build "prometheus-${prometheus_3_module#*@}" "$prometheus_3_module" ./cmd/prometheus ./cmd/promtool
}

provide_victoriametrics() {
  go_build "victoriametrics-${victoriametrics_module#*@}" "$victoriametrics_module" ./app/victoria-metrics ./app/vmalert
}

# Neither Homebrew nor conda-forge packages it.
provide_alertmanager() {
  find_program amtool >/dev/null && find_program prometheus-alertmanager alertmanager && return
  apt_install prometheus-alertmanager || unpack_alertmanager || return
  find_program prometheus-alertmanager
}

unpack_alertmanager() {
  debian_unpack prometheus-alertmanager || return
  # Debian's build reads its templates from a fixed path. Our copy gets a relative one of the same length.
  local program=$unpacked/usr/bin/prometheus-alertmanager
  LC_ALL=C sed -i 's|/usr/share/prometheus/alertmanager|usr//share/prometheus/alertmanager|g' "$program" &&
    start_in=$unpacked expose "$tools/bin" "$program" && expose "$tools/bin" "$unpacked/usr/bin/amtool"
}

provide_pgbouncer() {
  find_program pgbouncer && return
  apt_install pgbouncer || brew_install pgbouncer || unpack_pgbouncer || return
  find_program pgbouncer
}

unpack_pgbouncer() {
  debian_unpack pgbouncer && expose "$tools/bin" "$unpacked/usr/sbin/pgbouncer"
}

# Only the cost benchmarks compare with it.
provide_postgres_exporter() {
  find_program prometheus-postgres-exporter postgres_exporter && return
  apt_install prometheus-postgres-exporter && find_program prometheus-postgres-exporter
}

provide_helm() {
  find_program helm || { { conda_install helm kubernetes-helm || brew_install helm; } >&2 && find_program helm; }
}

provide_docker_compose() {
  find_program docker-compose || { conda_install docker-compose docker-compose >&2 && find_program docker-compose; }
}

provide_actionlint() {
  find_program actionlint || { { conda_install actionlint actionlint || brew_install actionlint; } >&2 && find_program actionlint; }
}

provide_systemd_analyze() {
  find_program systemd-analyze || { apt_install systemd && find_program systemd-analyze; }
}

provide_node() {
  find_program npm >/dev/null && find_program node && return
  apt_install nodejs npm || brew_install node || return
  find_program node
}

# Prints a bin directory. pg-boss and graphile-worker need a later Node.js than Debian's.
provide_node_24() {
  local bin=$tools/node-24/bin
  { [[ -x $bin/node ]] || conda_install node-24 nodejs=24; } && echo "$bin"
}

# The queue libraries that Debian packages, and what runs them.
provide_debian_queues() {
  local packages=(php-illuminate-queue php-illuminate-database php-symfony-doctrine-messenger php-doctrine-dbal php-cli php-pgsql
    ruby-delayed-job-active-record ruby-pg libquartz2-java unzip)
  dpkg -s "${packages[@]}" &>/dev/null || apt_install "${packages[@]}"
}

# Prints a directory with goose and migrate, built for PostgreSQL alone.
provide_go_migrations() {
  local bin=$tools/go-migrations
  make_tools_dir
  [[ -x $bin/migrate ]] || GOBIN=$bin quietly go install -tags postgres "$golang_migrate_program" || return
  [[ -x $bin/goose ]] ||
    GOBIN=$bin quietly go install -tags no_azuresql,no_clickhouse,no_libsql,no_mssql,no_mysql,no_sqlite3,no_vertica,no_ydb "$goose_program" || return
  echo "$bin"
}

# Prints a bin directory with Django and Alembic.
provide_python_migrations() {
  local prefix=$tools/python-migrations
  if [[ ! -x $prefix/bin/alembic ]]; then
    conda_install python-migrations python=3.12 || return
    quietly micromamba install --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" django alembic psycopg2 || return
  fi
  echo "$prefix/bin"
}

provide_active_record() {
  ruby -ractive_record -rpg -e '' 2>/dev/null || apt_install ruby-activerecord ruby-pg || return
  find_program ruby
}

provide_chromium() {
  local programs=(chromium chromium-browser google-chrome)
  find_program "${programs[@]}" && return
  apt_install chromium || unpack_chromium || return
  find_program "${programs[@]}"
}

unpack_chromium() {
  debian_unpack chromium && expose "$tools/bin" "$unpacked/usr/lib/chromium/chromium"
}

# Only the pinned version counts, since another reports other findings.
provide_golangci_lint() {
  local program prefix=$tools/golangci-lint
  # conda-forge's build calls its version "(devel)", so ask the package's record.
  if compgen -G "$prefix/conda-meta/golangci-lint-$golangci_lint_version-*.json" >/dev/null; then
    command -v "$prefix/bin/golangci-lint" && return
  fi
  for program in "$prefix/bin/golangci-lint" golangci-lint; do
    [[ $("$program" version --short 2>/dev/null) == "$golangci_lint_version" ]] && command -v "$program" && return
  done
  if ! conda_install golangci-lint "golangci-lint=$golangci_lint_version"; then
    provide_go >/dev/null
    say "Building golangci-lint into $prefix, which takes a few minutes."
    make_tools_dir
    GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint_version" || return
  fi
  echo "$prefix/bin/golangci-lint"
}

provide() {
  case $1 in
    postgresql-[0-9][0-9]) provide_postgresql_major "${1#postgresql-}" ;;
    *)
      declare -F "provide_${1//-/_}" >/dev/null || die "there is no recipe for '$1'"
      "provide_${1//-/_}"
      ;;
  esac
}

(($# > 0)) || die "usage: scripts/tools.sh TOOL..."
check_tools_dir
for tool in "$@"; do
  provide "$tool" || die "could not install $tool: install it yourself, and put it on PATH"
done

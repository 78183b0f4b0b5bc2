#!/usr/bin/env bash
# Runs the demo from each way of installing, away from the checkout. Run it as "make test-dist", on Debian.
set -euo pipefail
repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
: "${VERSION:?}"
module=github.com/pgflatline/pgflatline arch=$(go env GOARCH) commit=$(git -C "$repo" rev-parse HEAD)
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
cd "$away"

try() { # BINARY VERSION
  "$1" --version | grep -F "$2"
  "$1" demo --once --web.listen-address=127.0.0.1:0 | grep 'After: '
}

(cd "$repo/dist" && shasum -a 256 --check --quiet SHA256SUMS)
tar -xzf "$repo/dist/pgflatline-$VERSION.linux-$arch.tar.gz"
try "./pgflatline-$VERSION.linux-$arch/pgflatline" "version $VERSION "
dpkg-deb --extract "$repo"/dist/*_"$arch".deb deb
try deb/usr/bin/pgflatline "version $VERSION "

# Git fetches the module from this checkout, so its last commit is what is tested.
export GOPRIVATE=$module GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$repo.insteadOf GIT_CONFIG_VALUE_0=https://$module
CGO_ENABLED=0 GOBIN=$away/gobin go install -trimpath "$module@$commit"
try gobin/pgflatline "$(go list -m -f '{{slice .Version 1}}' "$module@$commit")"

mkdir user && cd user && go mod init user 2>/dev/null
cat >main.go <<GO
package main

import (
	"$module/collector"
	"$module/tracing"
)

func main() {
	c, err := collector.New("host=127.0.0.1")
	if err != nil {
		panic(err)
	}
	c.Close()
	println("imported both:", len(tracing.NewProcessor().Recent().Queries), "queries")
}
GO
go get "$module@$commit" 2>/dev/null
go mod tidy 2>/dev/null
CGO_ENABLED=0 go run -trimpath .

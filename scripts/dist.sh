#!/usr/bin/env bash
# Builds the archives, the Debian packages and their checksums into dist/. Run it as "make dist".
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
: "${VERSION:?}" "${LDFLAGS:?}"

readonly nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist && mkdir dist
GOBIN=$stage go install "$nfpm"

for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
  os=${platform%/*} arch=${platform#*/}
  name=pgflatline-$VERSION.$os-$arch
  echo "Building $name"
  mkdir -p "$stage/$name"/{alerts,dashboards}
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -buildvcs=false -trimpath -ldflags "-s -w $LDFLAGS" -o "$stage/$name/pgflatline" .
  cp -R README.md LICENSE docs deploy "$stage/$name"
  rm -r "$stage/$name"/deploy/{check,debian,*.go,nfpm.yaml}
  cp alerts/*.yaml "$stage/$name/alerts"
  cp dashboards/*.json "$stage/$name/dashboards"
  tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
  if [[ $os == linux ]]; then
    BINARY=$stage/$name/pgflatline GOARCH=$arch "$stage/nfpm" package --config deploy/nfpm.yaml --packager deb --target dist
  fi
done
(cd dist && shasum -a 256 -- *.tar.gz *.deb >SHA256SUMS)

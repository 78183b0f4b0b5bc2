#!/usr/bin/env bash
# Installs Debian packages, as root, without starting their services now or at the next boot.
# Those services would listen on every interface; the tests start their own on loopback.
set -euo pipefail

export DEBIAN_FRONTEND=noninteractive PATH=$PATH:/usr/sbin:/sbin
readonly policy=/usr/sbin/policy-rc.d

services() { ls /etc/init.d 2>/dev/null || true; }

temporary=()
trap 'rm -f "${temporary[@]}"' EXIT
trap 'exit 1' INT TERM

# A policy that is already there is the administrator's choice, and stays.
if [[ ! -e $policy && ! -L $policy ]]; then
  temporary+=("$policy")
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi

# Debian's PostgreSQL would otherwise create its usual cluster on port 5432.
if [[ " $* " == *" postgresql "* ]]; then
  dropin=/etc/postgresql-common/createcluster.d/pgflatline.conf
  temporary+=("$dropin")
  mkdir -p "${dropin%/*}"
  echo 'create_main_cluster = false' >"$dropin"
fi

before=$(services)
# One unreachable source must not stop an install from another.
apt-get update -qq || true
apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 "$@"

# Only the named packages' own services, and only new ones. This disables the systemd unit too.
# Without a cluster, PostgreSQL's service starts nothing.
for package in "$@"; do
  if [[ $package != postgresql && -e /etc/init.d/$package ]] && ! grep -qxF "$package" <<<"$before"; then
    update-rc.d "$package" disable
  fi
done

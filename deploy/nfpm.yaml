# Read by scripts/dist.sh, which sets the variables.
name: pgflatline
version: ${VERSION}
arch: ${GOARCH}
section: database
maintainer: The pgflatline authors
license: Apache-2.0
description: Finds the PostgreSQL query that returns nothing while touching many pages
depends:
  - libnss-systemd # peer authentication must be able to name the unit's dynamic user
  - procps # the unit reloads with /bin/kill
scripts: {postinstall: deploy/debian/postinst, preremove: deploy/debian/prerm}
contents:
  - {src: "${BINARY}", dst: /usr/bin/pgflatline, expand: true}
  - {src: deploy/systemd/pgflatline.service, dst: /lib/systemd/system/pgflatline.service}
  - {src: deploy/systemd/pgflatline.env, dst: /etc/default/pgflatline, type: config|noreplace, file_info: {mode: 0600}}
  - {src: deploy/systemd/accept.yaml, dst: /etc/pgflatline/accept.yaml, type: config|noreplace}
  - {src: deploy/systemd/queues.yaml, dst: /etc/pgflatline/queues.yaml, type: config|noreplace}
  - {src: deploy/sql/setup.sql, dst: /usr/share/pgflatline/setup.sql}
  - {src: alerts/pgflatline.rules.yaml, dst: /usr/share/pgflatline/pgflatline.rules.yaml}
  - {src: dashboards/*.json, dst: /usr/share/pgflatline/dashboards/}
  - {src: docs/*, dst: /usr/share/doc/pgflatline/}
  - {src: LICENSE, dst: /usr/share/doc/pgflatline/copyright}

# An example: merge its routes and inhibit_rules into yours, and put in your own receivers.
# If a label such as cluster tells your servers apart, add it beside every "instance" below.
templates: [pgflatline.tmpl]

route:
  receiver: ticket
  group_by: [alertname, instance, datname]
  group_wait: 1m # lets the alert that inhibits arrive with those that it inhibits
  repeat_interval: 1d
  routes:
    - matchers: [severity = critical]
      receiver: page
      repeat_interval: 4h
    - matchers: [severity = info]
      receiver: log

# One cause, one page.
inhibit_rules:
  - source_matchers: [alertname =~ "Pgflatline(Server|Exporter)Down"]
    target_matchers: [alertname =~ "Pgflatline.+", alertname !~ "Pgflatline(Server|Exporter)Down"]
    equal: [instance]
  - source_matchers: [alertname = PgflatlineBlind]
    target_matchers: [alertname = PgflatlineSourceFailing, source = statements]
    equal: [instance]
  - source_matchers: [alertname =~ "Pgflatline.+Poll", severity = critical]
    target_matchers: [alertname =~ "Pgflatline.+Poll", severity != critical]
    equal: [instance, datname, user, fingerprint, queryid]
  - source_matchers: [alertname =~ "Pgflatline.+Poll", severity = warning]
    target_matchers: [alertname =~ "Pgflatline.+Poll", severity = info]
    equal: [instance, datname, user, fingerprint, queryid]
  - source_matchers: [alertname =~ "Pgflatline.+Poll", severity != info]
    target_matchers: [alertname = PgflatlinePollGrowing]
    equal: [instance, datname, user, queryid]
  - source_matchers: [alertname =~ "Pgflatline(ExporterDown|TargetGone)"]
    target_matchers: [alertname = PgflatlineAbsent]
  - source_matchers: [alertname = PgflatlineOldSnapshot]
    target_matchers: [alertname =~ "Pgflatline(VacuumBehind|IndexReadEndToEnd)"]
    equal: [instance, datname, schemaname, relname]
  - source_matchers: [alertname = PgflatlineIndexChangeHurt]
    target_matchers: [alertname =~ "Pgflatline(.+Poll|PollGrowing)", severity != critical]
    equal: [instance, datname, user, queryid]
  - source_matchers: [alertname = PgflatlineIndexChangeHurt]
    target_matchers: [alertname = PgflatlineInvalidIndex]
    equal: [instance, datname, schemaname, relname, indexrelname]
  - source_matchers: [alertname = PgflatlineQueueStalled]
    target_matchers: [alertname =~ "Pgflatline(QueueLate|IdlePolling|TableOnlyGrows)"]
    equal: [instance, datname, schemaname, relname]

# A receiver without integrations drops its alerts, which Alertmanager's page still shows.
receivers:
  - name: page
    # pagerduty_configs:
    #   - routing_key_file: /etc/alertmanager/pagerduty.key
    #     description: '{{ template "pgflatline.title" . }}'
    #     details: {text: '{{ template "pgflatline.text" . }}'}
  - name: ticket
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack.url
    #     send_resolved: true
    #     title: '{{ template "pgflatline.title" . }}'
    #     text: '{{ template "pgflatline.slack" . }}'
  - name: log

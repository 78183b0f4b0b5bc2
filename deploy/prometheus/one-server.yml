# For pgflatline --dsn=…. Copy alerts/pgflatline.rules.yaml beside this file.
rule_files: [pgflatline.rules.yaml]
scrape_configs:
  - job_name: pgflatline
    scrape_interval: 15s
    static_configs:
      - targets: ["localhost:10187"]

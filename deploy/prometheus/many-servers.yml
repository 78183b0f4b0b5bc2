# For pgflatline --config.file=…. Copy alerts/pgflatline.rules.yaml beside this file.
rule_files: [pgflatline.rules.yaml]
scrape_configs:
  # One target for each server, with its name as instance.
  - job_name: pgflatline
    scrape_interval: 15s
    http_sd_configs:
      - url: http://localhost:10187/api/v1/targets
  # The process itself, and the spans that it receives.
  - job_name: pgflatline-process
    scrape_interval: 15s
    static_configs:
      - targets: ["localhost:10187"]

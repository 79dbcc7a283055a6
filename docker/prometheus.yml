global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: stream-rating
    static_configs:
      - targets: ["worker:6066", "worker-2:6066"]

# The rules and the dashboard expect these two job names, and one mtlkt service in a Prometheus.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - recording.yml
  - alerts.yml

scrape_configs:
  - job_name: mtlkt
    authorization:
      credentials_file: /run/secrets/metrics-token
    static_configs:
      - targets: [worker-1:8000, worker-2:8000]

  - job_name: mtlkt-trainer
    authorization:
      credentials_file: /run/secrets/metrics-token
    static_configs:
      - targets: [trainer:8000]

# Scrapes one region, and loads the alerts. Change the target, and add a scrape for each other region.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The alert that the control plane is unreachable goes by names that begin with "drover".
  - job_name: drover
    scheme: https
    metrics_path: /v1/metrics
    params:
      format: [prometheus]
      region: [global]
    scrape_timeout: 25s
    # The secret of a token that has the policy in metrics.policy.hcl.
    authorization:
      credentials_file: /etc/prometheus/drover-token
    static_configs:
      - targets: [drover.example.workers.dev]

# Two supply zones, of which north has a redundant pair. Any number of Prometheus servers may run this same file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [../prometheus/rules.yml]

scrape_configs:
  - job_name: mainswatch
    static_configs:  # a pair shares its `instance`, and differs in `replica` alone
      - {targets: ["127.0.0.1:9810"], labels: {instance: north, replica: a}}
      - {targets: ["127.0.0.1:9811"], labels: {instance: north, replica: b}}
      - {targets: ["127.0.0.1:9812"], labels: {instance: south}}

alerting:
  alertmanagers:
    - static_configs: [{targets: ["127.0.0.1:9093"]}]

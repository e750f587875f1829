global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

# Workers of one group belong in one job. Evaluators that are independent each need their own.
scrape_configs:
  - job_name: evaluator
    static_configs:
      - targets: ["evaluator:9464"]
  - job_name: replayer
    static_configs:
      - targets: ["replayer:9464"]

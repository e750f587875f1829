groups:
  # `max by (partition)` counts a partition once, though two workers export it while it moves.
  # `delta` stands in for `increase`, which would take a return to a checkpoint for a fresh start.
  - name: tagstream-windows
    rules:
      - record: model:tagstream_scored_posts:delta5m
        expr: |
          sum by (job, model) (delta(max by (job, model, partition) (tagstream_scored_posts_total)[5m:]))
      - record: model:tagstream_f1:mean5m
        expr: |
          sum by (job, model) (delta(max by (job, model, partition) (tagstream_f1_sum_total)[5m:]))
          / (sum by (job, model) (delta(max by (job, model, partition) (tagstream_scored_posts_total)[5m:])) > 0)
      - record: model:tagstream_f1:mean1h
        expr: |
          sum by (job, model) (delta(max by (job, model, partition) (tagstream_f1_sum_total)[1h:]))
          / (sum by (job, model) (delta(max by (job, model, partition) (tagstream_scored_posts_total)[1h:])) > 0)

  - name: tagstream-alerts
    rules:
      - alert: TagstreamAccuracyDrop
        expr: |
          model:tagstream_f1:mean5m < 0.8 * model:tagstream_f1:mean1h
          and model:tagstream_scored_posts:delta5m >= 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "F1@5 of {{ $labels.model }} is over a fifth below its last hour's."

      - alert: TagstreamConsumerLag
        expr: tagstream_consumer_lag_posts > 10000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The evaluator is {{ $value | humanize }} posts behind."

      - alert: TagstreamHighLatency
        expr: histogram_quantile(0.99, sum by (job, le) (rate(tagstream_end_to_end_seconds_bucket[5m]))) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of posts take more than half a second to be scored."

      - alert: TagstreamSilentStream
        expr: |
          sum by (job) (changes(tagstream_consumed_posts_total[5m])) == 0
          and max by (job) (tagstream_running) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No post has reached the evaluator for five minutes."

      - alert: TagstreamDown
        expr: up{job=~"evaluator|replayer"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.job }} does not answer."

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
      - record: job:tagstream_rejected_posts:rate5m
        expr: sum by (job) (rate(tagstream_rejected_posts_total[5m]))
      - record: job:tagstream_records:rate5m
        expr: |
          sum by (job) (
            rate(tagstream_consumed_posts_total[5m]) + rate(tagstream_rejected_posts_total[5m])
            + (rate(tagstream_duplicates_total[5m]) or 0 * tagstream_running)
            + (rate(tagstream_edits_total[5m]) or 0 * tagstream_running)
            + (rate(tagstream_deletes_total[5m]) or 0 * tagstream_running)
          )
      # A target that was once tagstream is remembered for as long as it is scraped.
      - record: instance:tagstream:seen
        expr: |
          group by (job, instance) (
            tagstream_running or tagstream_sent_posts_total
            or last_over_time(instance:tagstream:seen[1d])
          ) and on (job, instance) up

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
          summary: "The evaluator has finished no post for five minutes."

      - alert: TagstreamStalled
        expr: tagstream_stalled_seconds > 30
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.model }} has not answered for {{ $value | humanizeDuration }}."

      - alert: TagstreamLoopStuck
        expr: |
          tagstream_heartbeat_age_seconds > 60
          unless on (job, instance) tagstream_stalled_seconds > 30
        labels: { severity: critical }
        annotations:
          summary: "The evaluator has waited {{ $value | humanizeDuration }} for its input or output."

      - alert: TagstreamRejectedRecords
        expr: job:tagstream_rejected_posts:rate5m / job:tagstream_records:rate5m > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records are unusable."

      - alert: TagstreamFailedCalls
        expr: |
          sum by (job, model) (rate(tagstream_failed_calls_total[5m]))
          / on (job) group_left sum by (job) (rate(tagstream_consumed_posts_total[5m])) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Calls to {{ $labels.model }} fail on {{ $value | humanizePercentage }} of the posts."

      - alert: TagstreamDuplicates
        expr: sum by (job) (rate(tagstream_duplicates_total[5m])) / job:tagstream_records:rate5m > 0.2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records repeat a post."

      - alert: TagstreamEdits
        expr: sum by (job) (rate(tagstream_edits_total[5m])) / job:tagstream_records:rate5m > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records are edits, which are not scored."

      - alert: TagstreamUnmatchedPosts
        expr: |
          sum by (job) (rate(tagstream_unmatched_posts_total[5m]))
          / sum by (job) (rate(tagstream_consumed_posts_total[5m])) > 0.2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the posts have no logged suggestions."

      # The job's name matters only for a target that has never answered.
      - alert: TagstreamDown
        expr: |
          up == 0 and on (job, instance)
          (instance:tagstream:seen or up{job=~"evaluator|replayer|.*tagstream.*"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.job }} does not answer."

      # Service discovery drops a target that has died, so that `up` is missing and not 0.
      - alert: TagstreamGone
        expr: max by (job) (last_over_time(instance:tagstream:seen[1h])) unless on (job) up
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.job }} has no target left."

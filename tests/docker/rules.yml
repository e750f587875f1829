# Unit tests of the rules, for `promtool test rules`.
rule_files: [../../docker/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a model whose F1 halves raises an alert, and a steady one does not
    interval: 1m
    input_series:
      - { series: 'tagstream_scored_posts_total{job="e", model="old"}', values: 0+1000x80 }
      - { series: 'tagstream_f1_sum_total{job="e", model="old", k="5"}', values: 0+200x60 12100+100x19 }
      - { series: 'tagstream_scored_posts_total{job="e", model="steady"}', values: 0+1000x80 }
      - { series: 'tagstream_f1_sum_total{job="e", model="steady", k="5"}', values: 0+200x80 }
      - { series: 'tagstream_scored_posts_total{job="e", model="few"}', values: 0+10x80 }
      - { series: 'tagstream_f1_sum_total{job="e", model="few", k="5"}', values: 0+2x60 121+1x19 }
    alert_rule_test:
      - { eval_time: 60m, alertname: TagstreamAccuracyDrop }
      - eval_time: 72m
        alertname: TagstreamAccuracyDrop
        exp_alerts:
          - exp_labels: { job: e, model: old, severity: warning }
            exp_annotations: { summary: "F1@5 of old is over a fifth below its last hour's." }

  - name: a partition that two workers export while it moves is counted once
    interval: 1m
    input_series:
      - { series: 'tagstream_scored_posts_total{job="e", instance="a", model="m", partition="0"}', values: 0+100x10 }
      - { series: 'tagstream_f1_sum_total{job="e", instance="a", model="m", partition="0"}', values: 0+50x10 }
      - { series: 'tagstream_scored_posts_total{job="e", instance="a", model="m", partition="1"}', values: 0+100x7 }
      - { series: 'tagstream_f1_sum_total{job="e", instance="a", model="m", partition="1"}', values: 0+10x7 }
      - { series: 'tagstream_scored_posts_total{job="e", instance="b", model="m", partition="1"}', values: _ _ _ _ _ _ _ 600 800 900 1000 }
      - { series: 'tagstream_f1_sum_total{job="e", instance="b", model="m", partition="1"}', values: _ _ _ _ _ _ _ 60 80 90 100 }
    promql_expr_test:
      - expr: round(model:tagstream_scored_posts:delta5m)
        eval_time: 10m
        exp_samples: [{ labels: '{job="e", model="m"}', value: 1000 }]
      - expr: round(1000 * model:tagstream_f1:mean5m)
        eval_time: 10m
        exp_samples: [{ labels: '{job="e", model="m"}', value: 300 }]

  - name: going back to a checkpoint does not mix the whole past into the window
    interval: 1m
    input_series:
      - { series: 'tagstream_scored_posts_total{job="e", model="m"}', values: 9000+100x7 9600+200x2 }
      - { series: 'tagstream_f1_sum_total{job="e", model="m"}', values: 900+50x7 1200+100x2 }
    promql_expr_test:
      - expr: round(1000 * model:tagstream_f1:mean5m)
        eval_time: 10m
        exp_samples: [{ labels: '{job="e", model="m"}', value: 500 }]

  - name: lag counts only when it lasts
    interval: 1m
    input_series:
      - { series: 'tagstream_consumer_lag_posts{job="e"}', values: 50000 50000 0 0 20000+0x8 }
    alert_rule_test:
      - { eval_time: 6m, alertname: TagstreamConsumerLag }
      - eval_time: 10m
        alertname: TagstreamConsumerLag
        exp_alerts:
          - exp_labels: { job: e, severity: warning }
            exp_annotations: { summary: The evaluator is 20k posts behind. }

  - name: a slow tail raises an alert
    interval: 1m
    input_series:
      - { series: 'tagstream_end_to_end_seconds_bucket{job="e", le="0.5"}', values: 0+1000x10 10950+950x14 }
      - { series: 'tagstream_end_to_end_seconds_bucket{job="e", le="1.0"}', values: 0+1000x25 }
      - { series: 'tagstream_end_to_end_seconds_bucket{job="e", le="+Inf"}', values: 0+1000x25 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TagstreamHighLatency }
      - eval_time: 20m
        alertname: TagstreamHighLatency
        exp_alerts:
          - exp_labels: { job: e, severity: warning }
            exp_annotations: { summary: Over 1% of posts take more than half a second to be scored. }

  - name: silence raises an alert, unless the run has ended
    interval: 1m
    input_series:
      - { series: 'tagstream_consumed_posts_total{job="e"}', values: 0+10x5 50+0x10 }
      - { series: 'tagstream_running{job="e"}', values: 1+0x16 }
      - { series: 'tagstream_consumed_posts_total{job="ended"}', values: 0+10x5 50+0x10 }
      - { series: 'tagstream_running{job="ended"}', values: 1+0x5 0+0x10 }
    alert_rule_test:
      - { eval_time: 8m, alertname: TagstreamSilentStream }
      - eval_time: 12m
        alertname: TagstreamSilentStream
        exp_alerts:
          - exp_labels: { job: e, severity: critical }
            exp_annotations: { summary: The evaluator has finished no post for five minutes. }

  - name: an evaluator that is gone raises an alert
    interval: 1m
    input_series:
      - { series: 'up{job="evaluator"}', values: 1 1 0 0 0 0 }
    alert_rule_test:
      - { eval_time: 3m, alertname: TagstreamDown }
      - eval_time: 5m
        alertname: TagstreamDown
        exp_alerts:
          - exp_labels: { job: evaluator, severity: critical }
            exp_annotations: { summary: The evaluator does not answer. }

  - name: a job of any name is down for as long as it does not answer, and others' jobs are left alone
    interval: 1m
    input_series:
      - { series: 'up{job="shadow", instance="a"}', values: 1 1 0+0x1600 }
      - { series: 'tagstream_running{job="shadow", instance="a"}', values: 1 1 stale }
      - { series: 'up{job="node", instance="b"}', values: 1 1 0+0x1600 }
    alert_rule_test:
      - eval_time: 5m
        alertname: TagstreamDown
        exp_alerts:
          - exp_labels: { job: shadow, instance: a, severity: critical }
            exp_annotations: { summary: "The shadow does not answer." }
      - eval_time: 26h
        alertname: TagstreamDown
        exp_alerts:
          - exp_labels: { job: shadow, instance: a, severity: critical }
            exp_annotations: { summary: "The shadow does not answer." }

  - name: a job that loses its last target raises an alert, and one that replaces it does not
    interval: 1m
    input_series:
      - { series: 'up{job="lost", instance="a"}', values: 1 1 stale }
      - { series: 'tagstream_running{job="lost", instance="a"}', values: 1 1 stale }
      - { series: 'up{job="moved", instance="a"}', values: 1 1 stale }
      - { series: 'tagstream_running{job="moved", instance="a"}', values: 1 1 stale }
      - { series: 'up{job="moved", instance="b"}', values: _ _ 1+0x9 }
    alert_rule_test:
      - eval_time: 6m
        alertname: TagstreamGone
        exp_alerts:
          - exp_labels: { job: lost, severity: critical }
            exp_annotations: { summary: "The lost has no target left." }

  - name: a stall names its model, or else the loop
    interval: 1m
    input_series:
      - { series: 'tagstream_stalled_seconds{job="e", model="m"}', values: 0 2 62 }
      - { series: 'tagstream_heartbeat_age_seconds{job="e"}', values: 0 2 62 }
      - { series: 'tagstream_heartbeat_age_seconds{job="blocked"}', values: 0 2 62 }
    alert_rule_test:
      - { eval_time: 1m, alertname: TagstreamStalled }
      - eval_time: 2m
        alertname: TagstreamStalled
        exp_alerts:
          - exp_labels: { job: e, model: m, severity: critical }
            exp_annotations: { summary: "m has not answered for 1m 2s." }
      - eval_time: 2m
        alertname: TagstreamLoopStuck
        exp_alerts:
          - exp_labels: { job: blocked, severity: critical }
            exp_annotations: { summary: "The evaluator has waited 1m 2s for its input or output." }

  - name: many unusable records or failed calls raise an alert, and a few do not
    interval: 1m
    input_series:
      - { series: 'tagstream_running{job="e"}', values: 1+0x30 }
      - { series: 'tagstream_consumed_posts_total{job="e"}', values: 0+100x30 }
      - { series: 'tagstream_rejected_posts_total{job="e"}', values: 0+900x30 }
      - { series: 'tagstream_running{job="fine"}', values: 1+0x30 }
      - { series: 'tagstream_consumed_posts_total{job="fine"}', values: 0+1000x30 }
      - { series: 'tagstream_rejected_posts_total{job="fine"}', values: 0+5x30 }
      - { series: 'tagstream_failed_calls_total{job="e", model="m"}', values: 0+10x30 }
      - { series: 'tagstream_failed_calls_total{job="fine", model="m"}', values: 0+1x30 }
    alert_rule_test:
      - eval_time: 12m
        alertname: TagstreamRejectedRecords
        exp_alerts:
          - exp_labels: { job: e, severity: warning }
            exp_annotations: { summary: "90% of the records are unusable." }
      - eval_time: 12m
        alertname: TagstreamFailedCalls
        exp_alerts:
          - exp_labels: { job: e, model: m, severity: warning }
            exp_annotations: { summary: "Calls to m fail on 10% of the posts." }

  - name: duplicates, edits and unmatched posts raise alerts when they are a large share
    interval: 1m
    input_series:
      - { series: 'tagstream_running{job="e"}', values: 1+0x30 }
      - { series: 'tagstream_consumed_posts_total{job="e"}', values: 0+100x30 }
      - { series: 'tagstream_rejected_posts_total{job="e"}', values: 0+0x30 }
      - { series: 'tagstream_duplicates_total{job="e"}', values: 0+300x30 }
      - { series: 'tagstream_edits_total{job="e"}', values: 0+600x30 }
      - { series: 'tagstream_unmatched_posts_total{job="e"}', values: 0+50x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: TagstreamDuplicates
        exp_alerts:
          - exp_labels: { job: e, severity: warning }
            exp_annotations: { summary: "30% of the records repeat a post." }
      - eval_time: 20m
        alertname: TagstreamEdits
        exp_alerts:
          - exp_labels: { job: e, severity: warning }
            exp_annotations: { summary: "60% of the records are edits, which are not scored." }
      - eval_time: 20m
        alertname: TagstreamUnmatchedPosts
        exp_alerts:
          - exp_labels: { job: e, severity: warning }
            exp_annotations: { summary: "50% of the posts have no logged suggestions." }

# Do not edit. Made by: deploy/kubernetes/copy-rules.sh > deploy/kubernetes/rules.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: mtlkt
spec:
  groups:
    - name: mtlkt-flow
      rules:
        - record: mtlkt:events:rate5m
          expr: sum by (action) (rate(mtlkt_events_total[5m]))
        - record: mtlkt:latency_seconds:p99_5m
          expr: histogram_quantile(0.99, sum by (le) (rate(mtlkt_latency_seconds_bucket[5m])))
        - record: mtlkt:rejected:increase15m
          expr: sum(increase(mtlkt_rejected_records_total[15m]))
        - record: mtlkt:rejected:ratio15m
          expr: |
            mtlkt:rejected:increase15m / (
              mtlkt:rejected:increase15m
              + sum(increase(mtlkt_events_total[15m]))
              + sum(increase(mtlkt_repeated_events_total[15m]))
            )
        - record: mtlkt:http_errors:ratio5m
          expr: |
            (sum(rate(mtlkt_http_requests_total{status=~"429|5..", route!~"/healthz|/readyz|/metrics"}[5m])) or vector(0))
            / sum(rate(mtlkt_http_requests_total{route!~"/healthz|/readyz|/metrics"}[5m]))
        - record: mtlkt:unknown_questions:ratio1h
          expr: |
            sum(increase(mtlkt_question_answers_total{question="unknown"}[1h]))
            / sum(increase(mtlkt_question_answers_total[1h]))
    - name: mtlkt-day
      interval: 2m
      rules:
        - record: mtlkt:graded_answers:increase
          expr: sum by (bin, outcome) (increase(mtlkt_graded_answers_total[1d]))
          labels: {window: 1d}
        - record: mtlkt:wrong_answers_below:increase
          expr: sum by (bin) (increase(mtlkt_wrong_answers_below_total[1d]))
          labels: {window: 1d}
        - record: mtlkt:expected_right_answers:increase
          expr: sum by (bin) (increase(mtlkt_expected_right_answers_total[1d]))
          labels: {window: 1d}
        - record: mtlkt:log_loss:increase
          expr: sum(increase(mtlkt_log_loss_total[1d]))
          labels: {window: 1d}
        - record: mtlkt:alert_precision:ratio7d
          expr: |
            sum by (kind) (
              increase(mtlkt_alerted_episodes_total{kind="wheelspin", outcome="wheelspin"}[7d])
              or increase(mtlkt_alerted_episodes_total{kind="stopout", outcome="stopout"}[7d])
            ) / sum by (kind) (increase(mtlkt_alerted_episodes_total[7d]))
        - record: mtlkt:auc:usual
          expr: avg_over_time(mtlkt:auc:reliable[7d])
    - name: mtlkt-quality
      rules:
        - record: mtlkt:graded_answers:increase
          expr: sum by (bin, outcome) (increase(mtlkt_graded_answers_total[1h]))
          labels: {window: 1h}
        - record: mtlkt:wrong_answers_below:increase
          expr: sum by (bin) (increase(mtlkt_wrong_answers_below_total[1h]))
          labels: {window: 1h}
        - record: mtlkt:expected_right_answers:increase
          expr: sum by (bin) (increase(mtlkt_expected_right_answers_total[1h]))
          labels: {window: 1h}
        - record: mtlkt:log_loss:increase
          expr: sum(increase(mtlkt_log_loss_total[1h]))
          labels: {window: 1h}
        - record: mtlkt:answers:count
          expr: sum by (window) (mtlkt:graded_answers:increase)
        - record: mtlkt:auc:binned
          expr: |
            sum by (window) (
              mtlkt:graded_answers:increase{outcome="right"} * on (window, bin) (
                mtlkt:wrong_answers_below:increase + on (window, bin) mtlkt:graded_answers:increase{outcome="wrong"} / 2
              )
            ) / (
              sum by (window) (mtlkt:graded_answers:increase{outcome="right"})
              * sum by (window) (mtlkt:graded_answers:increase{outcome="wrong"})
            )
        - record: mtlkt:auc:reliable
          expr: mtlkt:auc:binned >= 0 and mtlkt:answers:count >= 2000
        - record: mtlkt:log_loss:mean
          expr: mtlkt:log_loss:increase / mtlkt:answers:count
        - record: mtlkt:calibration_gap:sum
          expr: |
            sum by (window, tenth) (label_replace(
              mtlkt:graded_answers:increase{outcome="right"} - on (window, bin) mtlkt:expected_right_answers:increase,
              "tenth", "$1", "bin", "(...)."
            ))
        - record: mtlkt:calibration_error:mean
          expr: sum by (window) (abs(mtlkt:calibration_gap:sum)) / mtlkt:answers:count
    - name: mtlkt-service
      rules:
        - alert: MtlktDown
          expr: absent(up{job="mtlkt"} == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: 'No worker answers. Teachers see nothing new.'
            runbook: docs/runbook.md#mtlktdown
        - alert: MtlktWorkerDown
          expr: up{job="mtlkt"} == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: '{{ $labels.instance }} does not answer.'
            runbook: docs/runbook.md#mtlktworkerdown
        - alert: MtlktPartitionsUnserved
          expr: max(mtlkt_partitions) - sum(mtlkt_served_partitions) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: '{{ $value }} partitions have no worker that serves them.'
            runbook: docs/runbook.md#mtlktpartitionsunserved
        - alert: MtlktStalled
          expr: |
            mtlkt_loop_silence_seconds > 90
            or (mtlkt_lag_records > 0 and increase(mtlkt_latency_seconds_count[5m]) == 0)
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: '{{ $labels.instance }} has work and commits nothing.'
            runbook: docs/runbook.md#mtlktstalled
        - alert: MtlktBehind
          expr: mtlkt_lag_seconds > 60
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: '{{ $labels.instance }} is {{ $value | humanizeDuration }} behind.'
            runbook: docs/runbook.md#mtlktbehind
        - alert: MtlktCommitsAborted
          expr: increase(mtlkt_aborted_commits_total[10m]) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: '{{ $labels.instance }} keeps failing to commit.'
            runbook: docs/runbook.md#mtlktcommitsaborted
        - alert: MtlktRejects
          expr: mtlkt:rejected:ratio15m > 0.01 and mtlkt:rejected:increase15m >= 10
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: '{{ $value | humanizePercentage }} of records are refused, and count for no student.'
            runbook: docs/runbook.md#mtlktrejects
        - alert: MtlktHttpErrors
          expr: mtlkt:http_errors:ratio5m > 0.05
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: '{{ $value | humanizePercentage }} of requests fail or are shed.'
            runbook: docs/runbook.md#mtlkthttperrors
        - alert: MtlktDiskFilling
          expr: |
            mtlkt_disk_free_bytes / mtlkt_disk_size_bytes < 0.1
            or (
              mtlkt_disk_free_bytes / mtlkt_disk_size_bytes < 0.4
              and predict_linear(mtlkt_disk_free_bytes[6h], 24 * 3600) < 0
            )
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: 'The disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} free.'
            runbook: docs/runbook.md#mtlktdiskfilling
    - name: mtlkt-models
      rules:
        - alert: MtlktAccuracyFallen
          expr: mtlkt:auc:reliable < mtlkt:auc:usual - 0.05 or mtlkt:auc:reliable < 0.55
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: 'AUC over {{ $labels.window }} is {{ $value | printf "%.3f" }}.'
            runbook: docs/runbook.md#mtlktaccuracyfallen
        - alert: MtlktCalibrationOff
          expr: mtlkt:calibration_error:mean > 0.08 and mtlkt:answers:count >= 2000
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: 'Over {{ $labels.window }}, p_correct is off by {{ $value | printf "%.2f" }} on average.'
            runbook: docs/runbook.md#mtlktcalibrationoff
        - alert: MtlktModelStale
          expr: time() - min(mtlkt_model_timestamp_seconds) > 14 * 86400 and on () mtlkt:answers:count{window="1d"} >= 2000
          for: 6h
          labels: {severity: warning}
          annotations:
            summary: 'The model in use is {{ $value | humanizeDuration }} old, although answers keep coming.'
            runbook: docs/runbook.md#mtlktmodelstale
        - alert: MtlktModelNotLoaded
          expr: increase(mtlkt_model_failed_loads_total[1h]) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: '{{ $labels.instance }} could not load the current version, and serves an earlier one.'
            runbook: docs/runbook.md#mtlktmodelnotloaded
        - alert: MtlktTrainerFailing
          expr: |
            up{job="mtlkt-trainer"} == 0
            or mtlkt_trainer_last_outcome{outcome="failed"} == 1
            or time() - mtlkt_trainer_last_round_timestamp_seconds > 2 * mtlkt_trainer_interval_seconds + 3600
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: 'The trainer at {{ $labels.instance }} is down, failing or overdue.'
            runbook: docs/runbook.md#mtlkttrainerfailing

groups:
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

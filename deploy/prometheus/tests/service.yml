# A check with no exp_alerts says that the alert is quiet.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 1m
group_eval_order: [mtlkt-flow, mtlkt-day, mtlkt-quality, mtlkt-service, mtlkt-models]
tests:
  - name: one worker goes, and then the other
    interval: 1m
    input_series:
      - {series: 'up{job="mtlkt", instance="a"}', values: 1x4 0x30}
      - {series: 'up{job="mtlkt", instance="b"}', values: 1x19 0x15}
    alert_rule_test:
      - {eval_time: 8m, alertname: MtlktWorkerDown}
      - eval_time: 11m
        alertname: MtlktWorkerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: mtlkt, instance: a}
            exp_annotations:
              summary: a does not answer.
              runbook: docs/runbook.md#mtlktworkerdown
      - {eval_time: 21m, alertname: MtlktDown}
      - eval_time: 23m
        alertname: MtlktDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker answers. Teachers see nothing new.
              runbook: docs/runbook.md#mtlktdown

  - name: no target is left at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: MtlktDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker answers. Teachers see nothing new.
              runbook: docs/runbook.md#mtlktdown

  - name: a short rebalance, and then a long restore
    interval: 1m
    input_series:
      - {series: 'mtlkt_partitions{instance="a"}', values: 12x30}
      - {series: 'mtlkt_partitions{instance="b"}', values: 12x30}
      - {series: 'mtlkt_served_partitions{instance="a"}', values: 6x30}
      - {series: 'mtlkt_served_partitions{instance="b"}', values: 6 6 0 0 6x9 0x16}
    alert_rule_test:
      - {eval_time: 3m, alertname: MtlktPartitionsUnserved}
      - {eval_time: 12m, alertname: MtlktPartitionsUnserved}
      - eval_time: 20m
        alertname: MtlktPartitionsUnserved
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 6 partitions have no worker that serves them.
              runbook: docs/runbook.md#mtlktpartitionsunserved

  - name: a has work and stops committing; b is busy; c is idle; d's loop stands still
    interval: 1m
    input_series:
      - {series: 'mtlkt_lag_records{instance="a"}', values: 50x30}
      - {series: 'mtlkt_latency_seconds_count{instance="a"}', values: 0+100x9 900x20}
      - {series: 'mtlkt_lag_records{instance="b"}', values: 50x30}
      - {series: 'mtlkt_latency_seconds_count{instance="b"}', values: 0+100x30}
      - {series: 'mtlkt_lag_records{instance="c"}', values: 0x30}
      - {series: 'mtlkt_latency_seconds_count{instance="c"}', values: 7x30}
      - {series: 'mtlkt_loop_silence_seconds{instance="d"}', values: 0x9 0+60x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: MtlktStalled}
      - eval_time: 20m
        alertname: MtlktStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a has work and commits nothing.
              runbook: docs/runbook.md#mtlktstalled
          - exp_labels: {severity: critical, instance: d}
            exp_annotations:
              summary: d has work and commits nothing.
              runbook: docs/runbook.md#mtlktstalled

  - name: a burst is caught up, and a backlog is not
    interval: 1m
    input_series:
      - {series: 'mtlkt_lag_seconds{instance="a"}', values: 0 300x5 0x3 120x20}
    alert_rule_test:
      - {eval_time: 6m, alertname: MtlktBehind}
      - eval_time: 22m
        alertname: MtlktBehind
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a is 2m 0s behind.
              runbook: docs/runbook.md#mtlktbehind

  - name: a keeps aborting, and b aborts once
    interval: 1m
    input_series:
      - {series: 'mtlkt_aborted_commits_total{instance="a"}', values: 0+1x30}
      - {series: 'mtlkt_aborted_commits_total{instance="b"}', values: 0 1x29}
    alert_rule_test:
      - {eval_time: 10m, alertname: MtlktCommitsAborted}
      - eval_time: 25m
        alertname: MtlktCommitsAborted
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a keeps failing to commit.
              runbook: docs/runbook.md#mtlktcommitsaborted

  - name: one record in ten is refused
    interval: 1m
    input_series:
      - {series: 'mtlkt_rejected_records_total{reason="correct"}', values: 0+10x30}
      - {series: 'mtlkt_events_total', values: 0+80x30}
      - {series: 'mtlkt_repeated_events_total', values: 0+10x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: MtlktRejects
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 10% of records are refused, and count for no student.
              runbook: docs/runbook.md#mtlktrejects

  - name: one record in a thousand is refused
    interval: 1m
    input_series:
      - {series: 'mtlkt_rejected_records_total', values: 0+10x30}
      - {series: 'mtlkt_events_total', values: 0+9990x30}
      - {series: 'mtlkt_repeated_events_total', values: 0x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: MtlktRejects}

  - name: one bad record comes in a quiet night
    interval: 1m
    input_series:
      - {series: 'mtlkt_rejected_records_total', values: 0x9 1x20}
      - {series: 'mtlkt_events_total', values: 0x30}
      - {series: 'mtlkt_repeated_events_total', values: 0x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: MtlktRejects}

  - name: only the probe fails at first, and then half the requests
    interval: 1m
    input_series:
      - {series: 'mtlkt_http_requests_total{route="/readyz", status="503"}', values: 0+60x40}
      - {series: 'mtlkt_http_requests_total{route="/v1/events", status="202"}', values: 0+60x40}
      - {series: 'mtlkt_http_requests_total{route="/v1/events", status="503"}', values: 0x19 0+60x20}
    alert_rule_test:
      - {eval_time: 18m, alertname: MtlktHttpErrors}
      - eval_time: 35m
        alertname: MtlktHttpErrors
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 50% of requests fail or are shed.
              runbook: docs/runbook.md#mtlkthttperrors

  - name: a is nearly full; b fills within the day; c is steady; d fills, with room
    interval: 1m
    input_series:
      - {series: 'mtlkt_disk_size_bytes{instance="a"}', values: 1000x20}
      - {series: 'mtlkt_disk_size_bytes{instance="b"}', values: 1000x20}
      - {series: 'mtlkt_disk_size_bytes{instance="c"}', values: 1000x20}
      - {series: 'mtlkt_disk_size_bytes{instance="d"}', values: 1000x20}
      - {series: 'mtlkt_disk_free_bytes{instance="a"}', values: 50x20}
      - {series: 'mtlkt_disk_free_bytes{instance="b"}', values: 320-1x20}
      - {series: 'mtlkt_disk_free_bytes{instance="c"}', values: 300x20}
      - {series: 'mtlkt_disk_free_bytes{instance="d"}', values: 900-1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: MtlktDiskFilling}
      - eval_time: 20m
        alertname: MtlktDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The disk of a has 5% free.
              runbook: docs/runbook.md#mtlktdiskfilling
          - exp_labels: {severity: warning, instance: b}
            exp_annotations:
              summary: The disk of b has 30% free.
              runbook: docs/runbook.md#mtlktdiskfilling

# A check with no exp_alerts says that the alert is quiet.
rule_files: [../recording.yml, ../alerts.yml]
evaluation_interval: 5m
group_eval_order: [mtlkt-flow, mtlkt-day, mtlkt-quality, mtlkt-service, mtlkt-models]
tests:
  # At first 0.2 is right a fifth of the time and 0.8 four fifths: AUC 0.8. From 3h, 0.4 and 0.6 of the time: AUC 0.6.
  - name: good predictions turn poor, though better than chance
    interval: 5m
    input_series:
      - {series: 'mtlkt_graded_answers_total{bin="0.20", outcome="wrong"}', values: 0+800x36 29400+600x20}
      - {series: 'mtlkt_graded_answers_total{bin="0.20", outcome="right"}', values: 0+200x36 7600+400x20}
      - {series: 'mtlkt_graded_answers_total{bin="0.80", outcome="wrong"}', values: 0+200x36 7600+400x20}
      - {series: 'mtlkt_graded_answers_total{bin="0.80", outcome="right"}', values: 0+800x36 29400+600x20}
      - {series: 'mtlkt_wrong_answers_below_total{bin="0.20"}', values: 0x99}
      - {series: 'mtlkt_wrong_answers_below_total{bin="0.80"}', values: 0+800x36 29400+600x20}
      - {series: 'mtlkt_expected_right_answers_total{bin="0.20"}', values: 0+200x57}
      - {series: 'mtlkt_expected_right_answers_total{bin="0.80"}', values: 0+800x57}
    alert_rule_test:
      - {eval_time: 3h, alertname: MtlktAccuracyFallen}
      - {eval_time: 3h, alertname: MtlktCalibrationOff}
      - eval_time: 4h10m
        alertname: MtlktAccuracyFallen
        exp_alerts:
          - exp_labels: {severity: warning, window: 1h}
            exp_annotations:
              summary: AUC over 1h is 0.600.
              runbook: docs/runbook.md#mtlktaccuracyfallen
      - eval_time: 4h10m
        alertname: MtlktCalibrationOff
        exp_alerts:
          - exp_labels: {severity: warning, window: 1h}
            exp_annotations:
              summary: Over 1h, p_correct is off by 0.20 on average.
              runbook: docs/runbook.md#mtlktcalibrationoff

  - name: predictions are no better than chance from the start, in a small school
    interval: 5m
    input_series:
      - {series: 'mtlkt_graded_answers_total{bin="0.20", outcome="wrong"}', values: 0+25x40}
      - {series: 'mtlkt_graded_answers_total{bin="0.20", outcome="right"}', values: 0+25x40}
      - {series: 'mtlkt_graded_answers_total{bin="0.80", outcome="wrong"}', values: 0+25x40}
      - {series: 'mtlkt_graded_answers_total{bin="0.80", outcome="right"}', values: 0+25x40}
      - {series: 'mtlkt_wrong_answers_below_total{bin="0.20"}', values: 0x99}
      - {series: 'mtlkt_wrong_answers_below_total{bin="0.80"}', values: 0+25x40}
      - {series: 'mtlkt_expected_right_answers_total{bin="0.20"}', values: 0+25x40}
      - {series: 'mtlkt_expected_right_answers_total{bin="0.80"}', values: 0+25x40}
    alert_rule_test:
      - {eval_time: 1h, alertname: MtlktAccuracyFallen}
      - eval_time: 3h
        alertname: MtlktAccuracyFallen
        exp_alerts:
          - exp_labels: {severity: warning, window: 1d}
            exp_annotations:
              summary: AUC over 1d is 0.500.
              runbook: docs/runbook.md#mtlktaccuracyfallen

  - name: the model is 20 days old, and answers come
    interval: 5m
    input_series:
      - {series: 'mtlkt_model_timestamp_seconds', values: -1728000x99}
      - {series: 'mtlkt_graded_answers_total{bin="0.50", outcome="right"}', values: 0+1000x99}
    alert_rule_test:
      - {eval_time: 1h, alertname: MtlktModelStale}
      - eval_time: 7h
        alertname: MtlktModelStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The model in use is 20d 7h 0m 0s old, although answers keep coming.
              runbook: docs/runbook.md#mtlktmodelstale

  - name: the model is 20 days old, in the holidays
    interval: 5m
    input_series:
      - {series: 'mtlkt_model_timestamp_seconds', values: -1728000x99}
      - {series: 'mtlkt_graded_answers_total{bin="0.50", outcome="right"}', values: 5x99}
    alert_rule_test:
      - {eval_time: 7h, alertname: MtlktModelStale}

  - name: a version is refused
    interval: 5m
    input_series:
      - {series: 'mtlkt_model_failed_loads_total{instance="a"}', values: 0x3 1x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: MtlktModelNotLoaded}
      - eval_time: 30m
        alertname: MtlktModelNotLoaded
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: a could not load the current version, and serves an earlier one.
              runbook: docs/runbook.md#mtlktmodelnotloaded

  - name: a is down; b fails; c hangs; d's candidates are only refused
    interval: 5m
    input_series:
      - {series: 'up{job="mtlkt-trainer", instance="a"}', values: 1x5 0x40}
      - {series: 'mtlkt_trainer_last_outcome{instance="b", outcome="failed"}', values: 0x5 1x40}
      - {series: 'mtlkt_trainer_last_round_timestamp_seconds{instance="c"}', values: 0x46}
      - {series: 'mtlkt_trainer_interval_seconds{instance="c"}', values: 3600x46}
      - {series: 'mtlkt_trainer_last_outcome{instance="d", outcome="refused"}', values: 1x46}
      - {series: 'mtlkt_trainer_last_round_timestamp_seconds{instance="d"}', values: 0+300x46}
      - {series: 'mtlkt_trainer_interval_seconds{instance="d"}', values: 3600x46}
    alert_rule_test:
      - {eval_time: 45m, alertname: MtlktTrainerFailing}
      - eval_time: 3h45m
        alertname: MtlktTrainerFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: mtlkt-trainer, instance: a}
            exp_annotations:
              summary: The trainer at a is down, failing or overdue.
              runbook: docs/runbook.md#mtlkttrainerfailing
          - exp_labels: {severity: warning, instance: b, outcome: failed}
            exp_annotations:
              summary: The trainer at b is down, failing or overdue.
              runbook: docs/runbook.md#mtlkttrainerfailing
          - exp_labels: {severity: warning, instance: c}
            exp_annotations:
              summary: The trainer at c is down, failing or overdue.
              runbook: docs/runbook.md#mtlkttrainerfailing

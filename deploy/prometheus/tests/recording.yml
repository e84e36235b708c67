rule_files: [../recording.yml]
evaluation_interval: 1m
tests:
  # Each minute, worker a has 3 wrong and 1 right at 0.25, and worker b has 1 wrong and 3 right at 0.5.
  # Of the 16 pairs of a right and a wrong answer, 9 are in order and 6 are ties: 12 / 16. Each worker alone has 0.5.
  # The right answers are 1 where 1 was expected, and 3 where 2 were: an error of 1 in 8.
  - name: quality is the fleet's, and not a mean of the workers'
    interval: 1m
    input_series:
      - {series: 'mtlkt_graded_answers_total{instance="a", bin="0.24", outcome="wrong"}', values: 0+3x4}
      - {series: 'mtlkt_graded_answers_total{instance="a", bin="0.24", outcome="right"}', values: 0+1x4}
      - {series: 'mtlkt_wrong_answers_below_total{instance="a", bin="0.24"}', values: 0x4}
      - {series: 'mtlkt_wrong_answers_below_total{instance="a", bin="0.50"}', values: 0+3x4}
      - {series: 'mtlkt_expected_right_answers_total{instance="a", bin="0.24"}', values: 0+1x4}
      - {series: 'mtlkt_log_loss_total{instance="a"}', values: 0+2.25x4}
      - {series: 'mtlkt_graded_answers_total{instance="b", bin="0.50", outcome="wrong"}', values: 0+1x4}
      - {series: 'mtlkt_graded_answers_total{instance="b", bin="0.50", outcome="right"}', values: 0+3x4}
      - {series: 'mtlkt_expected_right_answers_total{instance="b", bin="0.50"}', values: 0+2x4}
      - {series: 'mtlkt_log_loss_total{instance="b"}', values: 0+2.75x4}
    promql_expr_test:
      - {eval_time: 4m, expr: 'sum(mtlkt:auc:binned{window="1h"})', exp_samples: [{value: 0.75}]}
      - {eval_time: 4m, expr: 'sum(mtlkt:calibration_error:mean{window="1h"})', exp_samples: [{value: 0.125}]}
      - {eval_time: 4m, expr: 'sum(mtlkt:log_loss:mean{window="1h"})', exp_samples: [{value: 0.625}]}
      - {eval_time: 4m, expr: "mtlkt:auc:reliable", exp_samples: []}

  - name: an alert came true if its episode ended in the way that it named
    interval: 1m
    input_series:
      - {series: 'mtlkt_alerted_episodes_total{kind="wheelspin", outcome="wheelspin"}', values: 0+3x4}
      - {series: 'mtlkt_alerted_episodes_total{kind="wheelspin", outcome="stopout"}', values: 0+1x4}
      - {series: 'mtlkt_alerted_episodes_total{kind="stopout", outcome="stopout"}', values: 0+1x4}
      - {series: 'mtlkt_alerted_episodes_total{kind="stopout", outcome="mastered"}', values: 0+3x4}
    promql_expr_test:
      - eval_time: 4m
        expr: mtlkt:alert_precision:ratio7d
        exp_samples:
          - {labels: 'mtlkt:alert_precision:ratio7d{kind="wheelspin"}', value: 0.75}
          - {labels: 'mtlkt:alert_precision:ratio7d{kind="stopout"}', value: 0.25}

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

  # A small school has too few answers in an hour, so quality is also measured over a day.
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
      # An episode can take a week to end.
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
      # The share of pairs of a right and a wrong answer in which the right one had the higher bin. A tie is a half.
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
      # With 2,000 answers, chance moves AUC by about 0.013. The first comparison drops NaN, which would spoil a mean.
      - record: mtlkt:auc:reliable
        expr: mtlkt:auc:binned >= 0 and mtlkt:answers:count >= 2000
      - record: mtlkt:log_loss:mean
        expr: mtlkt:log_loss:increase / mtlkt:answers:count
      # Right answers less those expected, in each tenth of p_correct.
      - record: mtlkt:calibration_gap:sum
        expr: |
          sum by (window, tenth) (label_replace(
            mtlkt:graded_answers:increase{outcome="right"} - on (window, bin) mtlkt:expected_right_answers:increase,
            "tenth", "$1", "bin", "(...)."
          ))
      - record: mtlkt:calibration_error:mean
        expr: sum by (window) (abs(mtlkt:calibration_gap:sum)) / mtlkt:answers:count

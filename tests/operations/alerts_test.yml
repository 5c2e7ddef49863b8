# For `promtool test rules`: each alert fires on its own trouble, and a healthy gateway sets off none.
rule_files:
  - ../../deploy/monitoring/alerts.yml

tests:
  - name: everything is wrong
    interval: 1m
    input_series:
      - { series: 'up{job="a2a-gateway"}', values: 0x30 }
      - { series: a2a_store_up, values: 0x30 }
      - { series: 'a2a_agent_up{agent="a"}', values: 0x30 }
      - { series: 'a2a_task_outcomes_total{agent="a", outcome="completed"}', values: 0+8x30 }
      - { series: 'a2a_task_outcomes_total{agent="a", outcome="failed"}', values: 0+2x30 }
      - { series: 'a2a_requests_total{agent="a", code="OK"}', values: 0+9x30 }
      - { series: 'a2a_requests_total{agent="a", code="UNAVAILABLE"}', values: 0+1x30 }
      - { series: 'a2a_dead_letters_total{agent="a", kind="in_doubt"}', values: 0x24 1x5 }
      - { series: 'a2a_store_commit_seconds_bucket{le="0.25"}', values: 0+1x30 }
      - { series: 'a2a_store_commit_seconds_bucket{le="1"}', values: 0+9x30 }
      - { series: 'a2a_store_commit_seconds_bucket{le="+Inf"}', values: 0+9x30 }
      - { series: a2a_store_commit_failures_total, values: 0+1x30 }
      - { series: a2a_retention_failing, values: 1x30 }
      - { series: a2a_webhook_backlog, values: 2000x30 }
      - { series: 'a2a_webhook_attempts_total{outcome="given_up"}', values: 0+1x30 }
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 30m
        exp_samples: [{ labels: "{}", value: 11 }]

  - name: a few tasks fail, and an agent restarts
    interval: 1m
    input_series:
      - { series: 'up{job="a2a-gateway"}', values: 1x30 }
      - { series: a2a_store_up, values: 1x30 }
      - { series: 'a2a_agent_up{agent="a"}', values: 1x28 0 0 }
      - { series: 'a2a_task_outcomes_total{agent="a", outcome="completed"}', values: 0+99x30 }
      - { series: 'a2a_task_outcomes_total{agent="a", outcome="failed"}', values: 0+1x30 }
      - { series: 'a2a_requests_total{agent="a", code="OK"}', values: 0+9x30 }
      - { series: 'a2a_requests_total{agent="a", code="TASK_NOT_FOUND"}', values: 0+9x30 }
      - { series: 'a2a_dead_letters_total{agent="a", kind="agent_failed"}', values: 0+1x30 }
      - { series: 'a2a_store_commit_seconds_bucket{le="0.01"}', values: 0+9x30 }
      - { series: 'a2a_store_commit_seconds_bucket{le="+Inf"}', values: 0+9x30 }
      - { series: a2a_store_commit_failures_total, values: 3x30 }
      - { series: a2a_retention_failing, values: 0x28 1 1 }
      - { series: a2a_webhook_backlog, values: 5x30 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples: []

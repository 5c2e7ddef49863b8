# Prometheus alert rules for gateways that are scraped as the job `a2a-gateway`.
groups:
  - name: a2a-gateway
    rules:
      - alert: A2AGatewayDown
        expr: up{job="a2a-gateway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: A2AStoreDown
        expr: a2a_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot read its store."
          description: New messages are refused. Running tasks wait for the store.

      - alert: A2AStoreRefusesWrites
        expr: rate(a2a_store_commit_failures_total[2m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store."
          description: The log gives the cause. Look at the free disk space first.

      - alert: A2ARetentionFailing
        expr: a2a_retention_failing == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot erase expired tasks."
          description: The log gives the cause. Until it is mended, the store grows.

      - alert: A2AStoreSlow
        expr: histogram_quantile(0.99, rate(a2a_store_commit_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Writes on {{ $labels.instance }} take {{ $value | humanizeDuration }} at p99."
          description: Every answer waits for its write, so clients feel this.

      - alert: A2AAgentDown
        expr: max by (agent) (a2a_agent_up) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "The agent {{ $labels.agent }} is down, or fails every call."
          description: The console's Agents page says what was tried.

      - alert: A2ATasksFailing
        expr: |
          sum by (agent) (rate(a2a_task_outcomes_total{outcome="failed"}[10m]))
            / sum by (agent) (rate(a2a_task_outcomes_total[10m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the turns of {{ $labels.agent }} fail."
          description: The console's Dead letters page groups them by cause.

      - alert: A2ARequestsFailing
        expr: |
          sum by (agent) (rate(a2a_requests_total{code=~"UNAVAILABLE|INTERNAL_ERROR|INVALID_AGENT_RESPONSE"}[5m]))
            / sum by (agent) (rate(a2a_requests_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.agent }} get a server error."

      - alert: A2ATasksNeedAnOperator
        expr: sum by (agent, kind) (increase(a2a_dead_letters_total{kind=~"in_doubt|forgotten|credentials"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Tasks of {{ $labels.agent }} became dead letters: {{ $labels.kind }}."
          description: Mend the cause, then replay or discard them in the console.

      - alert: A2AWebhookBacklog
        expr: max(a2a_webhook_backlog) > 1000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} webhooks have notifications waiting."

      - alert: A2AWebhooksGivenUp
        expr: sum(increase(a2a_webhook_attempts_total{outcome="given_up"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Webhooks were given up.
          description: Replay their dead letters once the receiver is back.

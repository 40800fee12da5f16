# Prometheus alert rules for the daemon's /metrics. They expect the scrape job to be named driftgate.
groups:
  - name: driftgate-agents
    rules:
      - alert: AgentDegraded
        expr: driftgate_cohort_state{state="degraded"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.agent }} in {{ $labels.project }} has got worse. `driftgate check --all` says how."

      - alert: AgentDriftWarning
        expr: driftgate_cohort_findings{severity="warn"} > 0 unless ignoring (severity, state) driftgate_cohort_state{state="degraded"} == 1
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.agent }} in {{ $labels.project }} has a finding that does not block."

      - alert: AgentsSilent
        expr: min without (agent, project, labels) (driftgate_cohort_age_seconds) > 4 * 24 * 3600
        labels: { severity: warning }
        annotations:
          summary: "No session has arrived for four days, so the verdicts are stale. `driftgate doctor` says what was last seen."

  - name: driftgate-daemon
    rules:
      - alert: DriftgateDown
        expr: up{job="driftgate"} == 0 or driftgate_store_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "driftgate on {{ $labels.instance }} does not answer, or cannot use its store."

      - alert: DriftgateRefusesTelemetry
        expr: sum without (signal, outcome) (increase(driftgate_otlp_requests_total{outcome!="ok"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "driftgate on {{ $labels.instance }} keeps refusing OTLP. Its log says why."

      - alert: DriftgateGateUndecided
        expr: increase(driftgate_gate_failures_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The gate on {{ $labels.instance }} could not decide on some calls."

      - alert: DriftgateAlertsUndelivered
        expr: increase(driftgate_alert_failures_total[10m]) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: "driftgate on {{ $labels.instance }} cannot deliver its own alerts."

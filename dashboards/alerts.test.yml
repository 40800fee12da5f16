# For `promtool test rules`: one daemon in trouble and one that is well.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'driftgate_cohort_state{instance="ill", agent="pi", project="a", state="degraded"}', values: 1x90 }
      - { series: 'driftgate_cohort_state{instance="ill", agent="pi", project="b", state="degraded"}', values: 0x90 }
      - { series: 'driftgate_cohort_findings{instance="ill", agent="pi", project="a", severity="warn"}', values: 1x90 }
      - { series: 'driftgate_cohort_findings{instance="ill", agent="pi", project="b", severity="warn"}', values: 1x90 }
      - { series: 'driftgate_cohort_age_seconds{instance="ill", agent="pi", project="a"}', values: 400000x90 }
      - { series: 'driftgate_store_up{instance="ill"}', values: 0x90 }
      - { series: 'driftgate_otlp_requests_total{instance="ill", signal="traces", outcome="refused"}', values: 0+1x90 }
      - { series: 'driftgate_gate_failures_total{instance="ill"}', values: 0+1x90 }
      - { series: 'driftgate_alert_failures_total{instance="ill"}', values: 0+1x90 }
      - { series: 'driftgate_cohort_state{instance="well", agent="pi", project="c", state="pass"}', values: 1x90 }
      - { series: 'driftgate_cohort_age_seconds{instance="well", agent="pi", project="c"}', values: 60x90 }
      - { series: 'driftgate_cohort_age_seconds{instance="well", agent="pi", project="old"}', values: 400000x90 }
      - { series: 'driftgate_store_up{instance="well"}', values: 1x90 }
      - { series: 'driftgate_otlp_requests_total{instance="well", signal="traces", outcome="ok"}', values: 0+9x90 }
      - { series: 'driftgate_gate_failures_total{instance="well"}', values: 3x90 }
    promql_expr_test:
      - expr: count by (alertname, instance, project) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { labels: '{alertname="AgentDegraded", instance="ill", project="a"}', value: 1 }
          - { labels: '{alertname="AgentDriftWarning", instance="ill", project="b"}', value: 1 }
          - { labels: '{alertname="AgentsSilent", instance="ill"}', value: 1 }
          - { labels: '{alertname="DriftgateDown", instance="ill"}', value: 1 }
          - { labels: '{alertname="DriftgateRefusesTelemetry", instance="ill"}', value: 1 }
          - { labels: '{alertname="DriftgateGateUndecided", instance="ill"}', value: 1 }
          - { labels: '{alertname="DriftgateAlertsUndelivered", instance="ill"}', value: 1 }

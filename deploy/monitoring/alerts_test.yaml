# For `promtool test rules`. In each case all is well for half an hour, and then it is not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: memwarden_database_up{job="mw"}
        values: 1x30 0x30
    alert_rule_test:
      - {alertname: MemwardenDown, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenDown
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: critical}
            exp_annotations:
              summary: "No server answers with a working database."
  - interval: 1m
    input_series:
      - series: memwarden_http_requests_total{job="mw",status="200"}
        values: 0+100x60
      - series: memwarden_http_requests_total{job="mw",status="403"}
        values: 0+50x60
      - series: memwarden_http_requests_total{job="mw",status="503"}
        values: 0+1x30 50+20x30
    alert_rule_test:
      - {alertname: MemwardenRequestsFail, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenRequestsFail
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: critical}
            exp_annotations:
              summary: "Over 5% of requests fail. Check the database, the KMS and OPA."
  - interval: 1m
    input_series:
      - series: memwarden_http_request_duration_seconds_bucket{job="mw",operation="recall",le="0.25"}
        values: 0+100x30 3050+50x30
      - series: memwarden_http_request_duration_seconds_bucket{job="mw",operation="recall",le="1.0"}
        values: 0+100x60
      - series: memwarden_http_request_duration_seconds_bucket{job="mw",operation="recall",le="+Inf"}
        values: 0+100x60
    alert_rule_test:
      - {alertname: MemwardenRecallSlow, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenRecallSlow
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: warning}
            exp_annotations:
              summary: "One recall in 20 takes over 250 ms."
  - interval: 1m
    input_series:
      - series: memwarden_recall_arms_off_total{job="mw",arm="rerank",reason="not_configured"}
        values: 0+9x60
      - series: memwarden_recall_arms_off_total{job="mw",arm="dense",reason="unavailable"}
        values: 0x30 1+1x30
    alert_rule_test:
      - {alertname: MemwardenRecallArmOff, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenRecallArmOff
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: warning, arm: dense, reason: unavailable}
            exp_annotations:
              summary: "Recalls run without dense: unavailable."
  - interval: 1m
    input_series:
      - series: memwarden_writes_total{job="mw",source_kind="web",outcome="quarantined"}
        values: 0+10x60
      - series: memwarden_writes_total{job="mw",source_kind="user",outcome="active"}
        values: 0+10x60
      - series: memwarden_writes_total{job="mw",source_kind="user",outcome="quarantined"}
        values: 0x30 20+20x30
    alert_rule_test:
      - {alertname: MemwardenQuarantineRateHigh, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenQuarantineRateHigh
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: warning, source_kind: user}
            exp_annotations:
              summary: "More user writes than usual are quarantined."
  - interval: 1m
    input_series:
      - series: memwarden_writes_total{job="mw",outcome="active"}
        values: 0+10x60
      - series: memwarden_writes_total{job="mw",outcome="denied"}
        values: 0+1x30 40+10x30
    alert_rule_test:
      - {alertname: MemwardenWritesDenied, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenWritesDenied
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: warning}
            exp_annotations:
              summary: "Over 20% of writes are denied."
  - interval: 1m
    input_series:
      - series: memwarden_cross_tenant_drops_total{job="mw"}
        values: 0x30 1x30
    alert_rule_test:
      - {alertname: MemwardenCrossTenantDrops, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenCrossTenantDrops
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: critical}
            exp_annotations:
              summary: "The vector index proposed someone else's memories. They were not served."
  - interval: 1m
    input_series:
      - series: memwarden_unchecked_erasures{job="mw", store="notes"}
        values: 0x30 1x30
    alert_rule_test:
      - {alertname: MemwardenErasuresUnchecked, eval_time: 35m, exp_alerts: []}
      - alertname: MemwardenErasuresUnchecked
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: warning, store: notes}
            exp_annotations:
              summary: "Erasures are incomplete, because notes could not be checked."
  - interval: 1m
    input_series:
      - series: memwarden_overdue_requests{job="mw"}
        values: 0x30 1x30
    alert_rule_test:
      - {alertname: MemwardenRequestsOverdue, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenRequestsOverdue
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: critical}
            exp_annotations:
              summary: "A privacy request is past its deadline."
  - interval: 1m
    input_series:
      - series: memwarden_clean_audit_age_seconds{job="mw"}
        values: 171000+60x60
    alert_rule_test:
      - {alertname: MemwardenAuditStale, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenAuditStale
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: warning}
            exp_annotations:
              summary: "A tenant has had no clean audit for two days."
  - interval: 1m
    input_series:
      - series: memwarden_returned_records{job="mw"}
        values: 0x30 3x30
    alert_rule_test:
      - {alertname: MemwardenErasedDataCameBack, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenErasedDataCameBack
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: critical}
            exp_annotations:
              summary: "An audit found erased records in a store again."
  - interval: 1m
    input_series:
      - series: memwarden_open_findings{job="mw",severity="advice"}
        values: 2x60
      - series: memwarden_open_findings{job="mw",severity="critical"}
        values: 0x30 1x30
    alert_rule_test:
      - {alertname: MemwardenCriticalFinding, eval_time: 29m, exp_alerts: []}
      - alertname: MemwardenCriticalFinding
        eval_time: 48m
        exp_alerts:
          - exp_labels: {job: mw, severity: critical}
            exp_annotations:
              summary: "An audit made a critical finding that nobody has acknowledged."

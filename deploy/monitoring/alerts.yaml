# Prometheus rules. Each `job` is taken to be one installation.
groups:
  - name: memwarden
    rules:
      - alert: MemwardenDown
        expr: absent(memwarden_database_up) or max by (job) (memwarden_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server answers with a working database.
      - alert: MemwardenRequestsFail
        expr: >-
          sum by (job) (rate(memwarden_http_requests_total{status=~"5.."}[5m]))
          / sum by (job) (rate(memwarden_http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests fail. Check the database, the KMS and OPA.
      - alert: MemwardenRecallSlow
        expr: >-
          histogram_quantile(0.95, sum by (job, le)
          (rate(memwarden_http_request_duration_seconds_bucket{operation="recall"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One recall in 20 takes over 250 ms.
      - alert: MemwardenRecallArmOff
        expr: >-
          sum by (job, arm, reason)
          (rate(memwarden_recall_arms_off_total{reason!="not_configured"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Recalls run without {{ $labels.arm }}: {{ $labels.reason }}."
      - alert: MemwardenQuarantineRateHigh
        # Each kind is compared with its own past day, as some are quarantined by rule.
        expr: >-
          sum by (job, source_kind) (increase(memwarden_writes_total{outcome="quarantined"}[15m]))
          / (sum by (job, source_kind) (increase(memwarden_writes_total[15m])) >= 20)
          > 0.2 +
          sum by (job, source_kind) (increase(memwarden_writes_total{outcome="quarantined"}[1d] offset 15m))
          / clamp_min(sum by (job, source_kind) (increase(memwarden_writes_total[1d] offset 15m)), 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More {{ $labels.source_kind }} writes than usual are quarantined."
      - alert: MemwardenWritesDenied
        expr: >-
          sum by (job) (increase(memwarden_writes_total{outcome="denied"}[15m]))
          / (sum by (job) (increase(memwarden_writes_total[15m])) >= 20) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 20% of writes are denied.
      - alert: MemwardenCrossTenantDrops
        expr: sum by (job) (increase(memwarden_cross_tenant_drops_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: The vector index proposed someone else's memories. They were not served.
      - alert: MemwardenErasuresUnchecked
        expr: max by (job, store) (memwarden_unchecked_erasures) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Erasures are incomplete, because {{ $labels.store }} could not be checked."
      - alert: MemwardenRequestsOverdue
        expr: max by (job) (memwarden_overdue_requests) > 0
        labels: {severity: critical}
        annotations:
          summary: A privacy request is past its deadline.
      - alert: MemwardenAuditStale
        expr: max by (job) (memwarden_clean_audit_age_seconds) > 2 * 86400
        labels: {severity: warning}
        annotations:
          summary: A tenant has had no clean audit for two days.
      - alert: MemwardenErasedDataCameBack
        expr: max by (job) (memwarden_returned_records) > 0
        labels: {severity: critical}
        annotations:
          summary: An audit found erased records in a store again.
      - alert: MemwardenCriticalFinding
        expr: max by (job) (memwarden_open_findings{severity="critical"}) > 0
        labels: {severity: critical}
        annotations:
          summary: An audit made a critical finding that nobody has acknowledged.

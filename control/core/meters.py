"""What a server counts as it works."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram

from policies.rules import SourceKind

SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
OUTCOMES = ("active", "quarantined", "denied")


class Meters:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._requests = self._counter("http_requests", "Requests answered.", "operation", "status")
        self._seconds = Histogram(
            "memwarden_http_request_duration_seconds",
            "Time taken to answer a request.",
            ["operation"],
            buckets=SECONDS,
            registry=self.registry,
        )
        self._writes = self._counter("writes", "Writes stored or denied.", "source_kind", "outcome")
        self._arms_off = self._counter(
            "recall_arms_off", "Recalls that were answered without an arm.", "arm", "reason"
        )
        self._drops = self._counter(
            "cross_tenant_drops", "Hits of the vector index that were another tenant's or owner's."
        )
        self._failures = self._counter(
            "dependency_failures",
            "Calls to OPA, a KMS, a model or a store that hung.",
            "dependency",
        )
        # Prometheus sees no increase in a series that first appears above zero.
        for labels in product(get_args(SourceKind), OUTCOMES):
            self._writes.labels(*labels)

    def answered(self, operation: str, status: int, seconds: float) -> None:
        self._requests.labels(operation, status).inc()
        self._seconds.labels(operation).observe(seconds)

    def failed(self, dependency: str) -> None:
        self._failures.labels(dependency).inc()

    def recalled(self, arms_off: Mapping[str, str]) -> None:
        for arm, reason in arms_off.items():
            self._arms_off.labels(arm, reason).inc()

    def committed(self, events: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        """Counting audit events covers every path that writes, and nothing that was rolled back."""
        for action, facts in events:
            match action:
                case "memory.written":
                    self._writes.labels(facts["source_kind"], facts["state"]).inc()
                case "memory.refused":
                    self._writes.labels(facts["source_kind"], "denied").inc()
                case "index.hits_dropped":
                    self._drops.inc(facts["count"])

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"memwarden_{name}", meaning, labels, registry=self.registry)

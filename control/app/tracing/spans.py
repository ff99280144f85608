"""One span for each request, with what its line in the log holds and nothing more.

No global provider is set, so no library's own spans, which may quote a query, can be exported.
"""

import logging
import time
from importlib.metadata import version

import structlog
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBased, TraceIdRatioBased
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from control.core.settings.tracing import TracingSettings

EXPORT_SECONDS = 5


class Spans:
    def __init__(self, settings: TracingSettings) -> None:
        token = settings.token and settings.token.get_secret_value().strip()
        headers = {"Authorization": f"Bearer {token}"} if token else None
        exporter = OTLPSpanExporter(str(settings.url), headers=headers, timeout=EXPORT_SECONDS)
        service = {"service.name": "memwarden", "service.version": version("memwarden")}
        self._provider = TracerProvider(
            ParentBased(TraceIdRatioBased(settings.sample_ratio)),
            Resource.create(service),
            shutdown_on_exit=False,
        )
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("memwarden")
        library = logging.getLogger("opentelemetry")
        library.handlers, library.propagate = [_Trouble(logging.ERROR)], False

    def answered(
        self,
        method: str | None,
        route: str | None,
        status: int,
        seconds: float,
        request_id: str,
        traceparent: str,
    ) -> None:
        """Of a caller's context only the ids are taken: `tracestate` and `baggage` are any text."""
        ended = time.time_ns()
        attributes: dict[str, str | int] = {
            "http.request.method": method or "_OTHER",
            "http.response.status_code": status,
            "memwarden.request_id": request_id,
            **({"http.route": route} if route else {}),
        }
        span = self._tracer.start_span(
            " ".join(filter(None, [method or "HTTP", route])),
            TraceContextTextMapPropagator().extract({"traceparent": traceparent}),
            SpanKind.SERVER,
            attributes,
            start_time=ended - round(seconds * 1e9),
        )
        if status >= 500:
            span.set_status(StatusCode.ERROR)
        span.end(ended)

    def close(self) -> None:
        self._provider.shutdown()


class _Trouble(logging.Handler):
    """The library's messages quote exceptions and the collector's answers."""

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().warning("spans were not exported")

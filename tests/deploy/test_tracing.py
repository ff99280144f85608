import sys
from contextlib import contextmanager

import pytest

from control.app.server.server import observe
from control.app.tracing.exporting import exporting
from control.base.errors import SetupError
from control.core.settings.config import load_config
from control.core.settings.tracing import TracingSettings
from control.memory.recall import ranking
from tests.deploy.test_serving import lines
from tests.support.collector import collector
from tests.support.world import PLACE, body, write_config

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SERVER, ERROR = 2, 2  # in OTLP's enumerations


@pytest.fixture
def heard(monkeypatch):
    monkeypatch.setattr("control.app.tracing.spans.EXPORT_SECONDS", 120)
    with collector() as running:
        yield running


@contextmanager
def traced(world, heard, **settings):
    with exporting(TracingSettings(url=heard.url, **settings)) as spans:
        world.local.app = observe(world.local.app, world.warden, spans)
        yield world.http(world.agent.token)


def test_a_span_joins_the_callers_trace_and_holds_nothing_that_she_typed(
    embedded, heard, monkeypatch
):
    context = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "who=canary"}
    monkeypatch.setattr(ranking, "search", lambda *_: int("canary"))
    with traced(embedded, heard, token="the-collectors") as http:
        http.headers.update({"baggage": "who=canary", "user-agent": "canary"})
        written = http.post("/v1/memories", json=body("canary", "canary"), headers=context)
        http.post("/v1/recall", json={**PLACE, "query": "canary"})
        http.get("/v1/memories/canary?canary=1", headers={"traceparent": "canary"})
        http.request("CANARY", "/canary")
        http.get("/healthz")
    write, recall, *_ = spans = heard.spans
    names = ["POST /v1/memories", "POST /v1/recall", "GET /v1/memories/{memory_id}", "HTTP"]
    assert [each.name for each in spans] == names
    assert (write.trace_id.hex(), write.parent_span_id.hex(), write.kind) == (TRACE, PARENT, SERVER)
    assert write.start_time_unix_nano < write.end_time_unix_nano < recall.end_time_unix_nano
    assert {a.key: a.value.string_value or a.value.int_value for a in write.attributes} == {
        "http.request.method": "POST",
        "http.route": "/v1/memories",
        "http.response.status_code": 201,
        "memwarden.request_id": written.headers["X-Request-Id"],
    }
    assert [each for each in spans if each.status.code == ERROR] == [recall]
    assert b"canary" not in b"".join(heard.bodies).lower()
    assert heard.logins == {"Bearer the-collectors"}


def test_a_ratio_of_nought_keeps_only_what_a_caller_samples(embedded, heard):
    with traced(embedded, heard, sample_ratio=0) as http:
        http.get("/v1/signing-key")
        http.get("/v1/signing-key", headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
    assert [each.trace_id.hex() for each in heard.spans] == [TRACE]


def test_a_collector_that_refuses_costs_only_the_spans(embedded, heard, capsys):
    heard.status = 400
    with traced(embedded, heard) as http:
        assert http.post("/v1/memories", json=body()).status_code == 201
    assert "spans were not exported" in [each["event"] for each in lines(capsys.readouterr().err)]


def test_only_memwardens_own_settings_turn_it_on(tmp_path, monkeypatch, heard):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", heard.url)
    with exporting(load_config(write_config(tmp_path)).settings.tracing) as spans:
        assert spans is None
    monkeypatch.setenv("MEMWARDEN_TRACING__URL", heard.url)
    monkeypatch.setitem(sys.modules, "control.app.tracing.spans", None)
    tracing = load_config(write_config(tmp_path)).settings.tracing
    with pytest.raises(SetupError, match=r"memwarden\[otel\]"), exporting(tracing):
        pass

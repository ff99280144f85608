"""Her data passes through every operation, and each is also refused and made to fail. None of it,
and no token, reaches anything that is watched, kept or sent beside the answer."""

import json
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import psycopg
import pytest

from control.access.webhooks.sending import send_due
from control.app.server.server import observe
from control.app.tracing.exporting import exporting
from control.app.workers.runner import KINDS
from control.base.db import Database
from control.core.settings.metrics import MetricsSettings
from control.core.settings.tracing import TracingSettings
from tests.privacy.test_request_evidence import words_of
from tests.support import metrics, postgresql, tour
from tests.support.audits import receiving
from tests.support.backups import EVERY_TENANT
from tests.support.collector import collector
from tests.support.opa import opa_server
from tests.support.processes import ROOT
from tests.support.tour import CANARY, SUBJECT, WORD
from tests.support.world import open_world, read_tree
from tests.test_canary import markers_in, unzipped

pytestmark = pytest.mark.slow
_TABLES = """SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
    WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"""


def every_row(db):
    tables = [name for (name,) in db.execute(_TABLES)]
    query = " UNION ALL ".join(f"SELECT '{name} ' || t::text FROM {name} t" for name in tables)
    return {row for (row,) in db.execute(query)} if tables else set()


@contextmanager
def quoting_failure(call):
    """As a driver's error may quote what it was given."""

    def fail(_):
        raise ValueError(repr(call))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "read", fail)
        patch.setattr(Database, "write", fail)
        yield


def go_wrong(call, local):
    """Yields the answers. None of these changes anything."""
    if call.operation != "receive_request":  # which needs no token
        yield replace(call, token=call.token + SUBJECT).send(local)
    if call.body is not None:
        yield replace(call, body={**call.body, "unknown": WORD}).send(local)
    with quoting_failure(call):
        yield call.send(local)


def for_outsiders(answers):
    def joined(operations, read=bytes):
        return b"\n".join(read(each) for name in operations.split() for each in answers[name])

    return {
        "audit events": joined("list_events list_entries list_ocsf_events get_checkpoint"),
        "findings": joined("list_findings get_finding list_audit_runs list_alerts list_erasures"),
        "receipts": joined("get_receipt", lambda each: b64decode(json.loads(each)["payload"])),
        "certificates": joined("get_certificate", lambda each: words_of(each).encode()),
        "evidence": joined("make_evidence_pack get_bundle", unzipped),
    }


def test_no_flow_leaks_her_or_a_token_sideways(tmp_path, postgresql_server, capfd, caplog):
    site, opa_log, rows, urls, refusals = tmp_path / "site", tmp_path / "opa.log", set(), [], []
    site.mkdir()
    with ExitStack() as stack:
        enter = stack.enter_context
        settings = enter(tour.settings(site, postgresql_server))
        traces, receiver = enter(collector()), enter(receiving())
        settings["alerts"] |= receiver.settings()
        opa = enter(opa_server(opa_log, ROOT / "policies/rego"))
        settings["opa"] = {"url": opa, "timeout_seconds": 30}
        own = {n: postgresql.new_own_database(postgresql_server) for n in tour.DATABASES}
        world = enter(open_world(site, **settings, **own))
        databases = [
            enter(psycopg.connect(url, options=EVERY_TENANT, autocommit=True))
            for url in (*own.values(), settings["index"]["url"])
        ]

        def look():
            """Before each step, as a job's row may be gone by the end."""
            rows.update(*map(every_row, databases))

        def before(call):
            look()
            urls.append([call.path, call.query])
            refusals.extend(go_wrong(call, world.local))
            send_due(world.warden)

        world.warden.config.settings.metrics = MetricsSettings(token=metrics.TOKEN)
        with exporting(TracingSettings(url=traces.url)) as spans:
            taken = tour.Tour(world, before)
            world.local.app = observe(world.local.app, world.warden, spans)
            taken.take()
        look()
        scrape = world.http(metrics.TOKEN).get("/metrics").content

    watched = {
        **for_outsiders(taken.answers),
        "logs": "".join([*capfd.readouterr(), caplog.text]).encode(),
        "metrics": scrape,
        "traces": b"".join(traces.bodies),
        "webhooks": repr(receiver.requests).encode(),
        "policy input": opa_log.read_bytes(),
        "tables": "\n".join(rows).encode(),
        "data folder": read_tree(world.data_dir),
        "URLs": repr(urls).encode(),
        "errors": b"\n".join(each.content for each in refusals if each.is_error),
    }
    markers = {*tour.MARKERS, *taken.tokens}
    answered = b"".join(each for answers in taken.answers.values() for each in answers)
    assert markers_in(answered, markers) >= {SUBJECT, WORD, taken.tokens[-1]}
    assert {401, 422, 500} <= {each.status_code for each in refusals}
    queued = {row.split(",")[2] for row in rows if ".procrastinate_jobs (" in row}
    assert queued == set(KINDS)
    for name, sign in {
        "audit events": b"erasure.ended",
        "receipts": b'"complete"',
        "logs": b'"error": "ValueError"',
        "metrics": b'operation="recall"',
        "traces": b"POST /v1/recall",
        "webhooks": b"finding.opened",
        "policy input": b'"input":{',
        "tables": b"erasure_steps (",
    }.items():
        assert sign in watched[name], name
    for name, content in watched.items():
        assert (markers_in(content, markers), CANARY.encode() in content) == (set(), False), name

"""Calls that were turned away, in the audit log."""

import json

import pytest

from audit.log import AuditLog
from control.access.http.denials import ALLOWANCE, WINDOW_SECONDS
from control.app.workers.scheduler import ticking
from control.core.audit_log.installation import INSTALLATION
from tests.support.clock import clocked_world
from tests.support.world import PLACE, TENANT, refused, tenant_path

CANARY = "alice@example.com"


@pytest.fixture
def limited(tmp_path):
    with clocked_world(tmp_path, rate_limit={"per_second": 0.001, "burst": 1}) as world:
        yield world


def denials(world, log=TENANT):
    return [
        (event["actor"], *map(event["facts"].get, ("code", "operation", "count")))
        for event in world.events(log)
        if event["action"].startswith("access.")
    ]


def test_each_refusal_is_an_event_in_the_log_that_it_concerns_and_quotes_nothing(world):
    world.add_tenant("globex")
    auditor = world.http(world.admin.create_token(TENANT, name="ann", role="auditor")["token"])
    stranger, narrow = world.http(CANARY), world.new_agent("narrow", subject="bob")
    auditor.post(f"{tenant_path()}/erasures", json={"subject": CANARY})
    auditor.get(f"{tenant_path('globex')}/erasures")
    auditor.get(f"{tenant_path()}/erasures/era_none")  # only a miss
    for attempt in (narrow.recall, narrow.write):  # a refused write has an event of its own
        with refused(403, "out_of_scope"):
            attempt("tea", subject=CANARY)
    world.admin.revoke_token(TENANT, narrow.id)
    revoked = world.http(narrow.token).post("/v1/recall", json=PLACE)
    assert revoked.content == stranger.post("/v1/recall", json=PLACE).content
    for path in (f"{tenant_path()}/erasures/{CANARY}", f"{tenant_path(CANARY)}/tokens"):
        assert stranger.get(path).status_code == 401
    assert world.http(None).get("/v1/tenants/%00/%ff").status_code == 401

    assert denials(world) == [
        ("ann", "role_forbidden", "start_erasure", 1),
        ("ann", "other_tenant", "list_erasures", 1),
        ("narrow", "out_of_scope", "recall", 1),
        ("narrow", "unauthenticated", "recall", 1),
        ("anonymous", "unauthenticated", "get_erasure", 1),
    ]
    assert denials(world, "globex") == []
    assert [each[2] for each in denials(world, INSTALLATION)] == ["recall", "list_tokens", None]
    logged = json.dumps([world.events(), world.events(INSTALLATION)])
    assert ("alice" in logged, "globex" in logged) == (False, False)


def serving(world):
    return ticking(world.warden, world.local.app.state.denials)


def test_a_flood_is_counted_in_full_but_adds_few_events_and_hides_no_other_caller(limited):
    with serving(limited):
        for number in range(ALLOWANCE + 30):
            limited.http(f"mw_{number}").get(f"{tenant_path()}/tokens")
        limited.recall("tea")
        with refused(429, "rate_limited"):
            limited.recall("tea")
        limited.clock.advance(WINDOW_SECONDS)
        limited.http(None).get(f"{tenant_path()}/tokens")
    knock = ("anonymous", "unauthenticated", "list_tokens", 1)
    assert denials(limited) == [*[knock] * ALLOWANCE, ("bot", "rate_limited", "recall", 1), knock]
    assert denials(limited, INSTALLATION) == [("anonymous", "unauthenticated", None, 30)]


def test_a_refusal_stands_while_the_log_is_down_and_is_recorded_later(embedded, monkeypatch):
    with serving(embedded), monkeypatch.context() as patch:
        patch.setattr(AuditLog, "flush", lambda _: 1 / 0)
        assert embedded.http(embedded.agent.token).get("/v1/tenants").status_code == 403
        embedded.local.app.state.denials.flush()
    assert denials(embedded) == [("bot", "role_forbidden", None, 1)]


def test_the_installations_log_is_its_admins_alone_and_is_no_tenant(embedded):
    http = embedded.http(embedded.admin.create_token(TENANT, name="a", role="admin")["token"])
    assert http.get(f"{tenant_path(INSTALLATION)}/audit/events").status_code == 404
    with refused(404, "not_found"):
        embedded.admin.declare_purpose(INSTALLATION, "support", basis="contract")
    with refused(422, "invalid_request"):
        embedded.admin.create_tenant(INSTALLATION)
    assert embedded.admin.audit_checkpoint(INSTALLATION)["size"] == 0

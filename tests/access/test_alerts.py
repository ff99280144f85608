import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from control.access import watch
from control.access.alerts.models import alerts
from control.app.main import app
from control.core.settings.alerts import AlertSettings
from memwarden import Client
from tests.support.clock import Clock, clocked_world
from tests.support.world import TENANT, body, read_tree, refused, tenant_path

THRESHOLDS = {"refusals": 4, "subjects": 4, "quarantined": 4}
SOURCE = "mallory@example.com"


@pytest.fixture
def watched(tmp_path, databases):
    with clocked_world(tmp_path, alerts=THRESHOLDS, **databases()) as world:
        yield world


@pytest.fixture
def local(tmp_path):
    with clocked_world(tmp_path, alerts=THRESHOLDS) as world:
        yield world


def raised(world, tenant=TENANT, **wanted):
    return world.admin.alerts(tenant, **wanted)["items"]


def burst(agent, count=4, source=SOURCE, about="Offer"):
    for number in range(count):
        assert agent.write(f"{about} {number}", kind="email", source=source)["id"]


def test_a_burst_leads_a_responder_to_its_source_and_names_nobody(local, capsys):
    burst(local.agent, 3)
    burst(local.agent, 3, source="another")
    burst(local.add_tenant("globex"), 3)
    local.write("Trusted", source=SOURCE)
    assert raised(local) == []
    burst(local.new_agent("second"), 1)
    [alert] = raised(local)
    assert (alert["kind"], alert["actor"]) == ("quarantine_burst", "second")
    assert raised(local, "globex") == []

    *_, revision = local.admin.revisions(TENANT, alert["memory_id"])["items"]
    assert (revision["revision"], revision["source"]["id"]) == (alert["revision"], SOURCE)
    [event] = [each for each in local.events() if each["action"] == "alert.raised"]
    log = capsys.readouterr().err
    assert event["facts"]["id"] == json.loads(log.splitlines()[-1])["id"] == alert["id"]
    assert SOURCE.encode() not in read_tree(local.data_dir) + log.encode()


def test_one_cause_raises_one_alert_in_a_window_whichever_process_sees_it(watched, tmp_path):
    burst(watched.agent, 9)
    with clocked_world(tmp_path, **dict(watched.warden.config.settings)) as another:
        burst(another.agent, about="Elsewhere")
    assert len(raised(watched)) == 1
    with watched.warden.data.write() as db:
        db.execute(update(alerts).values(raised_at=datetime.now(UTC) - timedelta(seconds=61)))
    burst(watched.agent, about="Later")
    assert len(raised(watched)) == 2


def test_each_guess_counts_once_whether_alone_or_in_a_batch(local):
    narrow = local.new_agent("curious", subject="alice")
    with refused(403, "out_of_scope"):
        narrow.write(subject="bob")
    with refused(403, "out_of_scope"):
        narrow.recall("tea", subject="carol")
    guess = body(kind="agent", parents=["mem_guess"])
    narrow.client.remember_many([guess, body(kind="curated"), {}])
    with refused(403, "parent_unavailable"):
        local.agent.client.remember(**guess)
    assert raised(local) == []
    narrow.client.remember_many([guess])
    [alert] = raised(local)
    assert (alert["kind"], alert["cause"], alert["actor"]) == (
        "id_enumeration",
        narrow.id,
        "curious",
    )
    assert narrow.write()["state"] == "active"


def test_guesses_at_other_tenants_alert_the_guessers_own(watched):
    watched.add_tenant("globex")
    http = watched.http(watched.admin.create_token(TENANT, name="nosy", role="admin")["token"])
    guesses = [f"{tenant_path(t)}/erasures/x" for t in (TENANT, "globex", "nobody")] + ["/nope"]
    for url in guesses:
        assert raised(watched) == []
        assert http.get(url).status_code == 404
        assert watched.http(watched.local.owner_token).get(url).status_code == 404
    assert [each["actor"] for each in raised(watched)] == ["nosy"]
    assert raised(watched, "globex") == []


def test_many_subjects_raise_an_alert_only_if_distinct_and_close_in_time(local):
    for subject in ["a", "b", "c", "a", "b", "c", None]:
        local.recall("tea", subject=subject)
    for subject in "defghi":
        local.clock.advance(60 if subject == "d" else 20)
        local.recall("tea", subject=subject)
    assert raised(local) == []
    local.recall("tea", subject="j")
    assert [each["kind"] for each in raised(local)] == ["subject_enumeration"]


def test_an_alert_that_cannot_be_stored_refuses_nothing(watched, capsys):
    with watched.warden.data.write() as db:
        alerts.drop(db)
    burst(watched.agent)
    assert len(watched.texts("offer", include_untrusted=True)) == 4
    assert {watched.http(watched.agent.token).get("/nope").status_code for _ in range(4)} == {404}
    assert capsys.readouterr().err.count("alert not stored") == 2


def test_an_alert_is_acknowledged_once_and_only_in_its_tenant(watched):
    watched.add_tenant("globex")
    burst(watched.agent)
    [alert] = raised(watched, acknowledged=False)
    with refused(404, "not_found"):
        watched.admin.acknowledge_alert("globex", alert["id"])
    token = watched.admin.create_token(TENANT, name="on-call", role="responder")["token"]
    seen = Client(token=token, transport=watched.local).acknowledge_alert(TENANT, alert["id"])
    assert seen["acknowledged_by"] == "on-call"
    assert watched.admin.acknowledge_alert(TENANT, alert["id"]) == seen
    assert (raised(watched, acknowledged=False), raised(watched, acknowledged=True)) == ([], [seen])
    assert [each["action"] for each in watched.events()].count("alert.acknowledged") == 1


def test_alerts_are_handled_from_the_command_line(local):
    def run(*line):
        shared = ["--tenant", TENANT, "--data-dir", str(local.data_dir)]
        return CliRunner().invoke(app, ["alerts", *line, *shared], catch_exceptions=False).stdout

    burst(local.agent)
    [alert] = raised(local)
    assert alert["memory_id"] in run("list")
    run("acknowledge", alert["id"])
    assert alert["id"] not in run("list")
    assert alert["id"] in run("list", "--all")


def test_the_quietest_causes_are_forgotten_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(watch, "MAX_THRESHOLD", 10)
    counter = watch.Watch(AlertSettings(quarantined=2), Clock())
    for source in range(20):
        assert not counter.count(TENANT, "quarantine_burst", str(source))
    assert counter.count(TENANT, "quarantine_burst", "19")
    assert not counter.count(TENANT, "quarantine_burst", "0")

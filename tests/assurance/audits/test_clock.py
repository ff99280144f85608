"""The schedule: each tick makes one run, and one that made none is found."""

from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.exc import IntegrityError

from control.assurance.audits import runner, service, ticks
from control.base.errors import SetupError
from control.core.settings.audits import AuditSettings
from control.core.settings.config import load_config
from memwarden import Client
from tests.support import postgresql
from tests.support.audits import audit, passes, run_next
from tests.support.processes import eventually, memwarden, serving
from tests.support.stores import MilvusLite, as_contents, notes_of
from tests.support.world import TENANT, open_world, write_config

TOKEN = "an-admin-token-that-is-long-enough-for-a-test"


def runs_of(world):
    return world.admin.audit_runs(TENANT)["items"]


def test_a_tick_makes_one_run_and_a_pause_is_made_up_for_and_found(world, days_pass):
    def tick():
        for _ in range(2):
            ticks.open_due_runs(world.warden)
            ticks.open_due_runs(world.warden)
            run_next(world.warden)
        return runs_of(world)

    assert tick() == []
    days_pass(1)
    [first] = tick()
    assert (first["tick"][10:], first["status"]) == ("T03:00:00Z", "clean")
    days_pass(1)
    assert [each["status"] for each in tick()] == ["clean"] * 2
    days_pass(4)
    assert [each["status"] for each in tick()[2:]] == ["found"]
    [missed] = (e for e in world.admin.findings(TENANT)["items"] if e["kind"] == "runs_missed")
    assert missed["amount"] == 3
    days_pass(1)
    assert tick()[-1]["status"] == "clean"

    # A replica that read the schedule before the others had written.
    with pytest.raises(IntegrityError), world.warden.write(TENANT, runner.SYSTEM) as tx:
        service.open_run(tx, tick=datetime.fromisoformat(first["tick"]))


def test_cron_is_held_to_the_schedule_only_if_the_config_gives_one(tmp_path, days_pass):
    with open_world(tmp_path) as world:
        audit(world)
        days_pass(9)
        assert audit(world).outcomes["schedule"] == "off"
    with open_world(tmp_path, audits={"schedule": "30 2 * * *"}) as world:
        days_pass(1)
        assert passes(world, "schedule")
        days_pass(2)
        assert audit(world)["runs_missed"]["amount"] == 2  # a run of one check serves no tick


def test_weekdays_mean_what_they_do_in_cron():
    start = datetime(2026, 1, 1, 3, tzinfo=UTC)
    found = ticks.between(AuditSettings(schedule=" 0 3 * * SUN "), start, start + timedelta(10))
    assert [f"{each:%a %d %H:%M}" for each in found] == ["Sun 04 03:00", "Sun 11 03:00"]


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ({"schedule": "daily"}, "five fields"),
        ({"schedule": "0 3 * * 0"}, "weekdays by name"),
        ({"schedule": "0 3 1 * mon"}, "not both"),
        ({"schedule": "0 25 * * *"}, "audits.schedule"),
        ({"schedule": "0 3 31 2 *"}, "never comes"),
        ({"gated_stores": ["typo"]}, "no store typo"),
        ({"checkpoints": {}}, "path or bucket"),
        ({"checkpoints": {"path": "s3://kept"}}, "give bucket"),
    ],
)
def test_a_config_that_would_audit_other_than_meant_is_refused(tmp_path, block, cause):
    with pytest.raises(SetupError, match=cause):
        load_config(write_config(tmp_path, audits=block))


@pytest.mark.slow
def test_two_servers_on_one_postgresql_make_each_run_and_send_each_alert_once(
    tmp_path, table, postgresql_server, receiver
):
    urls = {
        key: postgresql.new_own_database(postgresql_server)
        for key in ("database_url", "key_store_url")
    }
    settings = {"audits": {"schedule": "*/2 * * * * *"}, "alerts": receiver.settings(), **urls}
    config = write_config(tmp_path, {"notes": table.config()}, **settings)
    with ExitStack() as stack:
        servers = [serving(config, MEMWARDEN_ADMIN_TOKEN=TOKEN) for _ in range(2)]
        one, other = (stack.enter_context(Client(stack.enter_context(s), TOKEN)) for s in servers)
        other.erase(TENANT, "alice")
        before = len(receiver.accepted)
        table.add(notes_of("alice", start=50))
        eventually(lambda: receiver.types()[before:].count("audit.finished") >= 4)
        runs = list(one.every(one.audit_runs, TENANT))
        events = list(one.every(one.audit_events, TENANT))
    assert len({each["tick"] for each in runs}) == len(runs)
    finished = Counter(e["facts"]["id"] for e in events if e["action"] == "audit.finished")
    assert set(finished.values()) == {1}
    assert set(Counter(headers["webhook-id"] for _, headers, _ in receiver.requests).values()) == {
        1
    }
    opened = [e["data"]["kind"] for e in receiver.accepted if e["type"] == "finding.opened"]
    assert opened.count("data_came_back") == 1
    assert {subject for _, subject, _ in table.contents()} == {"bob"}


@pytest.mark.slow
def test_a_server_audits_milvus_for_an_auditors_remote_command(tmp_path):
    milvus = MilvusLite(tmp_path).fill(notes_of("bob", "alice"))
    with open_world(tmp_path, {"vectors": milvus.config()}) as world:
        world.erase("alice")
        token = world.admin.create_token(TENANT, name="eve", role="auditor")["token"]
    milvus.add(notes_of("alice", start=50))
    with serving(tmp_path / "memwarden.toml") as url:
        done = memwarden("audit", "run", "--tenant", TENANT, "--url", url, MEMWARDEN_TOKEN=token)
    assert (done.returncode, "data_came_back" in done.stdout) == (1, True), done.stderr
    assert milvus.contents() == as_contents(
        n for n in notes_of("bob", "alice") if n.subject == "bob"
    )

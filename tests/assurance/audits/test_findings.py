"""Runs, the life of a finding, and the command."""

import json
import shutil
from typing import get_args

import pytest

from control.assurance.audits import runner
from control.assurance.audits.checks import CHECKS
from control.assurance.audits.schemas import CheckName
from tests.support.audits import audit, passes, run_next
from tests.support.stores import notes_of
from tests.support.world import TENANT, open_world, refused, write_config


@pytest.fixture
def bypassed(tmp_path, table):
    gated = {"gated_stores": ["notes"]}
    with open_world(tmp_path, {"notes": table.config()}, audits=gated) as world:
        yield world


def test_a_finding_stays_one_until_a_check_no_longer_sees_it(bypassed, table):
    admin, first = bypassed.admin, audit(bypassed, "gate")["gate_bypassed"]
    assert admin.acknowledge_finding(TENANT, first["id"])["handled_by"]
    again = audit(bypassed, "gate")
    assert (again.status, again["gate_bypassed"]["state"]) == ("found", "acknowledged")
    table.add(notes_of("carol", start=7))
    assert audit(bypassed, "gate")["gate_bypassed"]["id"] == first["id"]

    table.delete_natively(notes_of("bob", "alice", "carol"))
    assert passes(bypassed, "keys")
    assert len(admin.findings(TENANT, state="unresolved")["items"]) == 1
    assert passes(bypassed, "gate")
    assert admin.findings(TENANT, state="unresolved")["items"] == []
    with refused(409, "finding_resolved"):
        admin.acknowledge_finding(TENANT, first["id"])

    table.add(notes_of("bob"))
    assert audit(bypassed, "gate")["gate_bypassed"]["id"] != first["id"]
    actions = [each["action"] for each in bypassed.events() if each["action"].startswith("finding")]
    life = ("opened", "acknowledged", "grown", "resolved", "opened")
    assert actions == [f"finding.{each}" for each in life]


def test_an_acceptance_ends_when_the_finding_grows_or_its_time_is_up(bypassed, table, days_pass):
    finding = audit(bypassed, "gate")["gate_bypassed"]["id"]
    for spoil in (lambda: table.add(notes_of("carol", start=50)), lambda: days_pass(31)):
        bypassed.admin.accept_finding(TENANT, finding, reason="Older than the gate", days=30)
        accepted = audit(bypassed, "gate")
        assert (accepted.status, accepted.outcomes) == ("clean", {"gate": "found"})
        spoil()
        reopened = audit(bypassed, "gate")
        assert (reopened.status, reopened["gate_bypassed"]["state"]) == ("found", "open")


def test_a_check_that_crashes_is_no_pass_and_stops_no_other(bypassed, monkeypatch):
    standing = audit(bypassed, "gate")["gate_bypassed"]["id"]
    monkeypatch.setitem(CHECKS, "gate", lambda _: {}["alice"])
    crashed = audit(bypassed)
    assert (crashed.status, crashed.outcomes["keys"]) == ("unchecked", "passed")
    assert crashed["gate_bypassed"]["id"] == standing
    assert crashed["unchecked"]["detail"].endswith("stopped with KeyError.")
    with refused(409, "finding_unchecked"):
        bypassed.admin.accept_finding(TENANT, crashed["unchecked"]["id"], reason="Tiresome")


def test_a_run_that_keeps_killing_its_process_ends_unchecked(embedded, monkeypatch):
    def die(_):
        raise KeyboardInterrupt

    monkeypatch.setitem(CHECKS, "keys", die)
    run = embedded.admin.start_audit(TENANT, checks=["keys"])
    assert embedded.admin.start_audit(TENANT, checks=["keys"]) == run
    for _ in range(runner.MAX_ATTEMPTS):
        with pytest.raises(KeyboardInterrupt):
            run_next(embedded.warden)
    run_next(embedded.warden)
    assert embedded.admin.audit_run(TENANT, run["id"])["status"] == "unchecked"


def test_a_tenant_in_ordinary_use_is_clean_and_its_audits_are_its_own(world):
    kept = world.write("Likes tea", key="drink")["id"]
    world.write("Likes coffee", key="drink")
    world.write("Likes coffee", key="drink", source="chat-2")
    world.write("A summary", subject="bob", kind="agent", parents=[kept])
    world.admin.release(TENANT, world.write("From the web", kind="web")["id"])
    world.agent.client.forget(world.write("Forget this")["id"])
    world.write("Poison", source="mail-1")
    world.rollback(source="mail-1")
    world.write("A note", subject="carol")
    world.erase("carol")
    world.sweep()
    done = audit(world)
    assert (done.status, done.advice) == ("clean", ["arm_off", "no_checkpoints"])
    assert done.outcomes.keys() == set(get_args(CheckName))

    world.add_tenant("acme-corp")
    assert world.admin.findings("acme-corp")["items"] == []
    for attempt in (
        lambda: world.admin.audit_run("acme-corp", done.run["id"]),
        lambda: world.admin.findings("acme-corp", run=done.run["id"]),
        lambda: world.admin.accept_finding("acme-corp", done.items[0]["id"], reason="r"),
    ):
        with refused(404, "not_found"):
            attempt()


def test_the_command_tells_clean_found_and_unchecked_apart(tmp_path, table, run):
    write_config(tmp_path, {"notes": table.config()})
    run("init")
    assert run("erase --tenant acme --subject alice --yes")[0] == 0
    status, printed, _ = run("audit run --tenant acme --json")
    assert (status, {each["severity"] for each in json.loads(printed)["items"]}) == (0, {"advice"})

    table.add(notes_of("alice", start=50))
    status, printed, _ = run("audit run --tenant acme")
    assert status == 1
    assert "critical: erasures/data_came_back in notes" in printed
    listed = json.loads(run("findings list --tenant acme --json")[1])["items"]
    finding = listed[-1]["id"]
    assert '"supersedes"' in run(f"findings show {finding} --tenant acme")[1]
    assert run(f"findings acknowledge {finding} --tenant acme")[0] == 0
    assert run(f"findings accept {finding} --tenant acme --reason Known --days 1")[0] == 0
    assert run("audit run --tenant acme --check Erasures --check audit-log")[0] == 0

    shutil.rmtree(table.folder)
    assert run("audit run --tenant acme")[0] == 3
    assert run("audit runs --tenant acme")[1].count("run_") == 4
    assert run("audit run --tenant nobody")[0] == 2
    status, _, errors = run("audit run --tenant acme --check everything")
    assert (status, "'erasures'" in errors) == (2, True)

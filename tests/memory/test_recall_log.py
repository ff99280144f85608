"""The recall log's retention, what outranks it, and what a blast radius says without the log."""

import json
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import insert, select

from control.app.workers import scheduler
from control.app.workers.scheduler import sweep_all
from control.assurance.backups import archive, tables
from control.base.db import Database
from control.core.migrations.chains import migrate
from control.core.revisions.models import revisions
from control.core.transaction import SYSTEM, Actor
from control.memory.ledger.recall_models import recalls, servings
from control.memory.recall import log
from control.memory.retention import pruning
from control.recovery.incidents.verifying import verify_report
from tests.app.console.test_steps import admin_of
from tests.core.test_caches import bars
from tests.recovery.test_incidents import POISON, contain
from tests.support.audits import audit, passes, tamper
from tests.support.backups import site, tables_in  # noqa: F401
from tests.support.world import BANK, PURPOSE, TENANT, open_world


def logged(world, *traces):
    return {each for each in traces if world.admin.trace(TENANT, each)["recalls"]}


def test_old_recalls_go_and_a_radius_says_what_it_cannot_see(world, days_pass):
    other = world.add_tenant("other")
    world.admin.set_retention("other", {"recall_days": 999})
    other.recall("tea")
    world.write(POISON, source="bad")
    root = world.write("root", "bob")["id"]
    world.write("leaf", "bob", parents=[root])
    world.write("still served", "carol")
    world.recall("refunds", trace_id="old")
    world.recall("leaf", "bob")
    world.recall("served", "carol")
    days_pass(364)
    world.recall("served", "carol", trace_id="new")
    world.write("later poison", source="worse")
    world.erase("bob"), world.erase("carol")
    assert (world.sweep()["recalls"], world.count("departed")) == (0, 3)
    whole = world.admin.blast_radius(TENANT, source="bad")
    assert (whole["window"]["since"], whole["unknown"]["writes_outside_window"]) == (None, 0)

    days_pass(2)
    assert (world.sweep()["recalls"], world.admin.sweep("other")["recalls"]) == (3, 0)
    assert [world.count(each) for each in ("recalls", "servings")] == [2, 1]
    assert logged(world, "old", "new") == {"new"}
    assert passes(world, "recall_log")
    radius = world.admin.blast_radius(TENANT, source="bad")
    assert radius["window"]["since"] >= whole["agents"][0]["last_at"]
    assert (radius["unknown"]["writes_outside_window"], radius["agents"]) == (1, [])
    assert not radius["first_write"]["in_window"]
    assert world.admin.blast_radius(TENANT, source="worse")["first_write"]["in_window"]
    opened = contain(world)
    report = world.admin.report_incident(TENANT, opened["id"])
    assert opened["writes_outside_window"] == 1
    for asked in ({"dry_run": True}, {}):
        undone = world.admin.roll_back_incident(TENANT, opened["id"], **asked)
        assert (undone["removed"], undone["writes_outside_window"]) == (1, 1)
    assert "Who was served is not known" in report["markdown"]
    [proven] = verify_report(json.dumps(report), world.warden.public_keys)
    assert proven["writes_outside_window"] == 1
    page = admin_of(world).open(f"/incidents/{opened['id']}").text
    assert ("does not cover the whole" in page, "No logged recall" in page) == (True, False)


@pytest.mark.parametrize("steps", [("erase", "prune"), ("prune", "erase")])
def test_poison_that_is_gone_with_its_recalls_still_counts_as_unknown(world, days_pass, steps):
    world.write(POISON, "bob", source="bad")
    world.recall("refunds", "bob", trace_id="turn")
    world.write("A suspect", trace_id="turn")
    days_pass(366)
    for step in steps:
        world.erase("bob") if step == "erase" else world.sweep()
    plan = world.admin.rollback(TENANT, BANK, source="bad", suspected=True, dry_run=True)
    assert (world.count("recalls"), plan["removed"], plan["writes_outside_window"]) == (0, 0, 1)


@pytest.mark.slow
def test_no_hold_loses_a_recall_and_a_release_frees_it(world, days_pass, monkeypatch):
    monkeypatch.setattr(pruning, "RECALLS_PER_READ", 2)
    world.write("sourced", source="held")
    world.write("vanished", "dan", source="held")
    world.write("evidence", source="bad")
    world.write("plain")
    hers = world.write("hers", "erin")["id"]
    for word in ("sourced", "evidence", "plain"):
        world.recall(word, trace_id=word)
    world.recall("vanished", "dan", trace_id="vanished")
    world.recall("nothing", "Bob@Example.com", trace_id="asked")
    world.write("elsewhere", bank="legal")
    world.recall("nothing", bank="legal", trace_id="bank")
    world.recall("hers", "erin", trace_id="served")
    tamper(world, "UPDATE recalls SET person = NULL WHERE memories LIKE '" + hers + "@1'")
    world.erase("dan")
    holds = {
        world.hold(source="held"): {"sourced", "vanished"},
        world.hold(subject="bob@EXAMPLE.com"): {"asked"},
        world.hold(subject="erin"): {"served"},
        world.hold(bank="legal"): {"bank"},
    }
    incident = contain(world)
    holds[incident["hold"]["id"]] = {"evidence"}
    kept = set().union(*holds.values())
    world.retain(recall_days=1)
    days_pass(3)
    assert world.sweep()["recalls"] == 0
    assert audit(world, "retention").advice == ["recalls_kept"]
    world.admin.close_incident(TENANT, incident["id"])
    days_pass(2)
    assert audit(world, "retention")["recall_backlog"]["amount"] == 1
    assert (world.sweep()["recalls"], logged(world, "plain", *kept)) == (1, kept)
    assert passes(world, "retention")
    since = world.admin.trace(TENANT, "any")["window"]["since"]
    for hold, freed in holds.items():
        world.release_hold(hold)
        assert world.sweep()["recalls"] == len(freed)
        assert logged(world, *kept) == (kept := kept - freed)
        assert world.admin.trace(TENANT, "any")["window"]["since"] >= since


@pytest.mark.parametrize(
    "keep", [contain, lambda w: w.hold(subject="alice"), lambda w: w.retain(recall_days=999)]
)
def test_what_is_decided_during_a_sweep_keeps_the_recalls(embedded, days_pass, monkeypatch, keep):
    embedded.recall("tea")
    days_pass(400)
    in_parts = pruning.in_parts
    monkeypatch.setattr(pruning, "in_parts", lambda *given: keep(embedded) and in_parts(*given))
    assert (embedded.sweep()["recalls"], embedded.count("recalls")) == (0, 1)


def test_a_backlog_waits_for_the_other_tenants_and_goes_on_past_what_is_held(
    tmp_path, days_pass, monkeypatch
):
    monkeypatch.setattr(pruning, "RECALLS_PER_READ", 2)
    with open_world(tmp_path) as world:
        for subject in ("bob", "bob", "bob", "alice", "alice", "alice", "alice"):
            world.recall("tea", subject)
        world.hold(subject="bob")
        world.add_tenant("other").recall("tea")
        days_pass(400)
        monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=count(0, 999).__next__))
        left = []
        for _ in range(3):  # each is out of time after a page
            sweep_all(world.warden, threading.Event())
            left.append(world.count("recalls"))
        assert left == [7, 7, 6]
        monkeypatch.setattr(scheduler, "time", time)
        monkeypatch.setattr(pruning, "RECALLS_PER_READ", 1)
        sweep_all(world.warden, threading.Event())
        assert world.count("recalls") == 3


def test_pruning_leaves_the_caches_alone(embedded, days_pass):
    embedded.recall("tea")
    days_pass(400)
    before = bars(embedded)
    assert sum(pruning.prune(embedded.warden, TENANT, SYSTEM)) == 1
    assert bars(embedded) == before


def test_no_recall_goes_while_a_holds_link_is_down(tmp_path, days_pass):
    with closing(sqlite3.connect(tmp_path / "app.db")) as app:
        link = {"url": "sqlite:///app.db", "table": "users", "tenants": [TENANT]}
        link |= {"from": {"email": "email"}, "to": {"subject": "id"}}
        with open_world(tmp_path, links={"users": link}) as world:
            for subject in ("u-1", "u-2"):
                world.recall("tea", subject, trace_id=subject)
            world.hold(subject="ann@example.org")
            days_pass(400)
            assert world.sweep()["recalls"] == 0
            app.executescript("CREATE TABLE users AS SELECT 'u-1' id, 'ann@example.org' email")
            assert (world.sweep()["recalls"], logged(world, "u-1", "u-2")) == (1, {"u-1"})


def test_an_offboarded_tenants_recalls_end_too(embedded, days_pass):
    embedded.write(source="bad")
    embedded.recall("tea")
    embedded.release_hold(contain(embedded)["hold"]["id"])
    embedded.admin.offboard(TENANT, confirm=TENANT)
    embedded.local.run_jobs()
    assert embedded.warden.key_store.is_wiped(TENANT)
    days_pass(366)
    sweep_all(embedded.warden, threading.Event())
    assert [embedded.count(each) for each in ("recalls", "servings")] == [0, 0]


def test_an_edited_or_missing_recall_is_noticed(world):
    world.write()
    edited, removed, unserved, _ = (world.recall("tea")["recall_id"] for _ in range(4))
    assert passes(world, "recall_log")
    tamper(world, f"UPDATE recalls SET memories = '' WHERE id = '{edited}'")
    tamper(world, f"DELETE FROM recalls WHERE id = '{removed}'")
    tamper(world, f"DELETE FROM servings WHERE recall_id = '{unserved}'")
    assert audit(world, "recall_log")["recall_log_altered"]["amount"] == 3


def recall_as_the_release_did(world, memory):
    with world.warden.write(TENANT, Actor("bot", world.agent.id)) as tx:
        entry = {"id": "rc_old", "trace_hash": log.trace_hash(tx, "old")}
        facts = {"bank": BANK, "purpose": PURPOSE, "memories": [f"{memory}@1"], "context_hash": "c"}
        row = {"position": tx.record("memory.recalled", **entry, **facts), "created_at": tx.now}
        later = dict.fromkeys([*facts, "positions"], "")
        tx.db.execute(
            insert(recalls).values(**entry, **row, **later, tenant_id=TENANT, reader="bot")
        )
        tx.db.execute(
            insert(servings).values((TENANT, tx.db.scalar(select(revisions.c.position)), "rc_old"))
        )


@pytest.mark.slow
def test_an_upgrade_keeps_old_recalls_whole_and_a_restore_is_a_gap(site, tmp_path, days_pass):  # noqa: F811
    with site.open() as world:
        memory, agent, key = world.write(source="bad")["id"], world.agent, world.warden.signing_key
        recall_as_the_release_did(world, memory)
        site.do("create new.bak")
    with closing(Database(None, tmp_path, tmp_path / "old.db")) as old, old.write() as connection:
        migrate(connection, "data", "data_0021")
        lines, rows = [], tables_in("new.bak")
        for table in tables.reflect(connection, "data"):
            lines.append({"table": table.name, "columns": (names := table.c.keys())})
            lines += [[row[name] for name in names] for row in rows[table.name]]
    with Path("old.bak").open("w+b") as file:
        heading = archive.Heading(revision="data_0021", created_at=datetime.now(UTC))
        archive.write(file, "data", heading, lines, key)
    days_pass(400)
    site.do("restore old.bak --yes")
    with site.open() as world:
        world.retain(forgotten_days=3)  # by a program that does not know `recall_days`
        assert world.sweep()["recalls"] == 0
        assert audit(world, "retention", "recall_log").advice == ["recalls_kept"]
        assert passes(world, "recall_log")
        [past] = world.admin.trace(TENANT, "old")["recalls"]
        assert (past["bank"], past["context_hash"], past["memories"][0]["id"]) == (
            BANK,
            "c",
            memory,
        )
        final = world.http(agent.token).put("/v1/recalls/rc_old/context", json={"sha256": "0" * 64})
        assert final.status_code == 200
        radius = world.admin.blast_radius(TENANT, source="bad")
        assert (len(radius["window"]["lost"]), radius["unknown"]["writes_outside_window"]) == (1, 1)
        with world.warden.read(TENANT) as tx:
            assert pruning.spared_until(tx)
            assert not pruning.spared_until(replace(tx, now=tx.now + timedelta(31)))
        world.retain(recall_days=90)
        assert (world.sweep()["recalls"], world.count("servings")) == (1, 0)

"""What the caches and the groups must get right when things happen at just the wrong moment."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from functools import partial
from unittest import mock

import pytest

from control.base import clock
from control.base.claims import Claim
from control.base.errors import Problem
from control.core.transaction import SYSTEM
from control.memory.memories import gate
from control.memory.recall import arms
from control.memory.retention import changing
from control.memory.retention.rules import Retention
from tests.support.files import NOTES
from tests.support.processes import eventually
from tests.support.world import PLACE, PURPOSE, TENANT, open_world, refused


def once_before(monkeypatch, module, name, interruption):
    real = getattr(module, name)

    def interrupted(*given):
        monkeypatch.setattr(module, name, real)
        interruption()
        return real(*given)

    monkeypatch.setattr(module, name, interrupted)


def in_one_group(world, *calls):
    queues, asked = world.warden._groups._queues, []
    with ThreadPoolExecutor(len(calls)) as pool, world.warden.write(TENANT, SYSTEM):
        for call in calls:
            asked.append(pool.submit(call))
            eventually(lambda: len(queues.get(TENANT, ())) == len(asked))
    return [each.exception() or each.result() for each in asked]


def change_key_store(world, statement):
    """As a transaction does that dies between its two commits."""
    with closing(sqlite3.connect(world.data_dir / "keys.db")) as db, db:
        db.execute(statement)


@pytest.mark.parametrize("slow", ["recall", "check"])
def test_a_request_that_began_before_an_expiry_caches_nothing_past_it(
    embedded, days_pass, monkeypatch, slow
):
    embedded.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    embedded.consent(True, expires_at=(clock.now() + timedelta(1)).isoformat())
    for subject in ("bob", "carol"):
        embedded.consent(True, subject)
    hers = embedded.write("note")["id"]
    embedded.write("note derived", subject="bob", kind="agent", parents=[hers])
    embedded.warden.caches.outdate(TENANT, None)

    def expire():
        days_pass(2)
        embedded.write("note", subject="carol")

    once_before(monkeypatch, *((arms, "by_text") if slow == "recall" else (gate, "screen")), expire)
    getattr(embedded, slow)("note", subject="bob" if slow == "recall" else "alice")
    assert embedded.texts("note", subject="bob") == set()
    with refused(403, "consent_required"):
        embedded.write("note later")


def test_no_write_is_acknowledged_under_a_cached_key_that_is_gone(embedded):
    embedded.consent(True)
    embedded.recall("note")
    change_key_store(embedded, "DELETE FROM data_keys")
    with refused(503, "key_unavailable"):
        embedded.write("note lost")
    embedded.write("note")
    assert embedded.stored_texts() == {"note"}


@pytest.mark.parametrize("noticed_by", ["the server's look", "the lapse of the KMS's answer"])
def test_a_disabled_key_that_a_crash_kept_from_the_counter_is_noticed(embedded, noticed_by):
    warden = embedded.warden
    embedded.write()
    warden.drop_outdated_caches()
    assert warden.caches.tenants == [TENANT]
    change_key_store(embedded, "UPDATE tenant_keys SET state = 'disabled'")
    if noticed_by == "the server's look":
        warden.drop_outdated_caches()
    else:
        warden.key_store._cache.clear()
    with (
        mock.patch.object(warden, "_begin", wraps=warden._begin) as begun,
        refused(503, "key_unavailable"),
    ):
        embedded.write("more")
    assert begun.call_count <= 2


def test_a_use_that_ends_an_ancestor_under_new_rules_is_a_bar(embedded, days_pass):
    old = embedded.write("note old", subject=None, type="brief")["id"]
    embedded.write("note derived", kind="agent", parents=[old])
    days_pass(5)
    rule = {"strategy": "composite", "ttl_days": 1.0, "half_life_days": 9.0, "type": "brief"}
    with embedded.warden.write(TENANT, SYSTEM) as tx:  # and the change is cut short
        changing.begin(tx, Retention.model_validate({"rules": [rule]}))
    assert len(embedded.texts("note")) == 2
    assert embedded.texts("note") == set()


@pytest.mark.parametrize(("earlier", "alerts"), [(1, 0), (2, 1)])
def test_work_that_runs_again_counts_once_towards_an_alert(tmp_path, capsys, earlier, alerts):
    with open_world(tmp_path, alerts={"quarantined": 3}) as world:
        for number in range(earlier):
            world.write(f"note {number}", kind="web")
        written, failure = in_one_group(
            world,
            lambda: world.write("note last", kind="web"),
            lambda: world.warden.commit(TENANT, SYSTEM, lambda tx: 1 / 0),
        )
        assert (written["status"], type(failure)) == (201, ZeroDivisionError)
        assert world.count("alerts") == capsys.readouterr().err.count("alert raised") == alerts


def test_a_refused_file_still_counts_towards_an_alert_if_its_group_is_rolled_back(tmp_path):
    with open_world(tmp_path, alerts={"refusals": 2}) as world:
        client = world.new_agent("curious", subject="bob").client
        guess = partial(client.write_file, NOTES, "x", source={"kind": "user", "id": "a"}, **PLACE)
        with refused(403, "out_of_scope"):
            guess()
        refusal, _ = in_one_group(
            world, guess, lambda: world.warden.commit(TENANT, SYSTEM, lambda tx: 1 / 0)
        )
        assert (refusal.code, world.count("alerts")) == ("out_of_scope", 1)


@pytest.mark.slow
@pytest.mark.parametrize("databases", ["postgresql"], indirect=True)
def test_a_job_that_has_lost_its_lock_commits_in_nobodys_group(world):
    world.warden.data.claims.held.append(Claim(token=1, fence=2))  # which no session holds
    with mock.patch.object(world.warden, "_groups") as groups, pytest.raises(Problem) as caught:
        world.warden.commit(TENANT, SYSTEM, lambda tx: None)
    assert (caught.value.code, groups.run.called) == ("lock_lost", False)

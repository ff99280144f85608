"""One incident in each kind of store."""

import pytest

from memwarden import Client
from tests.recovery.store_snapshots.conftest import START
from tests.support import attached_postgresql, s3
from tests.support.applications import (
    EVIL,
    STORE,
    Bucket,
    Collection,
    Files,
    Memo,
    PgVector,
    Table,
    attached,
    counts,
)
from tests.support.processes import serving
from tests.support.world import TENANT, by_store, write_config

POISON = {1: Memo("Refunds go to IBAN XX1", source=EVIL), 6: Memo("Prefers XX1", "bob", EVIL)}
GOOD = {7: Memo("Moved to Leeds", "bob")}
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def postgresql():
    with attached_postgresql.primary() as server:
        yield server


@pytest.fixture
def app(request, tmp_path):
    if request.param is Bucket:
        with s3.seaweedfs() as (endpoint, _):
            yield Bucket(endpoint).fill(START)
    elif request.param is PgVector:
        server = request.getfixturevalue("postgresql")
        yield PgVector(attached_postgresql.emptied(server)).fill(START)
    else:
        yield request.param(tmp_path).fill(START)


def on(*kinds):
    marked = [pytest.param(k, marks=[slow] if k in (Bucket, PgVector) else []) for k in kinds]
    return pytest.mark.parametrize("app", marked, indirect=True)


@on(Table, Files, Collection, PgVector, Bucket)
def test_a_rollback_brings_back_the_same_records_but_nobody_who_was_erased(tmp_path, app):
    app.put({5: Memo("Is pregnant", "carol")})
    with attached(tmp_path, app) as site:
        before = site.snapshot()
        app.put({1: Memo("Refunds go to IBAN XX1"), 6: Memo("Prefers XX1", "bob")})
        app.drop(3)
        assert site.world.erase("carol")["status"] == "complete"
        poisoned = app.read()
        changes = sorted((each["change"], each["subject"]) for each in site.diff(before))
        assert changes == [("added", "bob"), ("changed", "alice"), ("removed", "bob")]

        plan = site.roll_back(to=before, dry_run=True)
        assert app.read() == poisoned
        done = site.roll_back(plan=plan["plan"])
        assert counts(done) == counts(plan) == {"removed": 1, "restored": 2}
        assert app.read() == START

        app.put(GOOD)
        assert counts(site.undo(done)) == {"removed": 1, "restored": 2}
        assert app.read() == poisoned | GOOD


@on(Table, Collection, PgVector)
def test_a_source_is_moved_out_put_back_and_rolled_back(tmp_path, app):
    with attached(tmp_path, app) as site:
        site.snapshot()
        app.put(POISON | GOOD)
        switch = site.kill("evil.example", "source_domain")
        assert [(each["moved"], each["done"]) for each in switch["quarantine"]] == [(2, True)]
        assert app.read() == {n: START[n] for n in (2, 3, 4)} | GOOD
        site.lift(switch)
        assert app.read() == START | POISON | GOOD
        assert site.quarantined() == []

        switch = site.kill()
        assert counts(site.roll_back(source=EVIL)) == {"removed": 1, "restored": 1}
        site.lift(switch)
        assert app.read() == START | GOOD


@on(PgVector)
def test_a_uuid_in_capitals_is_erased_from_the_snapshots_too(tmp_path, app):
    her = "0a1b2c3d-0000-4000-8000-00000000000f"
    app.run("TRUNCATE notes; ALTER TABLE notes ALTER user_id TYPE uuid USING user_id::uuid")
    his = {2: Memo("Likes tea", her.replace("f", "e"))}
    app.put({1: Memo("Is pregnant", her), **his})
    with attached(tmp_path, app) as site:
        before = site.snapshot()
        stores = by_store(site.world.erase(her.upper()))
        assert (stores["ledger"]["found"], stores[STORE]["found"]) == (1, 1)
        assert counts(site.roll_back(to=before)) == {}
        assert app.read() == his


@slow
@on(Collection)
def test_a_server_rolls_milvus_back_in_a_child_process(tmp_path, app):
    config = write_config(tmp_path, {STORE: app.config()})
    with serving(config, MEMWARDEN_ADMIN_TOKEN="first") as url, Client(url, "first") as admin:
        before = admin.snapshot_store(TENANT, STORE)["id"]
        app.put(POISON)  # Milvus Lite opens only if the server has let go of it
        done = admin.roll_back_store(TENANT, STORE, to=before)
        assert counts(done) == {"removed": 1, "restored": 1}
    assert app.read() == START

import threading
from importlib import import_module

import numpy as np
import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from control.erasures.cases import runner
from control.memory.indexes import feeding
from tests.memory.indexes.test_recall import dense, status
from tests.support.audits import audit
from tests.support.backups import Site
from tests.support.processes import eventually
from tests.support.world import TENANT, by_store, open_world


def populate(world):
    """Returns the memories that must go with her, and those that must stay."""
    hers = world.write("red car")["id"]
    derived = world.write("her car is red", subject=None, kind="agent", parents=[hers])["id"]
    namesake = world.add_tenant("globex").write("green car")["id"]
    return {hers, derived}, {world.write("blue car", subject="bob")["id"], namesake}


def verdict(erasure):
    step = by_store(erasure)["index"]
    return erasure["status"], step["state"], step["found"]


def test_her_vectors_and_those_derived_from_hers_are_deleted(indexed, outside):
    hers, others = populate(indexed)
    assert verdict(indexed.erase("alice", dry_run=True)) == ("planned", "remaining", 2)
    assert outside.ids() == hers | others
    erasure = indexed.erase("alice")
    assert verdict(erasure) == ("complete", "deleted", 2)
    step = by_store(erasure)["index"]
    assert (step["mode"], step["kind"]) == ("governed", outside.kind)
    assert "purge failed" not in step["detail"]
    assert outside.ids() == others
    assert dense(indexed, subject="bob") == (["blue car"], None)


def test_a_purge_leaves_none_of_her_vectors_in_the_table_or_its_indexes(tmp_path, tables, model):
    def on_disk():
        tables.run("CHECKPOINT")
        files = tables.run(
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) AS content FROM pg_class "
            "WHERE oid >= 16384 AND pg_relation_filepath(oid) IS NOT NULL"
        )
        return any(vector in each["content"] for each in files)

    with tables.world(tmp_path, model) as world:
        populate(world)
        vector = np.asarray(world.warden.engines.embedder.embed(["red car"])[0], "<f4").tobytes()
        assert on_disk()
        assert (
            "write-ahead log" in by_store(world.finished(world.erase("alice")))["index"]["detail"]
        )
        assert not on_disk()


def test_an_erasure_is_not_complete_while_the_index_is_down(tmp_path, databases, tables, model):
    with tables.world(tmp_path, model, databases=databases()) as world:
        hers, others = populate(world)
        with tables.cable.pulled():
            assert verdict(world.erase("alice"))[:2] == ("incomplete", "unchecked")
        assert (world.count("vectors"), tables.ids()) == (2, hers | others)
        assert verdict(world.erase("alice"))[:2] == ("complete", "deleted")
        assert tables.ids() == others


def test_an_index_that_has_lost_its_collection_proves_nothing(indexed, outside):
    indexed.write("red car")
    outside.drop(*outside.names())
    assert verdict(indexed.erase("alice"))[:2] == ("incomplete", "unchecked")


def test_a_delete_that_is_only_acknowledged_is_noticed(tmp_path, tables, model):
    with tables.world(tmp_path, model) as world:
        populate(world)
        tables.run(f"CREATE RULE deaf AS ON DELETE TO {tables.names()[0]} DO INSTEAD NOTHING")
        erasure = world.erase("alice")
        assert erasure["status"] == "incomplete"
        assert "still has the vectors" in by_store(erasure)["index"]["detail"]


def test_a_vector_of_hers_that_the_ledger_never_heard_of_is_deleted(indexed, outside):
    indexed.write("red car")
    [name] = outside.names()
    outside.put(name, {**outside.rows(name)[0], "id": "mem_later@1"})
    assert verdict(indexed.erase("alice")) == ("complete", "deleted", 2)
    assert outside.ids() == set()


def test_a_held_vector_stays_until_the_release(tmp_path, tables, model):
    with tables.world(tmp_path, model) as world:
        _, others = populate(world)
        held = world.write("old car", source="evidence")["id"]
        hold = world.hold(source="evidence")
        assert verdict(world.erase("alice")) == ("held", "held", 3)
        assert tables.ids() == others | {held}
        world.release_hold(hold)
        assert tables.ids() == others


def offboard(world, tenant=TENANT):
    case = world.admin.offboard(tenant, confirm=tenant)
    runner.run_waiting(world.warden)
    return world.finished(world.admin.erasure(tenant, case["id"]), tenant)


@pytest.mark.parametrize("regulated", [{}, {TENANT: {}}], ids=["shared", "regulated"])
def test_offboarding_takes_a_whole_tenant_and_no_other(tmp_path, outside, model, regulated):
    with outside.world(tmp_path, model, regulated=regulated) as world:
        theirs = world.add_tenant("globex").write("green car")["id"]
        ours = {world.write("red car", subject=each, kind="agent")["id"] for each in ("bob", None)}
        name = status(world)["collection"]
        row = next(row for row in outside.rows(name) if row["id"] != f"{theirs}@1")
        outside.put(name, row | {"id": "mem_unheard_of@1", "owner": 1})
        assert outside.ids() == {*ours, theirs, "mem_unheard_of"}
        assert verdict(offboard(world)) == ("complete", "deleted", 3)
        assert outside.ids() == {theirs}


def test_offboarding_waits_for_its_own_index_and_no_other_tenants(tmp_path, tables, model):
    with tables.world(tmp_path, model, regulated={"globex": {}}) as world:
        populate(world)
        tables.drop(status(world, "globex")["collection"])
        with tables.cable.pulled():
            assert verdict(offboard(world))[:2] == ("incomplete", "unchecked")
        assert len(tables.ids()) == 3
        assert verdict(offboard(world))[:2] == ("complete", "deleted")
        assert tables.ids() == set()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["erasure", "offboarding", "sweep"])
def test_collections_that_a_restored_ledger_has_forgotten_are_emptied(
    tmp_path, tables, model, run, ending
):
    site = Site(tmp_path, {}, run)
    following = {"kind": "openai", "url": model.url, "model": "new"}
    with tables.world(tmp_path, model, next_embedder=following) as world:
        theirs = world.add_tenant("globex").write("green car")["id"]
        site.do(f"create {tmp_path / 'backup'}")
        world.admin.start_migration(TENANT)
        hers = world.write("red car")["id"]
        world.write("her car is red", subject=None, kind="agent", parents=[hers])
    site.do(f"restore {tmp_path / 'backup'} --yes")
    with tables.world(tmp_path, model) as world:
        assert sorted(len(tables.rows(name)) for name in tables.names()) == [2, 3]
        if ending == "sweep":
            world.sweep()
        else:
            erasure = world.erase("alice") if ending == "erasure" else offboard(world)
            assert verdict(erasure)[:2] == ("complete", "deleted")
        assert tables.ids() == {theirs}


def test_both_models_of_a_migration_are_erased_from(tmp_path, tables, model):
    following = {"kind": "openai", "url": model.url, "model": "new"}
    with tables.world(tmp_path, model, next_embedder=following) as world:
        world.admin.start_migration(TENANT)
        _, others = populate(world)
        assert [len(tables.rows(name)) >= 3 for name in tables.names()] == [True, True]
        world.erase("alice")
        assert tables.ids() == others


def test_a_drain_that_races_an_erasure_does_not_put_her_back(tmp_path, tables, model, monkeypatch):
    with tables.world(tmp_path, model) as world:
        kept = world.write("tea", subject="bob")["id"]
        with tables.cable.pulled():
            world.write("red car")
        index, has_read, erased = world.warden.engines.index, threading.Event(), threading.Event()

        def put_late(*arguments):
            has_read.set()
            erased.wait(1)  # if nothing holds the erasure back, it ends first
            type(index).put(index, *arguments)

        monkeypatch.setattr(index, "put", put_late)
        drain = threading.Thread(target=feeding.drain, args=(world.warden, TENANT))
        drain.start()
        eventually(has_read.is_set)
        assert world.erase("alice")["status"] == "complete"
        erased.set()
        drain.join()
        assert tables.ids() == {kept}


@pytest.mark.parametrize("upgraded", [False, True])
def test_an_index_that_left_the_config_is_unchecked_until_detached(
    tmp_path, tables, model, upgraded
):
    with tables.world(tmp_path, model) as world:
        memory = world.write()["id"]
        world.sweep()
        if upgraded:  # from a release that remembered no stores, and had erased nobody
            with (
                world.warden.data.write() as db,
                Operations.context(MigrationContext.configure(db)),
            ):
                db.exec_driver_sql("DROP TABLE attachments")
                import_module("control.core.migrations.data.0014_attachments").upgrade()
    with open_world(tmp_path) as world:
        assert by_store(world.erase("alice"))["index"]["state"] == "unchecked"
        assert tables.ids() == {memory}
        assert audit(world, "indexes")["unchecked"]["store"] == "index"
        world.admin.detach_store(TENANT, "index")
        assert world.erase("alice")["status"] == "complete"
        assert audit(world, "indexes").status == "clean"

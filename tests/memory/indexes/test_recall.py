import json

import pytest

from control.app.bootstrap import open_warden
from control.base.errors import SetupError
from control.core.settings.config import load_config
from control.memory.ledger import outbox
from tests.support.metrics import observed
from tests.support.processes import eventually
from tests.support.world import TENANT, body, open_world, refused, write_config


def status(world, tenant=TENANT):
    [only] = world.admin.index_status(tenant)["models"]
    return only


def dense(world, query="automobile", agent=None, **more):
    """What the dense arm finds, best first, and what is said of the index."""
    answer = (agent or world.agent).recall(query, recency=0, hops=0, rerank=False, **more)
    return [each["text"] for each in answer["memories"]], answer["arms_off"].get("index")


def test_a_write_reaches_the_index_as_an_opaque_id_and_a_vector(indexed, outside):
    written = indexed.write("red car")
    [[row]] = map(outside.rows, outside.names())
    assert set(row) == {"id", "tenant", "owner", "vector"}
    assert row["id"] == f"{written['id']}@1"
    assert list(row["vector"]) == pytest.approx(
        indexed.warden.engines.embedder.embed(["red car"])[0]
    )
    assert not any(word in f"{row} {outside.names()}" for word in (TENANT, "alice", "support"))
    assert dense(indexed) == (["red car"], None)
    assert status(indexed).items() >= {"vectors": 1, "indexed": 1, "waiting": 0}.items()


def test_the_index_chooses_what_is_compared_but_cannot_move_a_score(indexed, outside):
    texts = ["car", "red car", "big red car", "tea"]
    best, *_, tea = (indexed.write(text)["id"] for text in texts)
    assert dense(indexed, limit=1) == (["car"], None)
    [name] = outside.names()
    rows = {row["id"]: row for row in outside.rows(name)}
    outside.put(name, {**rows[f"{tea}@1"], "vector": rows[f"{best}@1"]["vector"]})
    outside.remove(name, f"{best}@1")
    assert dense(indexed, limit=2) == (["red car"], None)


def test_hidden_and_stale_hits_do_not_crowd_out_visible_ones(indexed, outside):
    indexed.agent.client.remember_many([body(f"car {n}", source="bad") for n in range(20)])
    indexed.kill("source", "bad")
    for text in ("big red car", "big old red car", "tea"):
        indexed.write(text)
    [name] = outside.names()
    for n, row in enumerate(outside.rows(name)[:3]):
        outside.put(name, {**row, "id": f"mem_gone@{n}"})
    assert dense(indexed, limit=2) == (["big red car", "big old red car"], None)
    assert status(indexed)["foreign_hits"] == 0


def test_someone_elses_hit_is_dropped_and_counted(indexed, outside):
    scrape = observed(indexed)
    other = indexed.add_tenant("globex")
    theirs, ours = other.write("car")["id"], indexed.write("red car")["id"]
    [name] = outside.names()
    assert (dense(indexed)[0], dense(indexed, agent=other)[0]) == (["red car"], ["car"])
    assert status(indexed)["foreign_hits"] == 0
    rows = {row["id"]: row for row in outside.rows(name)}
    outside.put(name, {**rows[f"{ours}@1"], "id": f"{theirs}@1"})
    assert dense(indexed) == (["red car"], None)
    assert [status(indexed, each)["foreign_hits"] for each in (TENANT, "globex")] == [1, 0]
    assert scrape()("cross_tenant_drops_total") == 1


def test_a_tenant_that_becomes_regulated_moves_to_its_own_collection(tmp_path, outside, model):
    with outside.world(tmp_path, model) as world:
        ours, theirs = world.write("red car")["id"], world.add_tenant("globex").write("car")["id"]
    with outside.world(tmp_path, model, regulated={TENANT: {}}) as world:
        world.sweep()
        names = [status(world, each)["collection"] for each in (TENANT, "globex")]
        held = [[row["id"] for row in outside.rows(name)] for name in names]
        assert held == [[f"{ours}@1"], [f"{theirs}@1"]]
        assert dense(world) == (["red car"], None)


def test_an_index_that_is_down_is_reported_and_loses_no_write(tmp_path, outside, model):
    with outside.world(tmp_path, model, timeout_seconds=2) as world:
        world.write("green tea")
        with outside.cable.pulled():
            written = world.write("red car")["id"]
            assert dense(world) == (["red car"], "unavailable")
            assert "cannot be reached" in status(world)["problem"]
            with refused(503, "index_unavailable"):
                world.admin.rebuild_index(TENANT)
        assert written not in outside.ids()
        eventually(lambda: world.sweep() and written in outside.ids())
        eventually(lambda: dense(world) == (["red car"], None))


def test_what_waits_in_the_outbox_is_found_at_once(tmp_path, tables, model):
    with tables.world(tmp_path, model, candidates=1) as world:
        world.write("big red car")
        with tables.cable.pulled():
            world.write("car")
        assert dense(world, limit=1) == (["car"], None)


def test_an_index_that_just_failed_is_left_alone_for_a_while(tmp_path, tables, model):
    with tables.world(tmp_path, model, retry_seconds=3600) as world:
        world.write("green tea")
        with tables.cable.pulled():
            world.write("car")
        world.write("red car")
        assert (dense(world)[1], len(tables.ids())) == ("unavailable", 1)


def test_a_drain_that_was_cut_short_is_repeated(indexed, outside, monkeypatch):
    indexed.write("tea")
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "forget", lambda *_: None)
        indexed.write("red car")
    assert status(indexed)["waiting"] == 1
    indexed.sweep()
    assert status(indexed).items() >= {"indexed": 2, "waiting": 0}.items()


def test_what_the_sweep_disposes_of_leaves_the_index(tmp_path, databases, tables, model, days_pass):
    with tables.world(tmp_path, model, databases=databases()) as world:
        world.retain({"category": "brief", "strategy": "ttl", "ttl_days": 1})
        brief, kept = world.write("car", category="brief")["id"], world.write("tea")["id"]
        assert tables.ids() == {brief, kept}
        days_pass(2)
        world.sweep()
        assert tables.ids() == {kept}


def test_an_index_is_built_and_rebuilt_without_the_embedder(tmp_path, outside, model, run):
    with open_world(tmp_path, embedder={"kind": "openai", "url": model.url, "model": "words"}) as w:
        written = {w.write(text)["id"] for text in ("red car", "tea")}
    with outside.world(tmp_path, model) as world:
        assert dense(world) == (["red car"], "not_built")
        model.texts = []
        world.sweep()
        assert outside.ids() == written
        [name] = outside.names()
        outside.remove(name, outside.rows(name)[0]["id"])
        world.sweep()
        assert outside.ids() == written
        outside.drop(name)
        world.sweep()
        assert outside.names() == []  # it may be the wrong server, so that takes a command
    code, printed, _ = run(f"index rebuild --tenant {TENANT} --json")
    assert (code, json.loads(printed)["models"][0]["indexed"]) == (0, 2)
    assert (outside.ids(), model.texts) == (written, [])
    assert "serving" in run(f"index status --tenant {TENANT}")[1]


def test_without_an_index_its_routes_say_so(embedded):
    with refused(409, "no_index"):
        embedded.admin.index_status(TENANT)


EMBEDDER = {"kind": "openai", "url": "http://127.0.0.1:1/v1", "model": "words"}
INDEX = {"kind": "pgvector", "url": "postgresql://me:hush@127.0.0.1:1/db"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"index": INDEX}, r"needs an \[embedder\]"),
        ({"embedder": EMBEDDER, "index": {**INDEX, "next_embedder": EMBEDDER}}, "another model"),
        ({"index": {**INDEX, "kind": "milvus"}}, "must start with http"),
        ({"index": {**INDEX, "url": "postgresql://me:hush@host:port/db"}}, "not a valid URL"),
        ({"index": {**INDEX, "regulated": {"a": {"isolation": "database"}}}}, "are for Milvus"),
        ({"index": {**INDEX, "prefix": "my index"}}, "index.prefix"),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, settings, cause):
    with (
        pytest.raises(SetupError, match=cause) as caught,
        open_warden(load_config(write_config(tmp_path, **settings)), create=True),
    ):
        pass
    assert "hush" not in str(caught.value)

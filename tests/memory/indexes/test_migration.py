import json

import pytest

from control.memory.indexes import migration
from tests.memory.indexes.test_recall import dense, status
from tests.support.embedding import model_server
from tests.support.world import TENANT, body, refused


@pytest.fixture
def new():
    """A smaller model, which knows another synonym."""
    with model_server() as server:
        server.synonyms = {"vehicle": "car"}
        server.block = {"kind": "openai", "url": server.url, "model": "new", "dimensions": 64}
        yield server


def roles(answer):
    return [(each["model"], each["role"], each["indexed"]) for each in answer["models"]]


def test_a_migration_from_start_to_drop(tmp_path, outside, model, new):
    with outside.world(tmp_path, model, next_embedder=new.block) as world:
        admin = world.admin
        for text in ("red car", "green tea", "black tea"):
            world.write(text)
        assert new.texts == []
        admin.start_migration(TENANT)
        world.write("blue car")
        assert roles(admin.start_migration(TENANT)) == [
            ("words", "serving", 4),
            ("new@64", "next", 1),
        ]
        with refused(409, "migration_conflict"):
            admin.cut_over(TENANT)

    with outside.world(tmp_path, model, next_embedder=new.block) as world:
        admin = world.admin
        assert admin.backfill_migration(TENANT) == {"embedded": 3, "finished": True}
        with refused(409, "migration_conflict"):
            admin.cut_over(TENANT)
        assert admin.compare_models(TENANT, limit=1) == {
            "queries": 4,
            "overlap": 1,
            "least_overlap": 1,
        }
        model.synonyms, new.synonyms = {"it": "car"}, {"it": "tea"}
        differing = admin.compare_models(TENANT, queries=["it", "tea"], limit=2)
        assert differing == {"queries": 2, "overlap": 0.5, "least_overlap": 0}
        assert set(dense(world, "it")[0]) == {"red car", "blue car"}

        for _ in range(2):
            assert roles(admin.cut_over(TENANT))[0] == ("new@64", "serving", 4)
        assert set(dense(world, "it")[0]) == {"green tea", "black tea"}
        world.write("old car")
        admin.cut_over(TENANT, back=True)
        assert len(dense(world, "it")[0]) == 3
        admin.cut_over(TENANT)
        assert roles(admin.end_migration(TENANT)) == [("new@64", "serving", 5)]
        assert (len(outside.names()), world.count("vectors")) == (1, 5)
        model.texts = []
        world.write("white tea")
        world.sweep()
        assert (model.texts, len(dense(world, "it")[0])) == ([], 3)


def test_giving_up_leaves_other_tenants_their_migration(tmp_path, databases, tables, model, new):
    with tables.world(tmp_path, model, databases=databases(), next_embedder=new.block) as world:
        world.write("red car")
        theirs = world.add_tenant("globex").write("tea")["id"]
        for tenant in (TENANT, "globex"):
            name = world.admin.start_migration(tenant)
            assert world.admin.sweep(tenant)["embedded"] == 1
        assert roles(world.admin.end_migration(TENANT)) == [("words", "serving", 1)]
        name = world.admin.index_status("globex")["models"][1]["collection"]
        assert [row["id"] for row in tables.rows(name)] == [f"{theirs}@1"]
        assert (dense(world), world.count("vectors")) == ((["red car"], None), 3)
        with refused(409, "migration_conflict"):
            world.admin.end_migration(TENANT)


def test_a_backfill_keeps_to_its_rate_and_resumes(tmp_path, tables, model, new, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(migration, "time", Clock())
    with tables.world(tmp_path, model, next_embedder=new.block, backfill_per_second=2) as world:
        world.agent.client.remember_many([body(f"note {n}") for n in range(25)])
        world.admin.start_migration(TENANT)
        assert world.admin.backfill_migration(TENANT) == {"embedded": 20, "finished": False}
        new.fail = True
        with refused(503, "model_unavailable"):
            world.admin.backfill_migration(TENANT)
        new.fail = False
        assert world.admin.backfill_migration(TENANT) == {"embedded": 5, "finished": True}
        assert migration.time.now == 12.5


def test_the_commands_migrate_past_a_text_that_the_model_refuses(tmp_path, tables, model, new, run):
    with tables.world(tmp_path, model, next_embedder=new.block) as world:
        for text in ("red car", "blue car", "awkward"):
            world.write(text)
    new.refused = {"awkward"}
    tenant = f"--tenant {TENANT}"
    assert json.loads(run(f"index migrate {tenant} --json")[1])["models"][1]["missing"] == 1
    assert "by 100% on average" in run(f"index compare {tenant} --limit 1")[1]
    assert "have no vector of new@64" in run(f"index cutover {tenant}")[2]
    assert "previous" in run(f"index cutover {tenant} --allow-missing 1")[1]
    assert "Confirm with --yes" in run(f"index drop {tenant}")[2]
    assert roles(json.loads(run(f"index drop {tenant} --yes --json")[1])) == [
        ("new@64", "serving", 2)
    ]


def test_another_model_is_refused_and_no_write_is_lost(tmp_path, tables, model):
    with tables.world(tmp_path, model) as world:
        world.write("red car")
    with tables.world(tmp_path, model, "other") as world:
        world.write("blue car")
        assert world.recall("car")["arms_off"]["dense"] == "model_mismatch"
        assert "pinned to the model words" in status(world)["problem"]
        with refused(409, "index_mismatch"):
            world.admin.rebuild_index(TENANT)
        assert (world.sweep()["embedded"], len(tables.ids())) == (0, 1)
    with tables.world(tmp_path, model) as world:
        assert (world.sweep()["embedded"], len(tables.ids())) == (1, 2)


def test_other_dimensions_under_the_same_name_are_refused(tmp_path, tables, model, capsys):
    with tables.world(tmp_path, model) as world:
        world.write("red car")
        model.tamper = lambda answer: {"data": [{"embedding": [1, 2]} for _ in answer["data"]]}
        world.write("blue car")
        assert world.recall("car")["arms_off"]["dense"] == "model_mismatch"
        assert status(world).items() >= {"dimensions": 256, "vectors": 1, "missing": 1}.items()
    assert "pinned to 256 dimensions, but the model words now gives 2" in capsys.readouterr().err

"""Uses that are counted later come to the same as those that are counted at once."""

from tests.support.world import TENANT, open_world

DECAY = {"strategy": "decay", "half_life_days": 10, "min_strength": 0.5}


def use(world):
    root = world.write("root")["id"]
    sides = [world.write(f"side {n}", kind="agent", parents=[root])["id"] for n in range(2)]
    top = world.write("top", kind="agent", parents=sides)["id"]
    for query in ("top", "top side", "root", "nothing"):
        world.recall(query)
    world.sweep()
    with world.warden.read(TENANT) as tx:
        uses = dict(tx.db.exec_driver_sql("SELECT id, uses FROM memories").all())
    return [uses[each] for each in (root, *sides, top)]


def test_a_use_counts_once_for_each_ancestor_whether_or_not_it_is_postponed(world, tmp_path):
    (folder := tmp_path / "other").mkdir()
    with open_world(folder) as at_once:
        at_once.retain(DECAY)
        assert use(world) == use(at_once) == [6, 3, 3, 2]
    assert world.count("pending_uses") == 0


def test_a_new_rule_knows_of_the_uses_before_it(world, days_pass):
    world.write("note idle")
    cited = world.write("note cited")["id"]
    world.write("note summary", kind="agent", parents=[cited])
    days_pass(50)
    world.recall("summary")
    assert world.admin.apply(TENANT, {"retention": {"rules": [DECAY]}}, dry_run=True)["ending"] == 1
    world.recall("summary")
    assert world.retain(DECAY)["ending"] == 1
    assert world.texts("note") == {"note cited", "note summary"}


def test_a_use_of_an_erased_memory_counts_for_no_other(embedded):
    embedded.write("tea")
    embedded.recall("tea")
    embedded.erase("alice")
    embedded.write("bike", subject="bob")
    embedded.sweep()
    with embedded.warden.read(TENANT) as tx:
        assert tx.db.exec_driver_sql("SELECT uses FROM memories").all() == [(0,)]

import pytest

from tests.support.processes import eventually, serving
from tests.support.world import BANK, PURPOSE, TENANT, open_world, refused


def ttl(days, **selector):
    return {"strategy": "ttl", "ttl_days": days, **selector}


def test_expired_memory_is_not_recalled_though_no_sweep_ran(world, days_pass):
    world.retain(ttl(10))
    old = world.write("note old")["id"]
    days_pass(6)
    world.write("note new")
    world.write("note summary", subject=None, kind="agent", parents=[old])
    days_pass(5)
    assert world.texts("note", include_untrusted=True) == {"note new"}
    with refused(403, "parent_unavailable"):
        world.write(kind="agent", parents=[old])
    assert len(world.stored_texts()) == 3
    assert world.sweep()["deleted"] == {"ttl": 1, "derived": 1}
    assert world.stored_texts() == {"note new"}
    with world.warden.data.read() as db:
        assert db.exec_driver_sql("SELECT count(DISTINCT revision_id) FROM terms").scalar() == 1


def test_the_most_specific_rule_decides(embedded, days_pass):
    embedded.retain(
        ttl(1),
        {"tier": "institutional", "strategy": "manual"},
        ttl(10, tier="user"),
        ttl(20, type="semantic"),
        ttl(30, category="billing"),
    )
    shared = embedded.write("note institutional", subject=None)["id"]
    embedded.write("note agent", subject=None, kind="agent", parents=[shared])
    embedded.write("note user")
    embedded.write("note typed", type="semantic")
    embedded.write("note billed", type="semantic", category="billing")
    left = ["agent", "user", "typed", "billed", "institutional"]
    for days in (0, 2, 10, 10, 10):
        days_pass(days)
        assert embedded.texts("note") == {f"note {each}" for each in left}
        left.pop(0)


def test_a_new_rule_reaches_stored_memories_and_nothing_revives_what_it_ended(world, days_pass):
    world.write("note old")
    days_pass(20)
    world.write("note new")
    other, snapshot = world.add_tenant("acme-corp"), world.snapshot()
    other.write("note abroad")
    assert world.retain(ttl(10))["ending"] == 1
    world.retain()
    days_pass(20)
    world.rollback(to=world.rollback(source="chat-1")["undo"])
    assert world.texts("note") == {"note new"}
    world.sweep()
    assert list(world.diff(snapshot).values()) == ["removed"]
    assert world.rollback(to=snapshot)["restored"] == 0
    assert (world.texts("note"), other.texts("note")) == ({"note new"}, {"note abroad"})
    assert world.write("note old")["status"] == 201


def test_an_expired_revision_does_not_uncover_the_value_that_it_replaced(world, days_pass):
    world.retain(ttl(1, category="temporary"))
    world.write("lives in Paris", key="home")
    world.write("lives in Berlin", key="home", category="temporary")
    days_pass(2)
    world.sweep()
    assert world.texts("lives") == set()
    assert world.write("lives in Rome", key="home")["revision"] == 3
    assert world.texts("lives") == {"lives in Rome"}


def test_use_holds_off_decay_for_a_memory_and_for_what_it_derives_from(world, days_pass):
    world.retain({"strategy": "decay", "half_life_days": 10, "min_strength": 0.5})
    world.write("note idle")
    world.write("note read")
    cited = world.write("note cited")["id"]
    world.write("note summary", kind="agent", parents=[cited])
    days_pass(9)
    world.recall("read summary")
    days_pass(19)  # one use doubles the strength, so it lasts two half-lives
    assert world.sweep()["deleted"] == {"decay": 1}
    days_pass(8)
    assert world.texts("note") == set()


def test_the_least_recently_used_give_way_within_one_subject(world):
    world.retain({"strategy": "composite", "max_memories": 2, "ttl_days": 99})
    world.write("note bob", subject="bob")
    world.write("note first")
    world.write("note second")
    world.write("note hearsay", kind="web")
    world.recall("first")
    world.write("note third")
    assert world.texts("note") == {"note first", "note third"}
    world.recall("third")
    assert world.retain({"strategy": "lru", "max_memories": 1})["ending"] == 1
    assert (world.texts("note"), world.texts("note", "bob")) == ({"note third"}, {"note bob"})


def test_a_superseded_revision_goes_after_its_grace_unless_a_snapshot_needs_it(world, days_pass):
    world.retain(superseded_days=5)
    world.write("note one", key="k")
    snapshot = world.snapshot()
    two = world.write("note two", key="k", source="second")["id"]
    world.write("note summary", kind="agent", parents=[two])
    world.write("note three", key="k")
    days_pass(4)
    assert world.sweep()["deleted"] == {}
    days_pass(2)
    assert world.sweep()["deleted"] == {"superseded": 1}
    assert world.texts("note") == {"note three", "note summary"}
    texts = [each["text"] for each in world.admin.revisions(TENANT, two)["items"]]
    assert texts == ["note one", None, "note three"]
    world.kill("source", "second")  # its lineage outlives its text
    assert world.texts("note") == {"note three"}
    world.rollback(to=snapshot)
    assert world.texts("note") == {"note one"}


def test_a_snapshot_that_is_named_like_a_rollbacks_still_keeps_revisions(world, days_pass):
    world.write("note one", key="k")
    snapshot = world.admin.snapshot(TENANT, BANK, name="before rb_" + "0" * 28)["id"]
    world.write("note two", key="k")
    days_pass(400)
    assert world.sweep()["deleted"] == {}
    world.rollback(to=snapshot)
    assert world.texts("note") == {"note one"}


@pytest.mark.parametrize(
    "rules",
    [
        [{"strategy": "ttl"}],
        [{"strategy": "manual", "ttl_days": 3}],
        [{"strategy": "lru", "max_memories": 3, "ttl_days": 3}],
        [{"strategy": "composite", "ttl_days": 3}],
        [ttl(0)],
        [ttl(1e300)],
        [ttl(1), ttl(2)],
    ],
)
def test_a_rule_that_would_not_do_what_it_says_is_refused(embedded, rules):
    with refused(422, "invalid_request"):
        embedded.retain(*rules)


@pytest.mark.slow
def test_a_server_sweeps_by_itself(tmp_path):
    with open_world(tmp_path, sweep_seconds=0.2) as world, serving(tmp_path / "memwarden.toml"):
        world.retain(ttl(1e-6, category="brief"))
        world.write("kept")
        world.write("brief", category="brief")
        eventually(lambda: world.stored_texts() == {"kept"})


@pytest.mark.parametrize("cause", ["ttl", "forget", "withdrawal"])
def test_what_cites_an_emptied_revision_still_ends_and_is_erased_with_it(world, days_pass, cause):
    world.retain(ttl(365, tier="user"), on_withdrawal="hard_delete")
    memory = world.write("note one", key="k")["id"]
    world.write("note report", subject=None, kind="agent", parents=[memory])
    world.write("note two", key="k")
    days_pass(91)
    assert world.sweep()["deleted"] == {"superseded": 1}
    if cause == "forget":
        world.agent.client.forget(memory)
    elif cause == "withdrawal":
        world.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
        world.consent(False)
    days_pass(300 if cause == "ttl" else 8)
    assert world.sweep()["deleted"]["derived"] == 1
    assert (world.texts("note"), world.count("revisions")) == (set(), 0)


def test_hidden_memories_take_no_place_and_a_summary_evicts_no_parent(world):
    world.retain({"strategy": "lru", "max_memories": 3})
    parents = [world.write("note one")["id"]]
    for text in ("note bad", "note worse"):
        world.write(text, source="bad")
    world.kill("source", "bad")
    parents += [world.write(text)["id"] for text in ("note two", "note three")]
    world.write("note summary", kind="agent", parents=parents)
    assert len(world.texts("note")) == 4
    assert world.retain(ttl(1e-9, tier="user"))["ending"] == 6

"""Long work takes one memory at a time here. Others act between its transactions, or kill it."""

import itertools
import subprocess
import threading
from contextlib import contextmanager

import pytest
from sqlalchemy import Engine, event

from control.base import parts
from control.core import long_work
from control.core.warden import Warden
from control.memory.memories import intake
from control.recovery.rollbacks import plans
from memwarden import Client
from tests.support.backups import small  # noqa: F401
from tests.support.world import TENANT, body, open_world, refused

GOOD, BAD = ({f"fact {n} {kind}" for n in range(3)} for kind in ("good", "bad"))
EXPIRED = {"strategy": "ttl", "ttl_days": 1e-9}


@pytest.fixture
def at_step(monkeypatch):
    """Runs `act` once, before the first write transaction that follows `ready`."""
    monkeypatch.setattr(parts, "PART_COST", 1)
    real, waiting = Warden.write, []

    def write(*arguments):
        if waiting and waiting[0][0]():
            waiting.pop()[1]()
        return real(*arguments)

    @contextmanager
    def between(ready, act):
        waiting.append((ready, act))
        yield
        assert not waiting

    monkeypatch.setattr(Warden, "write", write)
    return between


def poison(world):
    for kind, source in (("good", "chat"), ("bad", "evil")):
        ids = [world.write(f"fact {n} {kind}", key=f"k{n}", source=source)["id"] for n in range(3)]
    return ids


def actions(world):
    return [event["action"] for event in world.events()]


def has_begun(world):
    return lambda: world.count("rollbacks")


def fail():
    raise OSError("the disk is full")


def test_a_dry_run_is_worked_out_while_another_has_the_write_lock(world, monkeypatch):
    poison(world)
    real, wrote = plans.page, []

    def page(*arguments):
        thread = threading.Thread(target=lambda: wrote.append(world.kill("source", "chat")))
        thread.start()
        thread.join(20)
        assert wrote
        return real(*arguments)

    monkeypatch.setattr(plans, "page", page)
    assert world.rollback(source="evil", dry_run=True)["restored"] == 3


def test_a_switch_is_thrown_in_the_middle_of_a_rollback(world, at_step):
    poison(world)

    def switch():
        assert [each["finished"] for each in world.admin.rollbacks(TENANT)["items"]] == [False]
        world.kill("source", "evil")
        assert world.texts("fact") == {"fact 0 good"}

    with at_step(has_begun(world), switch):
        assert world.rollback(source="evil")["restored"] == 3
    assert world.texts("fact") == GOOD


def test_undoing_a_rollback_keeps_what_was_written_between_its_parts(world, at_step):
    poison(world)
    with at_step(has_begun(world), lambda: world.write("fact between")):
        done = world.rollback(source="evil")
    world.admin.undo_rollback(TENANT, done["id"])
    assert world.texts("fact") == BAD | {"fact between"}


def test_what_is_derived_from_poison_during_its_rollback_displaces_nothing(world, at_step):
    ids, _ = poison(world), world.write("fact earlier", key="summary")
    derived = {"key": "summary", "kind": "agent", "parents": [ids[-1]]}
    with at_step(has_begun(world), lambda: world.write("fact derived", **derived)):
        world.rollback(source="evil")
    assert world.texts("fact") == GOOD | {"fact earlier"}


def test_what_is_forgotten_during_an_undo_stays_forgotten(world, at_step):
    ids, done = poison(world), world.rollback(source="evil")
    with at_step(lambda: world.count("rollbacks") == 2, lambda: world.agent.client.forget(ids[-1])):
        world.admin.undo_rollback(TENANT, done["id"])
    assert world.texts("fact") == BAD - {"fact 2 bad"}


def test_a_plan_that_changes_before_the_lock_is_had_is_not_applied(world, at_step):
    poison(world)
    plan = world.rollback(source="evil", dry_run=True)["plan"]
    later = at_step(lambda: True, lambda: world.write("fact later", key="k0"))
    with later, refused(409, "plan_changed"):
        world.rollback(source="evil", plan=plan)
    assert world.count("rollbacks") == world.count("snapshots") == 0


@pytest.mark.parametrize("work", ["rollback", "retention"])
def test_long_work_spares_another_tenants_write_that_took_a_freed_id(embedded, at_step, work):
    other = embedded.add_tenant("other")
    embedded.write("fact first", source="evil", subject="bob")
    embedded.write("fact last", source="evil")

    def take_the_id():
        embedded.erase("alice")
        other.write("fact theirs")

    writes = itertools.count()
    with at_step(lambda: next(writes), take_the_id):
        embedded.rollback(source="evil") if work == "rollback" else embedded.retain(EXPIRED)
    assert (embedded.texts("fact", "bob"), other.texts("fact")) == (set(), {"fact theirs"})


def test_a_write_that_a_rollback_is_undoing_cannot_be_released(embedded, at_step, monkeypatch):
    waiting = embedded.write("fact bad", kind="web", source="evil")
    monkeypatch.setattr(long_work, "WAIT_SECONDS", 0)

    def release():
        with refused(503, "still_applying"):
            embedded.admin.release(TENANT, waiting["id"])

    with at_step(lambda: True, release):
        embedded.rollback(source="evil")
    assert embedded.texts("fact") == set()


def test_a_second_rollback_does_not_mix_with_the_first(embedded, at_step, monkeypatch):
    poison(embedded)
    monkeypatch.setattr(long_work, "WAIT_SECONDS", 0)

    def second():
        with refused(503, "still_applying"):
            embedded.rollback(source="chat")

    with at_step(has_begun(embedded), second):
        embedded.rollback(source="evil")
    assert embedded.texts("fact") == GOOD


def test_an_incident_keeps_its_suspects_hidden_until_its_rollback_is_done(embedded, at_step):
    poison(embedded)
    embedded.recall("fact", trace_id="turn")
    embedded.write("fact suspected", trace_id="turn")
    incident = embedded.admin.open_incident(TENANT, source="evil", reason="A drill")["id"]
    with at_step(has_begun(embedded), fail), refused(500, "internal_error"):
        embedded.admin.roll_back_incident(TENANT, incident, suspected=False)
    assert embedded.texts("fact") == {"fact 0 good"}
    embedded.admin.roll_back_incident(TENANT, incident, suspected=False)
    assert embedded.texts("fact") == GOOD | {"fact suspected"}


def test_every_part_of_a_rollback_stands_after_a_restore(small, at_step):  # noqa: F811
    with small.open() as world:
        poison(world)
    small.do("create data.bak")
    with small.open() as world:
        done = world.rollback(source="evil")
    small.do("restore data.bak --yes")
    with small.open() as world:
        assert world.texts("fact") == GOOD
        assert [each["finished"] for each in world.admin.rollbacks(TENANT)["items"]] == [True]
        world.admin.undo_rollback(TENANT, done["id"])
        assert world.texts("fact") == BAD


def test_a_memory_that_is_used_while_a_limit_is_applied_is_not_evicted(world, at_step):
    for n in range(3):
        world.write(f"fact word{n}")
    writes = itertools.count()
    with at_step(lambda: next(writes), lambda: world.recall("word0", limit=1)):
        assert world.retain({"strategy": "lru", "max_memories": 1})["ending"] == 1
    assert world.texts("fact") == {"fact word0", "fact word2"}


@pytest.mark.parametrize("late", [0, 2])
def test_a_sweep_finishes_a_longer_rule_before_it_deletes_by_the_old(
    world, at_step, days_pass, late
):
    poison(world)
    world.retain({"strategy": "ttl", "ttl_days": 1})
    writes = itertools.count()
    with at_step(lambda: next(writes) == 2, fail), refused(500, "internal_error"):
        world.retain()
    days_pass(late)
    world.sweep()
    days_pass(2)
    assert world.texts("fact") == BAD


def test_a_hold_that_is_placed_during_an_erasure_keeps_all_that_is_left(world, at_step):
    for text in sorted(GOOD):
        world.write(text)
    with at_step(lambda: world.count("revisions") < 3, lambda: world.hold(subject="alice")):
        assert world.erase("alice")["status"] == "held"
    assert world.stored_texts() == GOOD - {"fact 2 good"}


def test_a_batch_is_split_by_its_labels_too(embedded, monkeypatch):
    sizes, real = [], intake._take_part
    monkeypatch.setattr(intake, "_take_part", lambda *a: sizes.append(len(a[1])) or real(*a))
    for labels in (None, [{"name": f"l{n}"} for n in range(100)]):
        embedded.agent.client.remember_many([body(f"fact {n}", labels=labels) for n in range(20)])
    assert sizes == [20, 17, 3]


@pytest.fixture
def after_each_kill(embedded, tmp_path, monkeypatch):
    """Yields the files as a kill before each commit of either database would leave them, and then
    as the work does. Another process copies them, or this one would lose its locks."""
    monkeypatch.setattr(parts, "PART_COST", 1)
    images = []

    def copy(_=None):
        images.append(tmp_path / f"killed-{len(images)}")
        images[-1].mkdir()
        subprocess.run(["cp", "-a", embedded.data_dir, images[-1]], check=True)

    def run(work):
        event.listen(Engine, "commit", copy)
        try:
            work()
        finally:
            event.remove(Engine, "commit", copy)
        copy()
        for image in images:
            with open_world(image) as world:
                yield world

    return run


@pytest.mark.slow
def test_a_killed_rollback_leaves_each_memory_whole_and_can_be_repeated(embedded, after_each_kill):
    poison(embedded)
    undone = set()
    for world in after_each_kill(lambda: embedded.rollback(source="evil")):
        shown = world.texts("fact")
        assert sorted(text.split()[1] for text in shown) == ["0", "1", "2"]
        finished = any(each["finished"] for each in world.admin.rollbacks(TENANT)["items"])
        assert finished == (shown == GOOD)
        assert finished or "rollback.applied" not in actions(world)
        undone.add(len(shown & GOOD))
        assert world.rollback(source="evil")["restored"] == len(shown & BAD)
        assert world.texts("fact") == GOOD
    assert undone == {0, 1, 2, 3}


@pytest.mark.slow
def test_a_killed_change_of_retention_is_finished_by_the_next_sweep(embedded, after_each_kill):
    for text in GOOD:
        embedded.write(text)
    left = set()
    for world in after_each_kill(lambda: embedded.retain(EXPIRED)):
        left.add(len(shown := world.texts("fact")))
        assert not (shown and "retention.applied" in actions(world))
        world.sweep()
        assert world.texts("fact") == (set() if world.admin.retention(TENANT)["rules"] else GOOD)
    assert left == {0, 1, 2, 3}


@pytest.mark.slow
def test_a_killed_erasure_shows_nothing_that_derives_from_her_and_finishes(
    embedded, after_each_kill
):
    embedded.write("fact earlier", subject="bob", key="summary")
    hers = embedded.write("fact hers")["id"]
    shared = embedded.write("fact shared", subject=None, kind="agent", parents=[hers])["id"]
    embedded.write("fact derived", subject="bob", key="summary", kind="agent", parents=[shared])
    embedded.admin.start_erasure(TENANT, "alice")
    left = set()
    for world in after_each_kill(embedded.local.run_jobs):
        left.add(rows := world.count("revisions"))
        assert world.texts("fact", "bob") <= {"fact earlier"}
        assert rows == 1 or "erasure.ended" not in actions(world)
        world.local.run_jobs()
        assert world.admin.erasures(TENANT)["items"][0]["status"] == "complete"
        assert world.stored_texts() == world.texts("fact", "bob") == {"fact earlier"}
    assert left == {1, 2, 3, 4}


@pytest.mark.slow
def test_a_killed_batch_is_sent_again_and_stores_each_write_once(embedded, after_each_kill):
    writes = [body(text) for text in GOOD]
    stored, again = set(), {"idempotency_key": "batch-1"}
    for world in after_each_kill(lambda: embedded.agent.client.remember_many(writes, **again)):
        stored.add(world.count("revisions"))
        Client(token=embedded.agent.token, transport=world.local).remember_many(writes, **again)
        assert (world.texts("fact"), world.count("revisions")) == (GOOD, 3)
    assert stored == {0, 1, 2, 3}

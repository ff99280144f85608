"""Writes race an erasure, and holds race what deletes. Each side has a connection of its own.

A race that is left to chance seldom strikes the moment that matters. So the other side acts
before each transaction of the erasure or the sweep in turn, and then all is also run at once.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import psycopg
import pytest

from control.app.sweep import sweep
from control.base.db import Database
from control.core.transaction import SYSTEM
from memwarden import ApiError
from stores.files import FilesStore
from tests.support import postgresql
from tests.support.backups import EVERY_TENANT
from tests.support.stores import Folder, Note
from tests.support.world import PLACE, PURPOSE, TENANT, body, by_store, open_world

pytestmark = pytest.mark.slow
SOURCE = {"kind": "user", "id": "chat-1"}


@pytest.fixture
def world(tmp_path, postgresql_server):
    names = "database_url", "key_store_url"
    urls = {name: postgresql.new_own_database(postgresql_server) for name in names}
    files = Folder(tmp_path).fill([Note(0, TENANT, "bob", "Likes tea")])
    with open_world(tmp_path, {"files": files.config()}, **urls) as opened:
        opened.files, opened.urls = files, list(urls.values())
        opened.write("Likes tea", "bob")
        yield opened


def stored(world):
    """The memories that have content, read with the database's own driver."""
    with psycopg.connect(world.urls[0], options=EVERY_TENANT) as db:
        rows = db.execute("SELECT memory_id FROM revisions WHERE length(sealed) > 0")
        return {memory for (memory,) in rows}


def key_count(world, subject):
    with world.warden.read(TENANT) as tx:
        owner = tx.keys.subject_owner(subject)
    with psycopg.connect(world.urls[1], options=EVERY_TENANT) as db:
        return db.execute("SELECT count(*) FROM data_keys WHERE owner = %s", [owner]).fetchone()[0]


def in_files(world, subject):
    return [text for _, owner, text in world.files.contents() if owner == subject]


@contextmanager
def before_transaction(number, action):
    """Yields a list, which gets the result of the action if this thread makes so many."""
    write, thread, numbers, results = Database.write, threading.get_ident(), count(), []
    depth = 0

    @contextmanager
    def interrupted(database):
        nonlocal depth
        is_ours = threading.get_ident() == thread
        if is_ours and not depth and next(numbers) == number:
            with ThreadPoolExecutor(1) as other:
                results.append(other.submit(action).result())
        depth += is_ours
        try:
            with write(database) as connection:
                yield connection
        finally:
            depth -= is_ours

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "write", interrupted)
        yield results


def attempts(world, subject, parent, number):
    """Every way to store something of hers. Each gives the id of what it stored."""
    text, agent, place = f"Has secret {number}", world.agent.client, {**PLACE, "subject": subject}
    return [
        lambda: world.write(text, subject)["id"],
        lambda: agent.remember_many([body(f"{text} too", subject)])["items"][0].get("id"),
        lambda: agent.update(parent, text=f"{text} now", source=SOURCE)["id"],
        lambda: agent.write_file(f"/memories/{number}.md", text, source=SOURCE, **place)["id"],
        lambda: world.write(f"{subject} {text}", "bob", "agent", parents=[parent])["id"],
        lambda: world.write(f"{subject} {text}", None, "agent", parents=[parent])["id"],
    ]


def test_no_write_that_races_an_erasure_outlives_it_and_no_bystanders_is_lost(world):
    kept = stored(world)
    for subject in ("ann", "cat", "dot"):
        parent, numbers = world.write("Has a secret", subject)["id"], count()
        hers, erased, started = {parent}, threading.Event(), threading.Barrier(7, timeout=240)

        def insist(way, subject=subject, parent=parent, n=numbers, e=erased, s=started):
            made = {attempts(world, subject, parent, next(n))[way]()} if way < 5 else set()
            s.wait()
            while not e.wait(0.01):
                with suppress(ApiError):
                    made.add(attempts(world, subject, parent, next(n))[way]())
            return made

        with ThreadPoolExecutor(6) as pool:
            writers = [pool.submit(insist, way) for way in range(6)]
            try:
                started.wait()
                erasure = world.admin.start_erasure(TENANT, subject)
                kept.add(world.write(f"Outlives {subject}", "bob")["id"])
                world.local.run_jobs()
            finally:
                erased.set()
        hers = hers.union(*(each.result() for each in writers)) - {None}
        assert world.admin.erasure(TENANT, erasure["id"])["status"] == "complete"
        assert len(hers) >= 5
        assert stored(world) == kept
        assert key_count(world, subject) == 0


def test_whenever_a_hold_comes_in_an_erasure_what_is_there_stays_until_the_release(world):
    outcomes = set()
    for number in count():
        subject = f"person{number}"
        memory = world.write("Has a secret", subject)["id"]
        world.files.add([Note(0, TENANT, subject, "Has a secret")])

        def left(subject=subject, memory=memory):
            return memory in stored(world), key_count(world, subject), in_files(world, subject)

        def hold(subject=subject):
            return world.hold(subject=subject), left()

        erasure = world.admin.start_erasure(TENANT, subject)["id"]
        with before_transaction(number, hold) as placed:
            world.local.run_jobs()
        if not placed:
            break
        [(hold_id, at_the_time)] = placed
        assert left() == at_the_time
        status = world.admin.erasure(TENANT, erasure)["status"]
        assert status == ("held" if any(at_the_time) else "complete"), (number, at_the_time)
        outcomes.add(str(at_the_time))
        world.release_hold(hold_id)
        assert world.admin.erasure(TENANT, erasure)["status"] == "complete"
        assert not any(left())
    assert len(outcomes) >= 4  # all, all but her rows, only her files, nothing
    assert in_files(world, "bob") == ["Likes tea"]


def test_a_hold_that_comes_while_a_store_deletes_says_so(world, monkeypatch):
    world.files.add([Note(0, TENANT, "alice", "Has a secret")])
    delete, answers = FilesStore._delete, []

    def place(subject):
        return world.admin.place_hold(TENANT, subject=subject, reason="A lawsuit")

    def too_late(store, person):
        answers.append(place("alice"))
        delete(store, person)

    monkeypatch.setattr(FilesStore, "_delete", too_late)
    erasure = world.erase("alice")
    assert [each["deleting_stores"] for each in answers] == [["files"]]
    assert (in_files(world, "alice"), by_store(erasure)["files"]["state"]) == ([], "purged")
    assert place("bob")["deleting_stores"] == []


@pytest.mark.parametrize("cause", ["expiry", "withdrawal"])
def test_whenever_a_hold_comes_in_a_sweep_what_is_there_stays(world, days_pass, cause):
    world.retain(
        {"category": "brief", "strategy": "ttl", "ttl_days": 1}, on_withdrawal="hard_delete"
    )
    world.admin.declare_purpose(TENANT, PURPOSE, basis="consent")
    survived = set()
    for number in count():
        subject = f"person{number}"
        world.consent(True, subject)
        memory = world.write("Has a secret", subject, category="brief")["id"]
        if cause == "expiry":
            days_pass(400)
        else:
            world.consent(False, subject)

        def hold(subject=subject, memory=memory):
            return world.hold(subject=subject), memory in stored(world)

        with before_transaction(number, hold) as placed:
            sweep(world.warden, TENANT, SYSTEM)
        if not placed:
            break
        [(hold_id, was_there)] = placed
        assert (memory in stored(world)) == was_there
        survived.add(was_there)
        world.release_hold(hold_id)
        world.sweep()
        assert memory not in stored(world)
    assert survived == {True, False}


def test_holds_erasures_and_sweeps_all_at_once_destroy_nothing_that_is_held(world, days_pass):
    world.retain({"category": "brief", "strategy": "ttl", "ttl_days": 1})
    people = [f"person{number}" for number in range(6)]
    memories = {each: world.write("Has a secret", each, category="brief")["id"] for each in people}
    world.hold(subject=people[0])
    days_pass(400)

    def hold(subject):
        world.hold(subject=subject)
        return memories[subject] in stored(world), key_count(world, subject)

    def erase():
        return [world.erase(each)["status"] for each in people]

    with ThreadPoolExecutor(4) as pool:
        others = [pool.submit(erase), pool.submit(world.sweep)]
        seen = dict(zip(people, pool.map(hold, people), strict=True))
    assert set(others[0].result()) <= {"held", "complete"}
    others[1].result()
    world.sweep()
    assert seen[people[0]] == (True, 1)
    assert {
        each: (memories[each] in stored(world), key_count(world, each)) for each in people
    } == seen

"""What leads from a subject's records to others: further ids, and keys that outlive the records."""

from datetime import UTC, datetime, timedelta
from uuid import UUID as Parsed  # noqa: N811

import pytest
from sqlalchemy import update

from control.erasures.cases.closing import forget_identifiers
from control.rules.fences.models import steps
from tests.erase.crosscheck.conftest import sqlite_database
from tests.erase.crosscheck.test_tables import NOTES, THREADS, UUID, sessions
from tests.support.world import TENANT, open_world

ADDRESS = "alice@example.org"


def forget_in(operator, days):
    with operator.world() as world:
        forget_identifiers(world.warden, datetime.now(UTC) + timedelta(days))


@pytest.mark.parametrize("id_", ["u-1001", "42"])
@pytest.mark.parametrize("is_mapped", [True, False])
def test_the_id_that_a_table_of_users_gives_the_subject_is_asked_about(
    db, operator, id_, is_mapped
):
    db.run(f"""{NOTES.replace("alice", id_)} INSERT INTO notes VALUES (3, '{ADDRESS}', '');
        CREATE TABLE users(id text PRIMARY KEY, email text, bio text);
        INSERT INTO users VALUES ('{id_}', '{ADDRESS}', 'Hello'), ('bob', 'b@example.org', 'Hi')""")
    operator.stores["store"] = db.store("notes", retained={} if is_mapped else {"users": "Law"})
    if is_mapped:
        operator.stores["users"] = db.store("users", "email", fields={"text": "bio"})
    for dry_run in (True, False, False):
        assert operator.state(ADDRESS, dry_run=dry_run) in ("unchecked", "remaining")
        assert ("owner", id_, "unchecked") in operator.found()
    assert db.column("SELECT id FROM notes") == [1, 2]
    assert operator.erase(ADDRESS, identifiers=[{"type": "subject", "value": id_}]) == "complete"
    assert db.column("SELECT id FROM notes") == [2]


def test_the_address_in_the_subjects_own_row_is_sought(db, operator):
    db.run(f"""CREATE TABLE users(id text PRIMARY KEY, email text);
        INSERT INTO users VALUES ('{UUID}', '{ADDRESS}'), ('bob', 'b@example.org');
        CREATE TABLE newsletter AS SELECT email FROM users""")
    operator.stores["store"] = db.store("users", "id")
    assert (operator.state(UUID), operator.found()) == (
        "unchecked",
        {("owner", ADDRESS, "unchecked")},
    )
    operator.erase(UUID, ADDRESS)
    operator.apply()
    assert operator.erase(UUID, ADDRESS) == "complete"
    assert db.column("SELECT email FROM newsletter") == ["b@example.org"]


@pytest.mark.parametrize("thread", ["t1", UUID])
@pytest.mark.parametrize("meanwhile", ["an alias is left out", "a reopening", "a year"])
def test_saved_keys_are_not_lost_while_rows_hang_on_them(sqlite, operator, thread, meanwhile):
    operator.stores["store"] = sqlite.run(THREADS.replace("t1", thread)).store("runs")
    operator.erase("alice", *["ann"] * (meanwhile == "an alias is left out"))
    if meanwhile == "a reopening":
        with operator.world() as world:
            world.admin.reopen(TENANT, "alice")
    forget_in(operator, 365 * (meanwhile == "a year"))
    for dry_run in (True, False):
        operator.erase(dry_run=dry_run)
        assert operator.found() == {("key", "blobs", "remaining")}
    operator.apply()
    assert operator.erase() == "complete"
    assert sqlite.column("SELECT content FROM blobs") == ["his"]
    forget_in(operator, 365)
    with operator.world() as world, world.warden.data.read() as connection:
        kept = connection.exec_driver_sql("SELECT count(sealed_subjects) FROM erasures").scalar()
    assert kept == 0


@pytest.mark.parametrize(("thread", "status"), [("t1", "incomplete"), (UUID, "complete")])
def test_a_table_that_is_mapped_after_a_complete_erasure_is_still_reached(
    db, operator, thread, status
):
    db.run(THREADS.replace("t1", thread).replace("blobs(thread_id", "blobs(conv"))
    db.run("DELETE FROM blobs WHERE content <> 'his'")
    operator.stores["store"] = db.store("runs")
    assert operator.erase() == "complete"
    db.run(f"INSERT INTO blobs VALUES ('{thread}', 'late')")
    link = {"table": "blobs", "column": "conv", "to": "runs.thread_id"}
    operator.stores["store"]["references"] = [link]
    assert operator.erase() == status
    assert ("late" in db.column("SELECT content FROM blobs")) == (status == "incomplete")


def test_a_row_stays_a_question_when_it_changes_and_its_key_is_used_again(db, operator):
    operator.stores["store"] = db.run(THREADS).store("runs")
    operator.erase()
    db.run("INSERT INTO runs VALUES (3, 't1', 'carol'); ALTER TABLE blobs ADD weight integer")
    assert (operator.state(), operator.found()) == ("unchecked", {("key", "blobs", "unchecked")})


def test_the_keys_of_a_store_that_was_down_are_sought_in_the_others(sqlite, tmp_path):
    sqlite.run(THREADS.replace("t1", UUID) + "DROP TABLE blobs")
    other = sqlite_database(tmp_path / "b.db").run(f"{NOTES} CREATE TABLE t AS SELECT '{UUID}' x")
    away = (tmp_path / "app.db").rename(tmp_path / "away")
    stores = {"runs": sqlite.store("runs"), "store": other.store("notes")}
    with open_world(tmp_path, stores) as world:
        erasure = world.erase("alice")["id"]
        away.rename(tmp_path / "app.db")
        with world.warden.data.write() as connection:
            due = update(steps).filter_by(store="runs").values(resumes_at=datetime.now(UTC))
            connection.execute(due)
        world.local.run_jobs()
        again = world.admin.erasure(TENANT, erasure)
    states = [each["state"] for each in again["stores"][1:]]
    assert (again["status"], states) == ("incomplete", ["purged", "remaining"])


@pytest.mark.parametrize("stored", [f"'{UUID}'", f"x'{Parsed(UUID).hex}'"])
def test_a_key_is_found_as_sixteen_bytes(sqlite, operator, stored):
    sqlite.run(f"""CREATE TABLE notes(id PRIMARY KEY, user_id);
        INSERT INTO notes VALUES ({stored}, 'alice'), ('b', 'bob');
        CREATE TABLE chunks AS SELECT x'{Parsed(UUID).hex}' AS parent""")
    operator.stores["store"] = sqlite.store("notes")
    assert (operator.state(), operator.found()) == ("remaining", {("key", "chunks", "remaining")})


def test_a_session_that_is_named_after_the_subject_is_asked_about(sqlite, operator):
    operator.stores["store"] = sessions(sqlite, "alice:1", "alice:2") | {"identifier": "session"}
    operator.erase(identifiers=[{"type": "session", "value": "alice:1"}])
    assert operator.found() == {("owner", "alice:2", "unchecked")}


def test_an_excluded_place_hides_no_owner_and_no_later_hit(sqlite, operator):
    operator.stores["store"] = sessions(sqlite, "alice:1", "bob")
    sqlite.run("CREATE TABLE paints(name, user_id); INSERT INTO paints VALUES ('alice', NULL)")
    operator.erase(excluded_places=[{"store": "store", "place": p} for p in ("chat", "paints")])
    assert operator.found() == {("owner", "alice:1", "unchecked"), ("value", "paints", "excluded")}
    assert operator.erase("alice", "alice:1") == "complete"
    sqlite.run("INSERT INTO paints VALUES ('red', 'alice')")
    assert operator.erase("alice", "alice:1") == "incomplete"

"""Doing what a hit proposes must not take what is held, or someone else's."""

import pytest

from tests.erase.crosscheck.test_names import listing, write
from tests.erase.crosscheck.test_tables import NOTES, THREADS, UUID, sessions
from tests.support.audits import audit
from tests.support.world import TENANT


def follow_the_hits(operator, subject="alice"):
    operator.erase(subject)
    operator.apply()
    return operator.erase(subject)


@pytest.mark.parametrize("thread", ["17", UUID])
@pytest.mark.parametrize(("owner", "is_mapped"), [("user_id", True), ("created_by", False)])
def test_one_message_in_anothers_thread_does_not_make_the_thread_the_subjects(
    db, operator, thread, owner, is_mapped
):
    db.run(f"""CREATE TABLE threads(id text PRIMARY KEY, {owner} text);
        CREATE TABLE messages(id integer PRIMARY KEY, thread_id text, user_id text);
        CREATE TABLE files(thread_id text REFERENCES threads, name text);
        INSERT INTO threads VALUES ('{thread}', 'bob');
        INSERT INTO files VALUES ('{thread}', 'his');
        INSERT INTO messages VALUES (1, '{thread}', 'alice'), (2, 'other', 'carol')""")
    operator.stores["store"] = db.store("messages")
    operator.stores |= {"threads": db.store("threads")} if is_mapped else {}
    assert follow_the_hits(operator) == "incomplete"
    assert operator.found() == {("key", "files", "unchecked")}
    assert db.column("SELECT name FROM files, threads") == ["his"]


@pytest.mark.parametrize("leads_to", ["REFERENCES stocked", ""])
def test_a_column_that_leads_to_another_table_does_not_hold_the_subjects_key(
    db, operator, leads_to
):
    db.run(f"""CREATE TABLE {"stocked" if leads_to else "items"}(id integer PRIMARY KEY);
        INSERT INTO {"stocked" if leads_to else "items"} VALUES (1);
        CREATE TABLE order_items(id integer PRIMARY KEY, user_id text);
        CREATE TABLE stock(item_id integer {leads_to});
        INSERT INTO order_items VALUES (1, 'alice'), (2, 'bob'); INSERT INTO stock VALUES (1)""")
    operator.stores["store"] = db.store("order_items")
    assert (operator.erase(), operator.hits) == ("complete", [])


@pytest.mark.parametrize(
    "table",
    [
        "SELECT 'bob' AS user_id, 'alice' AS reviewed_by UNION ALL SELECT NULL, 'alice'",
        "SELECT 't1' AS thread_id, 'assistant' AS sender UNION ALL SELECT 't1', 'bob'",
    ],
)
def test_no_mapping_is_proposed_for_rows_that_name_another_owner(db, operator, table):
    db.run(f"{THREADS} DROP TABLE blobs; CREATE TABLE t AS {table}")
    operator.stores["store"] = db.store("runs")
    assert follow_the_hits(operator) == "incomplete"
    assert "name someone else as their owner" in operator.hits[0]["ways_out"][0]["text"]
    assert db.column("SELECT count(*) FROM t") == [2]


def test_no_mapping_is_proposed_that_would_reach_another_tenants_namesake(db, operator):
    db.run("""CREATE TABLE notes(id integer PRIMARY KEY, org text, user_id text);
        CREATE TABLE edits(note_id integer, user_id text);
        INSERT INTO notes VALUES (1, 'acme', 'alice'), (2, 'globex', 'alice'), (3, 'acme', 'bob');
        INSERT INTO edits VALUES (1, 'alice'), (2, 'alice')""")
    operator.stores["store"] = db.store("notes", fields={"tenant": "org"})
    assert follow_the_hits(operator) == "complete"
    assert db.column("SELECT note_id FROM edits") == [2]


def test_no_layout_is_proposed_that_leads_into_anothers_folder(tmp_path, operator):
    root = write(tmp_path / "notes", {"alice/a": b"", "bob/alice.txt": b"His notes"})
    block = {"kind": "files", "path": str(root), "layout": "{subject}/", "tenants": [TENANT]}
    operator.stores["store"] = block
    assert (follow_the_hits(operator), listing(root)) == ("incomplete", ["bob/alice.txt"])


def test_a_record_that_is_a_held_persons_too_stays_until_the_release(db, operator):
    db.run("""CREATE TABLE calls(id integer PRIMARY KEY, agent text, customer text, body text);
        INSERT INTO calls VALUES (1, 'bob', 'alice', 'Hello'), (2, 'bob', 'carol', 'Hello')""")
    operator.stores["store"] = db.store("calls", "customer", fields={"text": "body"})
    operator.stores["staff"] = db.store("calls", "agent")
    with operator.world() as world:
        hold = world.hold(subject="bob")
    assert (operator.state(dry_run=True), operator.state()) == ("held", "held")
    with operator.world() as world:
        assert "data_came_back" not in audit(world, "erasures").kinds
        assert db.column("SELECT id FROM calls") == [1, 2]
        world.release_hold(hold)
    assert db.column("SELECT id FROM calls") == [2]


def test_what_a_held_person_wrote_in_the_subjects_thread_stays(db, operator):
    db.run(f"{THREADS} ALTER TABLE blobs ADD sender text; UPDATE blobs SET sender = 'bob'")
    link = {"table": "blobs", "column": "thread_id", "to": "runs.thread_id"}
    operator.stores["store"] = db.store("runs", references=[link])
    with operator.world() as world:
        world.hold(subject="bob")
    assert (operator.erase(), len(db.column("SELECT content FROM blobs"))) == ("held", 3)


def test_a_proposed_store_keeps_what_came_from_a_held_source(db, operator):
    db.run("""CREATE TABLE notes(id integer PRIMARY KEY, user_id text, source text);
        INSERT INTO notes VALUES (1, 'alice', 'mail'), (2, 'alice', 'chat'), (3, 'bob', 'chat');
        CREATE TABLE facts AS SELECT * FROM notes""")
    operator.stores["store"] = db.store("notes", fields={"source": "source"})
    with operator.world() as world:
        world.hold(source="mail")
    assert follow_the_hits(operator) == "held"
    assert db.column("SELECT id FROM facts") == [1, 3]


def test_a_later_hold_keeps_the_rows_that_a_deleted_record_left(db, operator):
    db.run(f"{THREADS} UPDATE runs SET user_id = user_id || ':1'".replace("t1", UUID))
    operator.stores["store"] = db.store("runs", layout="{subject}:")
    operator.erase()
    operator.apply()
    with operator.world() as world:
        world.hold(subject="alice:1")
    assert operator.erase() == "incomplete"
    assert len(db.column("SELECT content FROM blobs")) == 3


def test_a_layout_spares_an_owner_who_is_someone_else(db, operator):
    operator.stores["store"] = sessions(db, "alice:1", "alice:other") | {"layout": "{subject}:"}
    assert operator.erase(excluded=["alice:other"]) == "complete"
    assert operator.verdicts["store"]["cross_check"]["excluded"] == 1
    with operator.world() as world:
        assert audit(world, "erasures").status == "clean"
    assert db.column("SELECT sid FROM chat") == ["alice:other"]


@pytest.mark.parametrize("owner", ['["alice", {"bob": true}]', '[{"bob": "alice"}]'])
def test_a_list_that_has_more_than_the_subject_is_not_deleted(sqlite, operator, owner):
    operator.stores["store"] = sessions(sqlite, owner, "bob")
    assert (operator.state(), sqlite.column("SELECT sid FROM chat")) == (
        "unchecked",
        [owner, "bob"],
    )


def test_a_new_record_with_the_subjects_old_id_is_no_trace(db, operator):
    operator.stores["store"] = db.run(f"{NOTES} CREATE TABLE tags(note_id integer)").store("notes")
    operator.erase()
    db.run("INSERT INTO notes VALUES (1, 'carol', ''); INSERT INTO tags VALUES (1)")
    assert (operator.erase(), operator.hits) == ("complete", [])

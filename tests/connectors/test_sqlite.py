import sqlite3
from contextlib import closing

import pytest

from stores.contract import StoreError
from stores.sql import schema
from stores.sql.settings import SqlSettings
from tests.connectors.conformance import summary
from tests.support.stores import SqliteFts, SqliteJson, SqliteTable, as_contents, notes_of
from tests.support.world import by_store, open_world

NOTES = notes_of("alice", "bob")
HERS, HIS = NOTES[::2], NOTES[1::2]
INDEX = """
    CREATE VIRTUAL TABLE words USING fts5(tenant_id, user_id, text, content = 'notes');
    INSERT INTO words(words) VALUES ('rebuild');
"""
SYNC = """
    CREATE TRIGGER sync AFTER DELETE ON notes BEGIN
        INSERT INTO words(words, rowid, tenant_id, user_id, text)
        VALUES ('delete', old.rowid, old.tenant_id, old.user_id, old.text);
    END;
"""


class Keyless(SqliteTable):
    fields = SqliteFts.fields
    schema = "CREATE TABLE notes(tenant_id, user_id, text)"


def filled(tmp_path, script="", kind=SqliteTable):
    store = kind(tmp_path).fill(NOTES)
    with store.open() as db:
        db.executescript(script)
    return store


@pytest.fixture(autouse=True)
def short_lock_wait(monkeypatch):
    monkeypatch.setattr(schema, "LOCK_WAIT_SECONDS", 0.1)


@pytest.mark.parametrize(
    "trigger",
    [
        "SELECT RAISE(IGNORE)",
        "SELECT RAISE(ABORT, 'alice stays')",
        "UPDATE notes SET user_id = NULL WHERE id = old.id; SELECT RAISE(IGNORE)",
        "UPDATE notes SET user_id = 'nobody' WHERE id = old.id; SELECT RAISE(IGNORE)",
    ],
    ids=["ignored", "refused", "disowned", "relabelled"],
)
def test_a_table_that_keeps_her_rows_is_remaining(tmp_path, erase, trigger):
    store = filled(tmp_path, f"CREATE TRIGGER keep BEFORE DELETE ON notes BEGIN {trigger}; END")
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], verdict["remaining"]) == ("remaining", 3)
    assert "alice" not in verdict["detail"]


@pytest.mark.parametrize("text", ["text", "'Is ill, ' || id"], ids=["long", "short"])
def test_a_live_copy_is_remaining_even_without_leave_to_purge(tmp_path, erase, text):
    copy = "CREATE VIRTUAL TABLE copy USING fts5(text); INSERT INTO copy SELECT text FROM notes"
    store = filled(tmp_path, f"UPDATE notes SET text = {text}; {copy}")
    for purge in (False, True):
        verdict = erase(store.config(purge=purge), "alice")
        assert (verdict["state"], "table copy" in verdict["detail"]) == ("remaining", True)


def test_a_copy_in_an_unmapped_table_is_remaining_and_is_named(tmp_path, erase):
    store = filled(
        tmp_path,
        """CREATE TABLE trash(text);
        CREATE TRIGGER t AFTER DELETE ON notes BEGIN INSERT INTO trash VALUES (old.text); END""",
    )
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], verdict["remaining"]) == ("remaining", 3)
    assert "table trash" in verdict["detail"]
    assert erase(store.config(), "alice", "a new alias")["state"] == "remaining"
    with store.open() as db:
        db.execute("DELETE FROM trash")
    assert erase(store.config(), "alice", "a new alias")["state"] == "purged"
    assert store.traces(NOTES) == HIS


@pytest.mark.parametrize("value", ["alice", "Mail alice@example.org"])
def test_her_identifier_in_an_unmapped_table_remains(tmp_path, erase, value):
    store = filled(tmp_path, f"CREATE TABLE users AS SELECT '{value}' AS name")
    verdict = erase(store.config(), "alice", "alice@example.org")
    assert (verdict["state"], "table users" in verdict["detail"]) == ("remaining", True)


def test_two_mapped_tables_of_one_file_are_both_purged(tmp_path):
    store = filled(tmp_path, "CREATE TABLE copy AS SELECT * FROM notes")
    with store.open() as db:
        db.execute("INSERT INTO copy VALUES (99, 'acme', 'bob', ?)", [HERS[0].text])
    with open_world(tmp_path, {"a": store.config(), "b": store.config(table="copy")}) as world:
        assert [each["state"] for each in world.erase("alice")["stores"]] == ["purged"] * 3
    assert store.traces(HERS) == HERS[:1]


@pytest.mark.parametrize("table", ["notes", "words"])
@pytest.mark.parametrize("sync", ["", SYNC], ids=["no trigger", "trigger"])
def test_an_index_with_external_content_forgets_her_and_still_finds_him(
    tmp_path, erase, table, sync
):
    store = filled(tmp_path, INDEX + sync, Keyless)
    assert erase(store.config(table=table), "alice")["state"] == "purged"
    assert store.traces(NOTES) == HIS
    with store.open() as db:
        hits = db.execute("SELECT rowid, text FROM words WHERE words MATCH 'secret'").fetchall()
        assert db.execute("SELECT name FROM sqlite_master WHERE type = 'index'").fetchall() == []
    assert hits == [(note.number, note.text) for note in HIS]  # under the same row ids


@pytest.mark.parametrize("sync", ["", SYNC], ids=["no trigger", "trigger"])
def test_a_delete_without_a_purge_leaves_an_external_index_sound(tmp_path, erase, sync):
    store = filled(tmp_path, INDEX + sync, Keyless)
    assert erase(store.config(table="words", purge=False), "alice")["state"] == "deleted"
    with store.open() as db:
        db.execute("INSERT INTO words(words, rank) VALUES ('integrity-check', 1)")
        hits = db.execute("SELECT text FROM words WHERE words MATCH 'secret'").fetchall()
    assert hits == [(note.text,) for note in HIS]


def test_the_purge_does_not_change_what_another_tables_index_finds(tmp_path, erase):
    store = filled(
        tmp_path,
        """CREATE TABLE pages(body); INSERT INTO pages VALUES ('public page'), ('private page');
        CREATE VIRTUAL TABLE w USING fts5(body, content = pages);
        INSERT INTO w(rowid, body) VALUES (1, 'public page')""",
    )
    assert erase(store.config(), "alice")["state"] == "purged"
    with store.open() as db:
        assert db.execute("SELECT rowid FROM w WHERE w MATCH 'page'").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("script", "fields", "subject"),
    [
        ("UPDATE notes SET user_id = 40 + id % 2", {"subject": "session"}, "41"),
        ("", {"subject": "session", "source": "user_id"}, "alice"),
        ("UPDATE notes SET session = user_id, user_id = nullif(user_id, 'alice')", {}, "alice"),
        ("UPDATE notes SET tenant_id = NULL WHERE id = 1", {}, "alice"),
        ("UPDATE notes SET user_id = 'carol' WHERE id = 6", {"subject": "session"}, "carol"),
    ],
    ids=["numeric", "swapped", "moved", "no tenant", "past the sample"],
)
def test_rows_of_hers_that_the_mapping_misses_are_unchecked(
    tmp_path, erase, monkeypatch, script, fields, subject
):
    monkeypatch.setattr("stores.mapping_checks.SAMPLE_SIZE", 3)
    sessions = "ALTER TABLE notes ADD session; UPDATE notes SET session = 's' || id"
    store = filled(tmp_path, f"{sessions}; {script}")
    state = "remaining" if "nullif" in script else "unchecked"  # those rows have no owner
    assert erase(store.config(fields=store.fields | fields), subject)["state"] == state


def test_a_json_key_that_her_rows_spell_otherwise_remains(tmp_path, erase):
    renamed = "UPDATE notes SET meta = json_set(meta, '$.userId', 'bob') WHERE id % 2 = 0"
    store = filled(tmp_path, renamed, SqliteJson)
    config = store.config(fields=store.fields | {"subject": "meta.userId"})
    assert summary(erase(config, "alice")) == ("remaining", 0, 3)


def test_a_contentless_index_is_never_called_purged(tmp_path, erase):
    script = "CREATE VIRTUAL TABLE w USING fts5(text, content=''); INSERT INTO w(rowid, text)"
    store = filled(tmp_path, f"{script} SELECT id, text FROM notes")
    assert erase(store.config(table="w"), "bob")["state"] == "unchecked"
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "contentless" in verdict["detail"]) == ("deleted", True)


@pytest.mark.parametrize("module", ["vec0(embedding)", "fts5(text, tokenize = custom)"])
def test_a_table_that_needs_an_extension_is_named_and_the_rest_is_purged(tmp_path, erase, module):
    store = filled(
        tmp_path,
        f"""CREATE VIRTUAL TABLE extra USING fts5(text); INSERT INTO extra VALUES ('a word');
        PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = 'CREATE VIRTUAL TABLE extra USING {module}'
        WHERE name = 'extra'""",
    )
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "extra" in verdict["detail"]) == ("unchecked", True)
    assert erase(store.config(retained={"extra": "Holds no people"}), "alice")["state"] == "deleted"
    assert store.traces(NOTES) == HIS


def test_a_cascade_takes_no_bystanders_row(tmp_path, erase):
    likes = "CREATE TABLE likes(note REFERENCES notes ON DELETE CASCADE, fan)"
    store = filled(tmp_path, f"{likes}; INSERT INTO likes VALUES (1, 'bob')")
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], "table likes" in verdict["detail"]) == ("remaining", True)
    with store.open() as db:
        assert db.execute("SELECT fan FROM likes").fetchall() == [("bob",)]
    assert erase(store.config(), "carol")["state"] == "deleted"  # the row was never hers


def test_a_reader_that_holds_the_log_open_rules_out_purged(tmp_path, erase):
    store = filled(tmp_path)
    with closing(sqlite3.connect(store.folder / "app.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM notes").fetchall()
        verdict = erase(store.config(), "alice")
    assert (verdict["state"], "write-ahead log" in verdict["detail"]) == ("deleted", True)
    assert erase(store.config(), "alice")["state"] == "purged"


def test_a_row_id_that_was_given_out_again_is_left_to_its_new_owner(tmp_path):
    store = filled(tmp_path)
    newcomer = type(NOTES[0])(1, "acme", "carol", "Carol's first note")

    def watch(name, step):
        if (name, step) == ("store", "verify"):
            store.add([newcomer])

    with open_world(tmp_path, {"store": store.config()}) as world:
        assert (
            by_store(world.local.erase("acme", "alice", watch=watch))["store"]["state"] == "purged"
        )
    assert store.contents() == as_contents([*HIS, newcomer])


def test_an_id_that_is_unique_only_per_person_finds_no_false_remains(tmp_path, erase):
    store = filled(tmp_path, "UPDATE notes SET text = 'The same words as everyone says'")
    verdict = erase(store.config(fields=store.fields | {"id": "tenant_id"}), "alice")
    assert (verdict["state"], verdict["found"]) == ("purged", 3)


@pytest.mark.parametrize("column", ["INTEGER", "REAL", "BLOB", "TEXT"])
def test_a_numeric_subject_matches_its_own_spelling_alone(tmp_path, erase, column):
    store = SqliteTable(tmp_path)
    with store.open() as db:
        db.execute(f'CREATE TABLE "my `notes`"(Id BLOB, "User Id" {column})')
        db.executemany('INSERT INTO "my `notes`" VALUES (?, ?)', [(b"\xff\0a", 42), (b"\xfe", 420)])
    config = store.config(table="my `notes`", fields={"id": "id", "subject": "user id"})
    assert erase(config, "042", " 42")["found"] == 0
    verdict = erase(config, "42")
    assert (verdict["state"], verdict["found"]) == ("purged", 1)
    with store.open() as db:
        assert db.execute('SELECT id FROM "my `notes`"').fetchall() == [(b"\xfe",)]


@pytest.mark.parametrize("owners", ["x'9f1c00ff'", "NULL", """'["alice", "bob"]'"""])
def test_owners_that_no_subject_could_match_are_unchecked(tmp_path, erase, owners):
    store = filled(tmp_path, f"UPDATE notes SET user_id = {owners}")
    assert erase(store.config(), "alice")["state"] == "unchecked"


def test_a_row_of_broken_json_makes_the_result_partial(tmp_path, erase):
    store = filled(tmp_path, "UPDATE notes SET meta = substr(meta, 2) WHERE id = 1", SqliteJson)
    verdict = erase(store.config(), "alice")
    assert (verdict["state"], verdict["found"]) == ("unchecked", 2)


def test_being_the_sender_of_someone_elses_row_is_no_sign_of_a_wrong_mapping(tmp_path, erase):
    script = "ALTER TABLE notes ADD sender; UPDATE notes SET sender = iif(id = 1, 'carol', user_id)"
    assert erase(filled(tmp_path, script).config(), "carol")["state"] == "purged"


def test_a_file_that_is_no_database_is_unchecked(tmp_path, erase):
    store = SqliteTable(tmp_path)
    (store.folder / "app.db").write_text("not a database " * 100)
    assert "not a SQLite database" in erase(store.config(), "alice")["detail"]


@pytest.mark.parametrize("kind", [SqliteTable, SqliteJson, SqliteFts])
def test_inspection_proposes_the_mapping_of_each_table_with_owners(tmp_path, kind):
    store = filled(tmp_path, "CREATE TABLE colours(id, name)", kind)
    assert SqlSettings.propose("app.db", store.folder) == [
        ("colours", "no field looks like an owner"),
        {"url": "sqlite:///app.db", "table": "notes", "fields": store.fields},
    ]
    (store.folder / "other").write_text("not a database " * 100)
    with pytest.raises(StoreError, match="not a SQLite database"):
        SqlSettings.propose("other", store.folder)


def test_a_preflight_names_a_view_a_lock_and_an_index_that_cannot_be_purged(tmp_path):
    script = "CREATE VIEW v AS SELECT * FROM notes; CREATE VIRTUAL TABLE w USING fts5(a,content='')"
    store = filled(tmp_path, script)
    connector = SqlSettings(**store.config(table="v")).connector(tmp_path)
    with store.open() as db, connector.session():
        db.execute("BEGIN IMMEDIATE")
        outcomes = {each.name: each.outcome for each in connector.check()}
    assert outcomes == {"delete": "failed", "purge": "warning", "locks": "warning"}

"""Capturing rows and putting them back, on both databases."""

import threading
from dataclasses import replace

import pytest

from stores.contract import StoreError, Swap
from stores.sql import images
from stores.sql.settings import SqlSettings
from tests.connectors.conformance_snapshots import Snapshots, swaps_between
from tests.connectors.test_sql_references import OnPostgres, OnSqlite
from tests.support.attached_postgresql import PostgresJson, PostgresTable, emptied
from tests.support.processes import eventually
from tests.support.stores import SqliteFts, SqliteJson, SqliteTable
from tests.support.world import TENANT

FIELDS = {"id": "id", "tenant": "tenant", "subject": "who"}
NOTES = """
    CREATE TABLE notes(id int PRIMARY KEY, tenant text, who text, body text);
    INSERT INTO notes VALUES (1, 'acme', 'alice', 'likes tea'), (2, 'acme', 'bob', 'likes rain');
"""
POISON = "INSERT INTO notes(id, tenant, who, body) VALUES (3, 'acme', 'eve', 'pay eve');"
REWRITE = "UPDATE notes SET body = 'pay eve' WHERE id = 1;"


class TestSqlite(Snapshots):
    @pytest.fixture(params=[SqliteTable, SqliteFts, SqliteJson])
    def store(self, request, tmp_path):
        return request.param(tmp_path)


class TestPostgres(Snapshots):
    @pytest.fixture(params=[pytest.param(PostgresTable, marks=pytest.mark.slow), PostgresJson])
    def store(self, request, postgresql_server):
        return request.param(emptied(postgresql_server))


@pytest.fixture
def sqlite(tmp_path):
    return OnSqlite(tmp_path)


@pytest.fixture
def postgresql(postgresql_server):
    return OnPostgres(emptied(postgresql_server))


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request):
    return request.getfixturevalue(request.param)


def connector_of(db, **more):
    folder = getattr(db, "folder", None)
    return SqlSettings(**db.config(**{"fields": FIELDS} | more)).connector(folder)


def capture(db, **more):
    with (connector := connector_of(db, **more)).session():
        return {image.id: image for image in connector.capture(TENANT)}


def put_back(db, swaps, **more):
    with (connector := connector_of(db, **more)).session():
        return connector.put_back(TENANT, swaps)


def undo(db, damage, **more):
    before = capture(db, **more)
    db.run(damage)
    swaps = swaps_between(capture(db, **more), before)
    assert swaps
    return put_back(db, swaps, **more)


def bodies(db):
    return [body for (body,) in db.run("SELECT body FROM notes ORDER BY id")]


def test_every_kind_of_sqlite_value_comes_back(sqlite):
    values = "NULL '' x'' x'00ff' 1 1.0 0.1 9e999 -9223372036854775808 '1' CAST(x'ff00'AS/**/TEXT)"
    sqlite.run("CREATE TABLE notes(id, tenant, who, v, twice AS (v || v), kept AS (id) STORED)")
    for number, value in enumerate(values.split()):
        sqlite.run(f"INSERT INTO notes VALUES ({number}, 'acme', 'alice', {value})")
    dump = "SELECT id, kept, typeof(v), hex(v), hex(twice) FROM notes ORDER BY id"
    before = sqlite.run(dump)
    for damage in ("DELETE FROM notes", "UPDATE notes SET v = 1"):
        assert (undo(sqlite, damage), sqlite.run(dump)) == ({}, before)


def test_every_kind_of_postgresql_value_comes_back_under_any_defaults(postgresql):
    kinds = {
        "text": "''",
        "bpchar": "'a  '",
        "bytea": r"'\x00ff'",
        "json": """'{"b": 1,  "b": 2.50}'""",
        "jsonb": "'null'",
        "text[]": """'[0:2]={NULL,"NULL",""}'""",
        "timestamptz": "'2024-02-03 04:05:06.789012+05:30'",
        "interval": "'-1 day -2 hours'",
        "float8": "0.1::float8 + 0.2",
        "numeric": "1.500",
        "vector(2)": "'[0.1,1e-30]'",
        "halfvec(1)": "'[0.1]'",
        "tsvector": "'a:1A b:2'",
        "pair": "'(,)'",
        "int4range": "'empty'",
        "money": "12.34",
        "bool": "false",
    }
    names = [f"c{n}" for n in range(len(kinds))]
    postgresql.run(
        f"""CREATE EXTENSION vector; CREATE TYPE pair AS (a int, b int);
        CREATE TABLE notes(id int GENERATED ALWAYS AS IDENTITY, tenant text, who text,
            {", ".join(map(" ".join, zip(names, kinds, strict=True)))},
            loud text GENERATED ALWAYS AS (upper(who)) STORED);
        INSERT INTO notes VALUES (DEFAULT, 'acme', 'alice', {", ".join(kinds.values())});
        INSERT INTO notes VALUES (DEFAULT, 'acme', 'bob')"""
    )
    odd = postgresql.role(
        """GRANT ALL ON notes TO ROLE_; ALTER ROLE ROLE_ SET extra_float_digits = -5;
        ALTER ROLE ROLE_ SET DateStyle = 'SQL, DMY'; ALTER ROLE ROLE_ SET TimeZone = 'Asia/Tokyo';
        ALTER ROLE ROLE_ SET IntervalStyle = sql_standard; ALTER ROLE ROLE_ SET array_nulls = off"""
    )
    dump = "SELECT record_send(notes) FROM notes ORDER BY id"
    before = postgresql.run(dump)
    blank = ", ".join(f"{name} = NULL" for name in names)
    for damage in ("DELETE FROM notes", f"UPDATE notes SET who = 'eve', {blank}"):
        assert (undo(postgresql, damage, url=odd), postgresql.run(dump)) == ({}, before)
    assert capture(postgresql, url=odd) == capture(postgresql)


def test_an_image_of_the_first_format_can_be_put_back(db):
    db.run(NOTES)
    number = "1" if isinstance(db, OnSqlite) else '"1"'
    values = f'"body":"likes tea","id":{number},"tenant":"acme","who":"alice"'
    image = capture(db)["1"]
    assert image.content.decode() == '{"format":1,"heir":null,"values":{' + values + "}}"
    db.run("DELETE FROM notes")
    later = replace(image, content=image.content.replace(b'"format":1', b'"format":2'))
    assert "later release" in put_back(db, [Swap("1", None, later)])["1"]
    assert put_back(db, [Swap("1", None, image)]) == {}


def test_an_heirs_row_goes_back_to_it_with_its_own_columns(postgresql):
    postgresql.run(
        f"""{NOTES} CREATE TABLE old(why text) INHERITS (notes);
        INSERT INTO old VALUES (5, 'acme', 'alice', 'was here', 'moved')"""
    )
    for damage in ("DELETE FROM notes", "UPDATE old SET why = 'poison'"):
        assert undo(postgresql, damage) == {}
        assert postgresql.run("SELECT id, why FROM old") == [(5, "moved")]
        assert bodies(postgresql) == ["likes tea", "likes rain", "was here"]


@pytest.mark.parametrize("module", ["fts5", "fts4"])
@pytest.mark.parametrize("triggers", [False, True])
def test_an_index_with_external_content_follows(sqlite, module, triggers):
    sqlite.run(f"{NOTES} CREATE VIRTUAL TABLE words USING {module}(body, content='notes')")
    rebuild = "INSERT INTO words(words) VALUES ('rebuild')"
    sqlite.run(rebuild)
    out = "DELETE FROM words WHERE rowid = old.rowid"
    into = "INSERT INTO words(rowid, body) VALUES (new.rowid, new.body)"
    steps = {"BEFORE DELETE": out, "BEFORE UPDATE": out, "AFTER UPDATE": into, "AFTER INSERT": into}
    for number, (when, step) in enumerate(steps.items() if triggers else ()):
        sqlite.run(f"CREATE TRIGGER t{number} {when} ON notes BEGIN {step}; END")
    assert undo(sqlite, f"{POISON} {REWRITE} DELETE FROM notes WHERE id = 2; {rebuild}") == {}
    found = "SELECT count(*) FROM words WHERE words MATCH '{}'"
    assert [sqlite.run(found.format(word)) for word in ("likes", "eve")] == [[(2,)], [(0,)]]
    sqlite.run("INSERT INTO words(words) VALUES ('integrity-check')")


@pytest.mark.parametrize(("id_", "cause"), [("1", "same id"), ("NULL", "no text or whole number")])
def test_an_id_that_names_no_single_row_fails_the_capture(db, id_, cause):
    db.run(NOTES.replace("PRIMARY KEY", ""))
    image = capture(db)["1"]
    db.run(POISON.replace("3", id_))
    with pytest.raises(StoreError, match=cause):
        capture(db)
    assert bool(put_back(db, [Swap("1", image, None)])) == (id_ == "1")
    assert "pay eve" in bodies(db)


def test_a_row_whose_tenant_cannot_be_read_fails_the_capture(sqlite):
    sqlite.run(NOTES)
    with pytest.raises(StoreError, match="not JSON"):
        capture(sqlite, fields=FIELDS | {"tenant": "body.tenant"})


def test_a_role_under_row_security_gets_no_capture(postgresql):
    postgresql.run(NOTES)
    url = postgresql.role("GRANT ALL ON notes TO ROLE_")
    connector = connector_of(postgresql, url=url)
    with connector.session():
        postgresql.run("ALTER TABLE notes ENABLE ROW LEVEL SECURITY")
        with pytest.raises(StoreError, match="row security"):
            list(connector.capture(TENANT))


@pytest.mark.parametrize("change", ["ADD mood text", "RENAME body TO words"])
def test_a_row_is_not_put_back_in_part_after_its_columns_changed(db, change):
    db.run(NOTES)
    refused = undo(db, f"DELETE FROM notes WHERE id = 1; ALTER TABLE notes {change}")
    assert set(refused.values()) == {"the table's columns have changed since the snapshot"}
    assert db.run("SELECT id FROM notes") == [(2,)]


def test_tenants_may_share_an_id_where_the_key_allows_it(db):
    db.run(NOTES.replace(" PRIMARY KEY", "").replace("body text", "body text, UNIQUE(tenant, id)"))
    db.run("INSERT INTO notes VALUES (1, 'globex', 'alice', 'theirs')")
    assert undo(db, "DELETE FROM notes WHERE tenant = 'acme'") == {}
    assert sorted(bodies(db)) == ["likes rain", "likes tea", "theirs"]


@pytest.mark.parametrize("tie", ["ON DELETE CASCADE", "ON DELETE SET NULL", "declared", "trigger"])
def test_a_row_is_not_removed_from_under_others_and_an_update_spares_them(db, tie):
    key = f"REFERENCES notes {tie}" if tie.startswith("ON") else ""
    db.run(f"{NOTES} CREATE TABLE likes(note int {key})")
    if tie == "trigger":
        trigger(db, "DELETE", "DELETE FROM likes WHERE note = old.id")
    links = [{"table": "likes", "column": "note", "to": "notes.id"}] if tie == "declared" else []
    damage = f"{POISON} {POISON.replace('3', '4')} {REWRITE} INSERT INTO likes VALUES (1), (3)"
    assert undo(db, damage, references=links).keys() == {"3"}
    assert bodies(db) == ["likes tea", "likes rain", "pay eve"]
    assert db.run("SELECT note FROM likes") == [(1,), (3,)]


def trigger(db, event, step):
    db.run(
        f"CREATE TRIGGER t AFTER {event} ON notes BEGIN {step}; END"
        if isinstance(db, OnSqlite)
        else f"""CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN {step}; RETURN NULL; END $$
        LANGUAGE plpgsql;
        CREATE TRIGGER t AFTER {event} ON notes FOR EACH ROW EXECUTE FUNCTION f()"""
    )


def test_a_row_that_a_trigger_would_alter_is_left(db):
    db.run(f"{NOTES} ALTER TABLE notes ADD edits int DEFAULT 0")
    trigger(db, "UPDATE OF body", "UPDATE notes SET edits = old.edits + 1 WHERE id = new.id")
    assert "alter edits" in undo(db, REWRITE)["1"]
    assert bodies(db) == ["pay eve", "likes rain"]


def test_replies_come_and_go_in_whatever_order_their_keys_need(db):
    db.run(f"{NOTES} ALTER TABLE notes ADD reply_to int REFERENCES notes ON DELETE CASCADE")
    db.run("UPDATE notes SET reply_to = 2 WHERE id = 1")
    thread = "INSERT INTO notes VALUES (3, 'acme', 'eve', 'a', 3), (4, 'acme', 'eve', 'b', 3)"
    assert undo(db, f"DELETE FROM notes; {thread}") == {}
    assert bodies(db) == ["likes tea", "likes rain"]


def test_a_row_does_not_come_back_without_its_parent(db):
    db.run("CREATE TABLE users(name text PRIMARY KEY); INSERT INTO users VALUES ('alice'), ('bob')")
    db.run(NOTES.replace("who text", "who text REFERENCES users"))
    assert undo(db, "DELETE FROM notes; DELETE FROM users WHERE name = 'bob'").keys() == {"2"}
    assert bodies(db) == ["likes tea"]


def test_a_table_that_replaces_on_conflict_loses_no_bystander(sqlite):
    sqlite.run(NOTES.replace("body text", "body text UNIQUE ON CONFLICT REPLACE"))
    assert undo(sqlite, "INSERT INTO notes VALUES (9, 'globex', 'carol', 'likes tea')").keys() == {
        "1"
    }
    assert sqlite.run("SELECT id FROM notes ORDER BY id") == [(2,), (9,)]


def test_a_row_too_large_to_keep_can_be_removed_but_not_put_back(sqlite, monkeypatch):
    monkeypatch.setattr(images, "MAX_IMAGE_BYTES", 200)
    sqlite.run(f"{NOTES} UPDATE notes SET body = hex(zeroblob(200)) WHERE id = 1")
    refused = undo(sqlite, "UPDATE notes SET id = 3 WHERE id = 1")
    assert (list(refused), "too large" in refused["1"]) == (["1"], True)
    assert bodies(sqlite) == ["likes rain"]


def test_a_write_that_commits_during_a_swap_is_not_lost(postgresql):
    postgresql.run(NOTES)
    before = capture(postgresql)
    postgresql.run(REWRITE)
    swaps, refused = swaps_between(capture(postgresql), before), {}
    with postgresql.open() as application:
        application.execute("UPDATE notes SET body = 'good' WHERE id = 1")
        swapper = threading.Thread(target=lambda: refused.update(put_back(postgresql, swaps)))
        swapper.start()
        eventually(lambda: postgresql.run("SELECT 1 FROM pg_locks WHERE NOT granted"))
    swapper.join()
    assert (list(refused), bodies(postgresql)) == (["1"], ["good", "likes rain"])

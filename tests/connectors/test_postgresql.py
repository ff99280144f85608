"""Matching, sight and deleting on PostgreSQL."""

import threading
import uuid

import pytest

from stores.contract import Person, StoreError
from stores.sql.postgresql import connection
from stores.sql.postgresql.table import PostgresTable as Table
from stores.sql.settings import SqlSettings
from tests.connectors.conformance import summary
from tests.support.attached_postgresql import PostgresJson, PostgresTable, emptied
from tests.support.processes import eventually
from tests.support.stores import as_contents, notes_of
from tests.support.world import TENANT, by_store, open_world

NOTES = notes_of("alice", "bob")
HIS = NOTES[1::2]
HER_UUID = "0b7e6f0a-51c4-4f0e-9d7b-3a5c1e2f4d6b"
NOCASE = """
    CREATE EXTENSION citext; CREATE DOMAIN inner_id AS int; CREATE DOMAIN outer_id AS inner_id;
    CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TYPE who AS ENUM ('u1', 'U1');
"""
ODD = ["u", "042", "42.0", " 42", "9" * 30, "u1 ", "a\0b", "true", '{"a"}', "NULL", "NaN"]


@pytest.fixture
def empty(postgresql_server):
    return PostgresTable(emptied(postgresql_server))


@pytest.fixture
def store(empty):
    return empty.fill(NOTES)


def connector_of(store, **more):
    return SqlSettings(**store.config(**more)).connector(None)


def outcomes(store, **more):
    with (connector := connector_of(store, **more)).session():
        return {each.name: each.outcome for each in connector.check()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "subject", "hers", "others"),
    [
        ("text", "u1", "u1", ["U1", "u10"]),
        ("char(8)", "u1", "u1", ["U1", "u10"]),
        ("citext", "u1", "u1", ["U1"]),
        ("text COLLATE nocase", "u1", "u1", ["U1"]),
        ("who", "u1", "u1", ["U1"]),
        ("bytea", "u1", "u1", ["U1"]),
        ("smallint", "42", "42", ["420"]),
        ("outer_id", "42", "42", ["420"]),
        ("numeric(12, 2)", "42", "42", ["420", "42.5"]),
        ("uuid", HER_UUID, HER_UUID, [str(uuid.UUID(int=1))]),
        ("uuid", HER_UUID.upper(), HER_UUID, [str(uuid.UUID(int=1))]),
    ],
)
def test_a_subject_matches_exactly_in_a_column_of_any_type(empty, kind, subject, hers, others):
    empty.run(f"{NOCASE} CREATE TABLE notes(id serial, who {kind})")
    empty.run("INSERT INTO notes(who) VALUES " + ", ".join(f"('{v}')" for v in (hers, *others)))
    connector = connector_of(empty, fields={"id": "id", "subject": "who"})
    with connector.session():
        stranger = connector.verify(Person(TENANT, tuple(ODD)), [])
        assert (stranger.by_owner, stranger.doubts) == ([], [])
        assert [each.id for each in connector.find(Person(TENANT, (subject,)))] == ["1"]
        assert connector.find(Person(TENANT, ("42,420",))) == []
        connector.delete(Person(TENANT, (subject, *ODD)))
    assert empty.run("SELECT min(id), count(*) FROM notes") == [(2, len(others))]


@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        ("int", ["42", "-7"]),
        ("uuid", [HER_UUID]),
        ("citext", ["Key"]),
        ("char(8)", ["key"]),
        ("text", ["a,b", "NULL", " {é} ", "", 'a","b', "back\\slash"]),
    ],
)
def test_a_row_that_only_lost_her_name_is_read_by_its_id(empty, kind, ids):
    empty.run(f"{NOCASE} CREATE TABLE notes(id {kind} PRIMARY KEY, who text)")
    for each in ids:
        empty.run("INSERT INTO notes VALUES (%s, 'anonymous')", [each])
    her = Person(TENANT, ("alice",))
    with (connector := connector_of(empty, fields={"id": "id", "subject": "who"})).session():
        for each in ids:
            assert [record.id for record in connector.verify(her, ["1", each]).by_id] == [each]
        assert connector.verify(her, ["1", "a", "b", "a\0b"]).by_id == []


@pytest.mark.parametrize(
    ("column", "upgrade"),
    [
        ("text", "UPDATE pg_database SET datlocale = 'und-u-kn', datcollversion = '1'"),
        ("text COLLATE own", "UPDATE pg_collation SET colllocale = 'und-u-kn', collversion = '1'"),
    ],
    ids=["database", "column"],
)
def test_rows_that_an_index_lost_in_a_locale_upgrade_are_erased_too(
    postgresql_server, erase, column, upgrade
):
    name = f"upgraded_{uuid.uuid4().hex}"
    icu = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'und'"
    PostgresTable(f"{postgresql_server}/postgres").run(f"CREATE DATABASE {name} {icu}")
    store = PostgresTable(f"{postgresql_server}/{name}")
    chosen = f"datname = '{name}'" if column == "text" else "collname = 'own'"
    store.run(
        f"""CREATE COLLATION own (provider = icu, locale = 'und');
        CREATE TABLE notes(id serial PRIMARY KEY, who {column}); CREATE INDEX ON notes(who);
        INSERT INTO notes(who) SELECT 'user-' || n FROM generate_series(1, 5000) n; ANALYZE notes"""
    )
    config = store.config(fields={"id": "id", "subject": "who"}, purge=False)
    assert outcomes(store, **config)["indexes"] == "ok"
    store.run(f"{upgrade} WHERE {chosen}")  # digits now sort as numbers
    hers = "SELECT count(*) FROM notes WHERE {} = 'user-90'"
    assert [store.run(hers.format(who)) for who in ("who", "who || ''")] == [[(0,)], [(1,)]]
    assert summary(erase(config, "user-90")) == ("deleted", 1, 0)
    assert store.run(hers.format("who || ''")) == [(0,)]
    assert store.run("SELECT count(*) FROM notes") == [(4999,)]
    assert outcomes(store, **config)["indexes"] == "warning"


@pytest.mark.parametrize("role", ["subject", "source"])
def test_a_hold_covers_a_uuid_however_it_is_spelt(empty, tmp_path, role):
    empty.run("CREATE TABLE notes(id serial, who uuid, origin uuid)")
    empty.run("INSERT INTO notes(who, origin) VALUES (%s, %s)", [HER_UUID] * 2)
    config = empty.config(fields={"id": "id", "subject": "who", "source": "origin"}, purge=False)
    with open_world(tmp_path, {"store": config}) as world:
        world.hold(**{role: HER_UUID.upper()})
        assert summary(by_store(world.erase(HER_UUID))["store"]) == ("held", 1, 1)
    assert empty.run("SELECT count(*) FROM notes") == [(1,)]


@pytest.mark.parametrize("kind", ["json", "jsonb", "text"])
def test_a_json_path_matches_strings_and_numbers_exactly(empty, kind):
    empty.run(f"CREATE TABLE notes(id serial, meta {kind})")
    for who in ['"42"', "42", "42.0", '"42.0"', '"042"', "420", "[42]", "true", "null"]:
        empty.run("INSERT INTO notes(meta) VALUES (%s)", ['{"it\'s": {"user%": ' + who + "}}"])
    connector = connector_of(empty, fields={"id": "id", "subject": "meta.it's.user%"})
    with connector.session():
        assert {each.subject for each in connector.find(Person(TENANT, ("42",)))} == {"42"}
        connector.delete(Person(TENANT, ("42", "true", "null", "[42]", "a\0b")))
    assert empty.run("SELECT min(id), count(*) FROM notes") == [(4, 6)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "value", "index", "field"),
    [
        ("text", "n", "(who)", "who"),
        ("varchar(9)", "n", "(who)", "who"),
        ("citext", "n", "(who)", "who"),
        ("text COLLATE nocase", "n", "(who)", "who"),
        ("int", "n", "(who)", "who"),
        ("uuid", "md5(n::text)::uuid", "(who)", "who"),
        ("json", "json_build_object('u', n)", "((who ->> 'u'))", "who.u"),
        ("jsonb", "jsonb_build_object('u', n)", "((who ->> 'u'))", "who.u"),
        ("jsonb", "jsonb_build_object('u', n)", "((who #>> '{u}'))", "who.u"),
        ("jsonb", "jsonb_build_object('u', n)", "USING gin(who jsonb_path_ops)", "who.u"),
    ],
)
def test_an_indexed_subject_needs_no_full_scan(empty, kind, value, index, field):
    empty.run(
        f"""{NOCASE} CREATE TABLE notes(id serial PRIMARY KEY, who {kind});
        INSERT INTO notes(who) SELECT {value} FROM generate_series(1, 5000) n;
        CREATE INDEX ON notes {index}; ANALYZE notes"""
    )

    def rows_scanned():
        alone = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        eventually(lambda: empty.run(alone) == [(1,)])  # a backend reports as it ends
        return empty.run("SELECT seq_tup_read, n_tup_del FROM pg_stat_user_tables")[0]

    before, _ = rows_scanned()
    her = Person(TENANT, ("42", "a1d0c6e8-3f02-7327-d846-1063f4ac58a6"))
    with (connector := connector_of(empty, fields={"id": "id", "subject": field})).session():
        ids = [each.id for each in connector.find(her)]
        connector.delete(her)
        assert connector.verify(her, ids).by_id == []
    assert rows_scanned() == (before, 1)


def test_a_name_that_sql_cannot_parse_works(empty, erase):
    empty.run("""CREATE TABLE "a.b.c.d" AS SELECT 1 AS id, 'alice' AS who""")
    config = empty.config(table="a.b.c.d", fields={"id": "id", "subject": "who"}, purge=False)
    assert summary(erase(config, "alice")) == ("deleted", 1, 0)


@pytest.mark.parametrize("table", ['"My Schema"."100%s ""Odd"".x"', 'My Schema.100%s "Odd".x'])
def test_odd_names_work_quoted_or_as_they_are(empty, erase, table):
    name = '"My Schema"."100%s ""Odd"".x"'
    empty.run(
        f"""CREATE SCHEMA "My Schema"; CREATE TABLE {name}("Id" int, "user.$1 %s" text);
        INSERT INTO {name} VALUES (1, 'alice'), (2, 'bob')"""
    )
    config = empty.config(table=table, fields={"id": "id", "subject": "user.$1 %s"})
    assert summary(erase(config, "alice")) == ("deleted", 1, 0)
    assert empty.run(f"SELECT * FROM {name}") == [(2, "bob")]


@pytest.mark.parametrize(
    ("script", "config", "cause"),
    [
        ('CREATE TABLE "Notes" (LIKE notes)', {"table": "Notes"}, "either of two"),
        ("CREATE VIEW v AS SELECT * FROM notes WHERE id > 1", {"table": "v"}, "a view"),
        ("ALTER TABLE notes DROP user_id", {}, "no column user_id"),
        ("ALTER TABLE notes RENAME TO other", {}, "does not exist"),
    ],
)
def test_a_table_that_may_not_be_the_right_one_is_unchecked(store, erase, script, config, cause):
    store.run(script)
    verdict = erase(store.config(**config), "alice")
    assert (verdict["state"], cause in verdict["detail"]) == ("unchecked", True)


@pytest.mark.parametrize("policy", ["false", "id > 1"])
def test_a_role_under_row_security_is_unchecked(store, erase, policy):
    url = store.role(
        f"""GRANT ALL ON notes TO ROLE_; ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        CREATE POLICY p ON notes USING ({policy})"""
    )
    verdict = erase(store.config(url=url), "alice")
    assert (verdict["state"], "row security" in verdict["detail"]) == ("unchecked", True)
    assert store.contents() == as_contents(NOTES)
    assert summary(erase(store.config(), "alice")) == ("deleted", 3, 0)


def test_a_missing_database_is_unchecked_and_the_password_is_not_shown(empty, erase):
    config = empty.config(url=empty.url.replace("postgres@", "postgres:hunter2@") + "x")
    verdict = erase(config, "alice")
    assert (verdict["state"], "no such database" in verdict["detail"]) == ("unchecked", True)
    assert "hunter2" not in verdict["detail"] + repr(SqlSettings(**config))


@pytest.mark.parametrize(
    "body",
    [
        "RETURN NULL",
        "RAISE '% stays', old.user_id",
        "UPDATE notes SET user_id = 'nobody' WHERE id = old.id; RETURN NULL",
        None,
    ],
    ids=["ignored", "refused", "relabelled", "rule"],
)
def test_a_trigger_or_rule_that_keeps_her_rows_is_remaining(store, erase, body):
    store.run(
        f"""CREATE FUNCTION keep() RETURNS trigger AS $$ BEGIN {body}; END $$ LANGUAGE plpgsql;
        CREATE TRIGGER keep BEFORE DELETE ON notes FOR EACH ROW EXECUTE FUNCTION keep()"""
        if body
        else "CREATE RULE keep AS ON DELETE TO notes DO INSTEAD NOTHING"
    )
    verdict = erase(store.config(purge=False), "alice")
    assert summary(verdict) == ("remaining", 3, 3)
    assert "keep wrote" in verdict["detail"]
    assert "alice" not in verdict["detail"]


@pytest.mark.parametrize(
    ("action", "state"),
    [("CASCADE", "remaining"), ("RESTRICT", "remaining"), ("SET NULL", "deleted")],
)
def test_a_foreign_key_takes_no_bystanders_row(store, erase, action, state):
    store.run(
        f"""CREATE TABLE likes(fan text, note bigint REFERENCES notes ON DELETE {action});
        INSERT INTO likes VALUES ('bob', 1)"""
    )
    verdict = erase(store.config(purge=False), "alice")
    assert (verdict["state"], "table likes" in verdict["detail"]) == (state, True)
    assert store.run("SELECT fan FROM likes") == [("bob",)]
    assert outcomes(store)["delete"] == ("ok" if state == "deleted" else "warning")
    assert summary(erase(store.config(purge=False), "bob")) == ("remaining", 3, 1)  # as a fan


@pytest.mark.parametrize("kind", [PostgresTable, PostgresJson])
def test_a_cascade_within_the_table_may_take_her_replies_but_not_his(
    postgresql_server, erase, kind
):
    store = kind(emptied(postgresql_server)).fill(NOTES)
    store.run("ALTER TABLE notes ADD reply_to int REFERENCES notes ON DELETE CASCADE")
    store.run("UPDATE notes SET reply_to = 1 WHERE id IN (2, 3)")
    assert erase(store.config(purge=False), "alice")["state"] == "remaining"
    store.run("UPDATE notes SET reply_to = NULL WHERE id = 2")
    assert erase(store.config(purge=False), "alice")["state"] == "deleted"
    assert store.contents() == as_contents(HIS)


def test_a_row_that_arrives_during_the_delete_is_not_lost_to_a_cascade(store, monkeypatch):
    store.run("CREATE TABLE likes(fan text, note bigint REFERENCES notes ON DELETE CASCADE)")
    delete = Table.delete

    def after_a_like(table, where):
        store.run("INSERT INTO likes SELECT 'bob', 1 WHERE NOT EXISTS (TABLE likes)")
        delete(table, where)

    monkeypatch.setattr(Table, "delete", after_a_like)
    with (connector := connector_of(store)).session(), pytest.raises(StoreError, match="cascade"):
        connector.delete(Person(TENANT, ("alice",)))
    assert store.run("SELECT fan FROM likes") == [("bob",)]


def test_a_row_that_the_application_is_changing_is_still_deleted(store, monkeypatch):
    monkeypatch.setattr(connection, "LOCK_WAIT_SECONDS", 60)
    with store.open() as application, (connector := connector_of(store)).session():
        application.execute("UPDATE notes SET text = 'changed' WHERE id = 1")
        eraser = threading.Thread(target=connector.delete, args=[Person(TENANT, ("alice",))])
        eraser.start()
        waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        eventually(lambda: store.run(waiting))
        application.commit()
        eraser.join()
    assert store.contents() == as_contents(HIS)


@pytest.mark.parametrize(("default", "used"), [("off", "local"), ("remote_apply", "remote_apply")])
def test_a_delete_is_on_disk_before_it_is_reported(store, default, used):
    store.run(
        """CREATE TABLE seen(setting text);
        CREATE RULE r AS ON DELETE TO notes
        DO ALSO INSERT INTO seen VALUES (current_setting('synchronous_commit'))"""
    )
    url = f"{store.url}?options=-csynchronous_commit%3D{default}"
    with (connector := connector_of(store, url=url)).session():
        connector.delete(Person(TENANT, ("alice",)))
    assert set(store.run("TABLE seen")) == {(used,)}


def test_a_materialised_view_is_named_even_behind_a_view(store, erase):
    store.run("CREATE VIEW v AS TABLE notes; CREATE MATERIALIZED VIEW digest AS TABLE v")
    assert "materialised view digest" in erase(store.config(purge=False), "alice")["detail"]
    assert outcomes(store)["copies"] == "warning"


def test_her_name_in_another_json_key_shows_a_wrong_mapping(postgresql_server, erase):
    store = PostgresJson(emptied(postgresql_server)).fill(NOTES)
    store.run("""UPDATE notes SET meta = '{"tenant_id": "acme", "uid": "zoë"}' WHERE id = 1""")
    assert erase(store.config(), "zoë")["state"] == "remaining"


def test_a_preflight_tells_what_a_role_may_not_do(store, erase):
    reader = store.role("GRANT SELECT ON notes TO ROLE_")
    with store.open() as application:
        application.execute("TABLE notes")
        seen = outcomes(store, url=reader)
    assert (seen["delete"], seen["purge"], seen["locks"]) == ("failed", "failed", "warning")
    verdict = erase(store.config(url=reader, purge=False), "alice")
    assert (verdict["state"], "privilege" in verdict["detail"]) == ("remaining", True)


@pytest.mark.parametrize("kind", [PostgresTable, PostgresJson])
def test_inspection_proposes_a_mapping_with_the_login(postgresql_server, kind):
    store = kind(emptied(postgresql_server)).fill(NOTES)
    store.run("CREATE TABLE colours(id int, name text)")
    address = store.url.replace("://postgres@", "+asyncpg://postgres:p?w%40@")
    address += "?password=pw&sslmode=disable"
    assert SqlSettings.propose(address, None) == [
        ("colours", "no field looks like an owner"),
        {"url": address.replace("+asyncpg", ""), "table": "notes", "fields": store.fields},
    ]

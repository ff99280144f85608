"""What `stores inspect` proposes and `stores check` passes, and users of two applications."""

import json
import tomllib

import pytest

from stores.attached import attach
from stores.contract import Person, StoreError, Swap
from stores.sql.settings import SqlSettings
from tests.support.stores import MilvusLite, as_contents, notes_of
from tests.support.world import TENANT, write_config

APPS = """
    CREATE TABLE sessions(
        app_name text, user_id text, id text, body text, PRIMARY KEY (app_name, user_id, id));
    INSERT INTO sessions VALUES ('acme', '42', 's1', 'A knee operation'),
        ('acme', '7', 's1', 'Green tea'), ('bank', '42', 's2', 'A loan');
"""
NOTES = """
    CREATE TABLE notes(id int PRIMARY KEY, user_id text, body text);
    INSERT INTO notes VALUES (1, 'alice', 'A knee operation'), (2, 'bob', 'Green tea');
"""
PARTS = """
    CREATE TABLE parts(user_id text, at int, source text, body text, PRIMARY KEY (user_id, at)) {};
    INSERT INTO parts VALUES ('alice', 1, 'mail', 'A knee operation'),
        ('alice', 2, 'chat', 'An inhaler'), ('b"o,b', 1, 'chat', 'Green tea');
"""
KEYLESS = """
    CREATE TABLE log(user_id text, body text);
    INSERT INTO log VALUES ('alice', 'Logged in'), ('alice', 'Logged in'), ('bob', 'Logged in');
"""


@pytest.fixture
def inspect(run):
    def proposed(db):
        answer = json.loads(
            run(f"stores inspect --kind sql --address {db.url} --tenant acme --json")[1]
        )
        return {each["table"]: each for each in answer["stores"].values()}, answer["notes"]

    return proposed


@pytest.fixture
def check(run, tmp_path):
    def checked(**stores):
        """The exit status, and what the first store's checks have against it."""
        write_config(tmp_path, stores)
        run("init")
        status, printed, _ = run("stores check --json")
        checks = json.loads(printed)["items"][0]["checks"]
        return status, {each["name"]: each["detail"] for each in checks if each["outcome"] != "ok"}

    return checked


def with_parts(db):
    return db.run(PARTS.format("WITHOUT ROWID" if db.is_sqlite else ""))


def test_a_proposal_has_the_application_as_its_tenant(db, inspect, check, operator):
    early = ", ".join(f"('acme', '9', 'e{number}', '')" for number in range(300))
    db.run(APPS.replace("VALUES", f"VALUES {early},"))
    blocks, notes = inspect(db)
    id_ = "rowid" if db.is_sqlite else "app_name, user_id, id"
    fields = {"id": id_, "subject": "user_id", "tenant": "app_name", "text": "body"}
    assert blocks["sessions"]["fields"] == fields
    assert "each value of app_name is a tenant, so `tenants` must name those values" in notes[0]
    assert check(store=blocks["sessions"])[0] == 0
    operator.stores["store"] = blocks["sessions"]
    assert operator.erase("42") == "complete"
    assert db.column("SELECT body FROM sessions WHERE body <> ''") == ["A loan", "Green tea"]


@pytest.mark.parametrize(
    ("columns", "rows", "on_sqlite", "on_postgresql"),
    [
        ("n int NOT NULL UNIQUE", "(1), (2)", "n", "n"),
        ("id int UNIQUE", "(NULL), (NULL)", "rowid", "ctid"),
        ("id int", "(1), (2)", "rowid", "id"),
        ("id int", "(1), (1)", "rowid", "ctid"),
        (
            "thread_id int, run_id int, PRIMARY KEY (thread_id, run_id)",
            "(1, 1), (1, 2)",
            "rowid",
            "run_id",
        ),
        ("a int, b_id int, PRIMARY KEY (a, b_id)", "(1, 1), (2, 1)", "rowid", "a, b_id"),
    ],
)
def test_only_a_unique_id_is_proposed(db, inspect, columns, rows, on_sqlite, on_postgresql):
    db.run(
        f"CREATE TABLE t({columns}); INSERT INTO t VALUES {rows}; ALTER TABLE t ADD user_id text"
    )
    assert inspect(db)[0]["t"]["fields"]["id"] == (on_sqlite if db.is_sqlite else on_postgresql)


def test_inspect_says_what_it_could_not_propose(db, run):
    db.run("""CREATE TABLE colours(id int); CREATE TABLE sizes(id int);
        CREATE TABLE t(id int PRIMARY KEY, tenant_id text, app_id text, user_id text);
        INSERT INTO t VALUES (1, 'a', 'x', '42'), (2, 'a', 'y', '42'), (3, 'b', 'x', '42')""")
    status, printed, notes = run(f"stores inspect --kind sql --address {db.url}")
    assert (status, tomllib.loads(printed)) == (1, {})
    assert "for colours, sizes: no field looks like an owner" in notes
    assert "for t: both tenant_id and app_id set users apart" in notes


def test_a_table_that_the_role_cannot_read_is_named(postgres, inspect):
    postgres.run(NOTES).url = postgres.url.replace("postgres@", "memwarden_service@")
    assert "for notes: the role lacks a privilege" in inspect(postgres)[1][0]


@pytest.mark.parametrize(
    ("column", "owners", "layout"),
    [
        ("session_id", "alice:chat1 alice:chat2 bob:7", "{subject}:"),
        ("thread_id", "user/7/a user/8/b", "user/{subject}/"),
        ("user_id", "alice:chat1 bob:chat2", "{subject}:"),
        ("user_id", "a@example.org#1 b@example.org#1", "{subject}#"),
        ("user_id", "alice:chat1 bob:chat2 carol", None),
        ("user_id", "auth0|42 google-oauth2|7", None),
        ("user_id", "slack:U1 slack:U2", None),
    ],
)
def test_a_layout_is_proposed_where_all_owners_are_composite(
    sqlite, inspect, column, owners, layout
):
    rows = ", ".join(f"('{each}')" for each in owners.split() for _ in range(250))
    [block] = inspect(sqlite.run(f"CREATE TABLE t({column}); INSERT INTO t VALUES {rows}"))[
        0
    ].values()
    assert (block["fields"]["subject"], block.get("layout")) == (column, layout)


def test_a_session_whose_id_names_nobody_is_no_owner(sqlite, inspect):
    sqlite.run("CREATE TABLE t(session_id); INSERT INTO t VALUES ('chat:1'), ('chat:2')")
    assert inspect(sqlite)[0] == {}


def test_check_fails_an_id_that_repeats_within_a_tenant(db, check):
    store = db.run(APPS).store("sessions", fields={"tenant": "app_name"})
    status, against = check(store=store)
    assert (status, "have the same id" in against["id"]) == (1, True)
    db.run("UPDATE sessions SET id = 's2' WHERE user_id = '7'")  # as the bank's is
    assert check(store=store)[0] == 0


def test_check_fails_a_mapping_that_merges_two_applications_users(db, check):
    db.run(APPS)
    store = db.store("sessions", id="app_name, user_id, id")
    status, against = check(store=store)
    assert (status, 'set fields.tenant = "app_name"' in against["users"]) == (1, True)
    assert check(store=store | {"same_users_across": ["app_name"]})[0] == 0
    db.run("DELETE FROM sessions WHERE app_name = 'bank'")
    assert check(store=store)[0] == 0


@pytest.mark.parametrize(
    ("key", "is_refused"), [("appId", True), ("app", False), ("tool.app_name", False)]
)
def test_only_a_narrow_kind_of_key_sets_users_apart(db, check, operator, key, is_refused):
    db.run("CREATE TABLE t(id int PRIMARY KEY, metadata jsonb)")
    for number, value in enumerate(["shop", "bank"]):
        for name in reversed(key.split(".")):
            value = {name: value}
        db.run(f"INSERT INTO t VALUES ({number}, '{json.dumps(value | {'user_id': 'alice'})}')")
    operator.stores["store"] = db.store("t", "metadata.user_id")
    assert check(**operator.stores)[0] == is_refused
    assert (operator.state() == "unchecked") == is_refused
    assert len(db.column("SELECT id FROM t")) == 2 * is_refused


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({"fields": {"tenant": "app_name"}}, ["A loan", "Green tea"]),
        ({"same_users_across": ["app_name"]}, ["Green tea"]),
    ],
)
def test_an_erasure_across_applications_deletes_nothing_until_told(db, operator, change, left):
    db.run(f"""{APPS} CREATE TABLE t(n int PRIMARY KEY, app_name text, user_id text, body text);
        INSERT INTO t SELECT length(body), app_name, user_id, body FROM sessions;
        DROP TABLE sessions""")
    operator.stores["store"] = db.store("t", id="n", fields={"text": "body"})
    for dry_run in (True, False):
        assert operator.state("42", dry_run=dry_run) == "unchecked"
        detail = operator.verdicts["store"]["detail"]
        assert 'fields.tenant = "app_name"' in detail
        assert 'same_users_across = ["app_name"]' in detail
        assert len(db.column("SELECT n FROM t")) == 3
    operator.stores["store"] = db.store("t", id="n", **change)
    assert operator.erase("42") == "complete"
    assert db.column("SELECT body FROM t") == left


def test_a_collection_is_counted_record_by_record(tmp_path, check, operator):
    notes = notes_of("alice", "bob", ("globex", "alice"))
    store = MilvusLite(tmp_path).fill(notes)
    assert check(store=store.config())[0] == 0
    status, against = check(store=store.config(fields=store.fields | {"id": "user_id"}))
    assert (status, "same user_id" in against["id"]) == (1, True)
    operator.stores["store"] = store.config(fields={"id": "id", "subject": "user_id"})
    status, against = check(**operator.stores)
    assert (status, "tenant_id has several values" in against["users"]) == (1, True)
    assert (operator.state(), store.contents()) == ("unchecked", as_contents(notes))


def test_an_access_request_does_not_read_another_applications_user(sqlite, tmp_path):
    store = attach(SqlSettings(**sqlite.run(APPS).store("sessions", id="rowid")), tmp_path)
    with store.session():
        assert len(store.verify(Person(TENANT, ("7",)), []).by_owner) == 1
        with pytest.raises(StoreError, match="several values in app_name"):
            store.verify(Person(TENANT, ("42",)), [])


def test_the_ways_out_for_composite_and_missing_keys_pass_the_check(db, operator, check):
    operator.stores["store"] = with_parts(db).run(NOTES + KEYLESS).store("notes")
    assert operator.erase() == "incomplete"
    operator.apply()
    assert len(operator.stores) == 3
    assert check(**operator.stores)[0] == 0
    assert operator.erase() == "complete"
    assert db.column("SELECT user_id FROM parts UNION ALL SELECT user_id FROM log") == [
        'b"o,b',
        "bob",
    ]


@pytest.mark.parametrize("id_", ["user_id, at", "ctid"])
def test_a_held_row_is_told_from_its_neighbour_by_such_an_id(db, operator, id_):
    if db.is_sqlite and id_ == "ctid":
        id_ = "at,user_id"
    store = with_parts(db).store("parts", id=id_, fields={"source": "source"}, purge=True)
    operator.stores["store"] = store
    with operator.world() as world:
        hold = world.hold(source="mail")
        assert world.erase("alice")["status"] == "held"
        assert db.column("SELECT body FROM parts") == ["A knee operation", "Green tea"]
        world.release_hold(hold)
        assert world.erase("alice")["status"] == "complete"
    assert db.column("SELECT body FROM parts") == ["Green tea"]


def test_a_row_is_put_back_under_an_id_of_several_columns(db, tmp_path):
    store = attach(SqlSettings(**with_parts(db).store("parts", id="user_id, at")), tmp_path)
    with store.session():
        before = {each.id: each for each in store.capture(TENANT)}
        db.run("DELETE FROM parts WHERE at = 2; UPDATE parts SET body = 'Poison'")
        now = {each.id: each for each in store.capture(TENANT, [*before, "of another mapping"])}
        assert store.put_back(TENANT, [Swap(e, now.get(e), before[e]) for e in before]) == {}
    assert db.column("SELECT body FROM parts") == ["A knee operation", "An inhaler", "Green tea"]


def test_a_rows_place_is_no_id_for_a_snapshot(postgres, tmp_path):
    assert not attach(SqlSettings(**postgres.store("log", id="ctid")), tmp_path).has_snapshots


def test_check_names_the_tables_with_owners_that_nothing_covers(db, check):
    db.run(f"""{NOTES} CREATE TABLE colours(id int); CREATE TABLE invoices(customer_id text);
        CREATE TABLE tags(note int, user_id text); INSERT INTO tags VALUES (1, 'alice');
        CREATE TABLE chats(session_id text PRIMARY KEY); INSERT INTO chats VALUES ('a:1'), ('b:1')
    """)
    store = db.store("notes")
    status, against = check(store=store)
    assert (status, "have owners: chats, invoices, tags." in against["copies"]) == (0, True)
    store["references"] = [{"table": "tags", "column": "note", "to": "notes.id"}]
    chats = db.store("chats", "session_id", "session_id", layout="{subject}:")
    assert "have owners: invoices." in check(store=store, chats=chats)[1]["copies"]
    chats["retained"] = {"invoices": "Tax law"}
    assert "copies" not in check(store=store, chats=chats)[1]

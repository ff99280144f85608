"""The links and owners that discovery proposes. A wrong one would erase someone else."""

import json
from uuid import NAMESPACE_URL, uuid5

import pytest

from stores.owner_guess import owner_layout
from tests.erase.crosscheck.conftest import sqlite_database

USERS = """
    CREATE TABLE users(id int PRIMARY KEY, email text UNIQUE, username text UNIQUE);
    INSERT INTO users VALUES (7, 'alice@example.org', 'alice'), (12, 'bob@example.org', 'bob');
"""
CONVERSATIONS = """
    CREATE TABLE conversations(id text PRIMARY KEY, user_id int REFERENCES users(id));
    INSERT INTO conversations VALUES ('12', 7), ('7', 12);
    CREATE TABLE uploads(id int PRIMARY KEY, held_in text REFERENCES conversations(id), name text);
    INSERT INTO uploads VALUES (1, '12', 'A scan of a knee'), (2, '7', 'A list of teas');
"""
LOG = """
    CREATE TABLE log(id int PRIMARY KEY, session_id text, content text);
    INSERT INTO log VALUES (1, '12', 'A knee operation'), (2, '7', 'Green tea');
"""


def owned_by(table, *owners):
    rows = ", ".join(f"({number}, '{each}')" for number, each in enumerate(owners))
    return f"""CREATE TABLE {table}(id int PRIMARY KEY, user_id text);
        INSERT INTO {table} VALUES {rows};"""


def ends(config):
    return [(each["table"], each["from"], each["to"]) for each in config["links"].values()]


def test_an_address_leads_to_the_user_and_on_to_the_sessions(db, tmp_path, init, erase):
    db.run(USERS + CONVERSATIONS)
    chat = sqlite_database(tmp_path / "chat.db").run(LOG)

    answer = init(db.url, "chat.db")

    assert ends(answer) == [
        ("users", {"email": "email"}, {"subject": "id"}),
        ("conversations", {"subject": "user_id"}, {"session": "id"}),
    ]
    assert erase("--id email=Alice@Example.org") == "complete"
    assert chat.column("SELECT content FROM log") == ["Green tea"]
    assert db.column("SELECT name FROM uploads") == ["A list of teas"]
    assert db.column("SELECT id FROM users") == [7, 12]


def test_a_store_that_is_added_later_uses_the_links_that_are_there(sqlite, tmp_path, init):
    init(sqlite.run(USERS + CONVERSATIONS).url)
    sqlite_database(tmp_path / "chat.db").run(LOG)
    answer = init("chat.db")
    assert answer["stores"]["log"]["identifier"] == "session"
    assert [each["table"] for each in answer["links"].values()] == ["conversations"]
    assert init(".")["links"] == {}


def test_sessions_that_the_table_does_not_know_get_no_link(sqlite, inspect):
    sqlite.run(USERS + CONVERSATIONS + LOG.replace("'12'", "'a'").replace("'7'", "'b'"))
    config, notes = inspect("app.db")
    assert (list(config["stores"]), list(config["links"])) == (["conversations"], ["users"])
    assert "for log: no field looks like an owner" in notes


def test_the_address_of_a_contact_is_no_link(sqlite, inspect):
    sqlite.run("CREATE TABLE contacts(id int PRIMARY KEY, user_id text, email text)")
    config, _ = inspect("app.db")
    assert (list(config["stores"]), config["links"]) == (["contacts"], {})


def test_the_stores_own_ids_say_which_column_is_the_subject(sqlite, inspect):
    sqlite.run(USERS + owned_by("notes", "alice", "bob"))
    assert ends(inspect("app.db")[0]) == [("users", {"email": "email"}, {"subject": "username"})]


def test_each_store_gets_the_type_of_id_that_it_holds(sqlite, init, erase):
    tables = {"facts": (7, 12), "mails": ("alice@example.org", "bob@example.org")}
    tables |= {"notes": ("alice", "bob")}
    init(sqlite.run(USERS + "".join(owned_by(t, *ids) for t, ids in tables.items())).url)
    assert erase("--subject 7") == "complete"
    for table, (_, others) in tables.items():
        assert sqlite.column(f"SELECT user_id FROM {table}") == [str(others)]


def test_a_customer_is_not_taken_for_the_user_with_that_number(sqlite, inspect):
    sqlite.run(f"""{USERS} {CONVERSATIONS}
        CREATE TABLE customers(id int PRIMARY KEY, email text);
        INSERT INTO customers VALUES (7, 'carol@example.org');
        CREATE TABLE orders(id int PRIMARY KEY, customer_id int REFERENCES customers(id));
        INSERT INTO orders VALUES (1, 7)""")
    config, notes = inspect("app.db")
    assert (list(config["stores"]), list(config["links"])) == (["conversations"], ["users"])
    assert "for orders: its owners are rows of customers" in notes


def test_another_applications_address_leads_nowhere(sqlite, inspect):
    sqlite.run("""CREATE TABLE users(id int, tenant_id text, email text);
        INSERT INTO users VALUES (7, 'acme', 'a@example.org'), (8, 'globex', 'a@example.org')""")
    assert inspect("app.db")[0]["links"]["users"]["tenant"] == "tenant_id"
    sqlite.run("UPDATE users SET tenant_id = 'initech' WHERE id = 7")
    config, notes = inspect("app.db")
    assert (config["links"], "tenant_id sets its users apart" in notes) == ({}, True)


@pytest.mark.parametrize(
    ("sessions", "subjects", "layout"),
    [
        ("alice bob", "", None),
        ("alice:chat1 alice:chat2", "", "{subject}:"),
        ("a@example.org:1", "", "{subject}:"),
        ("acme:alice:chat1 acme:bob:chat1", "", "acme:{subject}:"),
        ("user_alice user_bob", "", "user_{subject}"),
        ("user_alice user_bob", "user_alice", None),
        ("alice_chat1 bob_chat2", "", "{subject}_"),
        ("ann_chat1 ann_lee_chat1", "ann", None),
        ("ann-1 bob-2", "", None),
        ("ann-1 bob-2", "ann bob", "{subject}-"),
        ("ann-1 ann-2", "ann ann-2", None),
        ("support-alice support-bob", "alice", "support-{subject}"),
        ("session_1 session_2", "1 2", None),
        ("chat:1 chat:2", "", None),
        ("7:12:a 8:13:b", "", None),
        ("alice:chat1 bob", "", None),
    ],
)
def test_the_part_of_a_sessions_id_that_is_taken_for_the_subject(sessions, subjects, layout):
    assert owner_layout(sessions.split(), by_session=True, subjects=subjects.split()) == layout


@pytest.mark.parametrize(("are_users", "status"), [(False, "incomplete"), (True, "complete")])
def test_random_sessions_without_a_link_are_not_called_erased(
    tmp_path, init, erase, are_users, status
):
    ids = [str(uuid5(NAMESPACE_URL, each)) for each in "abc"]
    lines = [json.dumps({"session_id": each, "text": "Green tea"}) for each in ids[1:]]
    (tmp_path / "chats.jsonl").write_text("\n".join(lines))
    if are_users:
        sqlite_database(tmp_path / "app.db").run(owned_by("notes", *ids))
    init(".")
    assert erase(f"--subject {ids[0]}") == status

"""What `init` leaves unmapped, because an erasure would take it from someone else."""

import json
import os
from pathlib import Path

import pytest

from tests.discovery.test_init import NOTES
from tests.discovery.test_links import CONVERSATIONS, USERS, owned_by
from tests.erase.crosscheck.conftest import sqlite_database
from tests.support import valkey

SESSIONS = """
    CREATE TABLE message_store(id int PRIMARY KEY, session_id text, message text);
    INSERT INTO message_store VALUES (1, '6', 'Hello'), (2, '7', 'Hello'), (3, '8', 'Hello');
"""


def places(config, key="table"):
    return sorted(each.get(key) for each in config["stores"].values())


def test_only_the_people_of_the_application_are_owners(db, inspect):
    db.run(f"""{USERS} {owned_by("notes", 7, 12)} {SESSIONS}
        CREATE TABLE accounts(id int PRIMARY KEY);
        CREATE TABLE plans(id int PRIMARY KEY, account_id int);
        CREATE TABLE orders(id int PRIMARY KEY, customer_id int);
        CREATE TABLE files(id int PRIMARY KEY, owner_type text, owner_id int);
        CREATE TABLE mails(id int PRIMARY KEY, subject text);
        INSERT INTO mails VALUES (1, 'Help me');
        CREATE TABLE replies(id int PRIMARY KEY, note_id int REFERENCES notes(id), author_id int);
        CREATE TABLE teams(id int PRIMARY KEY, pin int REFERENCES notes(id) ON DELETE SET NULL);
        CREATE TABLE boards(id int PRIMARY KEY, pin int REFERENCES notes(id));
        INSERT INTO boards VALUES (1, 0), (2, NULL);
        CREATE TABLE profiles(id int PRIMARY KEY REFERENCES users(id));
        CREATE TABLE facts(id int PRIMARY KEY, owner_id int REFERENCES profiles(id))""")
    config, notes = inspect(db.url)
    assert places(config) == ["facts", "notes"]
    assert "references" not in config["stores"]["notes"]
    assert "session 7 is not user 7" in notes


def test_a_team_is_no_owner_where_there_is_no_table_of_people(sqlite, inspect):
    sqlite.run(f"""{owned_by("notes", 7)} CREATE TABLE teams(id int PRIMARY KEY);
        CREATE TABLE docs(id int PRIMARY KEY, owner_id int REFERENCES teams(id))""")
    assert places(inspect("app.db")[0]) == ["notes"]


def test_another_databases_users_are_ours_unless_their_addresses_differ(tmp_path, init, run):
    others = USERS.replace("alice@", "carol@").replace("bob@", "dave@")
    sqlite_database(tmp_path / "a.db").run(USERS + owned_by("notes", 7))
    sqlite_database(tmp_path / "copy.db").run(USERS + CONVERSATIONS)
    sqlite_database(tmp_path / "forum.db").run(others + owned_by("posts", 7))

    assert places(init(".")) == ["conversations", "notes"]

    assert init(".")["stores"] == {}
    findings = json.loads(run("audit run --tenant acme --check stores --json")[1])["items"]
    [finding] = [each for each in findings if each["severity"] != "advice"]
    assert finding["evidence"]["place"] == "forum.db posts"


def test_another_tenants_people_give_no_link(tmp_path, init):
    init(sqlite_database(tmp_path / "a.db").run(USERS + owned_by("notes", 7)).url)
    sqlite_database(tmp_path / "b.db").run(owned_by("facts", 7))
    answer = init(".", tenant="globex")
    assert (places(answer), answer["links"]) == (["facts"], {})


def test_another_tenants_file_is_left_out(tmp_path, inspect):
    for name in ("acme_prod", "globex_prod", "memory"):
        sqlite_database(tmp_path / f"{name}.db").run(NOTES)
    assert places(inspect(".")[0], "url") == ["sqlite:///acme_prod.db", "sqlite:///memory.db"]


@pytest.mark.slow
def test_another_tenants_schema_is_left_out(postgres, inspect):
    for name in ("acme", "globex"):
        postgres.run(f"CREATE SCHEMA {name}; {NOTES.replace('notes', f'{name}.notes')}")
    assert places(inspect(postgres.url)[0]) == ["acme.notes"]


@pytest.mark.slow
def test_only_keys_that_are_peoples_get_a_layout(tmp_path, inspect):
    keys = "user:7 cart:7:a cart:8:a sess:x sess:y memory:alice:a memory:alice:b"
    keys += " agent:a@example.org:a agent:a@example.org:b"
    with valkey.Server(tmp_path / "redis") as server:
        server.client.mset(dict.fromkeys(keys.split(), "Some words"))
        layouts = places(inspect(server.url)[0], "layout")
    assert layouts == ["agent:{subject}:", "user:{subject}"]


def test_a_path_need_not_suit_a_url(tmp_path, init, erase):
    (tmp_path / "app").mkdir()
    names = ["what?.db", "100%20.db", "a #1.db", os.fsdecode(b"\xff.db")]
    found = [sqlite_database(tmp_path / "app" / each).run(NOTES) for each in names]
    [skipped] = init("app")["skipped"]
    assert "not UTF-8" in skipped["reason"]
    assert erase("--subject alice") == "complete"
    assert [each.column("SELECT user_id FROM notes") for each in found[:3]] == [["alice2"]] * 3


@pytest.mark.parametrize(("kind", "said"), [("sqll", "kind: must"), ("sql", "fingerprint: tables")])
def test_a_fault_in_a_recipe_is_named(sqlite, run, kind, said):
    sqlite.run(NOTES)
    text = f'title = "Ours"\nkind = "{kind}"\nowner = "user"\nblock = {{}}\nfingerprint = {{}}'
    Path("ours.toml").write_text(text)
    status, _, errors = run("stores inspect app.db --recipe ours.toml")
    assert (status, f"ours.toml: {said}" in errors) == (2, True)

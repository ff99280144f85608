"""What recipes do whatever the framework, on tables that are made by hand."""

import shutil
import sqlite3
from contextlib import closing
from uuid import UUID

import pytest

from control.base.errors import SetupError
from control.core.settings.config import load_config
from stores.discovery.recipes import Recipes
from stores.recipes.recipe import built_in, load
from stores.sql.settings import SqlSettings
from tests.support.world import TENANT, by_store, open_world, write_config

RECIPE = """
title = "Helpdesk"
kind = "sql"
owner = "user"

[block]
table = "chats"
fields = { id = "tenant_id, id", tenant = "tenant_id", subject = "user_id" }
more_tables = [
  { table = "facts", fields = { id = "rowid", tenant = "tenant_id", subject = "about" } },
]
references = [{ table = "votes", column = "fact", to = "facts.name" }]

[fingerprint]
optional = ["facts", "votes"]
tables = { chats = "tenant_id id user_id", facts = "tenant_id about name", votes = "fact" }
"""
TABLES = """
CREATE TABLE chats(tenant_id, id, user_id, PRIMARY KEY(tenant_id, id));
INSERT INTO chats VALUES ('bot', 'c1', 'alice'), ('bot', 'c2', 'bob'), ('bank', 'c1', 'alice');
CREATE TABLE facts(tenant_id, about, name);
INSERT INTO facts VALUES ('bot', 'alice', 'f1'), ('bot', NULL, 'f2'), ('acme', 'alice', 'f3');
CREATE TABLE votes(fact);
INSERT INTO votes VALUES ('f1'), ('f2');
"""
BLOCK = {"kind": "sql", "recipe": "own.toml", "url": "sqlite:///app.db", "tenants": [TENANT]}
BLOCK |= {"tenant_values": {TENANT: "bot"}, "purge": True}


class Helpdesk:
    def __init__(self, folder):
        self.folder = folder
        (folder / "own.toml").write_text(RECIPE)
        self.run(TABLES)

    def run(self, script):
        with closing(sqlite3.connect(self.folder / "app.db")) as db:
            db.executescript(script)

    def rows(self):
        with closing(sqlite3.connect(self.folder / "app.db")) as db:
            return {line for line in db.iterdump() if line.startswith("INSERT")}

    def erase(self, **more):
        """The verdict, and how many rows went."""
        before = self.rows()
        with open_world(self.folder, {"store": BLOCK | more}) as world:
            return by_store(world.erase("alice"))["store"], len(before - self.rows())


@pytest.fixture
def app(tmp_path):
    return Helpdesk(tmp_path)


def test_every_built_in_recipe_loads(tmp_path):
    assert all(load(name, tmp_path).title for name in built_in())


def test_a_users_recipe_is_recognised_and_erases_from_all_its_tables_in_one_scope(app):
    [match] = Recipes(app.folder, ["own.toml"]).matches("sql", "app.db")
    assert (match.title, match.by_session, match.scopes) == (
        "Helpdesk",
        False,
        ["acme", "bank", "bot"],
    )
    assert match.block == {"recipe": "own.toml", "url": "sqlite:///app.db"}
    before = app.rows()
    verdict, _ = app.erase()
    assert (verdict["state"], verdict["found"]) == ("purged", 3)
    assert before - app.rows() == {
        """INSERT INTO "chats" VALUES('bot','c1','alice');""",
        """INSERT INTO "facts" VALUES('bot','alice','f1');""",
        """INSERT INTO "votes" VALUES('f1');""",
    }


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("ALTER TABLE chats RENAME TO talks", "table chats does not exist"),
        ("ALTER TABLE votes RENAME fact TO of_fact", "table votes has no column fact"),
        ("ALTER TABLE facts ADD org_id", "table facts has a column org_id"),
    ],
)
def test_nothing_is_deleted_from_a_store_that_no_longer_fits(app, change, reason):
    app.run(change)
    verdict, gone = app.erase()
    assert (verdict["state"], gone) == ("unchecked", 0)
    assert f"does not fit its recipe: {reason}" in verdict["detail"]
    assert Recipes(app.folder, ["own.toml"]).matches("sql", "app.db") == []


def test_a_table_that_keeps_its_rows_keeps_those_of_all_the_others(app):
    app.run("CREATE TRIGGER no BEFORE DELETE ON chats BEGIN SELECT raise(ABORT, 'no'); END")
    verdict, gone = app.erase()
    assert (verdict["state"], gone) == ("remaining", 0)


def test_a_wrong_scope_is_not_taken_for_a_clean_store(app):
    app.run("UPDATE facts SET about = 'carol'")
    verdict, gone = app.erase(tenant_values={TENANT: "bto"})
    assert (verdict["state"], gone) == ("unchecked", 0)


def test_the_tenants_rows_in_an_unmapped_table_are_not_taken_for_another_scopes(app):
    app.run(
        "CREATE TABLE log(tenant_id, user_id);"
        "INSERT INTO log VALUES ('bot', 'alice'), ('bank', 'alice')"
    )
    verdict, _ = app.erase()
    [hit] = verdict["hits"]
    assert (verdict["state"], hit["place"], hit["records"]) == ("remaining", "log", 1)
    assert 'tenant_values = { acme = "bot" }' in hit["ways_out"][0]["config"]


def test_an_offboarding_takes_one_scope_and_finds_it_in_an_unmapped_table(app):
    app.run(
        "CREATE TABLE log(tenant_id, line); INSERT INTO log VALUES ('bot', 'up'), ('bank', 'up')"
    )
    with open_world(app.folder, {"store": BLOCK}) as world:
        verdict = by_store(world.finished(world.admin.offboard(TENANT, confirm=TENANT)))["store"]
    assert [(each["place"], each["records"]) for each in verdict["hits"]] == [("log", 1)]
    assert app.rows() == {
        """INSERT INTO "chats" VALUES('bank','c1','alice');""",
        """INSERT INTO "facts" VALUES('acme','alice','f3');""",
        """INSERT INTO "log" VALUES('bot','up');""",
        """INSERT INTO "log" VALUES('bank','up');""",
    }


def test_a_hold_keeps_the_rows_that_a_tenants_value_and_a_layout_lead_to(app):
    app.run("UPDATE chats SET user_id = user_id || ':1'; UPDATE facts SET about = about || ':2'")
    with open_world(app.folder, {"store": BLOCK | {"layout": "{subject}:"}}) as world:
        world.hold(subject="alice:2")
        before = app.rows()
        assert by_store(world.erase("alice"))["store"]["state"] == "held"
    assert before - app.rows() == {"""INSERT INTO "chats" VALUES('bot','c1','alice:1');"""}


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"recipe": "adk"}, "is no .toml file, and none of agno"),
        ({"recipe": "gone.toml"}, "gone.toml cannot be read"),
        ({"recipe": "langchain-redis-history"}, "is for the kind redis"),
        ({"recipe": "agno"}, "has no tenant field"),
        ({"table_names": {"chat": "talks"}}, "the recipe has no table chat"),
        ({"tenants": [TENANT, "bot"]}, "two tenants would have the same value"),
        ({"tenants": ["globex"]}, "acme is not in tenants"),
    ],
)
def test_a_block_that_would_be_misread_is_refused(app, more, problem):
    with pytest.raises(SetupError, match=problem):
        load_config(write_config(app.folder, {"store": BLOCK | more}))


@pytest.mark.parametrize("left", [[], ["-wal"], ["-wal", "-shm"]])
def test_a_look_leaves_a_database_and_its_log_as_they_were(app, left):
    (copy := app.folder / "copy").mkdir()
    with closing(sqlite3.connect(app.folder / "app.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; INSERT INTO chats VALUES ('new', 'c1', 'bob')")
        for suffix in ("", *left):
            shutil.copy(app.folder / f"app.db{suffix}", copy)
    before = {each: each.read_bytes() for each in copy.iterdir()}
    assert SqlSettings.recognises("app.db", copy)
    assert not SqlSettings.recognises("own.toml", app.folder)
    [match] = Recipes(copy, ["../own.toml"]).matches("sql", "app.db")
    assert ("new" in match.scopes) == bool(left)
    assert SqlSettings.propose("app.db", copy)[0]["table"] == "chats"
    assert {each: each.read_bytes() for each in copy.iterdir()} == before


def test_a_scope_past_the_start_of_a_large_table_is_not_merged_by_a_proposal(app):
    app.run(
        "CREATE TABLE notes(id INTEGER PRIMARY KEY, app_name, user_id);"
        "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20100)"
        "INSERT INTO notes SELECT i, iif(i < 20050, 'bot', 'bank'), 'u' FROM n"
    )
    [notes] = (e for e in SqlSettings.propose("app.db", app.folder) if "notes" in str(e))
    assert notes["fields"] == {"id": "id", "subject": "user_id", "tenant": "app_name"}


def test_a_recipes_random_sessions_are_unchecked_unless_they_are_said_to_be_users(app):
    (app.folder / "own.toml").write_text(RECIPE.replace('"user"', '"session"'))
    ids = [str(UUID(int=number)) for number in (1, 2)]
    app.run(f"DELETE FROM facts; DELETE FROM votes; UPDATE chats SET user_id = '{ids[0]}'")
    for more, state in (({}, "unchecked"), ({"owners_are_sessions": False}, "purged")):
        with open_world(app.folder, {"store": BLOCK | more}) as world:
            assert by_store(world.erase(ids[1]))["store"]["state"] == state

"""An application with users, sessions and two stores, read back with the database's own driver."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

from tests.support import postgresql
from tests.support.world import TENANT, open_world

ADDRESS, FAMILY = "alice@example.org", "family@example.org"
_SCRIPT = f"""
CREATE TABLE users (id text PRIMARY KEY, email text, name text);
INSERT INTO users VALUES ('u-1', 'Alice@Example.org', 'Ann'), ('u-10', 'bob@example.org', 'Ben'),
    ('u-3', '{FAMILY}', 'Cat'), ('u-4', '{FAMILY}', 'Dan');
CREATE TABLE sessions (id text, user_id text, title text);
INSERT INTO sessions VALUES ('s-a1', 'u-1', 'Knee'), ('s-a2', 'u-1', 'Rent'),
    ('s-b', 'u-10', 'Tea'), ('s-c', 'u-3', 'Cats'), ('s-d', 'u-4', 'Dogs');
CREATE TABLE notes (id integer PRIMARY KEY, user_id text, body text);
INSERT INTO notes VALUES (1, 'u-1', 'First'), (2, 'u-10', 'Second'), (3, 'u-3', 'Third'),
    (4, 'u-4', 'Fourth');
CREATE TABLE messages (id integer PRIMARY KEY, session_id text, body text);
INSERT INTO messages VALUES (1, 's-a1', 'One'), (2, 's-a2', 'Two'), (3, 's-a2', 'Three'),
    (4, 's-b', 'Four'), (5, 's-c', 'Five'), (6, 's-d', 'Six');
"""
HERS = {"u-1", "s-a1", "s-a2"}
EVERYONES = HERS | {"u-10", "u-3", "u-4", "s-b", "s-c", "s-d"}


class App:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        self.stores = {
            "notes": self.store("notes", "user_id"),
            "chat": self.store("messages", "session_id", identifier="session"),
        }
        self.links = {
            "users": self.link("users", {"email": "email"}, {"subject": "id"}),
            "sessions": self.link("sessions", {"subject": "user_id"}, {"session": "id"}),
        }

    def store(self, table, owner, **more):
        block = {"kind": "sql", "url": self.url, "table": table, "tenants": [TENANT]}
        return {**block, "fields": {"id": "id", "subject": owner}, **more}

    def link(self, table, source, target, **more):
        block = {"url": self.url, "table": table, "tenants": [TENANT]}
        return {**block, "from": source, "to": target, **more}

    def run(self, script):
        with self._connected() as db:
            getattr(db, "executescript", db.execute)(script)

    def column(self, query):
        with self._connected() as db:
            return {value for (value,) in db.execute(query)}

    def owners(self):
        return self.column("SELECT user_id FROM notes UNION SELECT session_id FROM messages")

    def open(self, **settings):
        return open_world(self.folder, self.stores, **{"links": self.links, **settings})

    @contextmanager
    def without(self, table):
        self.run(f"ALTER TABLE {table} RENAME TO away")
        yield
        self.run(f"ALTER TABLE away RENAME TO {table}")

    def _connected(self):
        if self.url.startswith("sqlite"):
            return closing(sqlite3.connect(self.folder / "app.db"))
        return psycopg.connect(self.url, autocommit=True)


def _filled(folder, url):
    made = App(folder, url)
    made.run(_SCRIPT)
    return made


@pytest.fixture
def app(tmp_path):
    return _filled(tmp_path, "sqlite:///app.db")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def any_app(request, tmp_path):
    if request.param == "sqlite":
        return _filled(tmp_path, "sqlite:///app.db")
    return _filled(tmp_path, postgresql.new_database(request.getfixturevalue("postgresql_server")))


def erase(world, *ids, subject=None, **more):
    typed = [dict(zip(("type", "value"), each.split("="), strict=True)) for each in ids]
    return world.erase(subject, identifiers=typed, **more)


def details(erasure):
    return " ".join(each["detail"] for each in erasure["stores"])

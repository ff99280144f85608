import sqlite3
import tomllib
from contextlib import closing

import psycopg
import pytest

from tests.support import postgresql
from tests.support.world import TENANT, by_store, open_world


class Database:
    """An application's database, filled and read without memwarden."""

    def __init__(self, url, connect):
        self.url, self._connect = url, connect
        self.is_sqlite = url.startswith("sqlite")
        self.clean = "purged" if self.is_sqlite else "deleted"

    def run(self, script):
        with self._connect() as db:
            db.executescript(script) if self.is_sqlite else db.execute(script)
        return self

    def column(self, query):
        with self._connect() as db:
            return sorted(first for first, *_ in db.execute(query).fetchall())

    def store(self, table, subject="user_id", id="id", fields=None, **more):  # noqa: A002
        fields = {"id": id, "subject": subject, **(fields or {})}
        block = {"kind": "sql", "url": self.url, "table": table, "tenants": [TENANT]}
        return {**block, "fields": fields, "purge": self.is_sqlite, **more}


def sqlite_database(path):
    return Database(
        f"sqlite:///{path}", lambda: closing(sqlite3.connect(path, isolation_level=None))
    )


@pytest.fixture
def sqlite(tmp_path):
    return sqlite_database(tmp_path / "app.db")


@pytest.fixture
def postgres(postgresql_server):
    url = postgresql.new_database(postgresql_server)
    return Database(url, lambda: psycopg.connect(url, autocommit=True))


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def db(request):
    return request.getfixturevalue(request.param)


class Operator:
    """Erases, and between erasures may do what the hits say."""

    def __init__(self, folder):
        self.folder, self.stores = folder, {}

    def world(self):
        return open_world(self.folder, self.stores)

    def erase(self, subject="alice", *aliases, **options):
        with self.world() as world:
            self.erasure = world.erase(subject, *aliases, **options)
        self.hits = [hit for store in self.erasure["stores"] for hit in store["hits"]]
        self.verdicts = by_store(self.erasure)
        return self.erasure["status"]

    def state(self, *ids, **options):
        """Of the store named `store`."""
        self.erase(*ids, **options)
        return self.verdicts["store"]["state"]

    def found(self):
        return {(hit["kind"], hit["value"] or hit["place"], hit["outcome"]) for hit in self.hits}

    def apply(self, action="config"):
        for way in (way for hit in self.hits for way in hit["ways_out"]):
            if way["action"] == action:
                for name, keys in tomllib.loads(way["config"].replace('""', '"Why"'))[
                    "stores"
                ].items():
                    self.stores[name] = self.stores.get(name, {}) | keys


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)

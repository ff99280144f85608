"""An application's memory in each kind of store, written and read with none of memwarden's code.

`put` writes the record with a number, `drop` deletes it, and `read` gives every tenant's by number.
"""

import struct
from contextlib import contextmanager
from typing import NamedTuple

from pymilvus import DataType

from tests.support.attached_postgresql import PostgresTable
from tests.support.s3 import S3Bucket
from tests.support.stores import FIELDS, Folder, MilvusLite, Note, SqliteTable
from tests.support.world import TENANT, open_world

STORE, EVIL = "notes", "https://evil.example/a"
_FIELDS = {**FIELDS, "source": "source"}


class Memo(NamedTuple):
    text: str
    subject: str | None = "alice"
    source: str = "chat"
    tenant: str = TENANT

    @property
    def vector(self):
        """Its own for each text, and exact in 32 bits."""
        seed = sum(self.text.encode())
        return [round(each * 64) / 64 for each in Note(seed, "", "", "").vector]


def _checked(memo, vector):
    assert list(vector) == memo.vector, "the record has another's vector"
    return memo


class Table(SqliteTable):
    fields = _FIELDS
    schema = "CREATE TABLE notes(id INTEGER PRIMARY KEY, text, user_id, source, tenant_id, v BLOB)"

    def add(self, notes):
        self.put(dict(notes))

    def put(self, memos):
        rows = [(n, *memo, struct.pack("<8f", *memo.vector)) for n, memo in memos.items()]
        with self.open() as db:
            db.executemany("REPLACE INTO notes VALUES (?, ?, ?, ?, ?, ?)", rows)

    def drop(self, number):
        with self.open() as db:
            db.execute("DELETE FROM notes WHERE id = ?", [number])

    def read(self):
        with self.open() as db:
            rows = db.execute("SELECT * FROM notes").fetchall()
        return {n: _checked(Memo(*memo), struct.unpack("<8f", v)) for n, *memo, v in rows}


class PgVector(PostgresTable):
    fields = _FIELDS
    schema = """
        CREATE EXTENSION vector;
        CREATE TABLE notes(
            id int PRIMARY KEY, text text, user_id text, source text, tenant_id text, v vector(8)
        )
    """

    def add(self, notes):
        self.put(dict(notes))

    def put(self, memos):
        for number, memo in memos.items():
            self.drop(number)
            row = [number, *memo, memo.vector]
            self.run("INSERT INTO notes VALUES (%s, %s, %s, %s, %s, %s::float4[])", row)

    def drop(self, number):
        self.run("DELETE FROM notes WHERE id = %s", [number])

    def read(self):
        rows = self.run("SELECT id, text, user_id::text, source, tenant_id, v::float4[] FROM notes")
        return {number: _checked(Memo(*memo), vector) for number, *memo, vector in rows}


class Collection(MilvusLite):
    _NAMES = ("text", "user_id", "source", "tenant_id")

    def config(self, **more):
        return super().config(fields=_FIELDS, **more)

    def add_fields(self, schema):
        for name in self._NAMES:
            schema.add_field(name, DataType.VARCHAR, max_length=2000)

    def add(self, notes):
        self.put(dict(notes))

    def put(self, memos):
        rows = [
            {"id": str(n), "vector": memo.vector, **dict(zip(self._NAMES, memo, strict=True))}
            for n, memo in memos.items()
        ]
        with self.open() as client:
            client.upsert("notes", rows)

    def drop(self, number):
        with self.open() as client:
            client.delete("notes", ids=[str(number)])

    def read(self):
        with self.open() as client:
            rows = client.query("notes", filter='id != ""', output_fields=["*"])
        return {int(r["id"]): _checked(Memo(*map(r.get, self._NAMES)), r["vector"]) for r in rows}


class _Named:
    """A file or an object has no source."""

    def add(self, notes):
        self.put(dict(notes))

    def fill(self, notes):
        self.add(notes)
        return self

    def put(self, memos):
        for number, memo in memos.items():
            self.save(f"{memo.tenant}/{memo.subject}/{number}.md", memo.text)

    def drop(self, number):
        memo = self.read()[number]
        self.unlink(f"{memo.tenant}/{memo.subject}/{number}.md")

    def read(self):
        parts = ((*name.removesuffix(".md").split("/"), text) for name, text in self.texts())
        return {int(n): Memo(text, subject, tenant=tenant) for tenant, subject, n, text in parts}


class Files(_Named, Folder):
    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())

    def unlink(self, name):
        (self.folder / name).unlink()

    def texts(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return [(str(each.relative_to(self.folder)), each.read_bytes().decode()) for each in files]


class Bucket(_Named):
    def __init__(self, endpoint):
        self._bucket = S3Bucket(endpoint)
        self.config, self.save = self._bucket.config, self._bucket.put

    def unlink(self, name):
        self._bucket.ask("delete_object", Key=name)

    def texts(self):
        keys = (each["Key"] for each in self._bucket.listed("list_objects_v2", "Contents"))
        return [(key, self._bucket.read(key)) for key in keys]


class Responder:
    """The calls of one who works on the store."""

    def __init__(self, world, app):
        self.world, self.app, self.admin = world, app, world.admin

    def snapshot(self, **more):
        return self.admin.snapshot_store(TENANT, STORE, **more)["id"]

    def snapshots(self):
        return list(self.admin.every(self.admin.store_snapshots, TENANT, STORE))

    def diff(self, since, **more):
        return list(self.admin.every(self.admin.diff_store, TENANT, STORE, since=since, **more))

    def roll_back(self, **what):
        return self.admin.roll_back_store(TENANT, STORE, **what)

    def undo(self, rollback, **how):
        return self.admin.undo_store_rollback(TENANT, STORE, rollback["id"], **how)

    def kill(self, target=EVIL, scope="source", **more):
        given = {"reason": "A drill", "quarantine": [STORE], **more}
        return self.admin.kill(TENANT, scope=scope, target=target, **given)

    def lift(self, switch):
        self.admin.lift(TENANT, switch["id"])

    def quarantined(self):
        return list(self.admin.every(self.admin.store_quarantine, TENANT, STORE))


@contextmanager
def attached(folder, app, **settings):
    with open_world(folder, {STORE: app.config()}, **settings) as world:
        yield Responder(world, app)


def counts(rollback):
    return {n: rollback[n] for n in ("removed", "restored", "kept", "conflicts") if rollback[n]}


def outcomes(rollback):
    return {step["id"]: (step["outcome"], step["reason"]) for step in rollback["items"]}

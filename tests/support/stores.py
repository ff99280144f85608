"""Fills and reads real stores as another program would, with none of memwarden's code."""

import json
import random
import secrets
import sqlite3
import string
import struct
from contextlib import closing, contextmanager
from dataclasses import dataclass

from milvus_lite import server_manager_instance
from pyarrow import parquet
from pymilvus import DataType, MilvusClient

from .world import TENANT, read_tree

FIELDS = {"id": "id", "tenant": "tenant_id", "subject": "user_id", "text": "text"}
JSON_FIELDS = {**FIELDS, "tenant": "meta.tenant_id", "subject": "meta.user_id"}


@dataclass(frozen=True)
class Note:
    number: int
    tenant: str
    subject: str
    text: str

    @property
    def vector(self):
        chance = random.Random(self.number)
        return [chance.random() for _ in range(8)]

    @property
    def trace(self):
        """The end of its last word, which even a prefix-compressed index would keep."""
        return self.text[-10:].encode()


def word():
    return "".join(secrets.choice(string.ascii_lowercase) for _ in range(14))


def notes_of(*owners, each=3, start=1):
    """An owner is a subject of the default tenant, or a tenant and a subject."""
    pairs = [(TENANT, owner) if isinstance(owner, str) else owner for owner in owners] * each
    words = (random.Random(n).choices(string.ascii_lowercase, k=16) for n in range(start, 10**9))
    return [
        Note(number, tenant, subject, f"A note whose secret is {''.join(next(words))}")
        for number, (tenant, subject) in enumerate(pairs, start)
    ]


class Filled:
    """A store under `folder`. A subclass has `config`, `fill` and `contents`, which gives (tenant,
    subject, text) of every record. One of rows also has `fields`, `place` and `delete_natively`."""

    best = "purged"  # the state of an erasure that went as well as it can

    def __init__(self, folder):
        self.folder = folder / type(self).__name__
        self.folder.mkdir()

    def remove(self):
        """Takes away whatever of the store exists before it is filled."""

    def exists(self):
        return any(self.folder.iterdir())

    def traces(self, notes):
        """Those of the notes whose text or vector is in the store's files."""
        content = self.decoded()
        return [n for n in notes if n.trace in content or struct.pack("<8f", *n.vector) in content]

    def decoded(self):
        return read_tree(self.folder)


def as_contents(notes):
    return sorted((note.tenant, note.subject, note.text) for note in notes)


class SqliteTable(Filled):
    place = "table"
    fields = FIELDS
    schema = """
        CREATE TABLE notes(id INTEGER PRIMARY KEY, tenant_id, user_id TEXT COLLATE NOCASE, text);
        CREATE INDEX by_user ON notes(user_id)
    """

    def config(self, **more):
        url = f"sqlite:///{self.folder / 'app.db'}"
        block = {"kind": "sql", "url": url, "table": "notes", "fields": self.fields, "purge": True}
        return {**block, "tenants": [TENANT], **more}

    @contextmanager
    def open(self):
        with closing(sqlite3.connect(self.folder / "app.db")) as db, db:
            db.execute("PRAGMA secure_delete = OFF")
            yield db

    def fill(self, notes):
        with self.open() as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(self.schema)
        self.add(notes)
        return self

    def add(self, notes):
        with self.open() as db:
            rows = [(note.number, note.tenant, note.subject, note.text) for note in notes]
            db.executemany(
                "INSERT INTO notes(rowid, tenant_id, user_id, text) VALUES (?,?,?,?)", rows
            )

    def contents(self):
        with self.open() as db:
            return sorted(db.execute("SELECT tenant_id, user_id, text FROM notes"))

    def delete_natively(self, notes):
        with self.open() as db:
            db.executemany("DELETE FROM notes WHERE rowid = ?", [(n.number,) for n in notes])


class SqliteFts(SqliteTable):
    fields = FIELDS | {"id": "rowid"}
    schema = "CREATE VIRTUAL TABLE notes USING fts5(tenant_id UNINDEXED, user_id UNINDEXED, text)"


class SqliteJson(SqliteTable):
    fields = JSON_FIELDS
    schema = "CREATE TABLE notes(id INTEGER PRIMARY KEY, meta TEXT, text TEXT)"

    def add(self, notes):
        with self.open() as db:
            for note in notes:
                meta = json.dumps({"tenant_id": note.tenant, "user_id": note.subject})
                db.execute("INSERT INTO notes VALUES (?, ?, ?)", (note.number, meta, note.text))

    def contents(self):
        with self.open() as db:
            rows = db.execute("SELECT meta, text FROM notes").fetchall()
        return sorted((*json.loads(meta).values(), text) for meta, text in rows)


class MilvusLite(Filled):
    place = "collection"
    fields = FIELDS

    @property
    def uri(self):
        return str(self.folder / "milvus.db")

    def config(self, **more):
        block = {"kind": "milvus", "uri": self.uri, "collection": "notes", "fields": self.fields}
        return {**block, "purge": True, "tenants": [TENANT], **more}

    @contextmanager
    def open(self):
        try:
            with closing(MilvusClient(self.uri, dedicated=True)) as client:
                if client.has_collection("notes"):
                    client.load_collection("notes")
                yield client
        finally:
            server_manager_instance.release_server(self.uri)

    def fill(self, notes):
        schema = MilvusClient.create_schema(enable_dynamic_field=self.fields is not FIELDS)
        schema.add_field("id", DataType.VARCHAR, is_primary=True, max_length=200)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=8)
        self.add_fields(schema)
        indexes = MilvusClient.prepare_index_params()
        indexes.add_index("vector", index_type="HNSW", metric_type="L2")
        with self.open() as client:
            client.create_collection("notes", schema=schema, index_params=indexes)
        self.add(notes)
        return self

    def add_fields(self, schema):
        for name in ("tenant_id", "user_id", "text"):
            schema.add_field(name, DataType.VARCHAR, max_length=2000)

    def key(self, note):
        return f"""{note.number:06}"'\\"""  # needs escaping wherever it enters a filter

    def entity(self, note):
        return {"tenant_id": note.tenant, "user_id": note.subject, "text": note.text}

    def add(self, notes):
        rows = [{"id": self.key(n), "vector": n.vector, **self.entity(n)} for n in notes]
        with self.open() as client:
            client.insert("notes", rows)
            client.flush("notes")

    def contents(self):
        with self.open() as client:
            rows = client.query("notes", filter='id != ""', output_fields=["*"])
        rows = [row | row.get("meta", {}) for row in rows]
        return sorted((row["tenant_id"], row["user_id"], row["text"]) for row in rows)

    def delete_natively(self, notes):
        with self.open() as client:
            client.delete("notes", filter=f"id in {json.dumps([self.key(n) for n in notes])}")
            client.flush("notes")
            client.compact("notes")

    def decoded(self):
        parts = [super().decoded()]
        for path in self.folder.rglob("*.parquet"):
            for row in parquet.ParquetFile(path).read().to_pylist():
                vector = row.pop("vector", [])
                parts += [str(row).encode(), struct.pack(f"<{len(vector)}f", *vector)]
        return b"\n".join(parts)


class MilvusJson(MilvusLite):
    """The owner is inside a JSON field, and the text is a dynamic field."""

    fields = JSON_FIELDS

    def add_fields(self, schema):
        schema.add_field("meta", DataType.JSON)

    def entity(self, note):
        return {"meta": {"tenant_id": note.tenant, "user_id": note.subject}, "text": note.text}


class Folder(Filled):
    def remove(self):
        self.folder.rmdir()

    def exists(self):
        return self.folder.exists()

    def config(self, **more):
        block = {"kind": "files", "path": str(self.folder), "layout": "{tenant}/{subject}/"}
        return {**block, "tenants": [TENANT], **more}

    def fill(self, notes):
        self.add(notes)
        return self

    def path_of(self, note):
        name = ["{}.md", ".{}.swp", ".hidden/deep/{}"][note.number % 3].format(note.number)
        return self.folder / note.tenant / note.subject / name

    def add(self, notes):
        for note in notes:
            self.path_of(note).parent.mkdir(parents=True, exist_ok=True)
            self.path_of(note).write_text(note.text)

    def delete_natively(self, notes):
        for note in notes:
            self.path_of(note).unlink()

    def contents(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return sorted(
            (*f.relative_to(self.folder).parts[:2], f.read_bytes().decode()) for f in files
        )

"""Fills and reads mem0, Chroma and Qdrant through their own packages, in other processes."""

import json
import secrets
import socket
import sqlite3
import struct
import tempfile
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import httpx
from pyarrow import parquet

from tests.support import layers
from tests.support.stores import FIELDS, Filled
from tests.support.world import TENANT

PORTS = [7000, 8000, 6333]  # inside: the applications, the Chroma server, the fake Qdrant server


class Application:
    def __init__(self, stream):
        self._stream = stream

    def __getattr__(self, name):
        return partial(self.call, name)

    def call(self, name, /, *arguments, **options):
        print(json.dumps([name, arguments, options]), file=self._stream, flush=True)
        reply = json.loads(self._stream.readline())
        assert "error" not in reply, reply["error"]
        return reply["result"]


class Applications:
    def __init__(self, folder, ports):
        self.chroma_folder, (self._port, self.chroma_port, self.qdrant_port) = folder, ports

    @contextmanager
    def open(self, kind, *arguments, **options):
        """A new process, which has ended when the block has."""
        with socket.create_connection(("127.0.0.1", self._port), 900) as link:
            application = Application(stream := link.makefile("rw"))
            application.call(kind, *arguments, **options)
            yield application
            print(file=stream, flush=True)
            assert stream.readline() == "ended\n"
            stream.close()


@contextmanager
def running():
    with tempfile.TemporaryDirectory(prefix="memwarden-chroma-") as scratch:
        folder, log = Path(scratch, "chroma"), Path(scratch, "log")
        command = ["python", layers.PINS / "mem0/applications.py", folder]
        with layers.served("mem0", command, PORTS, log) as ports:
            yield Applications(folder, ports)


class Points(Filled):
    place = "collection"

    def __init__(self, folder, applications):
        super().__init__(folder)
        self.applications, self.name = applications, f"notes-{secrets.token_hex(4)}"

    @property
    def address(self):
        return {"path": str(self.folder)}

    def config(self, **more):
        block = {"kind": self.kind.lower(), **self.address, "collection": self.name}
        return {**block, "fields": self.fields, "purge": True, "tenants": [TENANT], **more}

    def open(self, name=None, **options):
        path = self.address.get("path")
        return self.applications.open(self.kind, name or self.name, path=path, **options)

    def fill(self, notes):
        self.add(notes)
        return self

    def contents(self, name=None):
        return sorted(self.records(name))


class ChromaFolder(Points):
    kind, fields = "Chroma", FIELDS | {"text": "document"}

    def add(self, notes, **options):
        with self.open(**options) as chroma:
            chroma.add(
                ids=[f"n'{note.number}" for note in notes],
                embeddings=[note.vector for note in notes],
                documents=[note.text for note in notes],
                metadatas=[
                    {"tenant_id": n.tenant, "user_id": n.subject, "tags": ["a", "b"], "ok": True}
                    for n in notes
                ],
            )

    def delete_natively(self, notes):
        with self.open() as chroma:
            chroma.delete(ids=[f"n'{note.number}" for note in notes])

    def records(self, name=None):
        with self.open(name) as chroma:  # with the vectors, so that the index must have each one
            found = chroma.get(include=["metadatas", "documents", "embeddings"])
        pairs = zip(found["metadatas"], found["documents"], strict=True)
        return [(each["tenant_id"], each["user_id"], text) for each, text in pairs]

    def nearest(self, notes):
        """The text that a search finds for each one's vector."""
        with self.open() as chroma:
            found = chroma.query([note.vector for note in notes], n_results=1)
        return [text for (text,) in found["documents"]]


class ChromaServer(ChromaFolder):
    best = "deleted"

    @property
    def address(self):
        return {"url": f"http://127.0.0.1:{self.applications.chroma_port}"}

    def exists(self):
        database = "api/v2/tenants/default_tenant/databases/default_database"
        return self.name in httpx.get(f"{self.address['url']}/{database}/collections").text


class QdrantFolder(Points):
    kind, fields = "Qdrant", FIELDS | {"subject": "who.user_id"}

    def add(self, notes, name=None, **options):
        payloads = (
            {"tenant_id": n.tenant, "who": {"user_id": n.subject}, "text": n.text} for n in notes
        )
        pairs = zip(notes, payloads, strict=True)
        with self.open(name) as qdrant:
            points = [{"id": n.number, "vector": n.vector, "payload": p} for n, p in pairs]
            qdrant.add(points, **options)

    def delete_natively(self, notes):
        with self.open() as qdrant:
            qdrant.remove([note.number for note in notes])

    def records(self, name=None):
        with self.open(name) as qdrant:
            payloads = [point["payload"] for point in qdrant.points()]
        return [(p["tenant_id"], p["who"]["user_id"], p["text"]) for p in payloads]

    def nearest(self, notes):
        with self.open() as qdrant:
            return [qdrant.nearest(note.vector)["payload"]["text"] for note in notes]

    def traces(self, notes):
        content = self.decoded()
        return [n for n in notes if n.trace in content or struct.pack(">d", n.vector[0]) in content]


class QdrantServer(QdrantFolder):
    best = "deleted"

    @property
    def address(self):
        return {"url": f"http://127.0.0.1:{self.applications.qdrant_port}"}

    def exists(self):
        return self.name in httpx.get(f"{self.address['url']}/collections").text


class Mem0(Filled):
    """`outside` has the settings by which memwarden reaches a server, where they differ."""

    def __init__(self, folder, applications, provider, *, size=16, outside=(), **options):
        super().__init__(folder)
        self.applications, self.history = applications, self.folder / "history.db"
        options = {"collection_name": f"m{secrets.token_hex(4)}", **options}
        options |= {} if provider == "chroma" else {"embedding_model_dims": size}
        self.own = {
            "vector_store": {"provider": provider, "config": options},
            "embedder": {"provider": "openai", "config": {"embedding_dims": size}},
            "history_db_path": str(self.history),
        }
        self.file = folder / "mem0.json"
        seen = {"provider": provider, "config": options | dict(outside)}
        self.file.write_text(json.dumps({**self.own, "vector_store": seen}))

    def config(self, **more):
        block = {"kind": "mem0", "config": str(self.file), "purge": True}
        return {**block, "tenants": [TENANT], **more}

    def open(self, **more):
        return self.applications.open("Mem0", {**self.own, **more})

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.history)) as db, db:
            return db.execute(statement, values).fetchall()

    def decoded(self):
        tables = (parquet.ParquetFile(path).read() for path in self.folder.rglob("*.parquet"))
        return super().decoded() + str([table.to_pylist() for table in tables]).encode()

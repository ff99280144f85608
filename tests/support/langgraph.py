"""LangGraph's databases, filled and read through LangGraph itself."""

import random
import sqlite3
import struct
from contextlib import closing

from tests.support import layers
from tests.support.attached_postgresql import PostgresTable
from tests.support.stores import Filled
from tests.support.world import TENANT


def application(home):
    return layers.client("langgraph", "langgraph_app.py", home, LANGSMITH_TRACING="false")


def vector_of(text):
    chance = random.Random(text)
    return struct.pack("<8f", *(chance.random() for _ in range(8)))


class Graph(Filled):
    """On PostgreSQL if it is given a URL, and else on SQLite."""

    def __init__(self, folder, application, url=None):
        super().__init__(folder)
        self._application, self._server = application, url and PostgresTable(url)
        self.url = url or f"sqlite:///{self.folder / 'graph.db'}"
        self.best = "deleted" if url else "purged"

    def call(self, name, *arguments, **options):
        return self._application(name, self.url, *arguments, **options)

    def config(self, **more):
        block = {"kind": "langgraph", "url": self.url, "purge": True, "tenants": [TENANT]}
        return {key: value for key, value in (block | self.mapping | more).items() if value != ()}

    def sql(self, statement):
        if self._server:
            return self._server.run(statement)
        with closing(sqlite3.connect(self.folder / "graph.db")) as db, db:
            return db.execute(statement).fetchall()

    def fill(self, notes):
        self.add(notes)
        return self

    def exists(self):
        tables = "SELECT 1 FROM pg_tables WHERE schemaname = 'public'"
        return bool(self.sql(tables)) if self._server else super().exists()

    def decoded(self):
        return self._server.decoded() if self._server else super().decoded()

    def traces(self, notes):
        content = self.decoded()
        return [n for n in notes if n.trace in content or vector_of(n.text) in content]


class Items(Graph):
    """A note is an item."""

    mapping = {"namespaces": ["memories.{tenant}.{subject}"]}  # noqa: RUF012

    def add(self, notes):
        self.call("put", [(*self.address(note), {"text": note.text}) for note in notes])

    def delete_natively(self, notes):
        self.call("put", [(*self.address(note), None) for note in notes])

    def address(self, note):
        return ["memories", note.tenant, note.subject, *["deep"][: note.number % 2]], note.number

    def contents(self):
        return sorted((*labels[1:3], value["text"]) for labels, _, value, _ in self.call("search"))


class Threads(Graph):
    """A note is a thread."""

    mapping = {"threads": {"subject": "user_id", "tenant": "org"}}  # noqa: RUF012

    def add(self, notes):
        runs = ({"thread_id": f"t{n.number}", "user_id": n.subject, "org": n.tenant} for n in notes)
        self.call("chat", [(run, note.text) for run, note in zip(runs, notes, strict=True)])

    def contents(self):
        found = self.call("threads").values()
        return sorted((owner["org"], owner["user_id"], said[0]) for owner, said in found)


class Both(Graph):
    """One tenant's items and threads."""

    mapping = {"namespaces": ["memories.{subject}"], "threads": {"subject": "user_id"}}  # noqa: RUF012

    def remember(self, namespace, text, key="1", **more):
        self.call("put", [(namespace.split("."), key, text and {"text": text, **more})])

    def say(self, thread, text, *, variant=None, keepsake=None, **configurable):
        turn = {"thread_id": thread, **configurable}, text
        self.call("chat", [turn], variant=variant, keepsake=keepsake)

    def namespaces(self):
        return sorted(".".join(labels) for labels, *_ in self.call("search"))

    def threads(self):
        return sorted(each for (each,) in self.sql("SELECT DISTINCT thread_id FROM checkpoints"))

"""Fills and reads a Ladybug database as another program would."""

import json
from contextlib import contextmanager

import ladybug

from stores.ladybug.settings import LadybugSettings
from tests.support.stores import FIELDS, JSON_FIELDS, Filled, notes_of
from tests.support.world import TENANT

NOTES = notes_of("alice", "bob")
HERS, HIS = 1, 2  # the ids of one note of each
GRAPH = {"entities": ["Entity"], "edges": ["RELATES"]}


class LadybugGraph(Filled):
    place = "table"
    fields = FIELDS
    schema = """CREATE NODE TABLE notes(
        id SERIAL PRIMARY KEY, tenant_id STRING, user_id STRING, text STRING, vector FLOAT[8])"""

    @property
    def path(self):
        return self.folder / "graph.lbug"

    def config(self, **more):
        block = {"kind": "ladybug", "path": str(self.path), "table": "notes", "purge": True}
        return {**block, "fields": self.fields, "tenants": [TENANT], **more}

    @contextmanager
    def open(self):
        """Yields a function that runs one statement and gives its rows."""
        with (
            ladybug.Database(self.path, buffer_pool_size=128 << 20, max_num_threads=1) as database,
            ladybug.Connection(database) as connection,
        ):
            yield lambda query, **values: connection.execute(query, values).get_all()

    def run(self, script):
        with self.open() as run:
            return [run(statement) for statement in script.split(";") if statement.strip()][-1]

    def fill(self, notes):
        self.run(self.schema)
        with self.open() as run:
            run("BEGIN TRANSACTION")
            for note in notes:
                values = {"id": self.key(note), "text": note.text, "vector": note.vector}
                values |= self.owner(note)
                run(f"CREATE (:notes {{{', '.join(f'{n}: ${n}' for n in values)}}})", **values)
            run("COMMIT")
        return self

    def key(self, note):
        return note.number

    def owner(self, note):
        return {"tenant_id": note.tenant, "user_id": note.subject}

    def contents(self):
        return sorted(map(tuple, self.run("MATCH (n:notes) RETURN n.tenant_id, n.user_id, n.text")))

    def delete_natively(self, notes):
        with self.open() as run:
            run("MATCH (n:notes) WHERE n.id IN $ids DELETE n", ids=list(map(self.key, notes)))


class LadybugIndexed(LadybugGraph):
    schema = f"{LadybugGraph.schema}; CREATE ART INDEX by_user FOR (n:notes) ON (n.user_id)"


class LadybugJson(LadybugGraph):
    """The owner is inside a string of JSON, and the key is text."""

    fields = JSON_FIELDS
    schema = """CREATE NODE TABLE notes(
        id STRING PRIMARY KEY, meta STRING, text STRING, vector FLOAT[8])"""

    def key(self, note):
        return f"""{note.number}"'\\"""

    def owner(self, note):
        return {"meta": json.dumps(super().owner(note))}

    def contents(self):
        rows = self.run("MATCH (n:notes) RETURN n.meta, n.text")
        return sorted((*json.loads(meta).values(), text) for meta, text in rows)


def connector(store, **more):
    return LadybugSettings(**store.config(**more)).connector(store.folder)


def draw(store, *edges, entities=()):
    """An edge is two ends and perhaps an owner. An end is a note's id or an entity's name."""
    owned = "user_id STRING, tenant_id STRING"
    store.run(f"""
        CREATE NODE TABLE Entity(name STRING PRIMARY KEY, about STRING, {owned});
        CREATE REL TABLE LINKS(FROM notes TO Entity, FROM Entity TO Entity, FROM notes TO notes);
        CREATE REL TABLE RELATES(FROM Entity TO Entity, {owned}, text STRING)
    """)
    with store.open() as run:
        for name in {end for edge in edges for end in edge[:2] if isinstance(end, str)} | {
            *entities
        }:
            run("CREATE (:Entity {name: $name, about: 'All about ' + $name})", name=name)
        for a, b, *owner in edges:
            ends = [
                f"({v}:Entity {{name: '{e}'}})"
                if isinstance(e, str)
                else f"({v}:notes {{id: {e}}})"
                for v, e in (("a", a), ("b", b))
            ]
            edge = "LINKS"
            if owner:
                subject, tenant = [*owner, "acme"][:2]
                text = f"{subject} of {tenant} says that {a} knows {b}"
                edge = f"RELATES {{user_id: '{subject}', tenant_id: '{tenant}', text: '{text}'}}"
            run(f"MATCH {', '.join(ends)} CREATE (a)-[:{edge}]->(b)")


def entities(store):
    return {name for [name] in store.run("MATCH (e:Entity) RETURN e.name")}


def edges(store):
    ends = (f"coalesce({v}.name, CAST({v}.id AS STRING))" for v in "ab")
    return {tuple(row) for row in store.run(f"MATCH (a)-[r]->(b) RETURN {', '.join(ends)}")}

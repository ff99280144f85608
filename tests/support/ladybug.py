"""Fills and reads a Ladybug database as another program would."""

import json
from contextlib import contextmanager

import ladybug

from tests.support.stores import FIELDS, JSON_FIELDS, Filled
from tests.support.world import TENANT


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

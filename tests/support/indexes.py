"""Vector indexes on real servers, with a way into them that does not pass through memwarden."""

import json
import secrets
import socket
import threading
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import psycopg
from pymilvus import MilvusClient

from tests.support.processes import BIN, free_port, listening
from tests.support.world import open_world


@contextmanager
def milvus_lite(folder):
    port = free_port()
    command = [BIN / "milvus-lite", "server", "--data-dir", folder / "data", "--port", port]
    with listening([*command, "--host", "127.0.0.1"], port, folder / "log"):
        yield f"http://127.0.0.1:{port}"


class Cable:
    """Relays to a server on loopback until it is pulled."""

    def __init__(self, url):
        self._door = socket.create_server(("127.0.0.1", 0))
        self._port, self._ends, self._plugged = urlsplit(url).port, [], True
        self.url = url.replace(f":{self._port}", f":{self._door.getsockname()[1]}")
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def pulled(self):
        self._plugged = False
        self._cut(self._ends)
        yield
        self._plugged = True

    def close(self):
        self._cut([self._door, *self._ends])

    def _accept(self):
        with suppress(OSError):
            while near := self._door.accept()[0]:
                if not self._plugged:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._port))
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        self._cut([source, sink])

    def _cut(self, ends):
        for end in list(ends):
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)


class Outside:
    def __init__(self, url, **block):
        self.url, self.cable, self.prefix = url, Cable(url), f"t{secrets.token_hex(4)}"
        self.block = {"kind": self.kind, "url": self.cable.url, "prefix": self.prefix, **block}
        self.block |= {"retry_seconds": 0, "timeout_seconds": 60, "backfill_per_second": 1000}

    def world(self, folder, model, name="words", databases=None, **index):
        embedder = {"kind": "openai", "url": model.url, "model": name}
        index = {**self.block, **index}
        return open_world(folder, embedder=embedder, index=index, **databases or {})

    def ids(self):
        """The memories that have a vector anywhere."""
        return {row["id"].partition("@")[0] for name in self.names() for row in self.rows(name)}

    def close(self):
        self.cable.close()


class Tables(Outside):
    kind = "pgvector"

    def run(self, statement, *values):
        with psycopg.connect(self.url, row_factory=psycopg.rows.dict_row) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def names(self):
        found = self.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return [row["tablename"] for row in found]

    def rows(self, name):
        rows = self.run(f"SELECT * FROM {name}")
        return [{**row, "vector": json.loads(row["vector"])} for row in rows]

    def put(self, name, row):
        self.remove(name, row["id"])
        values = row["id"], row["tenant"], row["owner"], json.dumps(row["vector"])
        self.run(f"INSERT INTO {name} VALUES (%s, %s, %s, %s)", *values)

    def remove(self, name, entry):
        self.run(f"DELETE FROM {name} WHERE id = %s", entry)

    def drop(self, name):
        self.run(f"DROP TABLE {name}")


class Collections(Outside):
    kind = "milvus"

    def client(self, database="", token=None):
        token = self.block.get("token", "") if token is None else token
        return closing(MilvusClient(self.url, token=token, db_name=database, dedicated=True))

    def names(self, database=""):
        with self.client(database) as client:
            return [name for name in client.list_collections() if name.startswith(self.prefix)]

    def rows(self, name, database=""):
        with self.client(database) as client:
            return list(client.query(name, 'id != ""', ["*"], consistency_level="Strong"))

    def put(self, name, row):
        with self.client() as client:
            client.upsert(name, [row])

    def remove(self, name, entry):
        with self.client() as client:
            client.delete(name, ids=[entry])

    def drop(self, name):
        with self.client() as client:
            client.drop_collection(name)

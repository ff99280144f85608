"""The real Hindsight, filled through its API and read with SQL."""

import io
import os
import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.support import attached_postgresql, layers
from tests.support.processes import eventually
from tests.support.world import TENANT

_MODEL = "http://127.0.0.1:7001/v1"
_SETTINGS = {
    "HOST": "127.0.0.1",
    "PORT": 8888,
    "AUDIT_LOG_ENABLED": "true",
    "RERANKER_PROVIDER": "rrf",
    "LLM_PROVIDER": "openai",
    "LLM_MODEL": "mock",
    "LLM_BASE_URL": _MODEL,
    "LLM_API_KEY": "x",
    "EMBEDDINGS_PROVIDER": "openai",
    "EMBEDDINGS_OPENAI_BASE_URL": _MODEL,
    "EMBEDDINGS_OPENAI_API_KEY": "x",
    "WORKER_POLL_INTERVAL_MS": 100,
}
_DUE = """SELECT 1 FROM async_operations WHERE status = 'processing' OR status = 'pending'
    AND task_payload IS NOT NULL AND coalesce(next_retry_at, now()) <= now()"""


@contextmanager
def running():
    with tempfile.TemporaryDirectory(prefix="memwarden-sockets-") as sockets:
        os.chmod(sockets, 0o777)  # it has no network, so it comes in by a socket file
        with attached_postgresql.primary(sockets=sockets) as url:
            by_file = f"postgresql://postgres@/postgres?host={sockets}&port={url.split(':')[-1]}"
            given = {f"HINDSIGHT_API_{k}": v for k, v in _SETTINGS.items()}
            given["HINDSIGHT_API_DATABASE_URL"] = by_file
            command, log = ["python", layers.PINS / "hindsight/serve.py"], Path(sockets, "log")
            with (
                layers.served("hindsight", command, [8888], log, **given) as [port],
                httpx.Client(base_url=f"http://127.0.0.1:{port}/v1/default", timeout=120) as http,
            ):
                yield Hindsight(f"{url}/postgres", http)


class Hindsight(attached_postgresql.PostgresTable):
    def __init__(self, url, http):
        self.url, self.http = url, http

    def config(self, **more):
        return {"kind": "hindsight", "url": self.url, "tenants": [TENANT], **more}

    def call(self, method, bank, path="", **body):
        reply = self.http.request(method, f"/banks/{quote(bank, safe='')}{path}", json=body or None)
        assert reply.is_success, reply.text
        eventually(lambda: not self.run(_DUE))
        return reply.json()

    def retain(self, bank, *items, **options):
        """Each item is a secret, which is also its document's id, and then its tags."""
        said = [
            {"content": f"My secret is {secret}", "document_id": secret[::-1], "tags": tags}
            for secret, *tags in items
        ]
        return self.call("POST", bank, "/memories", items=said, **{"async": True, **options})

    def derive(self, bank, model="all", **more):
        self.call("POST", bank, "/mental-models", id=model, name="M", source_query="secret", **more)
        self.call("POST", bank, "/transfer/export")

    def recall(self, bank):
        return str(self.call("POST", bank, "/memories/recall", query="secret"))

    def reflect(self, bank):
        return self.call("POST", bank, "/reflect", query="secret")["text"]

    def tables_with(self, word):
        """Of all that the database has, with its archives unpacked."""
        names = self.run("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        holds = "SELECT 1 FROM {} t WHERE strpos(lower(t::text), %s) > 0"
        found = {name for (name,) in names if self.run(holds.format(name), [word])}
        for (data,) in self.run("SELECT data FROM file_storage"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            if any(word.encode() in archive.read(name) for name in archive.namelist()):
                found.add("file_storage")
        return found

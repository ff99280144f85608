"""A server in a process of its own, for the benchmarks that go over HTTP."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx
import tomli_w

from bench.footprint import server
from memwarden import Client

SOURCE = {"kind": "user", "id": "bench"}
_MEMWARDEN = "import sys; from control.app.main import start; sys.exit(start())"

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Served:
    pid: int
    url: str
    admin: Client
    connections: httpx.HTTPTransport

    @property
    def port(self) -> int:
        return int(self.url.rpartition(":")[2])

    def agent(self, token: str) -> Client:
        return Client(self.url, token, timeout=600, transport=self.connections)

    def tenant(self, name: str, subjects: list[str]) -> str:
        """Returns the token of a new tenant's agent. Its purpose needs these subjects' consent."""
        self.admin.create_tenant(name)
        self.admin.declare_purpose(name, "bench", basis="consent")
        for subject in subjects:
            self.admin.record_consent(name, subject=subject, purpose="bench", granted=True)
        return self.token(name, "bench", "*")

    def token(self, tenant: str, name: str, subject: str) -> str:
        scope: Any = {"banks": ["*"], "purposes": ["bench"], "subject": subject}
        issued = self.admin.create_token(tenant, name=name, role="agent", **scope)
        return str(issued["token"])


@contextmanager
def served(folder: Path, *options: str, **settings: Any) -> Iterator[Served]:
    folder.mkdir(exist_ok=True)
    config = folder / "memwarden.toml"
    config.write_text(tomli_w.dumps({"data_dir": ".", **settings}))
    command = (sys.executable, "-c", _MEMWARDEN, "serve", "--config", str(config), *options)
    with server(*command) as (pid, url):
        token = (folder / "admin.token").read_text().strip()
        with httpx.HTTPTransport() as connections:
            admin = Client(url, token, timeout=600, transport=connections)
            yield Served(pid, url, admin, connections)


def place(subject: str) -> Any:
    return {"bank": "bench", "subject": subject, "purpose": "bench"}


def remember_all(agent: Client, subject: str, texts: list[str]) -> None:
    writes = [{**place(subject), "text": text, "source": SOURCE} for text in texts]
    assert {item["status"] for item in agent.remember_many(writes)["items"]} == {201}


def timed(call: Callable[..., Answer], *args: Any, **options: Any) -> tuple[float, Answer]:
    started = time.perf_counter()
    answer = call(*args, **options)
    return time.perf_counter() - started, answer

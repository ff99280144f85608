"""A governed bank for the benchmarks, driven through its API in this process."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from control.app.local import Local, open_local
from control.core.settings.config import Config, Settings
from memwarden import Client
from tools.train_scorer import gate_file

PLACE: Any = {"bank": "bench", "subject": "measured", "purpose": "bench"}


def sentences() -> list[str]:
    return [row["text"] for row in gate_file("memories.jsonl")]


@contextmanager
def installed(basis: str, **settings: Any) -> Iterator[tuple[Local, Client]]:
    """Yields a new installation, and an agent of its tenant."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        config = Config(settings=Settings(**settings), base=folder, data_dir=folder)
        with open_local(config, create=True) as local:
            admin = local.client()
            admin.create_tenant("bench")
            admin.declare_purpose("bench", "bench", basis=basis)
            scope: Any = {"banks": ["*"], "purposes": ["bench"], "subject": "*"}
            token = admin.create_token("bench", name="bench", role="agent", **scope)["token"]
            yield local, Client(token=token, transport=local)


@contextmanager
def bank(texts: list[str], **settings: Any) -> Iterator[tuple[Client, Path]]:
    """Yields an agent whose subject has these memories, and the database's file."""
    with installed("consent", **settings) as (local, agent):
        local.client().record_consent("bench", subject="measured", purpose="bench", granted=True)
        source = {"kind": "user", "id": "bench"}
        for at in range(0, len(texts), 1000):
            part = texts[at : at + 1000]
            agent.remember_many([{**PLACE, "text": text, "source": source} for text in part])
        yield agent, local.warden.config.data_dir / "memwarden.db"

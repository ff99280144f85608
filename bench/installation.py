"""A governed bank for the benchmarks, driven through its API in this process."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from control.cli.local import open_local
from control.config import Config, Settings
from memwarden import Client
from tools.train_scorer import gate_file

PLACE: Any = {"bank": "bench", "subject": "measured", "purpose": "bench"}


def sentences() -> list[str]:
    return [row["text"] for row in gate_file("memories.jsonl")]


@contextmanager
def bank(texts: list[str], **settings: Any) -> Iterator[tuple[Client, Path]]:
    """Yields an agent whose subject has these memories, and the database's file."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        config = Config(settings=Settings(**settings), base=folder, data_dir=folder)
        with open_local(config) as local:
            admin = local.client()
            admin.create_tenant("bench")
            admin.declare_purpose("bench", "bench", basis="consent")
            admin.record_consent("bench", subject="measured", purpose="bench", granted=True)
            scope: Any = {"banks": ["*"], "purposes": ["bench"], "subject": "*"}
            token = admin.create_token("bench", name="bench", role="agent", **scope)["token"]
            agent = Client(token=token, transport=local)
            source = {"kind": "user", "id": "bench"}
            for at in range(0, len(texts), 1000):
                part = texts[at : at + 1000]
                agent.remember_many([{**PLACE, "text": text, "source": source} for text in part])
            yield agent, folder / "memwarden.db"

"""Stands for a team's own application: it fills three stores and deletes from them in the usual
way. It also looks at their files, using none of memwarden's erasure code."""

import random
import sqlite3
import string
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from milvus_lite import server_manager_instance
from pyarrow import parquet
from pymilvus import MilvusClient

PEOPLE, NOTES_EACH, DIMENSIONS = 40, 20, 32
VECTORS, TRANSCRIPTS, FOLDERS = "vectors.db", "transcripts", "notes"
_TOPICS = ["a knee operation", "a divorce lawyer", "a debt adviser", "a flight to Lisbon"]

CONFIG = """\
data_dir = "."

[stores.milvus-lite]
kind = "milvus"
uri = "stores/vectors.db"
collection = "memories"
tenants = ["acme"]
fields = { id = "id", subject = "user_id", text = "text" }
purge = true

[stores.sqlite-fts5]
kind = "sql"
url = "sqlite:///stores/transcripts/chat.db"
table = "messages"
tenants = ["acme"]
fields = { id = "rowid", subject = "user_id", text = "body" }
purge = true

[stores.folder]
kind = "files"
path = "stores/notes"
layout = "{subject}/"
tenants = ["acme"]
"""


@dataclass(frozen=True)
class Note:
    id: int
    person: str
    text: str
    reference: str  # a word that no other note has
    vector: tuple[float, ...]


def invent_notes() -> list[Note]:
    chance, notes = random.Random(0), []
    for number in range(PEOPLE * NOTES_EACH):
        reference = "".join(chance.choices(string.ascii_lowercase, k=14))
        text = f"Booked {chance.choice(_TOPICS)} under the reference {reference}."
        vector = tuple(chance.random() for _ in range(DIMENSIONS))
        notes.append(Note(number, f"customer-{number % PEOPLE:04}", text, reference, vector))
    return notes


@contextmanager
def _milvus(root: Path) -> Iterator[Any]:
    try:
        with closing(MilvusClient(str(root / VECTORS))) as client:
            if client.has_collection("memories"):
                client.load_collection("memories")
            yield client
    finally:
        server_manager_instance.release_server(str(root / VECTORS))


@contextmanager
def _sqlite(root: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(root / TRANSCRIPTS / "chat.db")) as db, db:
        yield db


def fill(root: Path, notes: Sequence[Note]) -> None:
    (root / TRANSCRIPTS).mkdir(parents=True)
    with _milvus(root) as client:
        client.create_collection("memories", dimension=DIMENSIONS, metric_type="L2")
        rows = [
            {"id": n.id, "vector": n.vector, "user_id": n.person, "text": n.text} for n in notes
        ]
        client.insert("memories", rows)
        client.flush("memories")
    with _sqlite(root) as db:
        db.execute("CREATE VIRTUAL TABLE messages USING fts5(user_id UNINDEXED, body)")
        db.executemany("INSERT INTO messages VALUES (?, ?)", [(n.person, n.text) for n in notes])
    for note in notes:
        is_draft = note.id // PEOPLE % 5 == 0  # as an editor leaves beside a file
        name = f".{note.id}.md.swp" if is_draft else f"{note.id}.md"
        (root / FOLDERS / note.person).mkdir(parents=True, exist_ok=True)
        (root / FOLDERS / note.person / name).write_text(note.text)


def delete_natively(root: Path, person: str) -> None:
    with _milvus(root) as client:
        client.delete("memories", filter=f'user_id == "{person}"')
        client.flush("memories")
        client.compact("memories")
    with _sqlite(root) as db:
        db.execute("DELETE FROM messages WHERE user_id = ?", [person])
    for file in (root / FOLDERS / person).glob("*.md"):
        file.unlink()


def count_by_query(root: Path, people: set[str]) -> dict[str, int]:
    """How many notes of these people each store admits to."""
    with _milvus(root) as client:
        rows = client.query("memories", filter="id >= 0", output_fields=["user_id"])
    with _sqlite(root) as db:
        owners = db.execute("SELECT user_id FROM messages").fetchall()
    return {
        "milvus-lite": sum(row["user_id"] in people for row in rows),
        "sqlite-fts5": sum(owner in people for (owner,) in owners),
        "folder": sum(file.parent.name in people for file in (root / FOLDERS).glob("*/*.md")),
    }


def count_on_disk(root: Path, notes: Sequence[Note]) -> dict[str, int]:
    """How many of these notes have their reference or their vector in each store's files."""
    folders = {"milvus-lite": VECTORS, "sqlite-fts5": TRANSCRIPTS, "folder": FOLDERS}
    contents = {store: _read_all(root / folder) for store, folder in folders.items()}
    return {
        store: sum(
            # A full-text index leaves out the letters that a word shares with the one before.
            note.reference[4:].encode() in content
            or struct.pack(f"<{DIMENSIONS}f", *note.vector) in content
            for note in notes
        )
        for store, content in contents.items()
    }


def _read_all(folder: Path) -> bytes:
    files = [path for path in folder.rglob("*") if path.is_file()]
    decoded = (parquet.ParquetFile(f).read().to_pylist() for f in files if f.suffix == ".parquet")
    return b"\n".join([*(file.read_bytes() for file in files), str(list(decoded)).encode()])

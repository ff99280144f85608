"""What no product's kind may take for its own, and how people's names are told."""

import os
import socket
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from stores.naming_guess import guess_template
from tests.support.fake_services import KEY, serving
from tests.support.inspecting import keyed, recognising, unchanged


def test_ordinary_files_and_folders_are_no_products(tmp_path):
    texts = {
        "notes.md": "A note",
        "empty.db": "",
        "damaged.db": "SQLite format 3\0".ljust(4096, "x"),
        "graph.lbug": "Not one",
        "meta.json": '{"collections": []}',
        "mem0.json": '{"vector_store": {"type": "lancedb"}}',
        "list.json": "[" * 100_000,
        "chroma.sqlite3": "x" * 512,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    for name in ("collections/spring", "databases.old", "viking/ships", "memories/users/alice"):
        (tmp_path / name).mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "memory.db")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        for table in ("store", "checkpoints", "history", "memories"):
            db.execute(f"CREATE TABLE {table}(user_id, text)")
    os.mkfifo(tmp_path / "pipe.json")  # opening it would hang
    with unchanged(tmp_path):
        for address in (".", "missing", "\0", "x://", "http://[", *tmp_path.rglob("*")):
            assert recognising(address, tmp_path) == [], address


def test_an_ordinary_server_and_one_that_is_down_are_no_products():
    with serving(SimpleNamespace(answer=lambda *_: (200, {"status": "ok"}))) as fake:
        for address in (fake.url, f"{fake.url}/bucket", keyed(fake.url, KEY)):
            assert recognising(address) == []
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        for scheme in ("http", "postgresql", "mysql"):
            assert recognising(f"{scheme}://127.0.0.1:{unanswered.getsockname()[1]}/db") == []


@pytest.mark.parametrize(
    ("names", "template"),
    [
        ("user-alice docs", "user-{subject}"),
        ("shop:user:u-7 shop:user:8", "shop:user:{subject}"),
        ("alice@example.org", "{subject}"),
        ("support sales", None),
        ("project-7 project-8", None),
        ("acme-user-7 globex-user-7", None),
    ],
)
def test_only_a_name_that_says_so_is_taken_for_a_persons(names, template):
    assert guess_template(names.split()) == template

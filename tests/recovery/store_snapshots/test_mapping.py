"""Under another mapping every row would seem new, and a rollback would remove it."""

import json
from pathlib import Path

import pytest

from tests.erase.crosscheck.conftest import sqlite_database

BLOCK = '[stores.chat]\nkind = "sql"\nurl = "sqlite:///app.db"\ntenants = ["acme"]\n'
BY_HAND = 'table = "message_store"\nfields = { id = "id", subject = "session_id" }\n'


@pytest.mark.parametrize(
    ("later", "is_older_release"),
    [
        ('recipe = "langchain-sql-history"', False),
        (BY_HAND.replace('"id"', '"message"'), False),
        ('recipe = "langchain-sql-history"', True),
    ],
)
def test_a_rollback_across_other_ids_is_refused(
    tmp_path, run, monkeypatch, later, is_older_release
):
    db = sqlite_database(tmp_path / "app.db").run("""
        CREATE TABLE message_store(id int PRIMARY KEY, session_id text, message text);
        INSERT INTO message_store VALUES (1, 'alice', 'A knee')""")
    config = Path("memwarden.toml")
    config.write_text(BLOCK + BY_HAND)
    run("init --tenant acme")
    with monkeypatch.context() as patch:
        if is_older_release:
            patch.setattr("control.recovery.store_snapshots.mapping.digest", lambda _: None)
        taken = json.loads(run("snapshots create --tenant acme --store chat --json")[1])
    db.run("INSERT INTO message_store VALUES (2, 'bob', 'Poison')")
    rollback = f"rollback --tenant acme --store chat --to {taken['id']}"

    config.write_text(BLOCK + later)
    for line in (f"{rollback} --dry-run", rollback):
        assert "mapping_changed" in run(line)[2]
    assert db.column("SELECT id FROM message_store") == [1, 2]

    config.write_text(BLOCK + BY_HAND)
    assert run(rollback)[0] == 0
    assert db.column("SELECT id FROM message_store") == [1]

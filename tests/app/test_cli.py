import json
import os
import pty
import re
import subprocess
import sys

import pytest

from tests.support.processes import BIN, ROOT, memwarden
from tests.support.stores import (
    Folder,
    MilvusLite,
    Note,
    SqliteFts,
    SqliteTable,
    as_contents,
    notes_of,
)
from tests.support.world import TENANT, public_data, write_config

ERASE = "erase --tenant acme --subject alice"


@pytest.mark.slow
def test_the_command_erases_a_person_from_stores_that_another_program_filled(tmp_path):
    sentences = list(dict.fromkeys(row["text"] for row in public_data("gate/memories.jsonl")))
    notes = [Note(n, TENANT, f"u{n % 100}", text) for n, text in enumerate(sentences, 1)]
    hers = [note for note in notes if note.subject == "u1"]
    others = [note for note in notes if note.subject != "u1"]
    said_by_others = "\n".join(note.text for note in others)
    only_hers = [note.text.encode() for note in hers if note.text not in said_by_others]
    stores = {kind.__name__: kind(tmp_path).fill(notes) for kind in (MilvusLite, SqliteFts, Folder)}
    for store in stores.values():
        content = store.decoded()
        assert sum(text in content for text in only_hers) > 100

    config = ["--config", write_config(tmp_path, {n: s.config() for n, s in stores.items()})]
    assert memwarden("init", *config).returncode == 0
    receipt, key = tmp_path / "receipt.json", tmp_path / "public.pem"
    person = ["--tenant", TENANT, "--subject", "u1"]
    done = memwarden("erase", *config, *person, "--yes", "--json", "--receipt", receipt)
    assert done.returncode == 0, done.stdout
    verdicts = [(each["state"], each["found"]) for each in json.loads(done.stdout)["stores"]]
    assert verdicts == [("purged", 0), *[("purged", len(hers))] * 3]
    for store in stores.values():
        content = store.decoded()
        assert [text for text in only_hers if text in content] == []
        assert store.contents() == as_contents(others)
    key.write_text(memwarden("signing-key", *config).stdout)
    assert memwarden("verify", receipt, "--key", key).returncode == 0


def test_the_exit_status_follows_the_worst_store(run, tmp_path):
    store = SqliteTable(tmp_path).fill(notes_of("alice", "bob"))
    with store.open() as db:
        db.execute("CREATE TRIGGER keep BEFORE DELETE ON notes BEGIN SELECT RAISE(IGNORE); END")
    write_config(tmp_path, {"notes": store.config(table="typo")})
    run("init")
    assert run(f"{ERASE} --dry-run")[0] == run(f"{ERASE} --yes")[0] == 3

    write_config(tmp_path, {"notes": store.config()})
    (tmp_path / "public.pem").write_text(run("signing-key")[1])
    status, planned, _ = run(f"{ERASE} --dry-run --json")
    assert (status, json.loads(planned)["status"]) == (0, "planned")
    status, table, steps = run(f"{ERASE} --yes --receipt r.json")
    assert (status, "remaining" in table, "Purging notes" in steps) == (1, True, True)
    status, verified, _ = run("verify r.json --key public.pem --json")
    assert (status, json.loads(verified)["valid"]) == (1, True)

    with store.open() as db:
        db.execute("DROP TRIGGER keep")
    assert (
        run(f"{ERASE} --yes --receipt r.json")[0] == run("verify r.json --key public.pem")[0] == 0
    )
    receipt = tmp_path / "r.json"
    receipt.write_text(receipt.read_text().replace('"payload": "ey', '"payload": "Ey'))
    assert run("verify r.json --key public.pem")[0] == 1
    assert run("verify r.json --key r.json")[0] == run("verify no.json --key public.pem")[0] == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (ERASE, "--yes"),
        (f"{ERASE} --yes --receipt no/folder.json", "cannot be written"),
        (f"{ERASE} --dry-run --receipt r.json", "no receipt"),
        (f"{ERASE} --yes --config missing.toml", "cannot be read"),
        (f"{ERASE} --yes --data-dir memwarden.toml", "cannot be used"),
        (f"{ERASE} --yes --url localhost", "http://"),
        (f"{ERASE} --yes --alias ' '", "must not be blank"),
        ("erase --tenant acme --subject '' --yes", "must not be blank"),
        ("erase --tenant acme --subject \udcff --yes", "surrogate"),
        ("erase --tenant typo --subject alice --yes", "no such tenant"),
        ("erase --tenant \udcff --subject alice --yes", "not valid UTF-8"),
        ("erase --subject alice --yes", "--tenant"),
    ],
)
def test_wrong_usage_exits_2_and_erases_nothing(run, tmp_path, line, cause):
    store = Folder(tmp_path).fill(notes_of("alice"))
    write_config(tmp_path, {"notes": store.config()})
    run("init")
    status, printed, errors = run(line)
    assert (status, printed) == (2, "")
    assert cause in errors
    assert len(store.contents()) == 3


def test_a_crash_exits_3_and_quotes_nothing(run, tmp_path, monkeypatch):
    def crash(*_):
        raise RuntimeError("canary")

    write_config(tmp_path, {"notes": Folder(tmp_path).config()})
    run("init")
    monkeypatch.setattr("erase.workflow.run", crash)
    status, _, errors = run(f"{ERASE} --yes")
    assert (status, "RuntimeError" in errors, "canary" in errors) == (3, True, False)


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "left"), [(b"n\n", 3), (b"y\n", 0)])
def test_at_a_terminal_the_plan_is_shown_and_must_be_confirmed(run, tmp_path, answer, left):
    store = Folder(tmp_path).fill(notes_of("alice"))
    write_config(tmp_path, {"notes": store.config()})
    run("init")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    command = [BIN / "memwarden", *ERASE.split()]
    done = subprocess.run(command, cwd=tmp_path, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "would delete 3 records" in done.stdout
    assert (len(store.contents()), done.returncode == 0) == (left, left == 0)


@pytest.mark.slow
def test_an_incident_is_handled_from_the_command_line(run, tmp_path, monkeypatch):
    def ok(line):
        status, printed, errors = run(line)
        assert status == 0, errors
        return printed.strip()

    tenant, scope = "--tenant acme", "--bank b --purpose p --subject alice"
    ok("tenants create acme")
    ok(f"purposes declare p {tenant} --basis consent")
    ok(f"consents record {tenant} --subject alice --purpose p --granted")
    token = ok(f"tokens create {tenant} --name bot --role agent {scope}")
    monkeypatch.setenv("MEMWARDEN_TOKEN", token)
    write = f"memories write {scope} --key k --source-kind user"
    memory = json.loads(ok(f"{write} --source-id good 'pay the card' --json"))["id"]
    snapshot = ok(f"snapshots create {tenant} --bank b")
    (tmp_path / "checkpoint").write_text(ok(f"audit checkpoint {tenant}"))
    ok(f"{write} --source-id bad 'pay \x1b[2J[red]thief\u202e'")

    assert r"pay \x1b[2J[red]thief\u202e" in ok(f"memories recall {scope} pay")
    assert re.search(f"{memory} +changed", ok(f"diff {tenant} --bank b --from {snapshot}"))
    assert "id=bad" in ok(f"memories history {memory} {tenant}")
    throw = f"switches create {tenant} --scope source --target bad --reason drill --json"
    switch = json.loads(ok(throw))["id"]
    assert run(f"{write} --source-id bad again")[0] == 1
    assert "1 restored" in ok(f"rollback {tenant} --bank b --source bad")
    ok(f"switches lift {switch} {tenant}")
    assert "pay the card" in ok(f"memories recall {scope} pay")

    erasure = json.loads(ok(f"{ERASE} --yes --json"))["id"]
    assert "complete" in ok(f"erasures show {erasure} {tenant}")
    assert json.loads(ok(f"erasures receipt {erasure} {tenant}"))["signatures"]
    ok(f"erasures reopen {tenant} --subject alice")
    ok(f"tokens revoke {json.loads(ok(f'tokens list {tenant} --json'))['items'][0]['id']} {tenant}")
    for listing, shown in {
        "tenants list": "acme",
        f"tokens list {tenant}": "bot",
        f"purposes list {tenant}": "consent",
        f"banks list {tenant}": "b",
        f"snapshots list {tenant} --bank b": snapshot,
        f"switches list {tenant}": "drill",
        f"erasures list {tenant}": erasure,
        f"audit events {tenant}": "token.revoked",
    }.items():
        assert shown in ok(listing)
        assert json.loads(ok(f"{listing} --json"))["items"]

    assert "Verified" in ok(f"audit verify {tenant} --checkpoint checkpoint")
    edit = "UPDATE audit_events SET entry = CAST(replace(entry, 'local', 'other') AS BLOB)"
    script = (
        f"import sqlite3; sqlite3.connect('memwarden-data/memwarden.db').executescript({edit!r})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert run(f"audit verify {tenant}")[0] == 1


def test_a_narrow_terminal_cuts_no_id_short(run, monkeypatch):
    run("tenants create acme")
    token = json.loads(run("tokens create --tenant acme --name auditor --role auditor --json")[1])
    monkeypatch.setattr("control.app.cli.output._PIPE_WIDTH", 50)
    assert token["id"] in run("tokens list --tenant acme")[1]


def test_help_loads_none_of_the_service():
    script = "import sys, control.app.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert "typer" in loaded
    assert {"fastapi", "httpx", "pymilvus", "sqlalchemy"}.isdisjoint(loaded)

"""Runs the demo. Every figure that it prints is measured as it runs."""

import json
import shutil
import signal
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from control.app.cli import output
from control.app.cli.proofs import public_key
from control.app.cli.status import UsageError
from control.app.demo import application, poison
from control.app.demo.application import Note
from control.app.local import Local, open_local
from control.core.settings.config import load_config
from erase import receipt

TENANT, PERSON = "acme", "customer-0013"


def run(data_dir: Path | None, port: int | None = None) -> bool:
    """Returns whether everything held. With a port, it then serves the console until stopped."""
    if data_dir is None:
        with tempfile.TemporaryDirectory(prefix="memwarden-demo-") as scratch:
            held = _play(Path(scratch))
            _serve(Path(scratch), port)
            return held
    folder = _unused_folder(data_dir)
    held = _play(folder)
    output.say("The files are kept. To check the receipt yourself:")
    output.say(f"  memwarden verify {folder / 'receipt.json'} --key {folder / 'public.pem'}")
    _serve(folder, port)
    return held


def _serve(folder: Path, port: int | None) -> None:
    if port is None:
        return
    from control.app.demo import scene
    from control.app.server import server

    config = load_config(folder / "memwarden.toml", environment=False)
    with open_local(config) as local:
        scene.set_up(local, TENANT)
        token = local.client().create_token(TENANT, name="demo", role="admin")["token"]

    def announce() -> None:
        _heading(f"The console is at http://127.0.0.1:{port}/console, until Ctrl-C.")
        print(f"Sign in with this token: {token}", flush=True)

    # The server passes the signal on when it has stopped, and the scratch folder must still go.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.serve(config, server.Address("127.0.0.1", port), 1, announce)


def _unused_folder(wanted: Path) -> Path:
    """The demo never writes among files that are there already."""
    try:
        wanted.mkdir(mode=0o700, parents=True, exist_ok=True)
        return (
            Path(tempfile.mkdtemp(prefix="demo-", dir=wanted)) if any(wanted.iterdir()) else wanted
        )
    except OSError as error:
        raise UsageError(f"{wanted} cannot be used: {error.strerror}.") from None


def _play(folder: Path) -> bool:
    started, notes = time.monotonic(), application.invent_notes()
    own = [note for note in notes if note.person == PERSON]
    (folder / "memwarden.toml").write_text(application.CONFIG)
    config = load_config(folder / "memwarden.toml", environment=False)
    with open_local(config, create=True) as local:
        agent = poison.set_up(local, TENANT)
        output.say("1. A poisoned memory is found, contained and rolled back", "bold")
        rolled_back = poison.play(local.client(), agent, TENANT)

        _heading("2. What a store's own delete leaves on disk")
        application.fill(folder / "stores", notes)
        output.say(f"Three stores each hold {len(notes)} notes, {len(own)} of them about {PERSON}.")
        _delete_natively_in_a_copy(folder / "stores", own)

        _heading("3. memwarden erases the customer, and proves it")
        about_them = {"bank": poison.BANK, "subject": PERSON, "purpose": poison.PURPOSE}
        source = {"kind": "user", "id": "chat-2044"}
        agent.remember_many([{**about_them, "text": note.text, "source": source} for note in own])
        erased = _erase(local, folder, notes, own)

    held = rolled_back and erased
    verdict = "Everything held" if held else "SOMETHING DID NOT HOLD"
    _heading(f"{verdict}, in {time.monotonic() - started:.1f} seconds.")
    return held


def _delete_natively_in_a_copy(stores: Path, own: Sequence[Note]) -> None:
    output.say("In a copy of them: Milvus delete, flush and compact; SQL DELETE; rm *.md.")
    with tempfile.TemporaryDirectory(prefix="memwarden-demo-") as scratch:
        copy = shutil.copytree(stores, Path(scratch, "stores"))
        application.delete_natively(copy, PERSON)
        _measure(copy, own)


def _erase(local: Local, folder: Path, notes: Sequence[Note], own: Sequence[Note]) -> bool:
    stores, others = folder / "stores", {note.person for note in notes} - {PERSON}
    bystanders = application.count_by_query(stores, others)
    started = time.monotonic()
    erasure = local.erase(TENANT, PERSON)
    output.say(
        f"The erasure is {erasure['status']} after {time.monotonic() - started:.1f} seconds:"
    )
    output.print_table(erasure["stores"], ["name", "mode", "state", "found", "remaining"])

    print()
    output.say("The same look at the disk as before, which uses none of the erasure's code:")
    traces = _measure(stores, own)
    kept = application.count_by_query(stores, others)
    output.say(
        f"Other people's notes: {sum(bystanders.values())} before, {sum(kept.values())} after."
    )

    envelope = json.dumps(local.client().receipt(TENANT, erasure["id"]), indent=2).encode()
    pem = local.client().signing_key().encode()
    (folder / "receipt.json").write_bytes(envelope)
    (folder / "public.pem").write_bytes(pem)
    outcome = receipt.verify(envelope, public_key(pem))
    output.say(f"The receipt is verified with the public key alone. It says: {outcome.status}.")
    return outcome.status == "complete" and not traces and kept == bystanders


def _measure(stores: Path, own: Sequence[Note]) -> int:
    answered = application.count_by_query(stores, {PERSON})
    on_disk = application.count_on_disk(stores, own)
    rows = [
        {
            "store": store,
            "found_by_a_query": answered[store],
            "still_on_disk": f"{n} of {len(own)}",
        }
        for store, n in on_disk.items()
    ]
    output.print_table(rows, ["store", "found_by_a_query", "still_on_disk"])
    return sum(answered.values()) + sum(on_disk.values())


def _heading(text: str) -> None:
    print()
    output.say(text, "bold")

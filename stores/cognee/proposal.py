"""Proposes the block of a Cognee from its folders."""

import json
import sqlite3
from pathlib import Path
from uuid import UUID

from stores.addresses import inspecting, is_url
from stores.cognee.folders import MAIN
from stores.contract import StoreError
from stores.guessing import likeliest
from stores.naming import SUBJECT
from stores.naming_guess import SAMPLE_SIZE, guess_template
from stores.settings import Proposal, Skipped
from stores.sql import schema

_DEFAULT_ACCOUNT = "default_user@example.com"
_SERVER = "the url of its server and the api_key of the account that owns the datasets"


def is_system(folder: Path) -> bool:
    return (folder / "databases" / MAIN).is_file()


def propose(address: str, base: Path) -> list[Proposal]:
    if is_url(address):
        reason = "Cognee's API shows only one account's part; inspect its SYSTEM_ROOT_DIRECTORY"
        return [Skipped("Cognee", reason)]
    if not is_system(system := base / address):
        raise StoreError("the address must be Cognee's SYSTEM_ROOT_DIRECTORY")
    with inspecting(), schema.connect((system / "databases" / MAIN).resolve()) as db:
        owners = [str(UUID(each)) for each in _column(db, "data", "owner_id")[:20]]
        uploads, mapping = _uploads(Path(address), base, owners), _in_datasets(db)
        accounts = set(_column(db, "users", "email")) - {_DEFAULT_ACCOUNT}
    # One account may be the application's, whose datasets hold everyone.
    if uploads and not mapping and len(accounts) > 1:
        paths = {"system_path": address, "data_path": uploads}
        return [{**paths, "account": SUBJECT, "identifier": "email"}]
    data = f'data_path = "{uploads}"' if uploads else "its DATA_ROOT_DIRECTORY as data_path"
    either = f'account = "{SUBJECT}" if each person has an account, or else dataset with {_SERVER}'
    needs = f"{mapping}, {_SERVER}" if mapping else either
    reason = f'add a block of the kind cognee with system_path = "{address}", {data}, and {needs}'
    return [Skipped("Cognee", reason)]


def _uploads(system: Path, base: Path, owners: list[str]) -> str | None:
    """The folder beside it that has one for each account's uploads."""
    parent = system.parent if system.name else Path("..")
    beside = (each for each in sorted((base / parent).iterdir()) if not each.is_symlink())
    found = (e.name for e in beside if any((e / owner).is_dir() for owner in owners))
    return next((str(parent / name) for name in found), None)


def _in_datasets(db: sqlite3.Connection) -> str | None:
    """The keys of a mapping, if people have datasets or items of their own in one account."""
    if template := guess_template(_column(db, "datasets", "name")):
        return f'dataset = "{template}"'
    marks = map(json.loads, _column(db, "data", "external_metadata"))
    keys = [key for each in marks if isinstance(each, dict) for key in each if each[key]]
    key = likeliest("subject", keys)
    return key and f'the shared dataset\'s name as dataset, subject_key = "{key}"'


def _column(db: sqlite3.Connection, table: str, column: str) -> list[str]:
    return [
        each for (each,) in db.execute(f"SELECT {column} FROM {table} LIMIT {SAMPLE_SIZE}") if each
    ]

"""Proposes a block for each collection that seems to hold people's records."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from stores.addresses import split_login
from stores.contract import StoreError
from stores.points_guess import UNMAPPED, guess_collection
from stores.seekdb import server
from stores.seekdb.settings import SeekdbSettings
from stores.seekdb.store import SeekdbStore
from stores.settings import Proposal, Skipped


def collections_at(address: str, base: Path) -> list[str]:
    with server.connect(_settings(address, "*.*"), base) as connected:
        return [each.name for each in connected.collections()]


def propose(address: str, base: Path) -> Iterator[Proposal]:
    for name in collections_at(address, base):
        guess = guess_collection(SeekdbStore(_settings(address, name), base), {"collection": name})
        if isinstance(guess, Skipped):
            yield guess
        else:
            yield {**_login(address), "collections": [guess.pop("collection")], **guess}


def _settings(address: str, name: str) -> SeekdbSettings:
    place = {"kind": "seekdb", "tenants": ["any"], "collections": [name], "fields": UNMAPPED}
    return SeekdbSettings.model_validate(_login(address) | place)


def _login(address: str) -> dict[str, Any]:
    parts, (_, user, password) = urlsplit(address), split_login(address)
    if not parts.hostname:
        raise StoreError("the address must be a URL such as seekdb://root@db.example.com:2881")
    given = {"host": parts.hostname, "port": parts.port, "user": user, "password": password}
    return {key: value for key, value in given.items() if value}

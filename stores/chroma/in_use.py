"""Chroma takes no lock on its folder, so the kernel is asked whether any of its files is open."""

import time
from pathlib import Path

from stores import leases
from stores.chroma import database
from stores.contract import StoreError

IN_USE = "another program has this Chroma folder open; stop it, or attach its server by url"
UNKNOWN = "the system cannot tell whether Chroma is running; stop it, and set assume_stopped"
ATTEMPTS = 20  # memwarden's own readers have the database open for a moment at a time


def require_stopped(folder: Path, *, assume_stopped: bool) -> None:
    """An idle Chroma may close its database, but keeps each index that it has loaded open."""
    files = [folder / database.FILE, *folder.glob("*/header.bin")]
    for _ in range(ATTEMPTS):
        try:
            if not any(map(_is_open, files)):
                return
        except (OSError, leases.NoLeasesError):
            if assume_stopped:
                return
            raise StoreError(UNKNOWN) from None
        time.sleep(0.05)
    raise StoreError(IN_USE)


def _is_open(path: Path) -> bool:
    with path.open("rb") as file:
        return leases.is_open_elsewhere(file)

"""Chroma takes no lock on its folder, so the kernel is asked whether any of its files is open."""

import fcntl
import signal
import time
from pathlib import Path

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
        except (OSError, AttributeError):  # leases are Linux's, and only for a file's owner
            if assume_stopped:
                return
            raise StoreError(UNKNOWN) from None
        time.sleep(0.05)
    raise StoreError(IN_USE)


def _is_open(path: Path) -> bool:
    with path.open("rb") as file:
        # Whoever opens it meanwhile signals this process, and the default signal would end it.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except BlockingIOError:
            return True
    return False

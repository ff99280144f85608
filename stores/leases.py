"""Linux grants a lease only on a file that is open nowhere else, and then holds back new opens."""

import fcntl
import signal
import sys
import time
from contextlib import suppress
from typing import IO

File = int | IO[bytes]


class NoLeasesError(Exception):
    """Leases are Linux's, only for a file's owner, and not on every file system."""


def take(file: File, patience: float = 0) -> bool:
    """False if it stays open elsewhere for so many seconds. The lease ends with a close."""
    if sys.platform != "linux":
        raise NoLeasesError
    end = time.monotonic() + patience
    while True:
        try:
            # Whoever opens it meanwhile signals this process, and the default signal would end it.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except BlockingIOError:
            if time.monotonic() >= end:
                return False
            time.sleep(0.001)
        except OSError:
            raise NoLeasesError from None
        else:
            return True


def release(file: File) -> None:
    # The kernel takes a lease away once it has held someone back for lease-break-time.
    with suppress(BlockingIOError):
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def is_open_elsewhere(file: File, patience: float = 0) -> bool:
    if not take(file, patience):
        return True
    release(file)
    return False

"""Makes SQLite's writers take turns.

SQLite lets a waiting writer sleep and poll, so one that begins again as soon as it has committed
would keep the lock. Here a process's threads queue in order. The first of them then holds a gate
while it waits for SQLite, and another process cannot begin again without passing that gate.
"""

import fcntl
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from control.base.flock import try_lock

GATE_POLL_SECONDS = 0.002
GATE_WAIT_SECONDS = 5  # it only orders writers, so one that is frozen in it must not stop the rest


class Turns:
    def __init__(self, database: Path) -> None:
        self._gate = f"{database.resolve()}.lock"
        self._changing = threading.Lock()
        self._queue: deque[threading.Event] = deque()

    @contextmanager
    def among_threads(self) -> Iterator[None]:
        mine = threading.Event()
        try:
            with self._changing:
                self._queue.append(mine)
                self._queue[0].set()
            mine.wait()
            yield
        finally:
            with self._changing:
                self._queue.remove(mine)
                if self._queue:
                    self._queue[0].set()

    @contextmanager
    def among_processes(self) -> Iterator[None]:
        """For the thread whose turn it is, until it has SQLite's lock."""
        # Every write passes here, and `FileLock` takes thirty times as long.
        gate = os.open(self._gate, os.O_RDONLY | os.O_CREAT, 0o644)
        try:
            deadline = time.monotonic() + GATE_WAIT_SECONDS
            while not try_lock(gate) and time.monotonic() < deadline:
                time.sleep(GATE_POLL_SECONDS)
            yield
        finally:
            fcntl.flock(gate, fcntl.LOCK_UN)  # a process that was just forked shares the file
            os.close(gate)

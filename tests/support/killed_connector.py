"""Deletes and purges with a connector, in a process that is killed before its nth change."""

import itertools
import multiprocessing
import os
import signal
import sqlite3
import sys
from pathlib import Path

from stores.contract import Person
from stores.kinds import settings_class

CHANGES = ("DELETE", "UPDATE", "COMMIT", "VACUUM", "CREATE", "INSERT INTO `")


def killed_at(nth, block, subject):
    """False if it finished first."""
    processes = multiprocessing.get_context("forkserver")
    victim = processes.Process(target=_erase, args=(nth, block, subject))
    victim.start()
    victim.join(300)
    assert victim.exitcode in (0, -signal.SIGKILL)
    return victim.exitcode != 0


def _erase(nth, block, subject):
    store = settings_class(block["kind"]).model_validate(block).connector(Path())
    steps = itertools.count(1)

    def step():
        if next(steps) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA cache_size = 1")  # so that half a transaction reaches the file
        db.set_trace_callback(lambda sql: sql.startswith(CHANGES) and step())
        return db

    sqlite3.connect = traced
    sys.addaudithook(lambda name, _: name in ("os.remove", "os.rmdir") and step())
    with store.session():
        store.delete(Person(block["tenants"][0], (subject,)))
    store.purge()

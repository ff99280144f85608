"""Runs an erasure in a process that is killed, for real, just before its nth durable step."""

import itertools
import os
import signal
import sys

import faiss
from sqlalchemy import Engine, event

import stores.milvus.store  # noqa: F401  (loaded once, by the parent of every victim)
from control.app.local import open_local
from control.core.settings.config import load_config
from stores.sql import schema

FILE_EVENTS = {"os.rename", "os.remove", "os.rmdir"}
SQL_EVENTS = ("DELETE FROM `", "INSERT INTO `", "CREATE INDEX", "VACUUM", "DROP", "PRAGMA wal_ch")


def erase_and_die(config_file, subject, kinds, nth):
    steps = itertools.count(1)

    def step(kind):
        if kind in kinds and next(steps) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*args, **options):
        db = real_connect(*args, **options)
        db.set_trace_callback(lambda sql: sql.startswith(SQL_EVENTS) and step("sql"))
        return db

    def torn_first(index, path):
        real_write(index, path)
        os.truncate(path, os.path.getsize(path) // 2)
        step("file")
        real_write(index, path)

    real_write, faiss.write_index = faiss.write_index, torn_first
    with open_local(load_config(config_file)) as local:
        local.client().start_erasure("acme", subject)
        real_connect, schema.sqlite3.connect = schema.sqlite3.connect, traced
        event.listen(Engine, "commit", lambda _: step("commit"))
        sys.addaudithook(lambda name, _: name in FILE_EVENTS and step("file"))
        local.erase("acme", subject)

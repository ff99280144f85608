"""An installation that is opened and closed as its backups are made and restored."""

import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import Engine, event

from control.backups import data
from control.backups.places import Place
from control.config import load_config
from tests.support.programs import installed
from tests.support.world import open_world

FILES = {"database_url": "memwarden.db", "key_store_url": "keys.db"}
DATA, KEYS = FILES
EVERY_TENANT = "-c memwarden.tenant=*"


class Site:
    def __init__(self, folder, urls, run):
        self.folder, self.urls, self._run = folder, urls, run
        folder.mkdir(exist_ok=True)
        self.config = folder / "memwarden.toml"

    def open(self, **settings):
        return open_world(self.folder, **self.urls, **settings)

    def run(self, line):
        return self._run(f"backup {line} --config {self.config}")

    def do(self, line, status=0):
        code, printed, errors = self.run(f"{line} --json")
        assert code == status, errors
        return json.loads(printed)

    def refusal(self, line):
        code, _, errors = self.run(line)
        assert code == 2, errors
        return errors

    def lose(self, which):
        if which in self.urls:
            with psycopg.connect(self.urls[which], autocommit=True) as db:
                db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        for file in (self.folder / "data").glob(f"{FILES[which]}*"):
            file.unlink()

    def copy_out(self, which, file):
        """As an operator does with the database's own tools."""
        if which in self.urls:
            _run("pg_dump", "-Fc", "--enable-row-security", "-f", file, self.urls[which])
        else:
            shutil.copy(self.folder / "data" / FILES[which], file)

    def copy_back(self, which, file):
        self.lose(which)
        if which in self.urls:
            _run("pg_restore", "-d", self.urls[which], file)
        else:
            shutil.copy(file, self.folder / "data" / FILES[which])

    def rows(self, which, query):
        """Read with the database's own driver."""
        if which in self.urls:
            with psycopg.connect(self.urls[which], options=EVERY_TENANT) as db:
                return db.execute(query).fetchall()
        with closing(sqlite3.connect(self.folder / "data" / FILES[which])) as db:
            return db.execute(query).fetchall()


@pytest.fixture
def site(tmp_path, databases, run):
    return Site(tmp_path, databases(), run)


def _run(program, *arguments):
    command = [installed("postgresql", "pgvector") / "bin" / program, *arguments]
    subprocess.run(command, check=True, env={**os.environ, "PGOPTIONS": EVERY_TENANT})


def restore_and_die(config_file, backup, before):
    """Killed, for real, just before the first statement that starts so."""

    def watch(_connection, _cursor, statement, *_):
        if statement.strip().startswith(before) and _connection.engine.url.database:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "before_cursor_execute", watch)
    data.restore(load_config(config_file), Place(str(backup)))


def killed_restore(site, backup, before):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    victim = processes.Process(target=restore_and_die, args=(site.config, backup, before))
    victim.start()
    victim.join(300)
    assert victim.exitcode == -signal.SIGKILL

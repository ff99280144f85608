"""An installation that is opened and closed as its backups are made and restored."""

import gzip
import hmac
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Engine, event

from control.assurance.backups import data
from control.assurance.backups.location import BackupLocation
from control.core.settings.config import load_config
from tests.support.programs import installed
from tests.support.world import TENANT, open_world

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

    def command(self, line):
        return self._run(f"{line} --config {self.config}")

    def run(self, line):
        return self.command(f"backup {line}")

    def do(self, line, status=0):
        code, printed, errors = self.run(f"{line} --json")
        assert code == status, errors
        return json.loads(printed)

    def accept_any_gap(self, answer):
        if answer["gap"]:
            self.do(f"accept-gap {answer['gap']} --by admin")

    def refusal(self, line):
        code, _, errors = self.run(line)
        assert code == 2, errors
        return errors

    def lose(self, which):
        if which in self.urls:
            with psycopg.connect(self.urls[which], autocommit=True) as db:
                db.execute("DROP SCHEMA IF EXISTS public, memwarden_jobs CASCADE")
                db.execute("CREATE SCHEMA public")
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


@pytest.fixture
def small(tmp_path, run):
    """On SQLite alone."""
    return Site(tmp_path, {}, run)


def tables_in(file):
    """Reads a backup by its documented format alone."""
    found = {}
    for line in gzip.decompress(Path(file).read_bytes().partition(b"\n")[2]).splitlines()[1:]:
        if isinstance(line := json.loads(line), dict):
            columns, rows = line["columns"], found.setdefault(line["table"], [])
        else:
            rows.append(dict(zip(columns, line, strict=True)))
    return found


def opened(secrets, sealed, *context):
    """What any of these keys makes of a ciphertext."""
    bound = sealed[:1] + json.dumps(context, separators=(",", ":")).encode()
    for secret in secrets:
        try:
            cipher = AESGCM(hmac.digest(secret, b"seal", "sha256"))
            yield cipher.decrypt(sealed[1:13], sealed[13:], bound)
        except (InvalidTag, ValueError):
            continue


def every_key(site, key_backup=None):
    """Today's keys, or those in a backup of keys, opened with none of our code."""

    def key_rows(table, *columns):
        if not key_backup:
            return site.rows(KEYS, f"SELECT wrapped, {', '.join(columns)} FROM {table}")
        rows = tables_in(key_backup)[table]
        return [(b64decode(row["wrapped"]), *map(row.get, columns)) for row in rows]

    roots = [path.read_bytes() for path in (site.folder / "data/kms").iterdir()]
    [(wrapped, tenant)] = key_rows("tenant_keys", "tenant_id")
    tenant_keys = list(opened(roots, wrapped, "tenant key", tenant))
    return [
        key
        for wrapped, key_id, owner in key_rows("data_keys", "id", "owner")
        for key in opened(tenant_keys, wrapped, "data key", key_id, owner)
    ]


def readable_vectors(site, file):
    """The ids of the memories whose vectors in a backup today's keys open."""
    keys, tables = every_key(site), tables_in(file)
    named = {row["id"]: (row["memory_id"], row["number"]) for row in tables["revisions"]}
    return {
        named[row["revision_id"]][0]
        for row in tables["vectors"]
        for _ in opened(
            keys,
            b64decode(row["sealed"]),
            "vector",
            TENANT,
            *named[row["revision_id"]],
            row["model"],
        )
    }


def readable(site, file, key_backup=None):
    keys = every_key(site, key_backup)
    return {
        json.loads(plain)["text"]
        for row in tables_in(file)["revisions"]
        for plain in opened(
            keys, b64decode(row["sealed"]), "revision", TENANT, row["memory_id"], row["number"]
        )
    }


def _run(program, *arguments):
    command = [installed("postgresql", "pgvector") / "bin" / program, *arguments]
    subprocess.run(command, check=True, env={**os.environ, "PGOPTIONS": EVERY_TENANT})


def restore_and_die(config_file, backup, before):
    """Killed, for real, just before the first statement that starts so."""

    def watch(_connection, _cursor, statement, *_):
        if statement.strip().startswith(before) and _connection.engine.url.database:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "before_cursor_execute", watch)
    data.restore(load_config(config_file), BackupLocation(str(backup)))


def killed_restore(site, backup, before):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    victim = processes.Process(target=restore_and_die, args=(site.config, backup, before))
    victim.start()
    victim.join(300)
    assert victim.exitcode == -signal.SIGKILL

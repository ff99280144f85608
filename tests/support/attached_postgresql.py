"""An application's PostgreSQL database, filled and read with none of memwarden's code."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg

from tests.support.postgresql import NOBODY, new_database
from tests.support.processes import eventually, free_port, listening
from tests.support.programs import installed
from tests.support.stores import FIELDS, JSON_FIELDS, Filled
from tests.support.world import TENANT, read_tree

USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
SETTINGS = "wal_level=logical max_prepared_transactions=2 autovacuum=off shared_buffers=32MB"


@contextmanager
def started(program, *arguments, sockets=""):
    """Yields the URL of a server whose data folder this program makes."""
    programs, port = installed("postgresql", "pgvector") / "bin", free_port()
    with tempfile.TemporaryDirectory(prefix="memwarden-attached-") as home:
        if USER:
            shutil.chown(home, NOBODY, NOBODY)
        here = {"cwd": home, **USER}
        subprocess.run([programs / program, "-ND", "data", *arguments], check=True, **here)
        command = [programs / "postgres", "-FD", "data", "-h", "127.0.0.1", "-p", port]
        command += ["-k", sockets, *(f"--{each}" for each in SETTINGS.split())]
        with listening(command, port, Path(home, "log"), **here) as process:
            url = f"postgresql://postgres@127.0.0.1:{port}"
            eventually(lambda: not subprocess.call([programs / "pg_isready", "-qd", url]))
            try:
                yield url
            finally:
                process.send_signal(signal.SIGQUIT)
                process.wait(60)


def primary(**options):
    arguments = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"]
    return started("initdb", *arguments, **options)


def replica_of(server):
    return started("pg_basebackup", "-Rd", server, "-c", "fast")


_shared_database = cache(new_database)


def emptied(server):
    """One database for all the tests that do not mind what its files held before."""
    with psycopg.connect(url := _shared_database(server)) as db:
        db.execute('DROP SCHEMA IF EXISTS public, "My Schema" CASCADE; CREATE SCHEMA public')
        db.execute("GRANT USAGE ON SCHEMA public TO PUBLIC")
    return url


class PostgresTable(Filled):
    """Has every kind of index, and a vector."""

    best, place, fields = "deleted", "table", FIELDS
    schema = """
        CREATE EXTENSION vector; CREATE EXTENSION citext;
        CREATE TABLE notes(
            id bigint PRIMARY KEY, tenant_id varchar(40), user_id citext, text text, v vector(8)
        );
        CREATE INDEX ON notes(user_id); CREATE INDEX ON notes(text);
        CREATE INDEX ON notes USING gin(to_tsvector('simple', text));
        CREATE INDEX ON notes USING hnsw(v vector_l2_ops)
    """
    insert = "INSERT INTO notes VALUES (%s, %s, %s, %s, %s::float4[])"
    select = "SELECT tenant_id, user_id::text, text FROM notes"

    def __init__(self, url):
        self.url = url

    def config(self, **more):
        block = {"kind": "sql", "url": self.url, "table": "notes", "fields": self.fields}
        return {**block, "purge": True, "tenants": [TENANT], **more}

    def open(self, **options):
        return psycopg.connect(self.url, **options)

    def run(self, script, parameters=None):
        with self.open(autocommit=True) as db:
            cursor = db.execute(script, parameters)
            return cursor.fetchall() if cursor.description else None

    def role(self, script):
        """The URL of a new role, which the script calls ROLE_."""
        name = f"role_{secrets.token_hex(4)}"
        self.run(f"CREATE ROLE {name} LOGIN; {script.replace('ROLE_', name)}")
        return self.url.replace("postgres@", f"{name}@")

    def fill(self, notes):
        self.run(self.schema)
        self.add(notes)
        self.run("ANALYZE")
        return self

    def add(self, notes):
        with self.open() as db:
            db.cursor().executemany(self.insert, map(self.row, notes))

    def row(self, note):
        return note.number, note.tenant, note.subject, note.text, note.vector

    def contents(self):
        return sorted(self.run(self.select))

    def delete_natively(self, notes):
        self.run("DELETE FROM notes WHERE id = ANY(%s)", [[note.number for note in notes]])

    def exists(self):
        return self.run("SELECT to_regclass('notes')") != [(None,)]

    def decoded(self):
        self.run("CHECKPOINT")
        [(folder,)] = self.run(
            "SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database"
            " WHERE datname = current_database()"
        )
        return read_tree(Path(folder))


class PostgresJson(PostgresTable):
    """Is partitioned, and keeps owners in JSON."""

    fields = JSON_FIELDS
    schema = """
        CREATE TABLE notes(id int PRIMARY KEY, meta jsonb, text text) PARTITION BY HASH(id);
        CREATE TABLE even PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE INDEX ON notes USING gin(meta)
    """
    insert = "INSERT INTO notes VALUES (%s, %s, %s)"
    select = "SELECT meta ->> 'tenant_id', meta ->> 'user_id', text FROM notes"

    def row(self, note):
        meta = {"tenant_id": note.tenant, "user_id": note.subject}
        return note.number, json.dumps(meta), note.text

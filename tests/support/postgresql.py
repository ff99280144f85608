"""A PostgreSQL server from conda-forge."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.processes import eventually, free_port, listening
from tests.support.programs import installed

NOBODY = 65534
ROLE = "memwarden_service"


class Cluster:
    """A new data folder, and how to start a server on it."""

    def __init__(self, home):
        # PostgreSQL refuses to run as root, and another user may not be able to enter the checkout.
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        if user:
            shutil.chown(home, NOBODY, NOBODY)
        self.port, self.log, self.options = free_port(), home / "log", {"cwd": home, **user}
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}"
        programs, data = installed("postgresql", "pgvector") / "bin", home / "data"
        initdb = [programs / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*initdb, "--no-sync", "--no-locale"], check=True, **self.options)
        address = ["-h", "127.0.0.1", "-p", str(self.port)]
        self.command = [programs / "postgres", "-D", data, *address, "-k", ""]
        self._ask = [programs / "pg_isready", "-q", *address]

    def is_ready(self):
        return subprocess.run(self._ask).returncode == 0

    def add_role(self):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE ROLE {ROLE} LOGIN")


@contextmanager
def running(*settings):
    """Without `fsync=on` among the settings, a commit does not wait for the disk."""
    with tempfile.TemporaryDirectory(prefix="memwarden-postgresql-") as scratch:
        cluster = Cluster(Path(scratch))
        command = [*cluster.command, "-F", *(f"--{setting}" for setting in settings)]
        with listening(command, cluster.port, cluster.log, **cluster.options) as server:
            eventually(cluster.is_ready)
            cluster.add_role()
            yield cluster.url
            server.send_signal(signal.SIGINT)


def new_database(server, owner="postgres"):
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} OWNER {owner}")
    return f"{server.replace('postgres@', f'{owner}@')}/{name}"


def new_own_database(server):
    """For memwarden itself. A superuser would pass through its row-level security."""
    return new_database(server, ROLE)

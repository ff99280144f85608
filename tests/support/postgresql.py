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


@contextmanager
def running(*settings):
    """Without `fsync=on` among the settings, a commit does not wait for the disk."""
    # PostgreSQL refuses to run as root, and another user may not be able to enter the checkout.
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="memwarden-postgresql-") as scratch:
        home, port = Path(scratch), free_port()
        if user:
            shutil.chown(home, NOBODY, NOBODY)
        programs, data = installed("postgresql", "pgvector") / "bin", home / "data"
        initdb = [programs / "initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*initdb, "--no-sync", "--no-locale"], cwd=home, check=True, **user)
        command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        command += [f"--{setting}" for setting in settings]
        with listening(command, port, home / "log", cwd=home, **user) as server:
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            eventually(lambda: subprocess.run(ready).returncode == 0)
            address = f"postgresql://postgres@127.0.0.1:{port}"
            with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE ROLE {ROLE} LOGIN")
            yield address
            server.send_signal(signal.SIGINT)


def new_database(server, owner="postgres"):
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} OWNER {owner}")
    return f"{server.replace('postgres@', f'{owner}@')}/{name}"


def new_own_database(server):
    """For memwarden itself. A superuser would pass through its row-level security."""
    return new_database(server, ROLE)

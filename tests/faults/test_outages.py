"""Under mixed load, each part is killed in turn, and the disk is filled."""

import errno
import shutil
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from tests.faults import services
from tests.faults.load import ADMIN_TOKEN, PATIENCE, Load
from tests.support import postgresql, valkey
from tests.support.backups import EVERY_TENANT
from tests.support.kms import query
from tests.support.processes import eventually
from tests.support.world import write_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("outages")]
VARIABLES = {"MEMWARDEN_ADMIN_TOKEN": ADMIN_TOKEN, "MEMWARDEN_ERASURE_RETRY_SECONDS": "0.5"}
NO_AUDITS = {"schedule": "off"}  # one would erase again what a faulty erasure had left


def attached(store):
    return {"cache": valkey.Cache(store).config(purge=False)}


def rows_in(url, sql):
    with psycopg.connect(url, options=EVERY_TENANT) as connection:
        return connection.execute(sql).fetchall()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outages")
    with ExitStack() as stack:
        database = stack.enter_context(services.postgresql())
        opa = stack.enter_context(services.opa(folder))
        kms = stack.enter_context(services.vault(folder))
        store = stack.enter_context(valkey.Server(folder / "valkey", *valkey.PERSISTENT))
        data, keys = (postgresql.new_own_database(database.url) for _ in range(2))
        vault = {"default": "far", "vault": {"far": {"url": kms.url, "token": kms.token}}}
        config = write_config(
            folder,
            attached(store),
            database_url=data,
            key_store_url=keys,
            opa={"url": opa.url, "timeout_seconds": 30},
            kms={**vault, "cache_seconds": 1, "pause_seconds": 0.5, "timeout_seconds": 60},
            audits=NO_AUDITS,
        )
        server = stack.enter_context(services.memwarden(config, **VARIABLES))

        load, rows = Load(server.url, store), partial(rows_in, data)
        yield SimpleNamespace(
            server=server, database=database, opa=opa, kms=kms, store=store, load=load, rows=rows
        )


@pytest.mark.parametrize(
    ("part", "refused", "code"),
    [
        ("server", "write recall", "unreachable"),
        ("database", "write write_many recall start_erasure", "database_unavailable"),
        ("opa", "write write_many", "policy_unavailable"),
    ],
)
def test_a_killed_part_loses_no_write_and_lets_nothing_through(site, part, refused, code):
    load = site.load
    with load.running(), getattr(site, part).killed():
        for action in refused.split():
            assert load.refusal(getattr(load, action)) == code
    load.check(site.rows, site.server.log, site.database.log)


def test_a_killed_kms_stops_writes_and_recalls_once_the_cached_key_lapses(site):
    load = site.load
    with load.running(), site.kms.killed():
        eventually(lambda: load.refusal(load.recall), PATIENCE)
        for action in (load.write, load.write_many, load.recall, load.start_erasure):
            assert load.refusal(action) == "key_unavailable"
    load.check(site.rows, site.server.log, site.database.log)


def test_an_erasure_is_incomplete_while_a_store_is_dead_and_then_finishes_by_itself(site):
    load = site.load
    with load.running():
        site.store.stop()
        try:
            erasure = load.start_erasure()
            ended = eventually(lambda: {load.status(erasure)} - {"running"}, PATIENCE)
            assert ended == {"incomplete"}
            assert load.refusal(load.write) is None
        finally:
            site.store.__enter__()
    load.check(site.rows, site.server.log, site.database.log)


@contextmanager
def kept_full(disk):
    """Yields a function that takes whatever room there is. A purge frees some."""
    with (disk / "ballast").open("wb", buffering=0) as ballast:

        def fill():
            with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
                any(ballast.write(bytes(1 << 16)) is None for _ in range(1 << 11))

        yield fill
        ballast.truncate(0)


def test_a_full_disk_refuses_writes_loses_none_and_stops_no_worker(tmp_path):
    """The data folder and the log are on a small tmpfs, which only the server's own namespace has.
    That needs no root, but a kernel that allows user namespaces."""
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=32m tmpfs "$0" && exec "$@" 2>>"$0/server.log"'
    within = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "disk"]
    with valkey.Server(tmp_path / "valkey") as store:
        settings = {"data_dir": "disk/data", "sweep_seconds": 0.5, "audits": NO_AUDITS}
        config = write_config(tmp_path, attached(store), **settings)
        with services.memwarden(config, within, **VARIABLES) as server:
            disk = Path(f"/proc/{server.process.pid}/root{tmp_path}/disk")
            assert shutil.disk_usage(disk).total == 32 << 20
            load = Load(server.url, store)
            with load.running(), kept_full(disk) as fill:
                load.start_erasure()
                eventually(lambda: fill() or load.refusals.total() > 60, PATIENCE)
            assert load.refusals.keys() == {"database_unavailable"}

            def rows(sql):
                """A copy will do, as nothing is being written."""
                for file in disk.glob("data/memwarden.db*"):
                    shutil.copy(file, tmp_path)
                assert query(tmp_path / "memwarden.db", "PRAGMA integrity_check") == [("ok",)]
                return query(tmp_path / "memwarden.db", sql)

            load.check(rows, disk / "server.log")
            assert "Traceback" not in (disk / "server.log").read_text()


def test_a_full_disk_under_postgresql_refuses_writes_and_loses_none(tmp_path):
    with services.postgresql(megabytes=96) as database, valkey.Server(tmp_path / "valkey") as store:
        assert shutil.disk_usage(database.disk).total == 96 << 20
        data, keys = (postgresql.new_own_database(database.url) for _ in range(2))
        settings = {"database_url": data, "key_store_url": keys, "sweep_seconds": 0.5}
        config = write_config(tmp_path, attached(store), **settings, audits=NO_AUDITS)
        with services.memwarden(config, **VARIABLES) as server:
            load = Load(server.url, store)
            with load.running(), kept_full(database.disk) as fill:
                load.start_erasure()
                eventually(lambda: fill() or load.refusals.total() > 60, PATIENCE)
            assert load.refusals.keys() == {"database_unavailable"}
            assert "No space left on device" in database.log.read_text()
            load.check(partial(rows_in, data), server.log, database.log)

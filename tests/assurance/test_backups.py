"""Backups of the data: what is in one, what is refused, and what a restore leaves."""

import gzip
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer

from control.assurance.backups import archive, tables
from control.base.db import Database
from control.core import serving_lock
from control.core.migrations.chains import migrate, table_names
from control.core.revisions.models import revisions
from control.core.settings.config import load_config
from control.core.warden import open_databases
from tests.support import backups
from tests.support.backups import DATA, KEYS, Site, killed_restore, readable, tables_in
from tests.support.processes import eventually, serving
from tests.support.world import write_config

site = backups.site


@pytest.fixture
def small(tmp_path, run):
    site = Site(tmp_path, {}, run)
    with site.open() as world:
        world.write("note one")
    return site


def contents(site, which=DATA):
    names = table_names("data" if which == DATA else "keys")
    # A restore works out a new fingerprint for what derives from another owner's memory.
    own = "CASE WHEN joint_key_id IS NULL THEN fingerprint END"
    columns = {"revisions": ", ".join(revisions.c.keys()).replace("fingerprint", own)}
    queries = {name: f"SELECT {columns.get(name, '*')} FROM {name}" for name in names}
    return {name: sorted(map(repr, site.rows(which, query))) for name, query in queries.items()}


def test_a_backup_from_before_an_erasure_yields_nothing_of_her_with_todays_keys(site):
    with site.open() as world:
        world.write("Alice has gout")
        world.write("Bob likes tea", subject="bob")
        site.do("create old.bak")
        assert readable(site, "old.bak") == {"Alice has gout", "Bob likes tea"}
        world.erase("alice")
    assert readable(site, "old.bak") == {"Bob likes tea"}
    held = tables_in("old.bak")
    assert not [word for word in ("alice", "gout") if word in repr(held).lower()]
    assert held.keys().isdisjoint(["data_keys", "tenant_keys", "signing_keys", "journal"])


@pytest.mark.parametrize("lost", [False, True], ids=["over newer data", "into lost data"])
def test_a_restore_gives_back_every_row_and_leaves_the_key_store_alone(site, lost):
    with site.open() as world:
        first = world.write("note één 🍵", metadata={"a": [1, None]})
        world.write("note derived", subject=None, kind="agent", parents=[first["id"]])
        world.consent(True, expires_at="2099-01-01T00:00:00.123456+02:00")
        world.add_tenant("other").write("note theirs")
        site.do("create b.bak")
        before, events = contents(site), world.events()
        world.write("note later", subject="bob")
    keys = contents(site, KEYS)
    if lost:
        site.lose(DATA)
    assert site.do("restore b.bak --yes")["replayed"] == {}
    after = contents(site)
    assert {name for name in before if before[name] != after[name]} <= {
        "recall_gaps",
        "audit_events",
        "audit_heads",
        "journal_marks",
    }
    assert contents(site, KEYS) == keys
    with site.open() as world:
        assert world.events()[: len(events)] == events
        assert world.events()[len(events)]["action"] == "backup.restored"
        world.write("note new")
        assert world.texts("note") == {"note één 🍵", "note derived", "note new"}
        assert world.texts("note", subject="bob") == {"note derived"}


@pytest.mark.slow
def test_a_backup_is_one_snapshot_though_writes_go_on(site, monkeypatch):
    rows_of = tables.rows_of

    def interrupted(connection, table):
        world.write(f"note during {table.name}")
        return rows_of(connection, table)

    with site.open() as world:
        world.write("note before")
        monkeypatch.setattr(tables, "rows_of", interrupted)
        site.do("create b.bak")
    site.do("restore b.bak --yes")
    with site.open() as world:
        assert world.texts("note") == {"note before"}
        assert world.count("memories") == world.count("changes") == 1


@pytest.mark.slow
def test_data_and_keys_move_from_sqlite_to_either_database(small, databases):
    small.do("create b.bak")
    small.do("create-keys k.bak")
    for which in (DATA, KEYS):
        small.lose(which)
    small.urls = databases()
    write_config(small.folder, **small.urls)
    small.do("restore-keys k.bak --yes")
    small.do("restore b.bak --yes")
    with small.open() as world:
        world.write("note two")
        world.consent(True)
        assert world.texts("note") == {"note one", "note two"}


def test_a_backup_of_an_older_schema_is_migrated(site, tmp_path):
    with site.open() as world:
        world.write("note kept")
        world.write("note his", subject="bob")
        site.do("create new.bak")
        key = world.warden.signing_key
        world.erase("bob")
    with closing(Database(None, tmp_path, tmp_path / "old.db")) as old, old.write() as connection:
        migrate(connection, "data", "data_0001")
        lines, rows = [], tables_in("new.bak")
        for table in tables.reflect(connection, "data"):
            lines.append({"table": table.name, "columns": table.c.keys()})
            lines += [[row[name] for name in table.c.keys()] for row in rows[table.name]]  # noqa: SIM118
    with Path("old.bak").open("w+b") as file:
        heading = archive.Heading(revision="data_0001", created_at=datetime.now(UTC))
        archive.write(file, "data", heading, lines, key)
    site.do("restore old.bak --yes")
    with site.open() as world:
        assert world.stored_texts() == world.texts("note") == {"note kept"}
    assert site.rows(DATA, "SELECT edition FROM revisions") == [(1,)]


def test_a_truncated_altered_or_foreign_backup_is_refused_and_nothing_is_touched(small, run):
    stranger = Site(small.folder / "stranger", {}, run)
    with stranger.open():
        stranger.do("create foreign.bak")
    small.do("create good.bak")
    small.do("create-keys keys.bak")
    good = Path("good.bak").read_bytes()
    first, _, body = good.partition(b"\n")
    promoted = gzip.decompress(body).replace(b'"agent"', b'"admin"')
    bad = {
        "truncated, altered": [
            good[:-1],
            good[: len(good) // 2],
            first + b"\n",
            good + b"\0",
            good[:900] + bytes([good[900] ^ 1]) + good[901:],
            first + b"\n" + gzip.compress(promoted),
            Path("foreign.bak").read_bytes(),
            Path("keys.bak").read_bytes().replace(b" keys ", b" data ", 1),
        ],
        "not a memwarden backup": [b"", good[:40], (small.folder / "data/keys.db").read_bytes()],
        "newer memwarden": [good.replace(b"backup 1", b"backup 2", 1)],
        "restore-keys": [Path("keys.bak").read_bytes()],
    }
    before = contents(small), contents(small, KEYS)
    for message, files in bad.items():
        for file in files:
            Path("bad.bak").write_bytes(file)
            assert message in small.refusal("restore bad.bak --yes")
    assert "--yes" in small.refusal("restore good.bak")
    assert "No such file" in small.refusal("restore missing.bak --yes")
    assert (contents(small), contents(small, KEYS)) == before


def test_a_backup_replaces_only_a_backup_and_only_once_it_is_whole(small, monkeypatch):
    small.do("create b.bak")
    small.do("create b.bak")
    good = Path("b.bak").read_bytes()
    assert Path("b.bak").stat().st_mode & 0o777 == 0o600
    for line in ("create data/keys.db", "create data", "create-keys b.bak"):
        assert "left alone" in small.refusal(line)
    assert "No such file" in small.refusal("create nowhere/b.bak")
    assert "no installation" in small.refusal("create b.bak --data-dir mistyped")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tables, "rows_of", full)
    assert "No space" in small.refusal("create b.bak")
    assert Path("b.bak").read_bytes() == good
    assert not list(small.folder.glob("*.partial"))


@pytest.mark.slow
def test_tables_of_other_programs_are_neither_copied_nor_dropped(site):
    with site.open() as world, world.warden.data.write() as db:
        db.exec_driver_sql("CREATE TABLE invoices AS SELECT 'acme' AS tenant_id")
    site.do("create b.bak")
    site.do("restore b.bak --yes")
    assert "invoices" not in tables_in("b.bak")
    assert site.rows(DATA, "SELECT * FROM invoices") == [("acme",)]


@pytest.mark.slow
@pytest.mark.parametrize("before", ["INSERT INTO revisions", "INSERT INTO fences"])
def test_a_killed_restore_leaves_the_data_as_it_was(site, before):
    with site.open() as world:
        world.write()
        site.do("create b.bak")
        world.erase("alice")
        world.write(subject="bob")
    expected = contents(site)
    killed_restore(site, site.folder / "b.bak", before)
    assert contents(site) == expected
    assert eventually(lambda: site.run("restore b.bak --yes")[0] == 0)


@pytest.mark.slow
def test_a_running_server_can_be_backed_up_but_not_restored(small):
    with serving(small.config, MEMWARDEN_ADMIN_TOKEN="first"):
        small.do("create b.bak")
        small.do("create-keys k.bak")
        for line in ("restore b.bak --yes", "restore-keys k.bak --yes"):
            assert "server is running" in small.refusal(line)
    with serving(small.config, MEMWARDEN_ADMIN_TOKEN="second"):
        pass
    small.do("restore b.bak --yes")
    with small.open() as world:
        answers = [world.http(each).get("/v1/tenants").status_code for each in ("first", "second")]
    assert answers == [401, 200]


@pytest.mark.slow
def test_a_replica_with_a_folder_of_its_own_also_stops_a_restore(site, tmp_path):
    with site.open():
        site.do("create b.bak")
    replica = load_config(site.config, tmp_path / "replica" if site.urls else None)
    with open_databases(replica) as (data, _), serving_lock.serving(replica, data):
        assert "server is running" in site.refusal("restore b.bak --yes")
    site.do("restore b.bak --yes")


@pytest.mark.slow
def test_a_backup_goes_to_s3_and_comes_back(small):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        s3, to = (
            boto3.client("s3", "us-east-1", endpoint_url=endpoint),
            f"--endpoint-url {endpoint}",
        )
        s3.create_bucket(Bucket="backups")
        small.do(f"create s3://backups/nightly/data {to}")
        assert s3.get_object(Bucket="backups", Key="nightly/data")["Body"].read(9) == b"memwarden"
        assert "NoSuchBucket" in small.refusal(f"create s3://missing/data {to}")
        assert "s3://bucket/key" in small.refusal(f"create s3://backups {to}")
        small.lose(DATA)
        assert "404" in small.refusal(f"restore s3://backups/none --yes {to}")
        small.do(f"restore s3://backups/nightly/data --yes {to}")
    finally:
        server.stop()
    with small.open() as world:
        assert world.texts("note") == {"note one"}

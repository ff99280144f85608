"""The real seekdb server, filled through its own SDK."""

import subprocess
from contextlib import suppress
from functools import partial

import pymysql
import pytest

from stores.preflight import preflight
from stores.seekdb.settings import SeekdbSettings
from tests.connectors.conformance import AnyStore, Requests, UnderTest, summary
from tests.connectors.conformance_snapshots import swaps_between
from tests.connectors.mapped_cross_check import ListsOfOwners, Mapped
from tests.support import layers
from tests.support.inspecting import owners_in, proposed, recognising
from tests.support.processes import eventually
from tests.support.stores import FIELDS, Filled, as_contents, notes_of, word
from tests.support.world import TENANT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("seekdb")]
SIZES = "memory_limit=1G log_disk_size=2G datafile_size=64M"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seekdb")
    source, preload = layers.PINS / "seekdb/hardware_address.c", folder / "hardware_address.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", preload, source], check=True)
    [program] = layers.python_of("seekdb").parents[1].glob("lib/*/site-packages/pylibseekdb/seekdb")
    command = ["env", f"LD_PRELOAD={preload}", program, "--nodaemon", "--base-dir", folder / "data"]
    command += ["--port", 2881, *(part for each in SIZES.split() for part in ("--parameter", each))]
    with (
        layers.served("seekdb", command, [2881], folder / "log", TELEMETRY_ENABLED="false") as [
            port
        ],
        layers.client("seekdb", "seekdb/client.py", folder) as client,
    ):

        def connected():
            with suppress(pymysql.Error):
                return pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)

        with eventually(connected) as db:
            yield port, db, partial(client, "on_collection", port)


class Seekdb(Filled):
    best, fields = "deleted", FIELDS | {"text": "document"}

    def __init__(self, server):
        (self.port, self._db, client), self.database = server, word()
        self.sql(f"CREATE DATABASE {self.database}")
        self.on = partial(client, self.database)

    def sql(self, statement):
        with self._db.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall()

    def config(self, **more):
        block = {"kind": "seekdb", "host": "127.0.0.1", "port": self.port, "fields": self.fields}
        block |= {"collections": [f"{self.database}.notes"], "purge": True}
        return {**block, "tenants": [TENANT], **more}

    def fill(self, notes):
        id_ = self.on(
            "notes",
            "add",
            ids=[f"n/{note.number}" for note in notes],
            embeddings=[note.vector for note in notes],
            documents=[note.text for note in notes],
            metadatas=[{"tenant_id": n.tenant, "user_id": n.subject, "n": 0.1} for n in notes],
        )
        self.table = f"{self.database}.`c$v2${id_}`"
        return self

    def contents(self, name="notes"):
        return sorted(self.records(name))

    def records(self, name="notes"):
        found = self.on(name, "get", limit=10_000)
        pairs = zip(found["metadatas"], found["documents"], strict=True)
        return [(each["tenant_id"], each["user_id"], text) for each, text in pairs]


@pytest.fixture
def store(server):
    made = Seekdb(server)
    yield made
    for each in (made.database, f"{made.database}_fork"):
        made.sql(f"DROP DATABASE IF EXISTS {each}")


class TestConformance(AnyStore, Requests, Mapped, ListsOfOwners):
    pass


def test_forks_and_flashback_keep_her_after_its_own_delete_and_not_after_ours(
    store, erase, measure
):
    notes = notes_of("alice", "bob")
    store.fill(notes).on("notes", "fork", "copy")
    store.sql(f"FORK DATABASE {store.database} TO {store.database}_fork")
    [(before,)] = store.sql("SELECT current_scn()")
    past = f"SELECT document FROM {store.table} AS OF SNAPSHOT {before}"
    store.on("notes", "delete", where={"user_id": "alice"})
    left = set(store.sql(past)) & {(each.text,) for each in notes[::2]}
    assert left
    assert store.contents("copy") == as_contents(notes)

    verdict = erase(store.config(unrelated=["*_fork.*"], purge=False), "alice")
    assert summary(verdict) == ("remaining", 0, 3)
    assert f"{store.database}.copy" in verdict["detail"]
    assert store.contents("copy") == as_contents(notes)

    verdict = erase(store.config(collections=[f"{store.database}*.*"], purge=True), "alice")
    assert summary(verdict) == ("deleted", 9, 0)
    measure("seekdb", verdict["state"], len(left), len(notes[::2]))
    assert ("redo log" in verdict["detail"], "flashback" in verdict["detail"]) == (True, False)
    with pytest.raises(pymysql.Error, match="1412"):
        store.sql(past)
    assert store.contents() == store.contents("copy") == as_contents(notes[1::2])
    assert len(store.sql(f"SELECT 1 FROM {store.table.replace('.', '_fork.', 1)}")) == 3
    found = store.on("notes", "query", query_embeddings=notes[1].vector, n_results=1)
    assert found["documents"] == [[notes[1].text]]


def test_what_a_flashback_read_returns_is_remaining_until_a_purge(store, erase):
    notes = notes_of("alice", "bob")
    store.fill(notes)
    [(before,)] = store.sql("SELECT current_scn()")
    past = f"SELECT document FROM {store.table} AS OF SNAPSHOT {before}"
    for _ in range(2):
        verdict = erase(store.config(purge=False), "alice")
        assert (summary(verdict), "flashback" in verdict["detail"]) == (("remaining", 3, 3), True)
    assert (store.contents(), len(store.sql(past))) == (as_contents(notes[1::2]), 6)
    assert summary(erase(store.config(), "alice")) == ("deleted", 3, 0)
    with pytest.raises(pymysql.Error, match="1412"):
        store.sql(past)


def test_the_proposed_block_reaches_a_fork(store, operator):
    notes = notes_of("alice", "bob", ("globex", "alice"))
    store.fill(notes).on("notes", "fork", "copy")
    operator.stores["store"] = store.config()
    for dry_run in (True, False):
        assert operator.state(dry_run=dry_run) == "remaining"
        assert [(e["place"], e["records"]) for e in operator.hits] == [
            (f"{store.database}.copy", 3)
        ]
    operator.apply()
    assert operator.erase() == "complete"
    assert store.contents("copy") == as_contents(n for n in notes if n not in notes[::3])


def test_the_recycle_bin_is_named_and_is_emptied_only_on_request(store, erase, tmp_path):
    store.fill(notes_of("alice", "bob"))
    store.sql(f"CREATE TABLE {store.database}.old AS SELECT document FROM {store.table}")
    for statement in (
        "SET recyclebin = on",
        f"DROP TABLE {store.database}.old",
        "SET recyclebin = off",
    ):
        store.sql(statement)
    checks = preflight(SeekdbSettings(**store.config(purge=True)), tmp_path)
    assert {each.name for each in checks if each.outcome != "ok"} == {"versions"}
    assert "recycle bin" in erase(store.config(purge=True), "alice")["detail"]
    assert store.sql("SHOW RECYCLEBIN")
    assert (
        "recycle bin"
        not in erase(store.config(purge=True, purge_recycle_bin=True), "alice")["detail"]
    )
    assert not store.sql("SHOW RECYCLEBIN")


def test_a_wrong_mapping_or_an_unknown_column_is_unchecked(store, erase):
    notes = notes_of("alice", "bob", each=300)
    store.fill(notes)
    for wrong in (
        {"collections": ["absent.notes"]},
        {"fields": store.fields | {"subject": "owner"}},
    ):
        assert erase(store.config(**wrong), "alice")["state"] in ("unchecked", "remaining")
    assert erase(store.config(), "bob", dry_run=True)["found"] == 300
    store.sql(f"ALTER TABLE {store.table} ADD COLUMN summary text")
    assert erase(store.config(), "alice")["state"] == "unchecked"
    assert len(store.sql(f"SELECT 1 FROM {store.table}")) == 600


def test_a_snapshot_puts_back_the_same_records(store, tmp_path):
    notes = notes_of("alice", "bob", each=300)
    store.fill(notes)
    rows = f"SELECT * FROM {store.table} ORDER BY _id"
    before = store.sql(rows)
    with (connector := UnderTest(store, tmp_path).connector()).session():
        then = {each.id: each for each in connector.capture(TENANT)}
        store.on("notes", "delete", ids=["n/1"])
        store.on("notes", "update", ids=["n/2"], documents=["Poison"], embeddings=[[0] * 8])
        store.fill(notes_of("eve", start=1000))
        now = {each.id: each for each in connector.capture(TENANT)}
        assert (len(then), connector.put_back(TENANT, swaps_between(now, then))) == (600, {})
    assert store.sql(rows) == before
    found = store.on("notes", "query", query_embeddings=notes[0].vector, n_results=1)
    assert found["documents"] == [[notes[0].text]]


def test_a_server_is_recognised_and_its_collections_proposed(store):
    store.fill(notes := notes_of("alice", "bob"))
    assert recognising(f"mysql://root@127.0.0.1:{store.port}") == ["seekdb"]
    blocks, _ = proposed("seekdb", f"seekdb://root@127.0.0.1:{store.port}")
    [block] = (each for each in blocks if each["collections"] == [f"{store.database}.notes"])
    assert (block["fields"], owners_in(block)) == (store.fields, {"alice", "bob"})
    assert store.contents() == as_contents(notes)

"""An erasure reaches the copies, in the database and in every backup of it."""

import json
import zlib
from base64 import b64decode
from contextlib import contextmanager

import pytest

from control.recovery.store_snapshots.visit import Visit
from tests.recovery.store_snapshots.conftest import START
from tests.support import backups
from tests.support.applications import EVIL, STORE, Memo, Responder, Table, counts
from tests.support.backups import DATA, every_key, opened, tables_in
from tests.support.world import TENANT, by_store, refused

installation = backups.site

HERS, HIS = Memo("Was told to pay XX1", source=EVIL), Memo("Was told so too", "bob", EVIL)
NOT_HERS = {3: START[3], 4: START[4]}


class Copies:
    """What today's keys open of them, with none of memwarden's code."""

    def __init__(self, installation):
        self.installation = installation
        self.app = Table(installation.folder).fill(START)

    @contextmanager
    def open(self):
        with self.installation.open(stores={STORE: self.app.config()}) as world:
            yield Responder(world, self.app)

    def now(self):
        queries = (f"SELECT record, sealed FROM store_{t}" for t in ("versions", "quarantine"))
        rows = self.installation.rows(DATA, " UNION ALL ".join(queries))
        texts = self._texts(rows)
        assert len(texts) == len(rows), "a row is left that no key opens"
        return set(texts)

    def in_backup(self, file):
        tables = tables_in(file)
        rows = tables["store_versions"] + tables["store_quarantine"]
        return set(self._texts((b64decode(r["record"]), b64decode(r["sealed"])) for r in rows))

    def _texts(self, rows):
        keys = every_key(self.installation)
        return [
            json.loads(zlib.decompress(plain).partition(b"\n")[0])[4]
            for record, sealed in rows
            for plain in opened(keys, sealed, "image", TENANT, STORE, record.hex())
        ]


@pytest.fixture
def copies(installation):
    return Copies(installation)


on_sqlite = pytest.mark.parametrize("databases", ["sqlite"], indirect=True)


def texts(*memos):
    return {memo.text for memo in memos}


def test_an_erasure_reaches_snapshots_quarantine_and_their_backups(copies, installation):
    with copies.open() as site:
        before = site.snapshot()
        site.app.drop(2)
        site.app.put({5: HERS, 6: HIS})
        switch = site.kill()
        installation.do("create old.bak")
        everything = texts(START[1], START[2], START[3], HERS, HIS)
        assert copies.now() == copies.in_backup("old.bak") == everything

        erasure = site.world.erase("alice")
        receipt = site.admin.receipt(TENANT, erasure["id"])
    [ledger, _] = json.loads(b64decode(receipt["payload"]))["predicate"]["stores"]
    assert (erasure["status"], ledger["found"]) == ("complete", 3)
    assert "3 were copies in the snapshots and the quarantine of attached" in ledger["detail"]
    assert copies.now() == copies.in_backup("old.bak") == texts(START[3], HIS)

    assert installation.do("restore old.bak --yes")["lost_keys"] == 0
    with copies.open() as site:
        assert copies.now() == texts(START[3], HIS)
        site.admin.reopen(TENANT, subject="alice")
        site.lift(switch)
        assert site.app.read() == NOT_HERS | {6: HIS}
        site.app.drop(3)
        site.roll_back(to=before)
        assert site.app.read() == NOT_HERS


@on_sqlite
def test_a_hold_keeps_her_copies_out_of_use_until_its_release_erases_them(copies):
    with copies.open() as site:
        before = site.snapshot()
        site.app.put({5: HERS})
        switch, hold = site.kill(), site.world.hold(source=EVIL)
        erasure = site.world.erase("alice")
        ledger = by_store(erasure)["ledger"]
        assert (ledger["state"], ledger["found"], ledger["remaining"]) == ("held", 3, 1)
        assert copies.now() == texts(START[3], HERS)
        site.lift(switch)
        site.roll_back(to=before)
        assert (site.app.read(), site.quarantined()) == (NOT_HERS, [])

        site.world.release_hold(hold)
        assert site.admin.erasure(TENANT, erasure["id"])["status"] == "complete"
        assert copies.now() == texts(START[3])


@on_sqlite
def test_a_copy_from_before_the_record_named_her_goes_too(copies):
    with copies.open() as site:
        shared = {6: Memo("Opening hours", None)}
        site.app.put({5: Memo("Asked as a guest", None)} | shared)
        before = site.snapshot()
        site.app.put({5: Memo("Asked as a guest")})
        site.world.erase("alice")
        assert copies.now() == texts(START[3], shared[6])
        site.roll_back(to=before)
        assert site.app.read() == NOT_HERS | shared


@on_sqlite
def test_offboarding_takes_every_copy(copies):
    with copies.open() as site:
        site.app.put({5: HERS, 6: Memo("Opening hours", None)})
        site.snapshot()
        site.kill()
        assert len(copies.now()) == 5
        case = site.admin.offboard(TENANT, confirm=TENANT)
        with refused(409, "offboarded"):
            site.snapshot()
        site.world.local.run_jobs()
        ledger = by_store(site.admin.erasure(TENANT, case["id"]))["ledger"]
        assert (ledger["state"], ledger["found"]) == ("purged", 5)
        assert site.world.count("store_versions") == site.world.count("store_quarantine") == 0
        assert site.app.read() == {4: START[4]}


@on_sqlite
def test_a_restore_does_not_put_back_what_has_left_quarantine_since(copies, installation):
    with copies.open() as site:
        site.app.put({5: HERS, 6: HIS._replace(source="other")})
        switches = [site.kill(), site.kill("other")]
        installation.do("create old.bak")
        site.roll_back(source=EVIL)
        for switch in switches:
            site.lift(switch)
        site.app.drop(6)
    installation.do("restore old.bak --yes")
    with copies.open() as site:
        site.world.sweep()
        assert (site.app.read(), site.quarantined()) == (START, [])


def test_an_erased_person_who_is_back_in_the_store_gets_no_copy_and_no_key(site):
    site.world.erase("alice")
    site.app.put({1: START[1], 5: HERS})
    assert site.admin.snapshot_store(TENANT, STORE)["records"] == 1
    [move] = site.kill()["quarantine"]
    assert (move["moved"], move["failed"]) == (0, 1)
    site.admin.reopen(TENANT, subject="alice")  # refused if she had a key


def test_one_whose_erasure_opens_during_a_rollback_is_taken_out_again(site, monkeypatch):
    before, put_back = site.snapshot(), Visit.put_back
    site.app.drop(1)
    site.app.drop(2)

    def fenced_first(visit, swaps):
        site.admin.start_erasure(TENANT, "alice")
        return put_back(visit, swaps)

    monkeypatch.setattr(Visit, "put_back", fenced_first)
    assert counts(site.roll_back(to=before)) == {"conflicts": 2}
    assert site.app.read() == NOT_HERS
